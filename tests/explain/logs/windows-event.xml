<Event xmlns="http://schemas.microsoft.com/win/2004/08/events/event"><System><Provider Name="Application Error" /><EventID>1000</EventID></System>
  <EventData>
    <Data Name="AppName">node.exe</Data>
    <Data Name="AppVersion">20.11.0.0</Data>
    <Data Name="AppTimeStamp">65a1b2c3</Data>
    <Data Name="ModuleName">onnxruntime_binding.node</Data>
    <Data Name="ModuleVersion">0.0.0.0</Data>
    <Data Name="ModuleTimeStamp">681c0a11</Data>
    <Data Name="ExceptionCode">c0000409</Data>
    <Data Name="FaultingOffset">000000000001f2a0</Data>
  </EventData>
</Event>

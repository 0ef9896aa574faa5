from onnxscope.diagnose.baseline import DiagnoseOptions as DiagnoseOptions

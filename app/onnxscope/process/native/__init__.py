"""Where a worker was in native code when it crashed or hung, learned without a debugger."""

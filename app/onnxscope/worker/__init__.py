"""What runs in the child process.

It may run under another environment's Python (3.9+), so it imports only the standard library, numpy and
onnxruntime, and its own modules by relative name.
"""

CPU = "CPUExecutionProvider"

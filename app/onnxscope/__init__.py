"""Inspect an ONNX model, load it in isolation, and learn why it crashes ONNX Runtime."""

__version__ = "0.1.0"

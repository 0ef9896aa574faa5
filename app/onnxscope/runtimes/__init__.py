"""Where an ONNX Runtime comes from."""

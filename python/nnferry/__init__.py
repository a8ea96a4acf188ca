"""Converts neural networks from PyTorch and ONNX to the runtimes they ship on."""

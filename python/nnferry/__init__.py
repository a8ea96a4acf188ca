"""Converts neural networks from PyTorch and ONNX to the runtimes they ship on."""

from .conversion import convert, inspect, ops
from .errors import Error, InputError, MissingRuntimeError, Note, UnsupportedError, UsageError, VerificationError
from .library import version
from .model import Model, Port, run

__all__ = [
    "Error",
    "InputError",
    "MissingRuntimeError",
    "Model",
    "Note",
    "Port",
    "UnsupportedError",
    "UsageError",
    "VerificationError",
    "convert",
    "inspect",
    "ops",
    "run",
]


def __getattr__(name: str) -> str:
    if name == "__version__":
        return version()
    raise AttributeError(f"module 'nnferry' has no attribute '{name}'")

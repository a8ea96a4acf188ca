"""Converts neural networks from PyTorch and ONNX to the runtimes they ship on."""

from . import onnx2tf, pnnx
from .conversion import convert, inspect, ops
from .errors import (
    Error,
    InputError,
    InternalError,
    MissingRuntimeError,
    Note,
    NotExercisedError,
    UnsupportedError,
    UsageError,
    VerificationError,
)
from .library import version
from .model import Model, Port, run
from .testcase import export_testcase
from .verification import verify

__all__ = [
    "Error",
    "InputError",
    "InternalError",
    "MissingRuntimeError",
    "Model",
    "NotExercisedError",
    "Note",
    "Port",
    "UnsupportedError",
    "UsageError",
    "VerificationError",
    "convert",
    "export_testcase",
    "inspect",
    "onnx2tf",
    "ops",
    "pnnx",
    "run",
    "verify",
]


def __getattr__(name: str) -> str:
    if name == "__version__":
        return version()
    raise AttributeError(f"module 'nnferry' has no attribute '{name}'")

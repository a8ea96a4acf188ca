"""Optional packages, which are imported only when a call needs them."""

import importlib
import sys
from typing import Any

from .errors import MissingRuntimeError

PIP_NAMES = {"ai_edge_litert": "ai-edge-litert", "PIL": "pillow"}  # where they are not the module's


def how_to_install(module: str) -> str:
    package = module.partition(".")[0]
    if not package:
        return "install it with pip"
    return f"install it with `{sys.executable} -m pip install {PIP_NAMES.get(package, package)}`"


def require(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingRuntimeError(f"{error}; {how_to_install(module)}") from error

"""Hugging Face folders as a source. Python exports their graphs, and the library streams their weights.

This module and `folder` need neither PyTorch nor Transformers. The others run in a process of their own.
"""

import os
import warnings
from pathlib import Path
from typing import Any

from .. import isolation
from ..errors import InputError, MissingRuntimeError, Note
from ..packages import require
from ..settings import Settings
from .folder import HUB, Folder, open_folder

OLDEST_TRANSFORMERS = 5


def is_folder(source: Path | str) -> bool:
    """A `Path` has dropped the second slash of `hf://`, and on Windows it has turned the others."""
    return str(source).replace(os.sep, "/").startswith(HUB[:-1]) or os.path.isdir(source)


def call(module: str, function: str, *arguments: Any) -> Any:
    require("torch")
    version = require("transformers").__version__
    if int(version.partition(".")[0]) < OLDEST_TRANSFORMERS:
        raise MissingRuntimeError(
            f"a folder needs Transformers {OLDEST_TRANSFORMERS}, not {version}; upgrade it with pip"
        )
    return getattr(require(f"{__name__}.{module}"), function)(*arguments)


def call_apart(module: str, function: str, folder: Folder, *arguments: Any) -> Any:
    """Calls a function of one of this package's modules, and so gets PyTorch's memory back when it is done."""
    try:
        return isolation.isolated(call, module, function, folder, *arguments)
    except isolation.RuntimeFailure as error:
        raise InputError(f"Transformers cannot load '{folder.name}': {error}") from error


def write_graphs(source: Path | str, suffix: str, settings: Settings, output: Path) -> None:
    """Writes what the option `graphs` takes, with the cache in the form that an output with that suffix needs."""
    archive, notes = call_apart("archive", "graphs_of", open_folder(str(source)), suffix, settings)
    for note in notes:
        warnings.warn(note, Note, stacklevel=2)
    output.write_bytes(archive)

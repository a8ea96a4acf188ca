"""A folder of pictures to calibrate on, as the file that the library takes."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import UsageError
from ..library import Context
from ..settings import Settings, context_with, setting
from .feeds import pictures_for
from .wiring import Wiring


def write_pictures(model: Path, settings: Settings, output: Path) -> None:
    """Decodes the folder that `--calibrate` names, into an `.npz`."""
    wiring = Wiring(model, settings)
    needed = [port["name"] for port in wiring.inputs if not port["has_default"]]
    if len(needed) > 1:
        raise UsageError(
            f"--calibrate: a folder of pictures serves one input, and the model has {needed}; give an .npz file, or "
            "make the others constants with --fix-input"
        )
    name, pixels = pictures_for(wiring, setting(settings, "calibrate"), None, None)
    arrays: dict[str, Any] = {name: pixels}
    with open(output, "wb") as file:
        np.savez(file, **arrays)


@contextlib.contextmanager
def context_for(model: Path, settings: Settings) -> Iterator[Context]:
    """For converting that model, while any pictures lie decoded in a temporary file."""
    if not os.path.isdir(setting(settings, "calibrate")):
        yield context_with(settings)
        return
    with tempfile.TemporaryDirectory(prefix="nnferry-") as folder:
        write_pictures(model, settings, Path(folder, "pictures.npz"))
        yield context_with([*settings, ("calibrate", str(Path(folder, "pictures.npz")))])

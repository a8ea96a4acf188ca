"""`verify`: runs a model and its conversion in their own runtimes, and compares them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..arrays import arrays_as_files
from ..errors import NotExercisedError, VerificationError
from ..library import StrPath
from ..settings import settings_of
from ..sources import is_module, source_file
from . import check as checking
from .request import Request
from .summary import summary_text


def verify_files(
    source: Path, converted: StrPath, options: Mapping[str, Any], request: Request, is_reported: bool
) -> dict[str, Any]:
    result = checking.check(source, os.fsdecode(converted), settings_of(options), request, is_reported)
    checking.raise_unless_passed(result)
    return result


def verify(
    source: Any,
    converted: StrPath,
    inputs: Any = None,
    *,
    tolerance: float | None = None,
    reference: str = "framework",
    samples: int | None = None,
    layers: bool = False,
    rtol: float | None = None,
    atol: float | None = None,
    check: bool = True,
    quiet: bool = True,
    **options: Any,
) -> dict[str, Any]:
    """Returns the figures. A mismatch raises VerificationError, which holds them as `result`, unless `check` is false.
    Runs that exercised no output raise NotExercisedError likewise.

    `source` is as for `convert`, and `options` are those that the file was converted with. `inputs` are arrays or
    tensors, in order or by name; a module is exported with them. `layers` compares the tensors inside even where the
    outputs match. `rtol` and `atol` add NumPy's `allclose` to the figures, but decide nothing.
    """
    bounds = None if rtol is None and atol is None else (rtol or 0.0, atol or 0.0)
    request = Request(None if is_module(source) else inputs, reference, samples, tolerance, layers, bounds)
    example = (inputs, options.pop("kwargs", None), options.pop("dynamic_shapes", None)) if is_module(source) else ()
    with arrays_as_files(options) as plain, source_file(source, *example) as path:
        try:
            result = verify_files(path, converted, plain, request, is_reported=False)
        except (VerificationError, NotExercisedError) as error:
            if check:
                raise
            result = error.result
    if not quiet:
        print(summary_text(result))
    return result

"""NumPy arrays from what a caller gives, and from and to files."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .errors import InputError
from .runtimes import Array


def as_array(value: Any) -> Any:
    """A NumPy array of a tensor, an array or a number."""
    if hasattr(value, "detach"):
        value = value.detach().cpu().resolve_conj().resolve_neg()
        value = value.float() if "bfloat16" in str(value.dtype) else value
    return np.asarray(value)


def read_arrays(path: str | Path) -> dict[str, Array]:
    """The one array of an `.npy` is called `arr_0`, as it would be in an `.npz`."""
    try:
        with open(path, "rb") as file:
            loaded = np.load(file)
            return {"arr_0": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except OSError as error:
        raise InputError(f"cannot read '{path}': {error.strerror or error}") from None
    except Exception:
        raise InputError(f"'{path}' is not a valid .npy or .npz file of numbers") from None


@contextlib.contextmanager
def arrays_as_files(options: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """The options, with a temporary file for each array that stands where the command takes a path."""
    with contextlib.ExitStack() as stack:

        def stored(value: Any) -> Any:
            if isinstance(value, (str, os.PathLike)):
                return value
            path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="nnferry-")), "array.npy")
            np.save(path, as_array(value))
            return path

        result = dict(options)
        if isinstance(fixed := options.get("fix_input"), Mapping):
            result["fix_input"] = {name: stored(value) for name, value in fixed.items()}
        if options.get("calibrate") is not None:
            result["calibrate"] = stored(options["calibrate"])
        yield result

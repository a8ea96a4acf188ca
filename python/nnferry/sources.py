"""Gives the native library a file for whatever a caller holds in memory."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from .errors import UsageError


def is_module(source: Any) -> bool:
    return hasattr(source, "forward")


def export(source: Any, args: Any = None, kwargs: Mapping[str, Any] | None = None, dynamic_shapes: Any = None) -> Any:
    """The ExportedProgram that `source` is, or that it gives as a module. One tensor may stand for `args`."""
    torch: Any = sys.modules.get("torch")  # A caller who holds such an object has imported it.
    if torch and isinstance(source, torch.export.ExportedProgram):
        return source
    if not torch or not isinstance(source, torch.nn.Module):
        raise UsageError(f"the source must be a path, an ExportedProgram or a module, not {type(source).__name__}")
    if args is None and kwargs is None:
        raise UsageError("a module needs example inputs, such as convert(model, 'model.onnx', (x,))")
    if isinstance(args, Mapping) and kwargs is None:
        args, kwargs = (), args
    args = () if args is None else tuple(args) if isinstance(args, (tuple, list)) else (args,)
    return torch.export.export(source, args, dict(kwargs or {}), dynamic_shapes=dynamic_shapes)


@contextlib.contextmanager
def source_file(source: Any, args: Any = None, kwargs: Any = None, dynamic_shapes: Any = None) -> Iterator[Path]:
    """A path as it is; else a temporary file of an ONNX ModelProto, an ExportedProgram or a module."""
    if not is_module(source) and not (args is None and kwargs is None and dynamic_shapes is None):
        raise UsageError("example inputs and dynamic shapes apply to a module only")
    if isinstance(source, (str, bytes, os.PathLike)):
        yield Path(os.fsdecode(source))
        return
    with tempfile.TemporaryDirectory(prefix="nnferry-") as folder:
        if hasattr(source, "SerializeToString"):
            path = Path(folder, "model.onnx")
            path.write_bytes(source.SerializeToString())
        else:
            path, program = Path(folder, "model.pt2"), export(source, args, kwargs, dynamic_shapes)
            sys.modules["torch"].export.save(program, path)
        yield path

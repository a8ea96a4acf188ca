"""Bundles, which nnferry runs itself: their parts on OpenVINO, and the rest on its evaluator."""

from pathlib import Path
from typing import Any

from ..model import Model
from ..plan import precision_as_read
from . import Run, Runtime


def load(path: Path, **options: Any) -> Run:
    """The options are those of `nnferry run`."""
    return Model(path, **options).run


RUNTIME = Runtime(
    load=load,
    ways={"nnferry's bundle runtime": {}},
    precision=precision_as_read,
    options=("cache", "device", "fallback", "precision", "threads"),
)

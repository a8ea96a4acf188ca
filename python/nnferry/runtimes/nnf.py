"""Bundles, which nnferry runs itself: their parts on OpenVINO, and the rest on its evaluator."""

from pathlib import Path
from typing import Any

from . import Run


def load(path: Path, **options: Any) -> Run:
    """The options are those of `nnferry run`."""
    from ..model import Model

    return Model(path, **options).run

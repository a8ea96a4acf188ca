"""ncnn, through the script that is written beside the model."""

import runpy
from pathlib import Path

from . import Run

SUFFIX = ".ncnn.param"


def load(path: Path) -> Run:
    script = runpy.run_path(f"{str(path)[: -len(SUFFIX)]}_ncnn.py")
    script["load"]()
    return lambda arrays: list(script["inference"](*arrays))

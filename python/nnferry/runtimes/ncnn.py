"""ncnn, through the script that is written beside the model."""

import runpy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from . import Run

SUFFIX = ".ncnn.param"


def load(path: Path, options: Mapping[str, Any] | None = None) -> Run:
    inference = load_script(path, options)["inference"]
    return lambda arrays: list(inference(*arrays))


def load_script(path: Path, options: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """With `options`, even empty ones, the network has those and ncnn's own defaults in place of the script's."""
    script = runpy.run_path(f"{str(path)[: -len(SUFFIX)]}_ncnn.py")
    net = script["load"]() if options is None else network(script["PARAM"], script["BIN"], options)
    script["load"] = script["inference"].__globals__["load"] = lambda: net
    return script


def network(graph: Path, weights: Path, options: Mapping[str, Any]) -> Any:
    import ncnn

    net = ncnn.Net()
    for name, value in options.items():
        setattr(net.opt, name, value)
    if net.load_param(str(graph)) or net.load_model(str(weights)):
        raise RuntimeError(f"ncnn cannot load {graph}")
    return net

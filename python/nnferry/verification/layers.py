"""Compares the tensors inside two models, which are matched by their names."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..runtimes import Array, as_pairs
from .compare import Bounds, Figures, badness, figures

Node = Mapping[str, Any]  # of the source

MOST_HIDDEN = 4  # of the nodes that a layer names before its own
RELAID = re.compile(
    r"(?P<name>.*?)(?:\*(?P<axis>\d))?(?:\|(?P<split>[^|]+))??(?:\|(?P<order>(?:\d+,)*0(?:,\d+)*))?", re.DOTALL
)


def source_name(name: str, known: Collection[str]) -> str | None:
    """Of a tensor that is called NAME, `NAME|PERM` or `NAME|SIZES|PERM`; see `src/passes/layout/layout.h`.

    `*AXIS` follows NAME where calibration has divided each channel along that axis by a factor.
    """
    match = RELAID.fullmatch(name)
    return name if name in known else match["name"] if match and match["name"] in known else None


def rescaled(x: Array, want: Array, axis: int) -> Array:
    """With the factor for each channel that brings it nearest to `want`, since the file does not hold them."""
    others = tuple(i for i in range(x.ndim) if i != axis)
    products, squares = ((x * y).sum(others, float, keepdims=True) for y in (want, x))
    return np.asarray(x * np.maximum(products, 0) / np.where(squares > 0, squares, 1), x.dtype)


def as_laid_in_source(name: str, x: Array, want: Array, is_own_name: bool) -> Array | None:
    """None where the name does not lead to the source's shape."""
    match = None if is_own_name else RELAID.fullmatch(name)
    if x.size != want.size or (x.dtype.kind == "f") != (want.dtype.kind == "f"):
        return None
    if match and match["order"]:
        order = [int(axis) for axis in match["order"].split(",")]
        sizes = (
            [int(size) if size.isdigit() else -1 for size in match["split"].split(",")]
            if match["split"]
            else want.shape
        )
        if len(sizes) != len(order) or list(sizes).count(-1) > 1:
            return None
        x = x.reshape([sizes[axis] for axis in order]).transpose(np.argsort(order))
    x = x.reshape(want.shape).astype(want.dtype)
    return rescaled(x, want, int(match["axis"])) if match and match["axis"] else x


def varying_tensors(nodes: Iterable[Node], inputs: Iterable[str]) -> set[str]:
    """What depends on an input. A weight may keep its name although a factor was folded into it."""
    varying = set(inputs)
    for node in nodes:
        if varying.intersection(node["inputs"]):
            varying.update(node["outputs"])
    return varying


def place_of(node: Node) -> dict[str, Any]:
    return {"node": node["name"], **{key: node[key] for key in ("op", "module", "location")}}


def tensor_figures(
    got: Mapping[str, Array], want: Mapping[str, Array], bounds: Bounds, precision: str
) -> dict[str, Figures]:
    """By the source's names. `noise` is the error's RMS as a share of the tensor's."""
    measured = {}
    for name, x in got.items():
        source = source_name(name, want)
        if source is None or source in measured or not (w := as_pairs(want[source])).size:
            continue
        if (g := as_laid_in_source(name, as_pairs(x), w, name == source)) is not None:
            found = figures(g, w, bounds, precision)
            noise = found["rmse"] / found["ref_rms"] if found.get("ref_rms") else min(badness(found), 1.0)
            measured[source] = {"shape": list(w.shape), **found, "noise": noise}
    return measured


def layer_figures(
    nodes: Sequence[Node], got: Mapping[str, Array], want: Mapping[str, Array], bounds: Bounds, precision: str
) -> list[Figures]:
    """For each tensor that both have, in the source's order.

    `added` is the noise that did not come in with the nearest such tensors before it, where errors are taken to be
    independent. `after` has the last nodes since those tensors, such as a convolution that was fused with its ReLU.
    """
    measured, layers = tensor_figures(got, want, bounds, precision), []
    noises: dict[str, float] = {}
    hidden: dict[str, list[int]] = {}
    for i, node in enumerate(nodes):
        inherited = max((noises.get(name, 0.0) for name in node["inputs"]), default=0.0)
        before = sorted({k for name in node["inputs"] for k in hidden.get(name, ())})[-MOST_HIDDEN:]
        for name in node["outputs"]:
            found = measured.pop(name, None)
            noises[name], hidden[name] = (found["noise"], []) if found else (inherited, [*before, i])
            if found:
                added = float(np.sqrt(max(found["noise"] ** 2 - inherited**2, 0)))
                after = [place_of(nodes[k]) for k in before]
                layers.append({"tensor": name, **place_of(node), "after": after, **found, "added": added})
    return layers

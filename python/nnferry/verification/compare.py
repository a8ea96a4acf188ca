"""How far a result is from the source's."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..runtimes import Array, as_pairs

Figures = dict[str, Any]
Bounds = tuple[float, float] | None  # `rtol` and `atol`, to have `allclose` among the figures

# What a share of the range may be wrong, by the coarser precision of the two models. The finest comes first.
TOLERANCES = {"fp32": 1e-3, "fp16": 2e-2, "bf16": 5e-2, "int8": 0.2}


def leaves(value: Any) -> Iterator[Array]:
    """Of an array, or of an ONNX sequence, map or optional."""
    if isinstance(value, Mapping):
        yield np.array(list(value.values()))
    elif isinstance(value, list):
        yield from (leaf for item in value for leaf in leaves(item))
    elif value is not None:
        yield as_pairs(np.asarray(value))


def type_text(value: Any) -> str:
    return ", ".join(f"{x.dtype}{list(x.shape)}" for x in leaves(value)) or "nothing"


def range_of(x: Array) -> float:
    """Values that are all but equal have a tenth of their size for a range, and zeros have 1."""
    spread, size = float(x.max() - x.min()), float(np.abs(x).max())
    return max(spread, size / 10) if spread else size or 1.0


def top1_agreement(got: Array, want: Array) -> float | None:
    """Classes are on the last axis, or on axis 1 of an image."""
    axis = 1 if want.ndim > 3 else -1
    return float(np.mean(got.argmax(axis) == want.argmax(axis))) if want.ndim and want.shape[axis] > 1 else None


def float_figures(got: Array, want: Array) -> Figures:
    finite = np.isfinite(want)
    if not np.isfinite(got[finite]).all() or not np.array_equal(got[~finite], want[~finite], equal_nan=True):
        return {"error": None, "problem": "has NaNs or infinities where the source has other values"}
    if not finite.any():
        return {"error": 0.0}
    g, w = got[finite].astype(np.float64), want[finite].astype(np.float64)
    size = float(max(np.abs(w).max(), np.abs(g).max())) or 1.0
    g, w = g / size, w / size  # Squares stay finite.
    errors, norms = np.abs(g - w), float(np.linalg.norm(g) * np.linalg.norm(w))
    return {
        "error": float(errors.max()) / (range_of(w) if w.any() else 1 / size),
        "max_abs": size * float(errors.max()),
        "mean_abs": size * float(errors.mean()),
        "rmse": size * float(np.sqrt(np.mean(errors**2))),
        "ref_max_abs": size * float(np.abs(w).max()),
        "ref_rms": size * float(np.sqrt(np.mean(w**2))),
        "cosine": min(float(g @ w) / norms, 1.0) if norms else float(not errors.any()),
        "top1": top1_agreement(got, want),
    }


def figures(got: Any, want: Any, bounds: Bounds) -> Figures:
    """`error` is null beside a `problem`. For what is not a float, it is the share of the elements that differ."""
    if type_text(got) != type_text(want):
        return {"error": None, "problem": f"is {type_text(got)}, not {type_text(want)}"}
    found = [
        float_figures(g, w) if w.dtype.kind == "f" else {"error": float(np.mean(g != w)), "discrete": True}
        for g, w in zip(leaves(got), leaves(want))
        if w.size
    ]
    worst = max(found, key=badness, default={"error": 0.0})
    if bounds:
        pairs = zip(leaves(got), leaves(want))
        worst["allclose"] = all(np.allclose(g, w, *bounds, equal_nan=True) for g, w in pairs if w.dtype.kind != "O")
    return worst


def output_figures(got: Any, want: Any, port: Mapping[str, Any], bounds: Bounds) -> Figures:
    """What depends on a random op has only its dtype and its static sizes to agree in."""

    def form(value: Any) -> list[Any]:
        static = [axis for axis, size in enumerate(port["shape"] or ()) if isinstance(size, int)]
        return [(x.dtype, x.ndim, [x.shape[axis : axis + 1] for axis in static]) for x in leaves(value)]

    return {"error": 0.0, "random": True} if port["random"] and form(got) == form(want) else figures(got, want, bounds)


def badness(found: Figures) -> float:
    return float(np.inf if found["error"] is None else found["error"])


def passes(found: Figures, tolerance: float) -> bool:
    """At the tolerance of float32, integers are exact."""
    return badness(found) <= (0 if found.get("discrete") and tolerance <= TOLERANCES["fp32"] else tolerance)


def over_runs(runs: Sequence[Figures], tolerance: float) -> Figures:
    """The worst run's figures, but the lowest cosine and the mean agreement of them all."""
    found = {**max(runs, key=badness), "passed": all(passes(run, tolerance) for run in runs)}
    for key, combine in (("cosine", min), ("top1", lambda values: sum(values) / len(values))):
        values = [run[key] for run in runs if run.get(key) is not None]
        found[key] = combine(values) if values else None
    if "allclose" in found:
        found["allclose"] = all(run.get("allclose") for run in runs)
    return found

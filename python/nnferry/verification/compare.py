"""How far a result is from the source's."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..runtimes import Array, as_pairs
from . import parts

Figures = dict[str, Any]
Bounds = tuple[float, float] | None  # `rtol` and `atol`, to have `allclose` among the figures

# What a share of the range may be wrong, by the coarser precision of the two models. The finest comes first.
TOLERANCES = {"fp32": 1e-3, "fp16": 2e-2, "bf16": 5e-2, "int8": 0.2}
FAINT = 1e-4  # Kernels are right to about 1e-7 near 0, and no further.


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


def top1_agreement(got: Array, want: Array) -> float | None:
    """Classes are on the last axis, or on axis 1 of an image."""
    axis = 1 if want.ndim > 3 else -1
    return float(np.mean(got.argmax(axis) == want.argmax(axis))) if want.ndim and want.shape[axis] > 1 else None


def float_figures(got: Array, want: Array, precision: str = "fp32") -> Figures:
    finite = np.isfinite(want)
    if not np.isfinite(got[finite]).all() or not np.array_equal(got[~finite], want[~finite], equal_nan=True):
        return {"error": None, "problem": "has NaNs or infinities where the source has other values"}
    if not finite.any():
        return {"error": 0.0}
    g, w = (np.where(finite, x, 0).astype(np.float64) for x in (got, want))
    size = float(max(np.abs(w).max(), np.abs(g).max())) or 1.0
    g, w = np.asarray(g / size), np.asarray(w / size)  # Squares stay finite.
    errors, strictness = np.asarray(np.abs(g - w)), parts.FINE if precision == "fp32" else parts.COARSE
    error = parts.relative_error(errors, w, finite, 1 / size, strictness) if w.any() else size * float(errors.max())
    g, w, errors = g[finite], w[finite], errors[finite]
    norms = float(np.linalg.norm(g) * np.linalg.norm(w))
    return {
        "error": error,
        "faint": size < FAINT,
        "max_abs": size * float(errors.max()),
        "mean_abs": size * float(errors.mean()),
        "rmse": size * float(np.sqrt(np.mean(errors**2))),
        "ref_max_abs": size * float(np.abs(w).max()),
        "ref_rms": size * float(np.sqrt(np.mean(w**2))),
        "cosine": min(float(g @ w) / norms, 1.0) if norms else float(not errors.any()),
        "top1": top1_agreement(got, want),
    }


def figures(got: Any, want: Any, bounds: Bounds, precision: str = "fp32") -> Figures:
    """`error` is null beside a `problem`. For what is not a float, it is the share of the elements that differ."""
    if type_text(got) != type_text(want):
        return {"error": None, "problem": f"is {type_text(got)}, not {type_text(want)}"}
    found = [
        float_figures(g, w, precision) if w.dtype.kind == "f" else {"error": float(np.mean(g != w)), "discrete": True}
        for g, w in zip(leaves(got), leaves(want))
        if w.size
    ]
    worst = max(found, key=lambda x: (not x.get("faint"), badness(x)), default={"error": 0.0})
    if bounds:
        pairs = zip(leaves(got), leaves(want))
        worst["allclose"] = all(np.allclose(g, w, *bounds, equal_nan=True) for g, w in pairs if w.dtype.kind != "O")
    return worst


def output_figures(got: Any, want: Any, port: Mapping[str, Any], bounds: Bounds, precision: str) -> Figures:
    """What depends on a random op has only its dtype and its static sizes to agree in."""

    def form(value: Any) -> list[Any]:
        static = [axis for axis, size in enumerate(port["shape"] or ()) if isinstance(size, int)]
        return [(x.dtype, x.ndim, [x.shape[axis : axis + 1] for axis in static]) for x in leaves(value)]

    if port["random"] and form(got) == form(want):
        return {"error": 0.0, "random": True}
    return figures(got, want, bounds, precision)


def why_idle(wanted: Sequence[Any], are_given: bool) -> str | None:
    """What the source's output was on every run, if that shows nothing. The user's own inputs may give tiny ones."""
    runs = [np.concatenate([x.ravel() for x in leaves(value)] or [np.zeros(0)]) for value in wanted]
    values = np.concatenate(runs)
    if not values.size:
        return "empty"
    if values.dtype.kind == "f" and not are_given and (np.abs(values) < FAINT).all():
        return "nearly zero"
    is_real = values.dtype.kind == "f"
    is_uniform = values.size > 1 and np.array_equal(values[1:], values[:-1], is_real)
    is_repeated = len(runs) > 1 and not are_given and all(np.array_equal(x, runs[0], is_real) for x in runs[1:])
    return "constant" if is_uniform or is_repeated else None


def badness(found: Figures) -> float:
    return float(np.inf if found["error"] is None else found["error"])


def passes(found: Figures, tolerance: float) -> bool:
    """At the tolerance of float32, integers are exact. Where both are nearly zero, they do not count as different."""
    return found.get("faint") or badness(found) <= (
        0 if found.get("discrete") and tolerance <= TOLERANCES["fp32"] else tolerance
    )


def over_runs(runs: Sequence[Figures], tolerance: float) -> Figures:
    """The worst run's figures, but the lowest cosine and the mean agreement of them all."""
    found = {
        **max(runs, key=lambda run: (not run.get("faint"), badness(run))),
        "passed": all(passes(run, tolerance) for run in runs),
    }
    for key, combine in (("cosine", min), ("top1", lambda values: sum(values) / len(values))):
        values = [run[key] for run in runs if run.get(key) is not None]
        found[key] = combine(values) if values else None
    if "allclose" in found:
        found["allclose"] = all(run.get("allclose") for run in runs)
    return found

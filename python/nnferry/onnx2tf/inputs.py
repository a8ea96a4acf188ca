"""The inputs that onnx2tf's flags choose for an accuracy check."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..arrays import read_arrays
from ..errors import UsageError
from ..plan import Plan
from ..runtimes import Array


def hinted_values(plan: Plan, hints: Sequence[str]) -> dict[str, float]:
    names = [port["name"] for port in plan.inputs if not port["has_default"]]
    try:
        values = {name: float(value) for name, _, value in (hint.rpartition(":") for hint in hints)}
    except ValueError:
        raise UsageError(f"-vh takes NAME:VALUE, not {' '.join(hints)}") from None
    if unknown := values.keys() - {"*", *names}:
        raise UsageError(f"-vh: the model has no input '{min(unknown)}'; it has {names}")
    return {name: values.get(name, values.get("*", 0)) for name in names if values.keys() & {name, "*"}}


def sample_at(data: Array, k: int, shape: Sequence[Any]) -> Array:
    """Where the input's first size is dynamic, all the data is one sample."""
    if data.ndim > len(shape):
        return np.asarray(data[k % len(data)])
    is_fixed = shape and isinstance(shape[0], int)
    return data.take(range(k * shape[0], (k + 1) * shape[0]), 0, mode="wrap") if is_fixed else data


def chosen_inputs(plan: Plan, request: Mapping[str, Any], count: int) -> Iterator[dict[str, Array]]:
    """For each sample, the inputs that the flags determine. Verification makes up the rest."""
    flags, rng = request["flags"], np.random.default_rng(0)
    data = read_arrays(request["samples"]) if request["samples"] else {}
    values = hinted_values(plan, flags["value_hints"])
    are_pixels = flags["check_onnx_tf_outputs_sample_data_normalization"] == "denorm"
    sizes = plan.facts["sizes"][0] if plan.facts["sizes"] else [{}] * len(plan.inputs)
    for k in range(count):
        inputs = {}
        for port, size in zip(plan.inputs, sizes):
            name, shape = port["name"], size.get("shape") or ()
            if name in data:
                inputs[name] = sample_at(data[name], k, port["shape"] or ())
            elif name in values:
                inputs[name] = np.full(shape, values[name], port["dtype"])
            elif are_pixels and str(port["dtype"]).startswith("float") and not port["has_default"]:
                inputs[name] = rng.uniform(0, 255, shape)
        yield inputs

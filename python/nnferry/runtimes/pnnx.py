"""PyTorch, running the script that is written beside a PNNX graph."""

from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

import numpy as np

from ..model import Model
from ..plan import make_plan, precision_as_read
from . import Array, Calls, Filter, Run, Runtime, script_beside


def script_of(path: Path) -> ModuleType:
    """`X_pnnx.py`, imported, for `X.pnnx.param`."""
    script = script_beside(path)
    module = ModuleType(script.stem)
    module.__file__ = str(script)
    exec(compile(script.read_bytes(), script, "exec"), module.__dict__)  # An import would leave a cache beside it.
    return module


def load(path: Path) -> Run:
    import torch
    from torch.utils import _pytree

    model = script_of(Path(path)).Model()

    def as_array(tensor: torch.Tensor) -> Array:
        plain = tensor.float() if tensor.dtype == torch.bfloat16 else tensor
        return np.array(plain.numpy(force=True), order="C")

    def run(arrays: Sequence[Array]) -> list[Array]:
        with torch.no_grad():
            outputs = model(*(torch.from_numpy(np.array(x, order="C")) for x in arrays))
        return [as_array(leaf) for leaf in _pytree.tree_leaves(outputs) if torch.is_tensor(leaf)]

    return run


def tensors(path: Path, calls: Calls, is_wanted: Filter) -> dict[str, Array]:
    """From the graph, on the evaluator, since the script does not name its tensors."""
    plan = make_plan(path, [])
    names = list(filter(is_wanted, dict.fromkeys(plan.facts["comparable"])))
    if not names:
        return {}
    with Model(path, level=0, cut_outputs=names) as model:
        feeds = [{port["name"]: x for port, x in zip(plan.inputs, arrays)} for arrays in calls]
        results = [model.run({port.name: feed[port.name] for port in model.inputs}) for feed in feeds]
    return dict(zip(names, results[-1]))


# Reading the precision also shows that the graph is whole, which the script does not read.
RUNTIME = Runtime(load=load, ways={"PyTorch, as generated code": {}}, precision=precision_as_read, tensors=tensors)

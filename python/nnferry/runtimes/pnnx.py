"""PyTorch, running the script that is written beside a PNNX graph."""

from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

import numpy as np

from . import Array, Run


def script_of(path: Path) -> ModuleType:
    """`X_pnnx.py`, imported, for `X.pnnx.param`."""
    script = path.with_name(path.name[: -len(".pnnx.param")] + "_pnnx.py")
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

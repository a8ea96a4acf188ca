"""LiteRT."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from . import Array, Run, as_pairs


def load(path: Path, delegates: bool = True) -> Run:
    """Without `delegates`, the builtin kernels run in place of XNNPACK's."""
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    resolver = OpResolverType.AUTO if delegates else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return runner(Interpreter(str(path), num_threads=1, experimental_op_resolver_type=resolver))


def runner(model: Any) -> Run:
    model.allocate_tensors()

    def run(arrays: Sequence[Array]) -> list[Array]:
        feeds = list(zip(model.get_input_details(), map(as_pairs, arrays), strict=True))
        resized = [(port, x) for port, x in feeds if tuple(port["shape"]) != x.shape]
        for port, x in resized:
            model.resize_tensor_input(port["index"], x.shape, strict=True)
        if resized:
            model.allocate_tensors()
        for port, x in feeds:
            model.set_tensor(port["index"], np.array(x, order="C"))
        model.invoke()
        return [model.get_tensor(port["index"]) for port in model.get_output_details()]

    return run

"""LiteRT."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..scales import Scale, Scales, dequantized
from . import Array, Calls, Filter, Run, Runtime, as_pairs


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


def plain_interpreter(path: Path, **options: Any) -> Any:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return Interpreter(str(path), experimental_op_resolver_type=resolver, **options)


def all_tensors(model: Any) -> list[Mapping[str, Any]]:
    """With those in the bodies of loops and branches, which LiteRT 1.0 does not show."""
    if not hasattr(model, "num_subgraphs"):
        return list(model.get_tensor_details())
    return [tensor for i in range(model.num_subgraphs()) for tensor in model.get_tensor_details(i)]


def precision(path: Path) -> str:
    details = all_tensors(plain_interpreter(path))
    if any(len(tensor["quantization_parameters"]["scales"]) for tensor in details):
        return "int8"
    return "fp16" if any(tensor["dtype"] == np.float16 for tensor in details) else "fp32"


def scale_of(tensor: Mapping[str, Any]) -> Scale | None:
    step, zero = tensor["quantization"]
    return Scale(step, zero, tensor["dtype"]) if step else None


def scales(path: Path) -> tuple[Scales, Scales]:
    model = plain_interpreter(path)
    return list(map(scale_of, model.get_input_details())), list(map(scale_of, model.get_output_details()))


def tensors(path: Path, calls: Calls, is_wanted: Filter) -> dict[str, Array]:
    model = plain_interpreter(path, experimental_preserve_all_tensors=True)
    run = runner(model)
    for arrays in calls:
        run(arrays)
    details = [t for t in model.get_tensor_details() if is_wanted(t["name"])]
    details = [t for t in details if t["shape"].all() and np.dtype(t["dtype"]).kind in "biufc"]
    return {t["name"]: dequantized(model.get_tensor(t["index"]), scale_of(t)) for t in details}


RUNTIME = Runtime(
    load=load,
    ways={"LiteRT with its default delegates": {}, "LiteRT without delegates": {"delegates": False}},
    precision=precision,
    tensors=tensors,
    scales=scales,
)

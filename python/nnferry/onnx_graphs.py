"""Reads and cuts ONNX graphs, as messages of the `onnx` package."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .errors import InputError
from .packages import require


def read_model(path: Path) -> Any:
    """External data stays in its files."""
    onnx = require("onnx")
    try:
        return onnx.load_model(path, format="protobuf", load_external_data=False)
    except require("google.protobuf.message").DecodeError:
        raise InputError(f"the ONNX file '{path}' is damaged") from None


def port_names(graph: Any) -> tuple[list[str], list[str]]:
    """Of the inputs that have no default, and of the outputs."""
    stored = {tensor.name for tensor in graph.initializer}
    return [port.name for port in graph.input if port.name not in stored], [port.name for port in graph.output]


def bodies(node: Any) -> list[Any]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def used_names(node: Any) -> Iterator[str]:
    """What its bodies use too."""
    yield from node.input
    for body in bodies(node):
        yield from (port.name for port in body.output)
        for inner in body.node:
            yield from used_names(inner)


def needed_nodes(graph: Any, inputs: Collection[str], outputs: Iterable[str]) -> set[int]:
    makers = {name: i for i, node in enumerate(graph.node) for name in node.output if name and name not in inputs}
    needed, waiting = set(), list(outputs)
    while waiting:
        if (i := makers.get(waiting.pop())) is not None and i not in needed:
            needed.add(i)
            waiting += used_names(graph.node[i])
    return needed


def keep_only(items: Any, indices: Collection[int]) -> None:
    """In place, since protobuf would copy a message's weights to put it into a new list."""
    for i in reversed(range(len(items))):
        if i not in indices:
            del items[i]


def cut(graph: Any, inputs: Mapping[str, str | None], outputs: Sequence[str]) -> None:
    """Leaves what lies between these tensors. An input comes with its dtype, which counts where it is not one already.

    `onnx.utils.Extractor` would drop the nodes whose results only a body uses, and it rejects sparse weights.
    """
    helper = require("onnx").helper
    keep_only(graph.node, needed_nodes(graph, inputs, outputs))
    for node in graph.node:
        for i, name in enumerate(node.output):
            if name in inputs:
                node.output[i] = f"{name} (cut)"
    kept = {*inputs, *(tensor.name for tensor in graph.initializer)}
    keep_only(graph.input, {i for i, port in enumerate(graph.input) if port.name in kept})
    declared = {port.name for port in graph.input}
    for name, dtype in inputs.items():
        if name not in declared:
            element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
            graph.input.append(helper.make_tensor_value_info(name, element, None))
    graph.ClearField("value_info")
    graph.ClearField("output")
    graph.output.extend(map(helper.make_empty_tensor_value_info, dict.fromkeys(outputs)))

"""The little of ONNX's protobuf encoding that verification and test cases need, without the `onnx` package."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .errors import InputError
from .model import CODES, DTYPES
from .runtimes import Array

Data = bytes | memoryview

MODEL_GRAPH = 7
GRAPH_NODE, GRAPH_INITIALIZER, GRAPH_INPUT, GRAPH_OUTPUT, GRAPH_VALUE_INFO = 1, 5, 11, 12, 13
NODE_INPUT, NODE_OUTPUT, NODE_OP, NODE_ATTRIBUTE = 1, 2, 4, 5
ATTRIBUTE_GRAPH = 6
VALUE_NAME, VALUE_TYPE, TYPE_TENSOR, TYPE_ELEMENT = 1, 2, 1, 1
TENSOR_DIMS, TENSOR_TYPE, TENSOR_STRINGS, TENSOR_NAME = 1, 2, 6, 8
TENSOR_RAW, TENSOR_EXTERNAL, TENSOR_LOCATION = 9, 13, 14
SEQUENCE_NAME, SEQUENCE_KIND, SEQUENCE_TENSORS = 1, 2, 3
ENTRY_KEY, ENTRY_VALUE = 1, 2
STRING = 8


def varint(value: int) -> bytes:
    return bytes([value & 127 | 128]) + varint(value >> 7) if value > 127 else bytes([value])


def field(number: int, value: int | str | Data) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    payload = value.encode(errors="surrogateescape") if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(payload)) + payload


def read_varint(data: Data, at: int) -> tuple[int, int]:
    value = 0
    for i, byte in enumerate(data[at : at + 10]):
        value |= (byte & 127) << 7 * i
        if byte < 128:
            return value, at + i + 1
    raise InputError("the ONNX file is damaged")


def fields(message: Data) -> Iterator[tuple[int, Any, memoryview]]:
    """Each field's number, its integer or its payload, and all of its bytes."""
    data, start = memoryview(message), 0
    while start < len(data):
        tag, at = read_varint(data, start)
        value, at = read_varint(data, at) if tag & 7 in (0, 2) else (8 if tag & 7 == 1 else 4, at)
        end = at + value if tag & 7 else at
        yield tag >> 3, data[at:end] if tag & 7 else value, data[start:end]
        start = end


def values(message: Data, number: int) -> list[Any]:
    return [value for found, value, _ in fields(message) if found == number]


def texts(message: Data, number: int) -> list[str]:
    return [bytes(value).decode(errors="surrogateescape") for value in values(message, number)]


def without(message: Data, *numbers: int) -> bytes:
    return b"".join(whole for number, _, whole in fields(message) if number not in numbers)


def graph_of(model: Data) -> bytes:
    return b"".join(values(model, MODEL_GRAPH))


def port_names(graph: Data, side: int) -> list[str]:
    return [name for port in values(graph, side) for name in texts(port, VALUE_NAME)]


def initializers(graph: Data) -> dict[str, Data]:
    return {name: tensor for tensor in values(graph, GRAPH_INITIALIZER) for name in texts(tensor, TENSOR_NAME)}


def run_ports(graph: Data) -> tuple[list[str], list[str]]:
    """The names of the inputs that have no default, and of the outputs."""
    stored = initializers(graph)
    return [name for name in port_names(graph, GRAPH_INPUT) if name not in stored], port_names(graph, GRAPH_OUTPUT)


def raw_elements(tensor: Data) -> Array:
    """Empty unless they are stored as bytes, in a dtype that NumPy has."""
    dtype = DTYPES.get(sum(values(tensor, TENSOR_TYPE)))
    return np.zeros(0) if dtype is None else np.frombuffer(b"".join(values(tensor, TENSOR_RAW)), dtype)


def made_names(graph: Data) -> list[str]:
    return [name for node in values(graph, GRAPH_NODE) for name in texts(node, NODE_OUTPUT) if name]


def used_names(node: Data) -> Iterator[str]:
    """What its bodies use too."""
    yield from texts(node, NODE_INPUT)
    for attribute in values(node, NODE_ATTRIBUTE):
        for body in values(attribute, ATTRIBUTE_GRAPH):
            yield from port_names(body, GRAPH_OUTPUT)
            for inner in values(body, GRAPH_NODE):
                yield from used_names(inner)


def needed_nodes(graph: Data, inputs: Iterable[str], outputs: Iterable[str]) -> list[Any]:
    nodes = values(graph, GRAPH_NODE)
    makers = {name: i for i, node in enumerate(nodes) for name in texts(node, NODE_OUTPUT) if name}
    for name in inputs:
        makers.pop(name, None)
    needed, waiting = set(), list(outputs)
    while waiting:
        if (i := makers.get(waiting.pop())) is not None and i not in needed:
            needed.add(i)
            waiting += used_names(nodes[i])
    return [nodes[i] for i in sorted(needed)]


def with_outputs_renamed(node: Data, names: Iterable[str]) -> bytes:
    outputs = (f"{name} (cut)" if name in names else name for name in texts(node, NODE_OUTPUT))
    return without(node, NODE_OUTPUT) + b"".join(field(NODE_OUTPUT, name) for name in outputs)


def extract(model: Data, inputs: Mapping[str, str], outputs: Sequence[str]) -> bytes:
    """The model between these tensors. An input comes with its dtype, which counts only where it is not one already."""
    graph = graph_of(model)
    declared = dict(zip(port_names(graph, GRAPH_INPUT), values(graph, GRAPH_INPUT)))
    parts = [without(graph, GRAPH_NODE, GRAPH_INPUT, GRAPH_OUTPUT, GRAPH_VALUE_INFO)]
    parts += [field(GRAPH_NODE, with_outputs_renamed(node, inputs)) for node in needed_nodes(graph, inputs, outputs)]
    for name, dtype in inputs.items():
        if name not in declared:
            element = field(TYPE_ELEMENT, CODES[np.dtype(dtype)])
            declared[name] = field(VALUE_NAME, name) + field(VALUE_TYPE, field(TYPE_TENSOR, element))
    stored = initializers(graph)
    parts += [field(GRAPH_INPUT, port) for name, port in declared.items() if name in inputs or name in stored]
    parts += [field(GRAPH_OUTPUT, field(VALUE_NAME, name)) for name in dict.fromkeys(outputs)]
    return without(model, MODEL_GRAPH) + field(MODEL_GRAPH, b"".join(parts))


def tensor_message(x: Array, name: str) -> bytes:
    head = b"".join(field(TENSOR_DIMS, size) for size in x.shape) + field(TENSOR_NAME, name)
    if x.dtype.kind in "OU":
        return head + field(TENSOR_TYPE, STRING) + b"".join(field(TENSOR_STRINGS, str(text)) for text in x.flat)
    return head + field(TENSOR_TYPE, CODES[x.dtype]) + field(TENSOR_RAW, x.astype(x.dtype.newbyteorder("<")).tobytes())


def sequence_message(tensors: Iterable[bytes], name: str) -> bytes:
    return field(SEQUENCE_NAME, name) + field(SEQUENCE_KIND, 1) + b"".join(field(SEQUENCE_TENSORS, t) for t in tensors)

"""Drops the data of large tensors from ONNX messages, in the form that pytorch-pfn-extras reads."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from . import onnx_wire as wire
from .model import DTYPES

BFLOAT16, EXTERNAL = 16, 1

# The way from a model to its tensors: for each kind of message, the fields that hold another.
CHILDREN = {
    "model": {wire.MODEL_GRAPH: "graph"},
    "graph": {wire.GRAPH_NODE: "node", wire.GRAPH_INITIALIZER: "tensor"},
    "node": {wire.NODE_ATTRIBUTE: "attribute"},
    "attribute": {wire.ATTRIBUTE_GRAPH: "graph"},
}


def sizes_of(tensor: wire.Data) -> Iterator[int]:
    for value in wire.values(tensor, wire.TENSOR_DIMS):
        at = 0
        if isinstance(value, int):
            yield value
        while not isinstance(value, int) and at < len(value):
            size, at = wire.read_varint(value, at)
            yield size


def statistics(data: wire.Data, code: int) -> dict[str, float]:
    """A dtype that NumPy lacks counts by its bytes."""
    x = np.frombuffer(data, DTYPES.get(code, np.uint8))
    if code == BFLOAT16:
        x = (x.view("<u2").astype("<u4") << 16).view("<f4")
    x = x.real[np.isfinite(x)].astype(float)
    return {"average": float(x.mean()), "variance": float(x.var())} if x.size else {"average": 0.0, "variance": 0.0}


@dataclass
class Stripper:
    threshold: int
    folder: Path  # of the external data

    def payload(self, tensor: wire.Data) -> wire.Data:
        entries = wire.values(tensor, wire.TENSOR_EXTERNAL)
        where = {wire.texts(entry, wire.ENTRY_KEY)[0]: wire.texts(entry, wire.ENTRY_VALUE)[0] for entry in entries}
        if not where:
            return b"".join(wire.values(tensor, wire.TENSOR_RAW))
        with open(self.folder / where["location"], "rb") as file:
            file.seek(int(where.get("offset", 0)))
            return file.read(int(where.get("length", -1)))

    def tensor(self, tensor: wire.Data) -> bytes:
        """Afterwards it needs no other file."""
        if not (data := self.payload(tensor)):
            return bytes(tensor)
        rest = wire.without(tensor, wire.TENSOR_RAW, wire.TENSOR_EXTERNAL, wire.TENSOR_LOCATION)
        if math.prod(sizes_of(tensor)) <= self.threshold:
            return rest + wire.field(wire.TENSOR_RAW, data)
        location = json.dumps({"type": "stripped", **statistics(data, wire.values(tensor, wire.TENSOR_TYPE)[0])})
        for key, value in (("location", location), ("length", str(len(data)))):
            rest += wire.field(
                wire.TENSOR_EXTERNAL, wire.field(wire.ENTRY_KEY, key) + wire.field(wire.ENTRY_VALUE, value)
            )
        return rest + wire.field(wire.TENSOR_LOCATION, EXTERNAL)

    def message(self, message: wire.Data, kind: str = "model") -> bytes:
        if kind == "tensor":
            return self.tensor(message)
        return b"".join(
            wire.field(number, self.message(value, CHILDREN[kind][number])) if number in CHILDREN[kind] else whole
            for number, value, whole in wire.fields(message)
        )

"""Drops the data of large tensors from ONNX messages, in the form that pytorch-pfn-extras reads."""

import copy
import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..onnx_graphs import bodies
from ..packages import require
from ..runtimes import Array


def statistics(elements: Array) -> dict[str, float]:
    x = elements.real[np.isfinite(elements)].astype(float)
    if not x.size:
        return {"average": 0.0, "variance": 0.0}
    return {"average": float(x.mean()), "variance": float(x.var())}


@dataclass
class Stripper:
    threshold: int
    folder: Path  # of the external data

    def loaded(self, tensor: Any) -> Any:
        """External data goes into a copy, since protobuf frees a model's memory only all at once."""
        helper = require("onnx").external_data_helper
        if not helper.uses_external_data(tensor):
            return tensor
        whole = copy.deepcopy(tensor)
        helper.load_external_data_for_tensor(whole, str(self.folder))
        whole.ClearField("external_data")
        whole.ClearField("data_location")
        return whole

    def strip_tensor(self, tensor: Any) -> None:
        """Afterwards it needs no other file."""
        onnx, whole = require("onnx"), self.loaded(tensor)
        length = len(whole.raw_data)
        if not length or math.prod(whole.dims) <= self.threshold:
            tensor.CopyFrom(whole)
            return
        location = json.dumps({"type": "stripped", **statistics(onnx.numpy_helper.to_array(whole))})
        tensor.raw_data = b""  # The helper takes only a tensor that has this field.
        onnx.external_data_helper.set_external_data(tensor, location, length=length)
        tensor.ClearField("raw_data")

    def strip_graph(self, graph: Any) -> None:
        for tensor in graph.initializer:
            self.strip_tensor(tensor)
        for node in graph.node:
            for body in bodies(node):
                self.strip_graph(body)

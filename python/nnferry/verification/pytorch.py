"""Runs an archive's graph in eager PyTorch, node by node, so that any tensor can be read or given."""

import contextlib
import importlib
import logging
import warnings
from collections.abc import Sequence
from typing import Any
from unittest import mock

import numpy as np
import torch

from ..sources import as_array
from .plan import Plan, setting, texts_of

# Importing these registers the ops of a namespace.
OP_MODULES = {
    "torchvision": "torchvision",
    "torchao": "torchao.quantization",
    "quantized_decomposed": "torch.ao.quantization.fx._decomposed",
}
ABSENT = object()  # a value that lies outside a cut


def load_program(plan: Plan) -> Any:
    """The nesting and the samples are left unread: they may be of classes that only the exporting script had."""
    for namespace in {node["op"].partition(".")[0] for node in plan.facts["nodes"]} & OP_MODULES.keys():
        importlib.import_module(OP_MODULES[namespace])
    serde = importlib.import_module("torch._export.serde.serialize")
    deserialize = serde.ExportedProgramDeserializer.deserialize

    def without_samples(self: Any, program: Any, state: Any, constants: Any, _: Any = None, **more: Any) -> Any:
        return deserialize(self, program, state, constants, None, **more)

    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.object(serde, "treespec_loads", lambda _: None))
        stack.enter_context(mock.patch.object(serde.ExportedProgramDeserializer, "deserialize", without_samples))
        for logger in ("torch.export", serde.__name__):
            stack.enter_context(mock.patch.object(logging.getLogger(logger), "disabled", True))
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("ignore")
        try:
            from torch.export.pt2_archive._package import load_pt2

            programs = load_pt2(str(plan.path)).exported_programs
        except (ImportError, RuntimeError):  # an older PyTorch, or an older archive
            programs = {}
        name = setting(plan.settings, "program") or ("model" if "model" in programs else next(iter(programs), ""))
        return programs[name] if programs else torch.export.load(str(plan.path))


def as_argument(x: Any, example: Any) -> Any:
    """With the example's dtype and order in memory, on which a `view` may rely."""
    if not isinstance(example, torch.Tensor):
        return x.item()
    tensor = torch.from_numpy(np.array(x, order="C")).to(example.dtype)
    with contextlib.suppress(RuntimeError):
        order = example.dim_order()
        return torch.empty_permuted(tensor.shape, order, dtype=tensor.dtype).copy_(tensor)
    return tensor


def copy_of(value: Any) -> Any:
    return np.array(as_array(value)) if isinstance(value, (torch.Tensor, int, float)) else None


class Runner(torch.fx.Interpreter):
    """A `Run` that gives the tensors named in `taps`, or else the outputs and, `with_state`, the next state."""

    def __init__(self, plan: Plan, taps: Sequence[str] | None, with_state: bool) -> None:
        program = load_program(plan)
        super().__init__(program.graph_module)
        self.extra_traceback = False
        self.plan, self.signature, self.with_state = plan, program.graph_signature, with_state
        self.stored = {**program.constants, **program.state_dict}
        cut = [port["tensor"] for port in plan.outputs] if texts_of(plan.settings, "cut-outputs") else None
        self.taps = cut if taps is None else taps
        self.given: dict[str, Any] = {}
        self.seen: dict[str, Any] = {}

    def run_node(self, node: Any) -> Any:
        if node.name in self.given:
            value = as_argument(self.given[node.name], node.meta.get("val"))
        elif node.op == "placeholder":
            value = self.initial.get(node.name, ABSENT)
        elif node.op != "output" and any(self.env[other] is ABSENT for other in node.all_input_nodes):
            value = ABSENT
        else:
            value = super().run_node(node)
        if node.name in self.seen:
            self.seen[node.name] = copy_of(value)
        return value

    def next_state(self, port: Any) -> Any:
        names = {key: spec.target for spec in self.signature.input_specs for key in (spec.target, spec.arg.name)}
        return copy_of(self.stored[names[port["tensor"]]]).reshape(port["shape"])

    def __call__(self, arrays: Sequence[Any]) -> list[Any]:
        self.given = {port["tensor"]: x for port, x in zip(self.plan.inputs, arrays)}
        self.seen = dict.fromkeys(self.taps or ())
        self.initial = {
            spec.arg.name: self.stored.get(spec.target, getattr(spec.arg, "value", ABSENT))
            for spec in self.signature.input_specs
        }
        with torch.no_grad():
            results = list(zip(self.signature.output_specs, self.run(), strict=True))
            ports = [x for spec, x in results if spec.kind.name == "USER_OUTPUT" and not hasattr(spec.arg, "value")]
            outputs = [copy_of(x) for x in ports] if self.taps is None else [self.seen[name] for name in self.taps]
            writes = [(spec.target, x) for spec, x in results if spec.target in self.stored and x is not ABSENT]
            for target, x in [(target, x.clone()) for target, x in writes]:
                self.stored[target].copy_(x)
        states = self.plan.ports("inputs", state=True)
        return outputs + [self.next_state(states[k]) for k in self.plan.state_order if self.with_state]

"""Runs an archive's graph in eager PyTorch, node by node, so that any tensor can be read or given."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ..arrays import as_array
from ..plan import Plan
from ..runtimes import Array, Run
from ..settings import texts_of
from .pytorch_archive import load_program

ABSENT = object()  # a value that lies outside a cut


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
    """A `Run` that gives the tensors named in `taps`, or else the outputs and, `with_state`, the next state.

    The outputs end with what the model leaves in its inputs, where `--state io` has made ports of that.
    """

    def __init__(self, plan: Plan, taps: Sequence[str] | None, with_state: bool) -> None:
        program = load_program(plan)
        super().__init__(program.graph_module)
        self.extra_traceback = False
        self.plan, self.signature, self.with_state = plan, program.graph_signature, with_state
        self.stored = {**program.constants, **program.state_dict}
        cut = [port["tensor"] for port in plan.outputs] if texts_of(plan.settings, "cut-outputs") else None
        self.taps = cut if taps is None else taps
        self.given: dict[str, Any] = {}
        self.arguments: dict[str, Any] = {}
        self.seen: dict[str, Any] = {}

    def run_node(self, node: Any) -> Any:
        if node.name in self.given:
            value = self.arguments[node.name] = as_argument(self.given[node.name], node.meta.get("val"))
        elif node.op == "placeholder":
            value = self.initial.get(node.name, ABSENT)
        elif node.op != "output" and any(self.env[other] is ABSENT for other in node.all_input_nodes):
            value = ABSENT
        else:
            value = super().run_node(node)
        if node.name in self.seen:
            self.seen[node.name] = copy_of(value)
        return value

    def written_inputs(self, results: Sequence[tuple[Any, Any]]) -> list[Any]:
        """A decomposed program returns them, and any other writes in place."""
        left = self.arguments | {spec.target: x for spec, x in results if spec.kind.name == "USER_INPUT_MUTATION"}
        return [copy_of(left[self.plan.inputs[port["updates"]]["tensor"]]) for port in self.plan.written]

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
            if self.taps is None:
                outputs += self.written_inputs(results)
            writes = [(spec.target, x) for spec, x in results if spec.target in self.stored and x is not ABSENT]
            for target, x in [(target, x.clone()) for target, x in writes]:
                self.stored[target].copy_(x)
        states = self.plan.ports("inputs", state=True)
        return outputs + [self.next_state(states[k]) for k in self.plan.state_order if self.with_state]


def load(plan: Plan, taps: Sequence[str] | None, state: Sequence[Array] | None) -> Run:
    return Runner(plan, taps, bool(state))

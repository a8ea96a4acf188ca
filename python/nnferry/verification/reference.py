"""What the source computes: in PyTorch, in ONNX Runtime, or on nnferry's evaluator."""

import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from .. import isolation, onnx_wire
from ..errors import InputError, MissingRuntimeError, Note, UsageError
from ..model import Model
from ..runtimes import Array, Run
from .compare import leaves
from .feeds import Feed, Feeder
from .plan import Plan, setting, texts_of
from .targets import carrying, onnx_session

T = TypeVar("T")
Runs = list[tuple[Feed, list[Any]]]

TITLES = {"pytorch": "PyTorch", "onnxruntime": "ONNX Runtime", "eval": "nnferry's evaluator"}
FRAMEWORKS = {"pt2": "pytorch", "onnx": "onnxruntime"}


def in_onnx_runtime(plan: Plan, taps: Sequence[str] | None) -> Run:
    inputs = {port["tensor"]: port["dtype"] for port in plan.inputs}
    outputs = [port["tensor"] for port in plan.outputs] if taps is None else list(taps)
    is_whole = taps is None and not any(name.startswith("cut-") for name, _ in plan.settings)
    session = onnx_session(plan.path, None if is_whole else onnx_wire.extract(plan.path.read_bytes(), inputs, outputs))
    return lambda arrays: list(session.run(None if is_whole else outputs, dict(zip(inputs, arrays))))


def on_evaluator(plan: Plan, taps: Sequence[str] | None, state: Sequence[Array] | None) -> Run:
    """It only translates the source, so that no fault of a pass is on both sides."""
    options: dict[str, Any] = {
        name: ",".join(texts_of(plan.settings, name)) or None for name in ("cut-inputs", "cut-outputs")
    }
    options |= {"program": setting(plan.settings, "program") or None, "training": True}
    options["state"] = "io" if state or plan.writes_inputs else None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Note)
        whole = Model(plan.path, level=0, **options)
        model = whole if taps is None else Model(plan.path, level=0, **options | {"cut-outputs": list(taps)})

    def run(arrays: Sequence[Array]) -> list[Array]:
        named = {port.name: x for port, x in zip(whole.inputs, arrays)}
        return model.run({port.name: named[port.name] for port in model.inputs})

    if not plan.writes_inputs:
        return carrying(run, state, plan.state_order) if state else run
    # The evaluator takes such a model only with its state as ports too.
    step = carrying(run, state or plan.first_state, plan.state_order if taps is None else ())

    def wanted_outputs(arrays: Sequence[Array]) -> list[Array]:
        results = step(arrays)
        next_state = results[len(results) - len(plan.state_order) :] if state else []
        return results[: len(plan.outputs if taps is None else taps)] + next_state

    return wanted_outputs


class Reference:
    """`state` is a first value, given to have the next one follow the outputs."""

    def __init__(self, plan: Plan, choice: str, state: Sequence[Array] | None = None) -> None:
        self.plan, self.state = plan, state
        framework = FRAMEWORKS.get(plan.facts["format"], "eval")
        if choice not in ("framework", "eval", framework):
            raise UsageError(f"--reference takes framework or eval, not '{choice}'")
        self.name = "eval" if choice == "eval" else framework

    def load(self, taps: Sequence[str] | None = None) -> Run:
        if self.name == "pytorch":
            from .pytorch import Runner

            return Runner(self.plan, taps, bool(self.state))
        return on_evaluator(self.plan, taps, self.state) if self.name == "eval" else in_onnx_runtime(self.plan, taps)

    def call(self, method: Callable[..., T], *arguments: Any) -> T:
        """A caller who has imported PyTorch may have registered ops of their own in it, so it runs where they are."""
        is_here = self.name == "eval" or self.name == "pytorch" and "torch" in sys.modules
        try:
            return (isolation.guarded if is_here else isolation.isolated)(method, *arguments)
        except isolation.RuntimeFailure as error:
            other = "" if self.name == "eval" else "\n  `--reference eval` runs it on nnferry's evaluator"
            raise InputError(f"{TITLES[self.name]} cannot run '{self.plan.path}': {error}{other}") from error

    def find_runs(self, feeder: Feeder, count: int) -> Runs:
        """Up to `count` feeds with their results. A random one that fails or makes NaNs is taken to be invalid."""
        run, reason = self.load(), ""
        runs: Runs = []
        spoiled: Runs = []
        for feed in feeder.candidates(count):
            try:
                results = run(feed.arrays)
            except MissingRuntimeError:
                raise
            except Exception as error:
                if feed.kind != "random":
                    raise
                reason = reason or isolation.describe(error)
                if feeder.wiring.has_state:
                    break
                continue
            has_nans = any(x.dtype.kind in "fc" and np.isnan(x).any() for x in leaves(results))
            is_spoiled = has_nans and feed.kind == "random" and not feeder.wiring.has_state
            (spoiled if is_spoiled else runs).append((feed, results))
            if len(runs) == count:
                break
        if not runs and not spoiled:
            raise UsageError(f"the source takes none of the random inputs; give some with -i. It said: {reason}")
        return runs or spoiled[:count]

    def find_tensors(self, feeds: Sequence[Feed], names: Sequence[str]) -> dict[str, Array]:
        """As they are for the last feed."""
        run = self.load(names)
        results = [run(feed.arrays) for feed in feeds][-1]
        return {name: x for name, x in zip(names, results) if isinstance(x, np.ndarray)}

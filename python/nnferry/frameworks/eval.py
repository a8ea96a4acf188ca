"""Runs a source of any format on nnferry's evaluator."""

import warnings
from collections.abc import Sequence
from typing import Any

from ..errors import Note
from ..model import Model
from ..plan import Plan
from ..runtimes import Array, Run, carrying
from ..settings import setting, texts_of


def load(plan: Plan, taps: Sequence[str] | None, state: Sequence[Array] | None) -> Run:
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

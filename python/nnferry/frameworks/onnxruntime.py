"""Runs an ONNX source in ONNX Runtime."""

from collections.abc import Sequence

from .. import onnx_graphs
from ..plan import Plan
from ..runtimes import Array, Run
from ..runtimes.onnx import plain_session


def load(plan: Plan, taps: Sequence[str] | None, state: Sequence[Array] | None) -> Run:
    """ONNX has no state."""
    inputs = {port["tensor"]: port["dtype"] for port in plan.inputs}
    outputs, part = None, None
    if taps is not None or any(name.startswith("cut-") for name, _ in plan.settings):
        outputs = [port["tensor"] for port in plan.outputs] if taps is None else list(taps)
        part = onnx_graphs.read_model(plan.path)
        onnx_graphs.cut(part.graph, inputs, outputs)
    session = plain_session(plan.path, part)
    return lambda arrays: list(session.run(outputs, dict(zip(inputs, arrays))))

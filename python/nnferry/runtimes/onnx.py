"""ONNX Runtime."""

import importlib.util
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .. import onnx_graphs
from ..errors import Error
from ..packages import require
from ..plan import make_plan, precision_as_read
from ..scales import Scale, Scales
from . import Array, Calls, Filter, Run, Runtime, as_pairs, no_gpu

GPU_PROVIDERS = ("CUDAExecutionProvider", "DmlExecutionProvider", "MIGraphXExecutionProvider")
QUANTIZED_DTYPES = ("int8", "uint8", "int16", "uint16")


def load(path: Path, optimize: bool = True) -> Run:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    if not optimize:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    return runner(ort.InferenceSession(str(path), options, providers=["CPUExecutionProvider"]))


def load_on_gpu(path: Path) -> Run:
    """With a provider that the runtime was built with, or else with the WebGPU plugin."""
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.log_severity_level = 3
    for name in filter(ort.get_available_providers().__contains__, GPU_PROVIDERS):
        session = ort.InferenceSession(str(path), options, providers=[name])
        if name in session.get_providers():
            return runner(session)
    if importlib.util.find_spec("onnxruntime_ep_webgpu") and not webgpu_devices():
        ort.register_execution_provider_library("webgpu", require("onnxruntime_ep_webgpu").get_library_path())
    if not webgpu_devices():
        raise no_gpu("ONNX Runtime", "install onnxruntime-ep-webgpu or onnxruntime-gpu, or ")
    options.add_provider_for_devices(webgpu_devices()[:1], {})
    return runner(ort.InferenceSession(str(path), options))


def webgpu_devices() -> list[Any]:
    devices: list[Any] = getattr(require("onnxruntime"), "get_ep_devices", list)()
    return [device for device in devices if device.ep_name == "WebGpuExecutionProvider"]


def runner(session: Any) -> Run:
    names = [port.name for port in session.get_inputs()]
    return lambda arrays: list(session.run(None, dict(zip(names, map(as_pairs, arrays), strict=True))))


def plain_session(path: Path, edited: Any = None) -> Any:
    """Of the file, or of a ModelProto that was made from it, without ONNX Runtime's own rewrites."""
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.log_severity_level = 4
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(path.resolve().parent))
    model = str(path) if edited is None else edited.SerializeToString()
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def precision(path: Path) -> str:
    try:
        return precision_as_read(path)
    except Error:
        return "fp32"  # ONNX Runtime has taken the file, and that is what counts.


def tensors(path: Path, calls: Calls, is_wanted: Filter) -> dict[str, Array]:
    model = onnx_graphs.read_model(path)
    names = [name for node in model.graph.node for name in node.output if name and is_wanted(name)]
    if not names:
        return {}
    onnx_graphs.cut(model.graph, dict.fromkeys(port.name for port in model.graph.input), names)
    session = plain_session(path, model)
    feed = {port.name: as_pairs(x) for port, x in zip(session.get_inputs(), calls[-1])}
    return dict(zip(names, session.run(names, feed)))


def scale_of(node: Any, stored: Mapping[str, Any], folder: Path) -> Scale | None:
    """Of a QuantizeLinear or a DequantizeLinear, if it has one stored step and one stored zero."""
    operands = [stored[name] for name in node.input[1:] if name in stored]
    if len(operands) != 2 or any(math.prod(tensor.dims) != 1 for tensor in operands):
        return None
    step, zero = (require("onnx").numpy_helper.to_array(tensor, str(folder)) for tensor in operands)
    return Scale(step.item(), zero.item(), zero.dtype)


def scales(path: Path) -> tuple[Scales, Scales]:
    """They are on the DequantizeLinear that reads an input, and on the QuantizeLinear that makes an output."""
    plan = make_plan(path, [])
    if not any(port["dtype"] in QUANTIZED_DTYPES for port in plan.inputs + plan.outputs):
        return (), ()  # That needs no `onnx` package.
    graph = onnx_graphs.read_model(path).graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    nodes = {node.input[0]: node for node in graph.node if node.op_type == "DequantizeLinear"}
    nodes |= {node.output[0]: node for node in graph.node if node.op_type == "QuantizeLinear"}
    found = {name: scale_of(node, stored, path.parent) for name, node in nodes.items()}
    inputs, outputs = onnx_graphs.port_names(graph)
    return list(map(found.get, inputs)), list(map(found.get, outputs))


RUNTIME = Runtime(
    load=load,
    ways={"ONNX Runtime": {}},
    precision=precision,
    tensors=tensors,
    scales=scales,
    on_gpu={"load": load_on_gpu, "ways": {"ONNX Runtime on the GPU": {}}, "tensors": None},
)

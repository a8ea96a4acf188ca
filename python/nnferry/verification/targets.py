"""Runs a converted file in its own runtime, and looks inside it."""

import importlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .. import onnx_wire
from ..errors import Error, UsageError
from ..runtimes import Array, Run, as_pairs
from .compare import source_name
from .plan import make_plan

Calls = Sequence[Sequence[Any]]  # the inputs of each call


def carrying(run: Run, first_state: Sequence[Array], order: Sequence[int]) -> Run:
    """For a model whose state is its last inputs and, in that order, its last outputs."""
    state = list(first_state)

    def step(arrays: Sequence[Array]) -> list[Array]:
        results = run([*arrays, *state])
        for k, x in zip(order, results[len(results) - len(order) :]):
            state[k] = x
        return results

    return step


def onnx_session(path: Path, edited: bytes | None) -> Any:
    """Of the file or an edited copy, as it is written: without ONNX Runtime's own rewrites."""
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.log_severity_level = 4
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(path.resolve().parent))
    return ort.InferenceSession(edited or str(path), options, providers=["CPUExecutionProvider"])


def onnx_tensors(path: Path, calls: Calls, wanted: Collection[str]) -> dict[str, Array]:
    model = path.read_bytes()
    graph = onnx_wire.graph_of(model)
    names = [name for name in onnx_wire.made_names(graph) if source_name(name, wanted)]
    inputs = dict.fromkeys(onnx_wire.port_names(graph, onnx_wire.GRAPH_INPUT), "")
    if not names:
        return {}
    session = onnx_session(path, onnx_wire.extract(model, inputs, names))
    feed = {port.name: as_pairs(x) for port, x in zip(session.get_inputs(), calls[-1])}
    return dict(zip(names, session.run(names, feed)))


def precision_as_read(path: Path) -> str:
    try:
        return str(make_plan(path, []).facts["precision"])
    except Error:
        return "fp32"  # Whether the file is valid is for its runtime to say.


def tflite_model(path: Path, **options: Any) -> Any:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return Interpreter(str(path), experimental_op_resolver_type=resolver, **options)


def tflite_precision(path: Path) -> str:
    tensors = tflite_model(path).get_tensor_details()
    if any(len(tensor["quantization_parameters"]["scales"]) for tensor in tensors):
        return "int8"
    return "fp16" if any(tensor["dtype"] == np.float16 for tensor in tensors) else "fp32"


def quantized(x: Array, tensor: Mapping[str, Any]) -> Array:
    scale, zero = tensor["quantization"]
    if not scale or x.dtype.kind != "f":
        return x
    limits = np.iinfo(tensor["dtype"])
    return np.asarray(np.clip(np.rint(x / scale) + zero, limits.min, limits.max), tensor["dtype"])


def dequantized(x: Array, tensor: Mapping[str, Any]) -> Array:
    scale, zero = tensor["quantization"]
    return np.asarray((x.astype(np.float32) - zero) * scale, np.float32) if scale else x


def on_floats(path: Path, run: Run) -> Run:
    """Hides that a TFLite file's ports are quantized."""
    model = tflite_model(path)
    inputs, outputs = model.get_input_details(), model.get_output_details()
    return lambda arrays: list(
        map(dequantized, run([*map(quantized, arrays, inputs), *arrays[len(inputs) :]]), outputs)
    )


def tflite_tensors(path: Path, calls: Calls, wanted: Collection[str]) -> dict[str, Array]:
    from ..runtimes.tflite import runner

    model = tflite_model(path, experimental_preserve_all_tensors=True)
    run = on_floats(path, runner(model))
    for arrays in calls:
        run(arrays)
    tensors = [t for t in model.get_tensor_details() if source_name(t["name"], wanted) and t["shape"].all()]
    return {t["name"]: dequantized(model.get_tensor(t["index"]), t) for t in tensors}


def ncnn_precision(path: Path) -> str:
    """Each array of weights that is not float32 starts with a tag."""
    weights = path.with_suffix(".bin")
    words = np.memmap(weights, "<u4", "r") if weights.stat().st_size else np.zeros(0)
    return "int8" if 0x000D4B38 in words else "fp16" if 0x01306B47 in words else "fp32"


@dataclass(frozen=True)
class Target:
    name: str  # of its module in `nnferry.runtimes`
    suffix: str
    ways: Mapping[str, Mapping[str, Any]]  # to load it, by their titles; the next is tried only where one fails
    precision: Callable[[Path], str] = precision_as_read
    tensors: Callable[[Path, Calls, Collection[str]], dict[str, Array]] | None = None
    adapt: Callable[[Path, Run], Run] | None = None
    options: Collection[str] = ()  # those of the user's that `load` takes
    keeps_state: bool = True
    keeps_defaults: bool = False  # an input that has a default is not among those that `Run` takes
    planar_pixels: bool = False

    def state_file(self, path: Path) -> Path:
        return path.with_name(path.name[: -len(self.suffix)] + ".state.npz")

    def play(
        self, path: Path, keywords: Mapping[str, Any], calls: Calls, state: Sequence[Array], order: Sequence[int]
    ) -> tuple[str, Calls, list[list[Any]]]:
        """The file's precision; then each call's inputs, with any state that is ports, and its outputs."""
        loaded: Run = importlib.import_module(f"nnferry.runtimes.{self.name}").load(path, **keywords)
        run = self.adapt(path, loaded) if self.adapt else loaded
        made = []

        def recorded(arrays: Sequence[Any]) -> list[Array]:
            made.append(arrays)
            return run(arrays)

        step = carrying(recorded, state, order)
        results = [step(arrays) for arrays in calls]
        return self.precision(path), made, results


TARGETS = [
    Target("onnx", ".onnx", {"ONNX Runtime": {}}, tensors=onnx_tensors, keeps_state=False, keeps_defaults=True),
    Target(
        "tflite",
        ".tflite",
        {"LiteRT with its default delegates": {}, "LiteRT without delegates": {"delegates": False}},
        tflite_precision,
        tflite_tensors,
        on_floats,
    ),
    Target("ncnn", ".ncnn.param", {"ncnn": {}}, ncnn_precision, keeps_state=False, planar_pixels=True),
    Target("pnnx", ".pnnx.param", {"PyTorch, as generated code": {}}),
    Target("nnf", ".nnf", {"nnferry's runtime": {}}, options=("device", "fallback", "precision", "threads")),
]


def target_for(path: Path) -> Target:
    for target in TARGETS:
        if path.name.lower().endswith(target.suffix):
            return target
    raise UsageError(
        f"the name '{path}' gives no format; it should end with one of {', '.join(t.suffix for t in TARGETS)}"
    )

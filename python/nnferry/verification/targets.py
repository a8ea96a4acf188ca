"""Runs a converted file in its own runtime, and looks inside it."""

import importlib
import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .. import onnx_wire as wire
from ..errors import Error, UsageError
from ..model import Model
from ..runtimes import Array, Run, as_pairs
from .layers import source_name
from .plan import make_plan

Calls = Sequence[Sequence[Any]]  # the inputs of each call


class Scale(NamedTuple):
    """How a quantized tensor holds real numbers."""

    step: float
    zero: int
    dtype: Any


Scales = Sequence[Scale | None]  # for each port; those that are left out are not quantized


def quantized(x: Any, scale: Scale | None) -> Any:
    if not scale or x.dtype.kind != "f":
        return x
    limits = np.iinfo(scale.dtype)
    return np.asarray(np.clip(np.rint(x / scale.step) + scale.zero, limits.min, limits.max), scale.dtype)


def dequantized(x: Any, scale: Scale | None) -> Any:
    return np.asarray((x.astype(np.float32) - scale.zero) * scale.step, np.float32) if scale else x


def with_scales(values: Sequence[Any], scales: Scales) -> Iterator[tuple[Any, Scale | None]]:
    return zip(values, itertools.chain(scales, itertools.repeat(None)))


class Played(NamedTuple):
    precision: str
    calls: Calls  # as the file took them: quantized, and with any state that is ports
    results: list[list[Any]]
    output_scales: Scales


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
    graph = wire.graph_of(model)
    names = [name for name in wire.made_names(graph) if source_name(name, wanted)]
    inputs = dict.fromkeys(wire.port_names(graph, wire.GRAPH_INPUT), "")
    if not names:
        return {}
    session = onnx_session(path, wire.extract(model, inputs, names))
    feed = {port.name: as_pairs(x) for port, x in zip(session.get_inputs(), calls[-1])}
    return dict(zip(names, session.run(names, feed)))


def onnx_scales(path: Path) -> tuple[Scales, Scales]:
    """They are on the DequantizeLinear that reads an input, and on the QuantizeLinear that makes an output."""
    graph = wire.graph_of(path.read_bytes())
    sides = {"DequantizeLinear": wire.NODE_INPUT, "QuantizeLinear": wire.NODE_OUTPUT}
    stored, scales = wire.initializers(graph), {}
    for node in wire.values(graph, wire.GRAPH_NODE):
        side, operands = sides.get("".join(wire.texts(node, wire.NODE_OP))), wire.texts(node, wire.NODE_INPUT)
        if side and len(operands) == 3:
            step, zero = (wire.raw_elements(stored.get(name, b"")) for name in operands[1:])
            if step.size == zero.size == 1:
                scales[wire.texts(node, side)[0]] = Scale(step.item(), zero.item(), zero.dtype)
    inputs, outputs = wire.run_ports(graph)
    return list(map(scales.get, inputs)), list(map(scales.get, outputs))


def precision_as_read(path: Path) -> str:
    """This also shows that a PNNX graph is whole, which its script does not read."""
    return str(make_plan(path, []).facts["precision"])


def onnx_precision(path: Path) -> str:
    try:
        return precision_as_read(path)
    except Error:
        return "fp32"  # ONNX Runtime has taken the file, and that is what counts.


def tflite_model(path: Path, **options: Any) -> Any:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return Interpreter(str(path), experimental_op_resolver_type=resolver, **options)


def tflite_precision(path: Path) -> str:
    tensors = tflite_model(path).get_tensor_details()
    if any(len(tensor["quantization_parameters"]["scales"]) for tensor in tensors):
        return "int8"
    return "fp16" if any(tensor["dtype"] == np.float16 for tensor in tensors) else "fp32"


def tflite_scale(tensor: Mapping[str, Any]) -> Scale | None:
    step, zero = tensor["quantization"]
    return Scale(step, zero, tensor["dtype"]) if step else None


def tflite_scales(path: Path) -> tuple[Scales, Scales]:
    model = tflite_model(path)
    return list(map(tflite_scale, model.get_input_details())), list(map(tflite_scale, model.get_output_details()))


def tflite_tensors(path: Path, calls: Calls, wanted: Collection[str]) -> dict[str, Array]:
    from ..runtimes.tflite import runner

    model = tflite_model(path, experimental_preserve_all_tensors=True)
    run = runner(model)
    for arrays in calls:
        run(arrays)
    tensors = [t for t in model.get_tensor_details() if source_name(t["name"], wanted)]
    tensors = [t for t in tensors if t["shape"].all() and np.dtype(t["dtype"]).kind in "biufc"]
    return {t["name"]: dequantized(model.get_tensor(t["index"]), tflite_scale(t)) for t in tensors}


def ncnn_precision(path: Path) -> str:
    """Each array of weights that is not float32 starts with a tag. After that of a table, the table rises."""
    weights = path.with_suffix(".bin")
    words = np.memmap(weights, "<u4", "r") if weights.stat().st_size else np.zeros(0, "<u4")
    tables = (words[at + 1 : at + 257].view("<f4") for at in np.flatnonzero(words == 1))
    if 0x000D4B38 in words or any(len(table) == 256 and (table[:-1] < table[1:]).all() for table in tables):
        return "int8"
    return "fp16" if 0x01306B47 in words else "fp32"


def ncnn_tensors(path: Path, calls: Calls, wanted: Collection[str], **keywords: Any) -> dict[str, Array]:
    """A layer's line has its type, its name, the counts of its inputs and outputs, and then their names."""
    from ..runtimes.ncnn import load_script

    script = load_script(path, **keywords)
    layers = [line.split() for line in path.read_text().splitlines()[2:]]
    blobs = [name for words in layers for name in words[4 + int(words[2]) :][: int(words[3])]]
    tensors = {}
    with script["load"]().create_extractor() as extractor:
        extractor.set_light_mode(False)
        for i, (port, x) in enumerate(zip(script["INPUTS"], calls[-1])):
            extractor.input(f"in{i}", script["to_mat"](port, x))
        for name in (name for name in blobs if source_name(name, wanted)):
            status, mat = extractor.extract(name)
            if not status and not mat.empty():
                tensors[name] = np.array(mat.numpy(batch_index=0) if getattr(mat, "n", 1) > 1 else mat)
    return tensors


def evaluated_tensors(path: Path, calls: Calls, wanted: Collection[str]) -> dict[str, Array]:
    """On the evaluator, for PNNX, whose script does not name its tensors."""
    plan = make_plan(path, [])
    names = [name for name in dict.fromkeys(plan.facts["comparable"]) if name in wanted]
    if not names:
        return {}
    with Model(path, level=0, cut_outputs=names) as model:
        feeds = [{port["name"]: x for port, x in zip(plan.inputs, arrays)} for arrays in calls]
        results = [model.run({port.name: feed[port.name] for port in model.inputs}) for feed in feeds]
    return dict(zip(names, results[-1]))


@dataclass(frozen=True)
class Target:
    name: str  # of its module in `nnferry.runtimes`
    suffix: str
    ways: Mapping[str, Mapping[str, Any]]  # to load it, by their titles; the others only explain a failure of the first
    precision: Callable[[Path], str]
    tensors: Callable[..., dict[str, Array]] | None = None  # of a path, the calls, the wanted names, and `stock`
    scales: Callable[[Path], tuple[Scales, Scales]] | None = None  # of the inputs and the outputs
    options: Collection[str] = ()  # those of the user's that `load` takes
    stock: Mapping[str, Any] | None = None  # to load it with the runtime's own options, where `ways` sets others
    keeps_state: bool = True
    planar_pixels: bool = False

    def state_file(self, path: Path) -> Path:
        return path.with_name(path.name[: -len(self.suffix)] + ".state.npz")

    def play(
        self, path: Path, keywords: Mapping[str, Any], calls: Calls, state: Sequence[Array], order: Sequence[int]
    ) -> Played:
        run: Run = importlib.import_module(f"nnferry.runtimes.{self.name}").load(path, **keywords)
        precision = self.precision(path)
        input_scales, output_scales = self.scales(path) if self.scales and precision == "int8" else ((), ())
        made = []

        def recorded(arrays: Sequence[Any]) -> list[Array]:
            made.append([quantized(x, scale) for x, scale in with_scales(arrays, input_scales)])
            return run(made[-1])

        step = carrying(recorded, state, order)
        return Played(precision, made, [step(arrays) for arrays in calls], output_scales)


TARGETS = [
    Target(
        "onnx",
        ".onnx",
        {"ONNX Runtime": {}},
        onnx_precision,
        onnx_tensors,
        onnx_scales,
        keeps_state=False,
    ),
    Target(
        "tflite",
        ".tflite",
        {"LiteRT with its default delegates": {}, "LiteRT without delegates": {"delegates": False}},
        tflite_precision,
        tflite_tensors,
        tflite_scales,
    ),
    Target(
        "ncnn",
        ".ncnn.param",
        {"ncnn": {}},
        ncnn_precision,
        ncnn_tensors,
        stock={"options": {}},
        keeps_state=False,
        planar_pixels=True,
    ),
    Target("pnnx", ".pnnx.param", {"PyTorch, as generated code": {}}, precision_as_read, evaluated_tensors),
    Target(
        "nnf",
        ".nnf",
        {"nnferry's bundle runtime": {}},
        precision_as_read,
        options=("device", "fallback", "precision", "threads"),
    ),
]


def target_for(path: Path) -> Target:
    for target in TARGETS:
        if path.name.lower().endswith(target.suffix):
            return target
    suffixes = ", ".join(target.suffix for target in TARGETS)
    raise UsageError(f"the name '{path}' gives no format; it should end with one of {suffixes}")

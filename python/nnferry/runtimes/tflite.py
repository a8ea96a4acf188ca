"""LiteRT."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..scales import Scale, Scales, dequantized
from . import Array, Calls, Filter, Run, Runtime, as_pairs, no_gpu

SUBGRAPHS_FIELD, INT4 = 8, 17  # in the schema


def load(path: Path, delegates: bool = True) -> Run:
    """Without `delegates`, the builtin kernels run in place of XNNPACK's."""
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    resolver = OpResolverType.AUTO if delegates else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return runner(Interpreter(**model_in(path), num_threads=1, experimental_op_resolver_type=resolver))


def model_in(path: Path) -> dict[str, Any]:
    """As an interpreter's keyword. A C++ source holds the model as an array."""
    if path.suffix.lower() != ".cc":
        return {"model_path": str(path)}
    return {"model_content": bytes.fromhex("".join(re.findall(r"0x(\w\w),", path.read_text("latin-1"))))}


def flatbuffer_of(path: Path) -> tuple[Any, Any]:
    """The file's bytes, which may be changed without changing it, and the model in them."""
    from ai_edge_litert import schema_py_generated as schema

    content = model_in(path).get("model_content") or np.memmap(path, np.uint8, "c").data
    return content, schema.Model.GetRootAs(content)


def copy_with_entry(path: Path, name: str, copy: Path) -> bool:
    """The interpreter runs the first subgraph, so that of the signature takes its place in the list."""
    content, model = flatbuffer_of(path)
    signatures = map(model.SignatureDefs, range(model.SignatureDefsLength()))
    index = next((x.SubgraphIndex() for x in signatures if x.SignatureKey() == name.encode()), 0)
    if index:
        offsets = np.frombuffer(content, "<u4", index + 1, model._tab.Vector(model._tab.Offset(SUBGRAPHS_FIELD)))
        offsets[0], offsets[index] = offsets[index] + 4 * index, offsets[0] - 4 * index
        copy.write_bytes(content)
    return bool(index)


def has_blocks(path: Path) -> bool:
    """The interpreter shows neither their dtype nor their scales."""
    model = flatbuffer_of(path)[1]
    graphs = map(model.Subgraphs, range(model.SubgraphsLength()))
    return any(graph.Tensors(i).Type() == INT4 for graph in graphs for i in range(graph.TensorsLength()))


def as_port_takes(x: Array, port: Mapping[str, Any]) -> Array:
    is_narrowed = x.dtype == np.int64 and port["dtype"] == np.int32 and np.array_equal(x, x.astype(np.int32))
    return np.array(as_pairs(x), np.int32 if is_narrowed else None, order="C")


def smallest_model() -> bytes:
    """One TANH, which any GPU takes."""
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema

    tensors = [schema.TensorT(shape=[1, 4], name=name) for name in "xy"]
    tanh = schema.OperatorT(inputs=[0], outputs=[1])
    graph = schema.SubGraphT(tensors=tensors, inputs=[0], outputs=[1], operators=[tanh])
    code = schema.OperatorCodeT(deprecatedBuiltinCode=schema.BuiltinOperator.TANH)
    model = schema.ModelT(version=3, operatorCodes=[code], subgraphs=[graph], buffers=[schema.BufferT()])
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def require_gpu() -> None:
    """LiteRT fails in the same way without a GPU as with a model that the GPU does not take."""
    from ai_edge_litert.compiled_model import CompiledModel
    from ai_edge_litert.options import HardwareAccelerator, Options

    try:
        CompiledModel.from_buffer(smallest_model(), options=Options(HardwareAccelerator.GPU))
    except RuntimeError as error:
        raise no_gpu("LiteRT") from error


def load_on_gpu(path: Path, float32: bool = True) -> Run:
    """What the accelerator declines runs on the CPU. It takes no other sizes than the file's own."""
    from ai_edge_litert.compiled_model import CompiledModel
    from ai_edge_litert.options import GpuOptions, HardwareAccelerator, Options

    options = Options(HardwareAccelerator.GPU | HardwareAccelerator.CPU, gpu_options=GpuOptions(enforce_f32=float32))
    try:
        ports, model = plain_interpreter(path), CompiledModel.from_file(str(path), options=options)
    except RuntimeError:
        require_gpu()
        raise

    def run(arrays: Sequence[Array]) -> list[Array]:
        inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
        for buffer, port, x in zip(inputs, ports.get_input_details(), arrays, strict=True):
            if tuple(port["shape"]) != as_pairs(x).shape:
                raise ValueError("the GPU takes only fixed sizes; convert and verify with --input-shape")
            buffer.write(as_port_takes(x, port))
        model.run_by_index(0, inputs, outputs)
        return [
            np.reshape(buffer.read(int(np.prod(port["shape"])), port["dtype"]), port["shape"])
            for buffer, port in zip(outputs, ports.get_output_details())
        ]

    return run


def runner(model: Any) -> Run:
    model.allocate_tensors()

    def run(arrays: Sequence[Array]) -> list[Array]:
        feeds = list(zip(model.get_input_details(), map(as_pairs, arrays), strict=True))
        resized = [(port, x) for port, x in feeds if tuple(port["shape"]) != x.shape]
        for port, x in resized:
            model.resize_tensor_input(port["index"], x.shape, strict=True)
        if resized:
            model.allocate_tensors()
        for port, x in feeds:
            model.set_tensor(port["index"], as_port_takes(x, port))
        model.invoke()
        return [model.get_tensor(port["index"]) for port in model.get_output_details()]

    return run


def plain_interpreter(path: Path, **options: Any) -> Any:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return Interpreter(**model_in(path), experimental_op_resolver_type=resolver, **options)


def all_tensors(model: Any) -> list[Mapping[str, Any]]:
    """With those in the bodies of loops and branches, which LiteRT 1.0 does not show."""
    if not hasattr(model, "num_subgraphs"):
        return list(model.get_tensor_details())
    return [tensor for i in range(model.num_subgraphs()) for tensor in model.get_tensor_details(i)]


def precision(path: Path) -> str:
    details = all_tensors(plain_interpreter(path))
    if any(len(tensor["quantization_parameters"]["scales"]) for tensor in details) or has_blocks(path):
        return "int8"
    return "fp16" if any(tensor["dtype"] == np.float16 for tensor in details) else "fp32"


def scale_of(tensor: Mapping[str, Any]) -> Scale | None:
    step, zero = tensor["quantization"]
    return Scale(step, zero, tensor["dtype"]) if step else None


def scales(path: Path) -> tuple[Scales, Scales]:
    model = plain_interpreter(path)
    return list(map(scale_of, model.get_input_details())), list(map(scale_of, model.get_output_details()))


def tensors(path: Path, calls: Calls, is_wanted: Filter) -> dict[str, Array]:
    model = plain_interpreter(path, experimental_preserve_all_tensors=True)
    run = runner(model)
    for arrays in calls:
        run(arrays)
    details = [t for t in model.get_tensor_details() if is_wanted(t["name"])]
    details = [t for t in details if t["shape"].all() and np.dtype(t["dtype"]).kind in "biufc"]
    return {t["name"]: dequantized(model.get_tensor(t["index"]), scale_of(t)) for t in details}


RUNTIME = Runtime(
    load=load,
    ways={"LiteRT with its default delegates": {}, "LiteRT without delegates": {"delegates": False}},
    precision=precision,
    tensors=tensors,
    scales=scales,
    on_gpu={"load": load_on_gpu, "ways": {"LiteRT on the GPU": {}}, "stock": {"float32": False}, "tensors": None},
    may_lack_int64=True,
    copy_with_entry=copy_with_entry,
)

"""ONNX Runtime."""

from pathlib import Path

from . import Run, as_pairs


def load(path: Path, optimize: bool = True) -> Run:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    if not optimize:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    names = [port.name for port in session.get_inputs()]
    return lambda arrays: list(session.run(None, dict(zip(names, map(as_pairs, arrays), strict=True))))

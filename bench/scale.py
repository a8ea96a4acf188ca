"""How the cost grows: with ten times the nodes, in three shapes of graph, and with 3 GB of weights."""

import argparse
import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

import harness
from measure import cost, print_table, scratch

WIDTH = 8
LAYERS, LAYER_WIDTH = 48, 4096


def unary(i: int, source: str, result: str) -> onnx.NodeProto:
    return helper.make_node(("Sigmoid", "Tanh", "Sin")[i % 3], [source], [result])


def chain(count: int) -> list[onnx.NodeProto]:
    return [unary(i, f"v{i}", f"v{i + 1}") for i in range(count)]


def ladder(count: int) -> list[onnx.NodeProto]:
    rung = lambda i: [unary(i, f"v{i}", f"r{i}"), helper.make_node("Add", [f"v{i}", f"r{i}"], [f"v{i + 1}"])]
    return [node for i in range(count // 2) for node in rung(i)]


def fan(count: int) -> list[onnx.NodeProto]:
    """Every other node reads the input."""
    spoke = lambda i: [unary(i, f"v{i}", f"r{i}"), helper.make_node("Mul", ["v0", f"r{i}"], [f"v{i + 1}"])]
    return [node for i in range(count // 2) for node in spoke(i)]


SHAPES: dict[str, Callable[[int], list[onnx.NodeProto]]] = {"chain": chain, "ladder": ladder, "fan": fan}


def save(path: Path, nodes: list[onnx.NodeProto], width: int, weights: list[onnx.TensorProto]) -> Path:
    port = lambda name: [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, width])]
    graph = helper.make_graph(nodes, "scale", port("v0"), port(nodes[-1].output[0]), weights)
    path.write_bytes(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9).SerializeToString()
    )
    return path


def convert(source: Path, target: str) -> list[object]:
    return [harness.COMMAND, "convert", source, "-o", f"m{harness.SUFFIXES[target]}"]


def growth(shape: str, fewer: int, targets: list[str]) -> dict[str, float]:
    with scratch() as sources, scratch() as folder:
        small, large = (save(Path(sources, f"{n}.onnx"), SHAPES[shape](n), WIDTH, []) for n in (fewer, 10 * fewer))
        seconds = lambda source, target: cost(convert(source, target), Path(folder), rounds=3).seconds
        return {target: seconds(large, target) / seconds(small, target) for target in targets}


def large_model(folder: Path) -> tuple[Path, np.ndarray, np.ndarray]:
    """Its path, an input, and the right output."""
    random, nodes, weights = np.random.default_rng(0), [], []
    x = y = random.standard_normal((1, LAYER_WIDTH), np.float32)
    with open(folder / "weights", "wb") as file:
        for i in range(LAYERS):
            w = (random.random((LAYER_WIDTH, LAYER_WIDTH), np.float32) - 0.5) * np.float32((12 / LAYER_WIDTH) ** 0.5)
            tensor = onnx.TensorProto(
                name=f"w{i}", dims=w.shape, data_type=onnx.TensorProto.FLOAT, data_location=onnx.TensorProto.EXTERNAL
            )
            for key, value in {"location": "weights", "offset": file.tell(), "length": w.nbytes}.items():
                tensor.external_data.add(key=key, value=str(value))
            w.tofile(file)
            weights.append(tensor)
            nodes += [
                helper.make_node("MatMul", [f"v{i}", f"w{i}"], [f"p{i}"]),
                helper.make_node("Tanh", [f"p{i}"], [f"v{i + 1}"]),
            ]
            y = np.tanh(y @ w)
    return save(folder / "large.onnx", nodes, LAYER_WIDTH, weights), x, y


def print_large(targets: list[str]) -> None:
    with scratch() as sources, scratch() as name:
        (source, x, y), folder = large_model(Path(sources)), Path(name)
        copy = cost(["cp", "--reflink=never", source.with_name("weights"), "copy"], folder, rounds=1)

        def measure(target: str) -> dict[str, float]:
            ours = cost(convert(source, target), folder, rounds=1)
            harness.assert_close(harness.load(folder / f"m{harness.SUFFIXES[target]}", target)([x]), [y], 1e-3)
            return {"time/cp": ours.seconds / copy.seconds, "peak MB": ours.megabytes}

        print_table(targets, measure)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--to", default=",".join(harness.SUFFIXES), help="targets, with commas between them")
    chosen = parser.parse_args().to.split(",")
    for count in 2_000, 20_000:
        print(f"The time for {10 * count:,} nodes, over that for {count:,}")
        print_table(SHAPES, functools.partial(growth, fewer=count, targets=chosen))
    print("3.2 GB of weights, in tensors of 67 MB")
    print_large(chosen)

"""Simplifies torch.onnx's exports of the zoo, beside onnxslim: the nodes that are left, the time and the memory."""

import sys
from pathlib import Path

import onnx

import harness
import zoo
from measure import cost, print_table, scratch, zoo_parser


def count_nodes(path: Path) -> int:
    return len(onnx.load(path, load_external_data=False).graph.node)


def measure(name: str) -> dict[str, float]:
    if not (source := zoo.foreign_onnx(name)):
        return {}
    with scratch() as temporary:
        folder = Path(temporary)
        ours = cost([harness.COMMAND, "convert", source, "-o", "m.onnx"], folder)
        our_nodes = count_nodes(folder / "m.onnx")
        theirs = cost([Path(sys.executable).with_name("onnxslim"), source, "m.onnx"], folder, rounds=1)
        their_nodes = count_nodes(folder / "m.onnx")
    return {
        "nodes": our_nodes,
        "onnxslim's": their_nodes,
        "times faster": theirs.seconds / ours.seconds,
        "times less memory": theirs.megabytes / ours.megabytes,
    }


if __name__ == "__main__":
    print_table(zoo_parser(__doc__).parse_args().names, measure)

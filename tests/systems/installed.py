"""Uses an installed nnferry as its users do: `python installed.py FOLDER COMMAND...`.

It needs only what the wheel depends on, so any system's Python runs it. It leaves its conversions in FOLDER.
"""

import importlib.util
import subprocess
import sys
from pathlib import Path

import numpy as np

import nnferry

CHECKOUT = Path(__file__).resolve().parents[2]
DIGITS, SEVEN = (CHECKOUT / "examples/digits" / name for name in ("digits.pt2", "seven.npy"))
SUFFIXES = ".onnx", ".tflite", ".ncnn.param", ".pnnx.param", ".nnf"


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def main(folder, *command):
    assert CHECKOUT / "python" not in Path(nnferry.__file__).parents, "this is the checkout's package"
    by_command, by_python = Path(folder, "by command"), Path(folder, "by Pythön 模型")
    for suffix in SUFFIXES * 2:  # The second round replaces the files.
        subprocess.run([*command, "convert", DIGITS, "-o", by_command / f"model{suffix}", "-q"], check=True)
        nnferry.convert(DIGITS, by_python / f"model{suffix}")
    assert files_in(by_command) == files_in(by_python)

    converted = by_python / "model.onnx"
    assert nnferry.run(converted, np.load(SEVEN))[0].argmax() == 7
    assert nnferry.run(DIGITS, fix_input={"image": np.load(SEVEN)})[0].argmax() == 7

    line = [*command, "verify", DIGITS, converted, "--reference", "eval", "-i", SEVEN]
    if len(command) == 1:  # An emulated command cannot start an emulated Python.
        assert subprocess.run(line).returncode == (0 if importlib.util.find_spec("onnxruntime") else 5)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Takes every program through another build of the command: `python tests/builds/compare.py COMMAND`.

For every target, and on the evaluator, both builds must exit alike, say the same and write the same bytes. So a
sanitizer's report is a difference.
"""

import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import harness
import programs
from program_limits import REFUSALS

DIGITS = harness.ROOT / "examples/digits"


def conversion(source, target, *flags):
    return ["convert", source, "-o", f"model{harness.SUFFIXES[target]}", *flags]


def command_lines(name, folder):
    """A program that a target refuses is converted both whole and without the refused outputs."""
    source, references, _ = programs.build(name)
    for target in harness.SUFFIXES:
        (own := folder / target).mkdir(parents=True)
        flags = programs.consent(name, target)
        yield conversion(source, target, *flags)
        if name in REFUSALS.get(target, {}) and name in programs.names_for(target):
            yield conversion(programs.build_for(name, target, own)[0], target, *flags)
    yield conversion(harness.convert(source, folder), "onnx")
    feed = []
    for i, x in enumerate(references[0][0]):
        np.save(folder / f"{i}.npy", x)
        feed += ["-i", folder / f"{i}.npy"]
    yield ["run", source, *feed, "-o", "outputs"]


def quantizations():
    for target in harness.SUFFIXES:
        yield conversion(DIGITS / "digits.pt2", target, "--weights", "fp16")
    for target in ("onnx", "tflite", "ncnn"):
        yield conversion(DIGITS / "digits.pt2", target, "--weights", "int8")
        yield conversion(DIGITS / "digits.pt2", target, "--quantize", "int8", "--calibrate", DIGITS / "seven.npy")


def all_lines(folder):
    lines = [line for name in programs.names() for line in command_lines(name, Path(folder, name))]
    assert lines, "there are no programs"
    return [*lines, *quantizations()]


def without_timings(said):
    return re.sub(r"[\d.]+ m?s\b", "", said)


def outcome(command, line):
    """The exit status, the messages without their timings, and the files."""
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run([command, *line], cwd=folder, capture_output=True, text=True, timeout=600)
        files = {path.name: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
    return done.returncode, without_timings(done.stderr), files


def difference(line, theirs):
    """Between the usual build and another one's outcome, or None."""
    status, said, files = outcome(harness.COMMAND, line)
    if (status, bool(files)) not in ((0, True), (harness.REFUSED, False)) or "internal error" in said:
        return f"the usual build exits with {status}:\n{said}"
    if (status, said) != theirs[:2]:
        return f"exit {theirs[0]}:\n{theirs[1]}\nwhere the usual build exits with {status}:\n{said}"
    if files != theirs[2]:
        return f"other bytes in {[name for name in files | theirs[2] if files.get(name) != theirs[2].get(name)]}"
    return None


def main(other):
    other = Path(other).resolve()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        lines = all_lines(folder)
        differences = list(pool.map(lambda line: difference(line, outcome(other, line)), lines))
    for line, found in zip(lines, differences):
        if found:
            print("nnferry", *line, f"\n{found}\n")
    print(f"{differences.count(None)} of {len(lines)} commands are the same in both builds")
    return int(any(differences))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

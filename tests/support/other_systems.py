"""What the tests of other systems share. Each system has to write the bytes that the usual build does."""

import os
import subprocess

import pytest

import harness

DIGITS = harness.ROOT / "examples/digits/digits.pt2"
INSTALLED = harness.ROOT / "tests/systems/installed.py"
OUTSIDE = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "NNFERRY_BUILD")}

zoo_models = pytest.mark.parametrize(
    "model", ["resnet50", "mobilenetv3_large_100", "swin_tiny_patch4_window7_224", "bert_minilm", "llama"]
)
phone_targets = pytest.mark.parametrize("target", ["onnx", "tflite", "ncnn"])


def run_outside(*line, folder, **variables):
    """Runs a program that cannot see the checkout's package or build, and gives what it printed."""
    done = subprocess.run(list(map(str, line)), cwd=folder, env=OUTSIDE | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def assert_same_files(folder, expected):
    """Names the files that differ, since their bytes are too many to show."""
    got, want = files_in(folder), files_in(expected)
    assert want
    different = [name for name in got | want if got.get(name) != want.get(name)]
    assert different == []


def assert_installed_wrote_the_same(folder, scratch):
    """After `installed.py` has run on the folder."""
    for suffix in harness.SUFFIXES.values():
        harness.nnferry("convert", DIGITS, "-o", scratch / f"model{suffix}")
    assert_same_files(folder / "by command", scratch)


def wheel_for(platform):
    [wheel] = (harness.ROOT / "dist").glob(f"nnferry-{harness.nnferry('--version').stdout.split()[1]}-*{platform}.whl")
    return wheel

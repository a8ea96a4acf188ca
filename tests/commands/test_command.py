"""The command line: usage, messages, and what it leaves on the disk."""

import json
import os
import pickle
import pty
import resource
import shutil
import signal
import subprocess

import numpy as np
import onnx
import pytest

import harness
from harness import nnferry
from onnx_models import model, noise
from onnx_text import save

DIGITS = harness.ROOT / "examples/digits/digits.pt2"


def test_demo_model_reads_a_seven(tmp_path):
    seven = [np.load(DIGITS.with_name("seven.npy"))]
    for target in ("onnx", "run"):
        assert harness.converted(DIGITS, tmp_path, target)(seven)[0].argmax() == 7


def test_summary_quiet_and_json(tmp_path):
    summary = nnferry("convert", DIGITS, "-o", tmp_path / "a.onnx")
    assert "11 -> 9 nodes" in summary.stderr and "image: f32[1,1,8,8]" in summary.stderr and not summary.stdout
    assert not nnferry("convert", DIGITS, "-o", tmp_path / "a.onnx", "--quiet").stderr
    result = json.loads(nnferry("convert", DIGITS, "-o", tmp_path / "a.onnx", "--json").stdout)
    assert result["bytes"] == (tmp_path / "a.onnx").stat().st_size
    assert result["nodes_after"] == len(onnx.load(tmp_path / "a.onnx").graph.node)


def test_inspect():
    assert "aten.conv2d.default" in nnferry("inspect", DIGITS).stdout
    facts = json.loads(nnferry("inspect", DIGITS, "--json").stdout)
    assert [(p["name"], p["dtype"], p["shape"]) for p in facts["inputs"]] == [("image", "float32", [1, 1, 8, 8])]
    assert facts["parameters"] == 16 * 9 + 32 * 16 * 9 + 4 * (16 + 32) + 129 * 10
    products = 2 * (64 * 16 * 9 + 16 * 32 * 16 * 9 + 128 * 10)
    assert products <= facts["flops"] < 1.1 * products
    assert facts["ops"]["aten.relu.default"] == 2 and facts["targets"]["onnx"]["supported"]


def test_ops():
    matrix = json.loads(nnferry("ops", "--json").stdout)
    assert matrix["ops"]["Conv"]["onnx"] == "native" and matrix["ops"]["Rsqrt"]["onnx"] == "decomposed"
    assert "aten.conv2d.default" in matrix["pytorch"]
    assert "Conv" in nnferry("ops").stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "usage"),
        (["transmute"], "no command 'transmute'"),
        (["convert", "-o", "a.onnx"], "a file is missing"),
        (["convert", DIGITS], "needs an output"),
        (["convert", DIGITS, "a.onnx"], "unexpected 'a.onnx'"),
        (["convert", DIGITS, "-o"], "needs a value"),
        (["convert", DIGITS, "-o", "a.txt"], ".onnx"),
        (["convert", DIGITS, "-o", "a.onnx", "--opsett", "18"], "'opset'"),
        (["convert", DIGITS, "-o", "a.onnx", "--opset", "new"], "whole number"),
        (["convert", DIGITS, "-o", "a.onnx", "-O3"], "from 0 to 2"),
        (["convert", DIGITS, "-o", "a.onnx", "--state", "maybe"], "io"),
        (["convert", DIGITS, "-o", "a.onnx", "--disable", "absorb-batchnorm"], "'absorb-batch-norm'"),
        (["convert", DIGITS, "-o", "a.onnx", "--disable", "legalize"], "required"),
        (["ops", "--opset", "18"], "does not take"),
    ],
)
def test_wrong_usage(arguments, words, tmp_path):
    assert words in nnferry(*arguments, status=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


def test_help_and_version():
    assert "convert" in nnferry("--help").stdout and "--opset" in nnferry("convert", "--help").stdout
    assert nnferry("--version").stdout.startswith("nnferry ")


@pytest.mark.parametrize(
    "flags", [["-O", "1"], ["-O1"], ["-O=1"], ["--disable", "fuse"], ["--disable=absorb-batch-norm"]]
)
def test_ways_to_keep_batch_norm(flags, tmp_path):
    ops = [node.op_type for node in onnx.load(harness.convert(DIGITS, tmp_path, "onnx", *flags)).graph.node]
    assert ops.count("BatchNormalization") == 2


def test_bisecting(tmp_path):
    seven, counts = [np.load(DIGITS.with_name("seven.npy"))], []
    for steps in range(6):
        path = harness.convert(DIGITS, tmp_path, "onnx", "--stop-after", steps)
        assert harness.load(path, "onnx")(seven)[0].argmax() == 7
        counts.append(len(onnx.load(path).graph.node))
    assert counts == sorted(counts, reverse=True) and counts[0] > counts[-1] == 9
    dump = nnferry("convert", DIGITS, "-o", tmp_path / "a.onnx", "--dump-ir").stderr
    assert dump.index("aten::conv2d") < dump.index("# after lower") < dump.index("= Conv(")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"),
        (b"\xef\xbb\xbf\n<!DOCTYPE html><html></html>", "HTML page"),
        (pickle.dumps({"weight": 1}, protocol=2), "torch.export.save"),
        (b'\x02\0\0\0\0\0\0\0{"', "safetensors"),
        (b"plain words", "neither"),
    ],
)
def test_files_that_are_no_models(content, words, tmp_path):
    (tmp_path / "model.pt2").write_bytes(content)
    assert words in harness.refusal(tmp_path / "model.pt2", tmp_path, status=1)


def test_paths_that_are_no_files(tmp_path):
    assert "No such file" in harness.refusal(tmp_path / "absent.pt2", tmp_path, status=1)
    assert "folder" in harness.refusal(tmp_path, tmp_path, status=1)


def test_names_do_not_change_the_bytes(tmp_path):
    plain = harness.convert(DIGITS, tmp_path).read_bytes()
    source = shutil.copy(DIGITS, tmp_path / "modèle sans extension")
    (tmp_path / "link.onnx").symlink_to(source)
    for path in (source, tmp_path / "link.onnx"):
        nnferry("convert", path, "-o", tmp_path / "a b/模型.ONNX")
        assert (tmp_path / "a b/模型.ONNX").read_bytes() == plain


def test_each_output_stands_alone(tmp_path):
    (tmp_path / "folder.onnx").mkdir()
    outputs = [part for name in ("folder.onnx", "b.what", "c.onnx") for part in ("-o", tmp_path / name)]
    nnferry("convert", DIGITS, *outputs, status=1)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["c.onnx", "folder.onnx"]


def test_the_input_is_never_replaced(tmp_path):
    source = harness.convert(DIGITS, tmp_path)
    before = source.read_bytes()
    (tmp_path / "soft.onnx").symlink_to(source)
    os.link(source, tmp_path / "hard.onnx")
    for name in (source.name, "soft.onnx", "hard.onnx"):
        assert "would replace the input" in nnferry("convert", source, "-o", tmp_path / name, status=2).stderr
    assert source.read_bytes() == before


def test_a_failed_write_keeps_the_older_file(tmp_path):
    (tmp_path / "a.onnx").write_bytes(b"older")
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
    for output in ("a.onnx", "new/folder/b.onnx"):
        assert "cannot write" in nnferry("convert", DIGITS, "-o", tmp_path / output, status=1, preexec_fn=limit).stderr
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("a.onnx", b"older")]


def test_progress_on_a_terminal_and_a_kill_that_leaves_nothing(tmp_path):
    """The weights are a sparse file, and the process is held once it has begun, so that the work counts as long."""
    proto = model("(float[1, 16384] x) => (float[1, 16384] y) { y = MatMul(x, w) }", w=noise(1, 1))
    weights = proto.graph.initializer[0]
    weights.dims[:], weights.data_location = [16384, 16384], onnx.TensorProto.EXTERNAL
    weights.ClearField("raw_data")
    weights.external_data.add(key="location", value="weights")
    source = save(proto, tmp_path)
    with open(tmp_path / "weights", "wb") as file:
        file.truncate(4 * 16384**2)
    (tmp_path / "out").mkdir()
    (tmp_path / "out/a.onnx").write_bytes(b"older")
    terminal, its_end = pty.openpty()
    process = subprocess.Popen(
        [harness.COMMAND, "convert", source, "-o", tmp_path / "out/a.onnx", "--dump-ir"], stderr=its_end
    )
    os.close(its_end)
    shown = os.read(terminal, 4096)
    process.send_signal(signal.SIGSTOP)
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(0.6)
    process.send_signal(signal.SIGCONT)
    while b"%" not in shown:
        shown += os.read(terminal, 4096)
    process.kill()
    assert process.wait() == -signal.SIGKILL and b"writing" in shown
    assert [(path.name, path.read_bytes()) for path in (tmp_path / "out").iterdir()] == [("a.onnx", b"older")]

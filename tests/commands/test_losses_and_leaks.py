"""A conversion destroys nothing of the user's, gives nothing of theirs away, and can be stopped."""

import fcntl
import os
import re
import signal
import subprocess
import threading

import numpy as np
import onnx
import pytest
import torch

import harness
import nnferry
import onnx_text
from onnx_models import model, noise
from verifying import DIGITS, WITH_PYTHON, archive, exported

RELU = "(float[2,3] x) => (float[2,3] y) { y = Relu(x) }"
COMPANIONS = [
    ("m.ncnn.param", "m_ncnn.py", ()),
    ("m.ncnn.param", "m.ncnn.bin", ()),
    ("m.pnnx.param", "m_pnnx.py", ()),
    ("m.pnnx.param", "m.pnnx.bin", ()),
    ("m.onnx", "m.onnx.data", ("--external-data",)),
    ("m.onnx", "m.state.npz", ("--state", "io")),
]


@pytest.mark.parametrize(("output", "companion", "flags"), COMPANIONS)
def test_a_file_of_the_users_is_not_replaced(output, companion, flags, tmp_path):
    words = "convert", archive("counter") if "io" in flags else DIGITS, "-o", tmp_path / output, *flags
    with (tmp_path / companion).open("wb") as file:
        np.savez(file, mine=np.ones(3))
    own = (tmp_path / companion).read_bytes()
    assert f"{companion}', but nnferry did not write" in harness.nnferry(*words, status=2).stderr
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [own]
    (tmp_path / companion).unlink()
    harness.nnferry(*words)
    harness.nnferry(*words)
    (tmp_path / output).unlink()
    harness.nnferry(*words)


@pytest.mark.parametrize("target", ["ncnn", "pnnx"])
def test_an_edited_script_is_the_users(target, tmp_path):
    harness.convert(DIGITS, tmp_path, target)
    script = tmp_path / f"converted_{target}.py"
    text = script.read_bytes()
    for same in (text.replace(b"\n", b"\r\n"), b"\xef\xbb\xbf" + text, text[: text.rindex(b"\n\n# nnferry")]):
        script.write_bytes(same)
        harness.convert(DIGITS, tmp_path, target)
        assert script.read_bytes() == text
    for edited in (text + b"print(1)\n", text.replace(b"import ", b"import os, ", 1)):
        script.write_bytes(edited)
        harness.nnferry("convert", DIGITS, "-o", tmp_path / f"converted.{target}.param", status=2)
        assert script.read_bytes() == edited


def test_a_file_that_is_named_is_replaced(tmp_path):
    source = tmp_path / "m.pt2"
    source.write_bytes(DIGITS.read_bytes())
    (script := tmp_path / "m_ncnn.py").write_text("# mine\n")
    assert "m_ncnn.py" in harness.nnferry("pnnx", source, status=2).stderr and script.read_text() == "# mine\n"
    harness.nnferry("pnnx", source, f"ncnnpy={script}")
    assert "import ncnn" in script.read_text()


def test_the_files_of_one_output_get_their_names_under_a_lock(tmp_path):
    folder = os.open(tmp_path, os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    with subprocess.Popen([harness.COMMAND, "convert", DIGITS, "-o", tmp_path / "m.ncnn.param", "-q"]) as process:
        while len(list(tmp_path.glob(".nnferry-*"))) < 3:
            assert process.poll() is None
        assert not list(tmp_path.glob("m*"))
        os.close(folder)
    assert process.returncode == 0 and len(list(tmp_path.iterdir())) == 3


TRACES = [
    'File "/home/ada/net.py", line 7, in forward\n    return x',
    "/opt/env/torch/nn/functional.py(1442): relu\n",
    'File "C:\\Users\\ada\\net.py", line 7, in forward',
]
PATHS = {
    "trained on /usr/src/ada/coco.yaml": "trained on coco.yaml",
    '{"_name_or_path": "/home/ada/runs/best", "size": 3}': '{"_name_or_path": "best", "size": 3}',
    '{"from": "D:\\\\ada\\\\best.pt"}': '{"from": "best.pt"}',
    "from C:\\Users\\ada b\\best.pt today": "from best.pt today",
    "weights=/cluster/ada/best.ckpt": "weights=best.ckpt",
}
PLAIN = [
    "/model.0/conv/Conv",
    "https://example.org/a/b.html",
    "a\n/\n\\\nb",
    "{0: 'cat/dog'}",
    "AAAA/BB+/cc/dd=",
    "1/2",
]


def described(text):
    source = model(RELU.replace("Relu(x)", "Add(x, w)"), w=noise(2, 3))
    graph = source.graph
    for part in (source, graph, graph.node[0], graph.input[0], graph.output[0], graph.initializer[0]):
        part.doc_string = text
        part.metadata_props.add(key="about", value=text)
    graph.node[0].metadata_props.add(key="pkg.torch.onnx.stack_trace", value=text if text in TRACES else "")
    return source


@pytest.mark.parametrize("text", [*TRACES, *PATHS, *PLAIN])
def test_traces_of_the_exporting_machine_are_left_behind(text, tmp_path):
    source = onnx_text.save(described(text), tmp_path)
    for target in harness.SUFFIXES:
        harness.convert(source, tmp_path / "out", target)
    assert not [path for path in (tmp_path / "out").iterdir() if re.search(rb"ada\b|/opt/", path.read_bytes())]
    result = onnx.load(tmp_path / "out/converted.onnx")
    kept = [] if text in TRACES else [PATHS.get(text, text)]
    assert [entry.value for entry in result.metadata_props] == kept and result.doc_string == "".join(kept)


HOSTILE = "a\x1b[2J\r\x07\x9b\u202e\nb"


def is_printable(text):
    return not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]|\nb", text)


def test_names_do_not_steer_the_terminal(tmp_path):
    source = model("(float[n,3] x) => (float[n,3] y, int64[2,m] z) { y = Relu(x) z = NonZero(y) }")
    source.graph.input[0].name = source.graph.node[0].input[0] = HOSTILE
    source.graph.output[0].name = source.graph.node[0].output[0] = source.graph.node[1].input[0] = f"y{HOSTILE}"
    source.graph.node[1].name = source.graph.input[0].type.tensor_type.shape.dim[0].dim_param = HOSTILE
    path = onnx_text.save(source, tmp_path)
    np.save(tmp_path / "x.npy", noise(2, 3))
    for status, *words in [
        (0, "inspect", path),
        (0, "inspect", path, "--json"),
        (0, "convert", path, "-o", "m.onnx", "-o", "m.nnf", "--dump-ir"),
        (0, "inspect", "m.nnf"),
        (3, "convert", path, "-o", "m.ncnn.param"),
        (2, "convert", path, "-o", "m.onnx", "--input-shape", "other=1"),
        (0, "run", path, "-i", "x.npy", "-o", "out"),
        (0, "verify", path, "m.onnx"),
        (2, "verify", path, "m.onnx", "-i", "other=x.npy"),
        (0, "onnx2tf", "-i", path),
        (2, HOSTILE.replace("\u202e", "")),
    ]:
        done = subprocess.run([harness.COMMAND, *words], capture_output=True, cwd=tmp_path, env=WITH_PYTHON)
        assert done.returncode == status and is_printable((done.stdout + done.stderr).decode()), done
    assert nnferry.inspect(path)["inputs"][0]["name"] == HOSTILE


def test_an_interrupt_stops_a_conversion_in_python(tmp_path):
    """The calibration alone would take many minutes."""
    layers = torch.nn.Sequential(*(torch.nn.Conv2d(64, 64, 3, padding=1) for _ in range(2)))
    source = exported(lambda x: [x := layers(x) for _ in range(200)][-1], tmp_path, torch.randn(1, 64, 64, 64))
    timer = threading.Timer(0.5, signal.pthread_kill, (threading.main_thread().ident, signal.SIGINT))
    samples, handler = np.ones((200, 64, 64, 64), np.float32), signal.signal(signal.SIGINT, signal.default_int_handler)
    np.save(tmp_path / "samples.npy", samples)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        nnferry.convert(source, tmp_path / "out/m.onnx", quantize="int8", calibrate=tmp_path / "samples.npy")
    signal.signal(signal.SIGINT, handler)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("opset", [6, 13, 21])
def test_an_unknown_standard_op_is_damage(opset, tmp_path):
    source = model(RELU, opset)
    source.graph.node[0].op_type = "Rely"
    assert "does not have this op" in harness.refusal(onnx_text.save(source, tmp_path), tmp_path, status=1)


@pytest.mark.parametrize(("domain", "opset", "words"), [("", 93, "newer than"), ("ai.onnx.ml", 3, "no such op")])
def test_what_no_runtime_is_known_to_have_is_refused(domain, opset, words, tmp_path):
    source = model(RELU)
    source.graph.node[0].domain = domain
    source.opset_import.add(domain=domain, version=opset)
    assert words in harness.refusal(onnx_text.save(source, tmp_path), tmp_path)


@pytest.mark.parametrize("text", [b"Relu", b"image", b"batch", b"words"])
def test_text_that_is_not_utf8_is_damage(text, tmp_path):
    source = model("(float[batch,3] image) => (float[batch,3] y) { y = Relu(image) }")
    source.doc_string = "words"
    (path := tmp_path / "m.onnx").write_bytes(source.SerializeToString().replace(text, b"\xff" + text[1:]))
    assert "is not UTF-8" in harness.refusal(path, tmp_path, status=1)

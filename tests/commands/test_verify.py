"""`verify` passes what is right, catches what is wrong, and says where."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch

import harness
import nnferry
import onnx_text
from nnferry import isolation
from nnferry.runtimes import ncnn, tflite
from nnferry.verification import compare
from onnx_models import model, noise
from verifying import DIGITS, WITH_PYTHON, archive

TARGETS = list(harness.SUFFIXES)
WITH_INNER_TENSORS = ["onnx", "tflite", "ncnn", "pnnx"]
LINE = "(float[2,3] x) => (float[2,3] y) { a = Relu(x) b = %s(a) y = Neg(b) }"

pytestmark = pytest.mark.usefixtures("in_process")


def converted(source, folder, target, **options):
    path = folder / f"converted{harness.SUFFIXES[target]}"
    nnferry.convert(source, path, **options)
    return path


def onnx_file(graph, folder, name="source.onnx", **options):
    return onnx_text.save(onnx_text.parse(graph, **options), folder, name)


def mismatch(*arguments, **options):
    with pytest.raises(nnferry.VerificationError) as caught:
        nnferry.verify(*arguments, **options)
    return str(caught.value), caught.value.result


@pytest.mark.parametrize("target", TARGETS)
def test_a_right_model_passes_at_several_sizes(target, tmp_path):
    result = nnferry.convert(archive("net"), tmp_path / f"m{harness.SUFFIXES[target]}", verify=True)["accuracy"]
    assert (result["reference"], result["tolerance"]) == ("pytorch", 1e-3)
    assert [remark.partition(" in ")[0] for remark in result["remarks"]] == ["it also matches"] * (target == "ncnn")
    assert [run["inputs"] for run in result["runs"]] == ["sample", "random", "random"]
    assert len({run["shapes"][0][2] for run in result["runs"]}) == 3
    assert all(0 <= output["error"] < 1e-4 for output in result["outputs"])


@pytest.mark.parametrize("target", TARGETS)
def test_a_wrong_layer_is_caught(target, tmp_path):
    message, result = mismatch(archive("net"), converted(archive("wrong_body"), tmp_path, target))
    assert "WRONG  output_0" in message
    if target in WITH_INNER_TENSORS:
        assert "the first tensor that differs is 'conv2d_1', made by aten.conv2d.default in body.1" in message
        assert result["layers"][0]["error"] < 1e-5


def test_a_large_output_does_not_hide_a_small_one(tmp_path):
    path = converted(archive("wrong_head"), tmp_path, "onnx")
    _, result = mismatch(archive("net"), path, reference="eval")
    assert [output["passed"] for output in result["outputs"]] == [True, False]
    assert (result["reference"], result["first_difference"]["module"]) == ("eval", "head")
    assert nnferry.verify(archive("net"), path, tolerance=0.5)["passed"]


@pytest.mark.parametrize("target", TARGETS)
def test_state_is_run_for_several_steps(target, tmp_path):
    options = {"state": "io"} if target in ("onnx", "ncnn") else {}
    result = nnferry.verify(archive("counter"), converted(archive("counter"), tmp_path, target, **options))
    assert result["stateful"] and len(result["runs"]) == 4
    message, _ = mismatch(archive("counter"), converted(archive("wrong_counter"), tmp_path, target, **options))
    assert "run 2 is the first to fail" in message


PORT_OPTIONS = [
    {"channels_last": "all", "input_names": ["a", "b"], "output_names": ["c", "d"]},
    {"image": {"image": ([120, 110, 100], [50, 60, 70])}, "input_shape": {"image": (1, 3, 11, 9)}},
    {"fix_input": {"b": np.full((1, 7), 2.0)}, "input_names": ["a", "b"]},
    {"cut_inputs": "conv2d", "cut_outputs": ["tanh_1", "mean"]},
]


@pytest.mark.parametrize("options", PORT_OPTIONS, ids=lambda options: next(iter(options)))
@pytest.mark.parametrize("target", TARGETS)
def test_options_that_change_the_ports_are_followed(target, options, tmp_path):
    assert nnferry.verify(archive("net"), converted(archive("net"), tmp_path, target, **options), **options)["passed"]
    if target == "tflite":
        mismatch(archive("net"), converted(archive("wrong_body"), tmp_path, target, **options), **options)


def test_forgotten_options_are_not_guessed(tmp_path):
    message, _ = mismatch(archive("net"), converted(archive("net"), tmp_path, "onnx", channels_last="output_0"))
    assert "is float32[1, 4, 5, 4], not float32[1, 4, 4, 5]" in message and "the same ones" in message


def test_an_onnx_source_is_cut_around_a_custom_op(tmp_path):
    graph = "(float[2,3] x) => (float[2,3] y) <float[2,3] a> { a = mine.Op(x) b = Tanh(a) y = Neg(b) }"
    source = onnx_file(graph, tmp_path, domains=["mine"])
    assert nnferry.convert(source, tmp_path / "m.tflite", cut_inputs="a", verify=True)["accuracy"]["passed"]


def test_an_onnx_source_is_traced(tmp_path):
    message, _ = mismatch(onnx_file(LINE % "Tanh", tmp_path), onnx_file(LINE % "Sigmoid", tmp_path, "wrong.onnx"))
    assert "the source in ONNX Runtime" in message and "differs is 'b', made by Tanh" in message


@pytest.mark.parametrize("external_data", [False, True])
def test_a_cut_keeps_what_bodies_use_and_weights_where_they_are(external_data, tmp_path):
    graph = """(bool c, float[2,64] x) => (float[2,64] y) { a, b = Split <axis = 1, num_outputs = 2> (x)
        m = MatMul(a, w) n = MatMul(b, w)
        i = If <then_branch = g () => (float[2,64] p) { p = %s(m) }, else_branch = g () => (float[2,64] q)
            { q = %s(n) }> (c)
        y = Neg(i) }"""
    right, wrong = (model(graph % (op, op), w=noise(32, 64)) for op in ("Tanh", "Sigmoid"))
    source = tmp_path / "source.onnx"
    onnx.save(right, source, save_as_external_data=external_data)
    path = converted(wrong, tmp_path, "onnx", external_data=external_data)
    assert mismatch(source, path)[1]["first_difference"]["tensor"] == "i"
    cut = {"cut_inputs": "a", "cut_outputs": "i"}
    assert nnferry.verify(source, converted(source, tmp_path, "onnx", **cut), **cut)["passed"]


def test_made_up_inputs_are_valid(tmp_path):
    graph = """(int64[n,m] ids, int64[n,m] divisor, float[n,m] x, float[3] table) => (float[n,m] y, int64[n,m] q)
        <float[3] table = {1, 2, 3}> { e = Gather(table, ids) r = Sqrt(x) y = Mul(e, r) q = Div(ids, divisor) }"""
    source = onnx_file(graph, tmp_path)
    result = nnferry.convert(source, tmp_path / "m.tflite", verify=True)["accuracy"]
    assert len({str(run["shapes"]) for run in result["runs"]}) == 3
    mismatch(source, onnx_file(graph.replace("2, 3}", "2, 4}"), tmp_path, "wrong.onnx"))


def test_random_outputs_have_only_their_types_checked(tmp_path):
    source = onnx_file("(float[9] x) => (float[9] a, float[9] b) { a = RandomNormalLike(x) b = Neg(x) }", tmp_path)
    outputs = nnferry.convert(source, tmp_path / "m.onnx", verify=True, reference="eval")["accuracy"]["outputs"]
    assert [output.get("random", False) for output in outputs] == [True, False]


def test_given_inputs(tmp_path):
    path = converted(archive("net"), tmp_path, "onnx")
    np.save(tmp_path / "x.npy", np.ones((1, 3, 17, 9)))
    runs = nnferry.verify(archive("net"), path, [f"image={tmp_path}/x.npy"])["runs"]
    assert runs[0] == {"inputs": "given", "shapes": [[1, 3, 17, 9], [1, 7]]}
    assert len(nnferry.verify(archive("net"), path, (torch.ones(1, 3, 6, 9), torch.ones(1, 7)))["runs"]) == 1
    for inputs, words in [({"image": np.ones((1, 3, 41, 9))}, "6..40"), ({"imag": np.ones(1)}, "no input 'imag'")]:
        with pytest.raises(nnferry.UsageError, match=words):
            nnferry.verify(archive("net"), path, inputs)


def test_a_module_in_half_precision_has_a_wider_tolerance(tmp_path):
    model, x = torch.nn.Linear(8, 5).half(), torch.randn(3, 8).half()
    nnferry.convert(model, tmp_path / "m.onnx", (x,))
    result = nnferry.verify(model, tmp_path / "m.onnx", (x,))
    assert (result["precision"], result["tolerance"], result["outputs"][0]["top1"]) == ("fp16", 2e-2, 1)


STORED = [(target, "fp32") for target in TARGETS] + [(target, "fp16") for target in TARGETS]


@pytest.mark.parametrize(("target", "weights"), [*STORED, ("onnx", "int8"), ("tflite", "int8"), ("ncnn", "int8")])
def test_the_file_tells_its_precision(target, weights, tmp_path):
    source = onnx_text.save(
        model("(float[1,256] x) => (float[1,64] y) { y = MatMul(x, w) }", w=noise(256, 64)), tmp_path
    )
    path = converted(source, tmp_path, target, weights=weights)
    assert nnferry.verify(source, path, reference="eval")["precision"] == weights
    assert nnferry.verify(source, path, reference="eval", weights="fp16")["precision"] == weights


@pytest.mark.parametrize(("target", "weights"), [*STORED, ("onnx", "int8"), ("tflite", "int8"), ("ncnn", "int8")])
def test_the_command_needs_no_weights_option(target, weights, tmp_path):
    path = harness.convert(DIGITS, tmp_path, target, "--weights", weights)
    done = harness.nnferry("verify", DIGITS, path, "--reference=eval", "--json", env=WITH_PYTHON)
    assert json.loads(done.stdout)["precision"] == weights


@pytest.mark.parametrize("tag", [0x01306B47, 0x000D4B38, 1])
def test_a_weight_that_looks_like_a_tag_of_ncnn_is_a_weight(tag, tmp_path):
    w = np.sort(noise(256 * 64)).reshape(64, 256)
    w.view(np.uint32)[0, 0] = tag
    source = onnx_text.save(
        model("(float[1,256] x) => (float[1,64] y) { y = Gemm <transB = 1> (x, w) }", w=w), tmp_path
    )
    path = converted(source, tmp_path, "ncnn")
    assert w.tobytes() in path.with_suffix(".bin").read_bytes()
    assert nnferry.verify(source, path, reference="eval")["precision"] == "fp32"


@pytest.mark.parametrize("weights", ["fp32", "fp16", "int8"])
def test_every_array_of_ncnn_is_found(weights, tmp_path):
    """Odd sizes need padding, and only the last layer is large enough for a table."""
    graph = """(float[1,3,5,5] x) => (float[1,31] y) { a = Conv(x, f, b) c = PRelu(a, s) d = Add(c, k) e = Flatten(d)
        y = MatMul(e, w) }"""
    arrays = {"f": noise(3, 3, 3, 3), "b": noise(3), "s": noise(3, 1, 1), "k": noise(1, 3, 3, 3), "w": noise(27, 31)}
    path = converted(model(graph, **arrays), tmp_path, "ncnn", weights=weights)
    with path.with_suffix(".bin").open("rb") as file:
        assert ncnn.storages(path, file)[-1].precision == weights
        assert file.tell() == path.with_suffix(".bin").stat().st_size


@pytest.mark.parametrize("weights", ["fp16", "int8"])
@pytest.mark.parametrize("target", ["onnx", "tflite"])
def test_weights_in_a_body_tell_the_precision(target, weights, tmp_path):
    graph = """(bool c, float[1,64] x) => (float[1,64] y) { y = If <then_branch = g () => (float[1,64] p)
        { p = MatMul(x, v) }, else_branch = g () => (float[1,64] q) { q = MatMul(x, w) }> (c) }"""
    source = onnx_text.save(model(graph, v=noise(64, 64), w=noise(64, 64, seed=1)), tmp_path)
    assert nnferry.verify(source, converted(source, tmp_path, target, weights=weights))["precision"] == weights


def test_quantized_layers_of_ncnn_tell_the_precision(tmp_path):
    path = converted(DIGITS, tmp_path, "ncnn", quantize="int8", calibrate=np.abs(noise(16, 1, 8, 8)))
    assert nnferry.verify(DIGITS, path, reference="eval", check=False)["precision"] == "int8"


@pytest.mark.parametrize("ports", [None, "uint8"])
@pytest.mark.parametrize("target", ["onnx", "tflite"])
def test_quantized_layers_are_ranked(target, ports, tmp_path):
    """One weight, too huge for equalization, leaves the others of its filter few steps."""
    torch.manual_seed(0)
    model, x = torch.nn.Sequential(*(torch.nn.Conv2d(8, 8, 1) for _ in range(3))), torch.randn(32, 8, 5, 6)
    with torch.no_grad():
        model[0].weight[0], model[0].bias[0], model[1].weight[:, 0] = 0, 0, 1300
    options = {
        "quantize": "int8",
        "calibrate": x,
        "quantized_ports": ports,
        "accuracy": 0,
        "report": tmp_path / "r.json",
    }
    result = nnferry.convert(model, tmp_path / f"m.{target}", (x[:1],), verify=True, **options)["accuracy"]
    assert (result["precision"], result["runs"][0]["inputs"]) == ("int8", "calibration")
    assert result["ranking"][0]["module"] == "1" and 0.9 < result["outputs"][0]["cosine"] < 1


def test_what_is_right_only_without_delegates_is_a_mismatch(tmp_path, monkeypatch):
    path, load = converted(DIGITS, tmp_path, "tflite"), tflite.load
    assert nnferry.verify(DIGITS, path, reference="eval")["runtime"] == "LiteRT with its default delegates"
    monkeypatch.setattr(tflite.RUNTIME, "load", lambda path, delegates=True: 1 / 0 if delegates else load(path, False))
    message, result = mismatch(DIGITS, path, reference="eval")
    assert result["runtime"] == "LiteRT with its default delegates" and "right only in LiteRT without" in message


def test_ncnn_also_runs_with_its_default_options(tmp_path):
    """Without its marks, the layer's weights overflow in float16, which x86 holds them in too."""
    weights = onnx_text.noise(64, 16) * np.float32(1e6)
    source = onnx_text.save(model("(float[1,64] x) => (float[1,16] y) { y = MatMul(x, w) }", w=weights), tmp_path)
    path = converted(source, tmp_path, "ncnn")
    assert "also matches in ncnn with its default options" in nnferry.verify(source, path)["remarks"][0]
    path.write_text(path.read_text().replace(" 31=23", ""))
    message, result = mismatch(source, path)
    assert "in ncnn with its default options, differs" in message and "matches with 16 bits off" in message
    assert (result["precision"], result["first_difference"]["tensor"]) == ("fp16", "y")


@pytest.mark.parametrize("target", TARGETS)
def test_a_damaged_file_fails(target, tmp_path):
    path = converted(DIGITS, tmp_path, target)
    path.write_bytes(path.read_bytes()[:100])
    assert "does not run" in mismatch(DIGITS, path, reference="eval")[0]


@pytest.mark.parametrize(
    ("got", "want", "passes"),
    [
        ([1.0, np.nan], [1.0, 2.0], False),
        ([1.0, 2.0], [1.0, np.nan], False),
        ([1.0, -np.inf, np.nan], [1.0, -np.inf, np.nan], True),
        ([1e-4, 2e-4], [1e-4, 3e-4], False),
        ([1e300, -1e300], [1e300, -1e300], True),
        ([1e-7, 0.0], [0.0, 0.0], True),
        ([2**60 + 1] + [0] * 9999, [2**60] + [0] * 9999, False),
        ([1.0], [1], False),
        ([[1.0]], [1.0], False),
    ],
)
def test_what_counts_as_equal(got, want, passes):
    assert compare.passes(compare.figures(np.array(got), np.array(want), None), 1e-3) == passes


def test_a_crash_is_a_message(monkeypatch):
    monkeypatch.undo()
    with pytest.raises(isolation.RuntimeFailure, match=r"crashed \(Abort"):
        isolation.isolated(os.abort)


def test_the_command(tmp_path):
    source, wrong = onnx_file(LINE % "Tanh", tmp_path), onnx_file(LINE % "Sigmoid", tmp_path, "wrong.onnx")
    (tmp_path / "numpy.py").write_text("raise SystemExit('the working directory is not on the path')")
    done = harness.nnferry("convert", source, "-o", "m.tflite", "--verify", env=WITH_PYTHON, cwd=tmp_path)
    assert "m.tflite, in LiteRT with its default delegates, matches the source in ONNX Runtime" in done.stderr
    done = harness.nnferry("verify", source, wrong, "--reference=eval", "--json", status=4, env=WITH_PYTHON)
    assert json.loads(done.stdout)["first_difference"]["tensor"] == "b" and "differs is 'b'" in done.stderr


def test_wrong_usage(tmp_path):
    assert "only with --verify" in harness.refusal(DIGITS, tmp_path, "onnx", "--tolerance", 1, status=2)
    assert "'much'" in harness.nnferry("verify", DIGITS, "m.onnx", "--tolerance=much", status=2, env=WITH_PYTHON).stderr
    with pytest.raises(nnferry.InputError, match="no such file"):
        nnferry.verify(DIGITS, tmp_path / "absent.onnx")
    with pytest.raises(nnferry.UsageError, match="gives no format"):
        nnferry.verify(DIGITS, "model.bin")


def test_what_is_missing_is_named(tmp_path):
    path = converted(DIGITS, tmp_path, "onnx")
    env = os.environ | {"NNFERRY_PYTHON": str(tmp_path / "absent")}
    assert "set NNFERRY_PYTHON" in harness.nnferry("verify", DIGITS, path, status=5, env=env).stderr
    (tmp_path / "torch.py").write_text("raise ModuleNotFoundError('No torch', name='torch')")
    message = harness.nnferry("verify", DIGITS, path, status=5, env=WITH_PYTHON | {"PYTHONPATH": tmp_path}).stderr
    assert "-m pip install torch" in message and "--reference eval" in message


def test_the_onnx_package_is_needed_only_to_look_into_a_graph(tmp_path):
    source, wrong = onnx_file(LINE % "Tanh", tmp_path), onnx_file(LINE % "Sigmoid", tmp_path, "wrong.onnx")
    (tmp_path / "onnx.py").write_text("raise ModuleNotFoundError('No onnx', name='onnx')")
    env, advice = WITH_PYTHON | {"PYTHONPATH": tmp_path}, "-m pip install onnx`"
    converting = "convert", source, "-o", tmp_path / "m.onnx", "--verify"
    assert "matches" in harness.nnferry(*converting, env=env).stderr
    narrow = harness.convert(DIGITS, tmp_path, "onnx", "--weights=int8")
    assert "(int8)" in harness.nnferry("verify", DIGITS, narrow, "--reference=eval", env=env).stderr
    assert advice in harness.nnferry("verify", source, wrong, status=4, env=env).stderr
    assert advice in harness.nnferry(*converting, "--cut-outputs=b", status=5, env=env).stderr
    assert advice in harness.nnferry("testcase", source, "-o", tmp_path / "case", status=5, env=env).stderr
    assert not (tmp_path / "case").exists()


def test_an_installed_command_finds_its_package_and_the_python_beside_it(tmp_path):
    prefix = tmp_path / "a [prefix]"
    subprocess.run(["cmake", "--install", harness.BUILD, "--prefix", prefix], check=True, capture_output=True)
    (prefix / "bin/python3").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    (prefix / "bin/python3").chmod(0o755)
    subprocess.run([prefix / "bin/nnferry", "testcase", DIGITS, "-o", tmp_path, "--reference=eval"], env={}, check=True)
    onnx.checker.check_model(tmp_path / "model.onnx")
    alone = shutil.copy(harness.COMMAND, tmp_path)
    done = subprocess.run(
        [alone, "verify", DIGITS, "m.onnx"], env={"NNFERRY_PYTHON": sys.executable}, capture_output=True
    )
    assert done.returncode == 5 and b"pip install .` in its checkout" in done.stderr

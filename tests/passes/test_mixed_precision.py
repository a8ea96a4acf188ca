"""--quantize measures its result, keeps in float what the goal needs, and refuses what misses it."""

import json
import re

import numpy as np
import onnx
import pytest
import torch

import harness
import tflite_files
from onnx_models import model, noise, run
from quantized_models import (
    TARGETS,
    calibrated,
    calibration,
    classifier,
    cosine,
    filters,
    float_operators,
    integer_layers,
    runtime_operators,
    saved,
)

IMAGES, FRESH = noise(24, 3, 14, 18) / 3, noise(1, 3, 14, 18) / 3


def operators_of(path):
    return tflite_files.operators(tflite_files.read(path))


# `lift` adds a large common part to its channels, and `drop` takes their differences. No scale can serve that.
FRAGILE = """(float[1,3,14,18] x) => (float[1,16,14,18] y) {
    [first] a = Conv(x, w1)
    b = Relu(a)
    [lift] c = Conv(b, up)
    [drop] d = Conv(c, down)
    e = Relu(d)
    [mix] f = Conv(e, w2)
    g = Relu(f)
    [last] y = Conv(g, w3)
}"""


def fragile(folder, tail=""):
    up, down = filters(16, 16, 1, 1) + np.float32(20), filters(16, 16, 1, 1, seed=1)
    graph = FRAGILE.replace("[last] y = Conv(g, w3)", tail or "[last] y = Conv(g, w3)")
    if tail:
        graph = graph.replace("float[1,16,14,18] y", "int64[1,1,14,18] y")
    others = {"w1": filters(16, 3, 1, 1), "w2": filters(16, 16, 1, 1, seed=2), "w3": filters(16, 16, 1, 1, seed=3)}
    return saved(model(graph, up=up, down=down - down.mean(1, keepdims=True), **others), folder)


def measured(source, output, target):
    return cosine(harness.load(output, target)([FRESH])[0], run(source, [FRESH])[0])


@pytest.mark.parametrize("target", TARGETS)
def test_only_the_sensitive_layers_stay_in_float(tmp_path, target):
    source = fragile(tmp_path)
    output, told = calibrated(source, target, IMAGES)
    assert "drop" in told["kept_float"] and set(told["kept_float"]) <= {"lift", "drop"}
    assert integer_layers(output, target) == told["layers"] == 5 - len(told["kept_float"])
    (measure,) = told["measures"]
    assert (told["goal"], told["samples_aside"], measure["name"]) == (0.99, 6, "output 'y'")
    assert measure["cosine"] >= 0.99 and measured(source, output, target) == pytest.approx(measure["cosine"], abs=0.004)


@pytest.mark.parametrize("target", TARGETS)
def test_accuracy_sets_the_goal(tmp_path, target):
    source = fragile(tmp_path)
    output, lax = calibrated(source, target, IMAGES, "--accuracy", "0")
    assert lax["layers"] == 5 and lax["measures"][0]["cosine"] < 0.9 and measured(source, output, target) < 0.9
    usual = calibrated(source, target, IMAGES)[1]
    goal = (1 + usual["measures"][0]["cosine"]) / 2
    output, strict = calibrated(source, target, IMAGES, "--accuracy", goal)
    assert strict["layers"] < usual["layers"] and strict["measures"][0]["cosine"] >= round(goal - 1e-4, 4)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("offset", "width"), [(3, 2), (300, 4)])
def test_kept_weights_have_16_bits_where_the_goal_allows(tmp_path, target, offset, width):
    graph = "(float[9,8] x) => (float[9,256] y) { a = MatMul(x, v) r = Relu(a) b = MatMul(r, up) y = MatMul(b, down) }"
    up, down = filters(200, 256).T + np.float32(offset), filters(256, 200).T
    source = saved(model(graph, v=filters(256, 8).T, up=up, down=down - down.mean(0)), tmp_path)
    output, told = calibrated(source, target, noise(24, 9, 8))
    x, stored = noise(9, 8), (output.with_suffix(".bin") if target == "ncnn" else output).stat().st_size
    kept = len(told["kept_float"])
    assert kept and stored // up.size == kept * width + 2 - kept
    assert cosine(harness.load(output, target)([x])[0], run(source, [x])[0]) > 0.99


def test_a_goal_that_no_layer_reaches_is_refused(tmp_path):
    message = harness.refusal(
        fragile(tmp_path), tmp_path, "onnx", *calibration(tmp_path, IMAGES), "--accuracy", "0.99999999"
    )
    assert "with any layer quantized" in message and "--weights int8" in message


def test_the_summary_and_the_report_tell_what_was_kept_and_measured(tmp_path):
    flags = *calibration(tmp_path, IMAGES), "--report", tmp_path / "r.json"
    said = harness.nnferry("convert", fragile(tmp_path), "-o", tmp_path / "m.tflite", *flags).stderr
    assert "kept in float, to reach a cosine of 0.99: lift, drop\n" in said
    assert re.search(r"cosine to float on 6 samples set aside: 0\.99\d\d for output 'y'", said)
    summary = json.loads((tmp_path / "r.json").read_text())["conversions"][0]["summary"]
    assert summary["calibration"]["kept_float"] == ["lift", "drop"]


def test_names_stay_text(tmp_path):
    proto = onnx.load(fragile(tmp_path))
    proto.graph.node[3].name = "drop\x1b[2J\nforged"
    proto.graph.node[-1].output[0] = proto.graph.output[0].name = "y\x1b[2J\nforged"
    said = harness.nnferry("convert", saved(proto, tmp_path), "-o", tmp_path / "m.onnx", *calibration(tmp_path, IMAGES))
    assert "\x1b" not in said.stderr and "\nforged" not in said.stderr and "drop" in said.stderr


def test_too_few_samples_to_set_aside(tmp_path):
    said = harness.nnferry("convert", fragile(tmp_path), "-o", tmp_path / "m.onnx", *calibration(tmp_path, IMAGES[:2]))
    assert "on 2 samples (too few to set any aside)" in said.stderr and "drop" in said.stderr


@pytest.mark.parametrize("target", TARGETS)
def test_before_a_decision_the_floats_are_measured(tmp_path, target):
    source = fragile(tmp_path, "h = Conv(g, w3) [pick] y = ArgMax<axis=1>(h)")
    output, told = calibrated(source, target, IMAGES)
    assert "drop" in told["kept_float"] and told["layers"] >= 3 and "'pick'" in told["measures"][0]["name"]
    assert np.mean(harness.load(output, target)([FRESH])[0] == run(source, [FRESH])[0]) > 0.8


@pytest.mark.parametrize("target", ["onnx", "tflite"])
def test_below_the_goal_quantized_ports_are_refused(tmp_path, target):
    source, flags = fragile(tmp_path), (*calibration(tmp_path, IMAGES), "--quantized-ports", "int8")
    message = harness.refusal(source, tmp_path, target, *flags)
    figure, offer = re.search(r"is (\S+) for output 'y', and the goal is 0.99; give (--accuracy \S+)", message).groups()
    assert float(figure) < 0.9
    output = harness.convert(source, tmp_path, target, *flags, *offer.split())
    assert integer_layers(output, target) == 5


HEADS = {
    "joined": "scores = Sigmoid(logits) y = Concat<axis=1>(boxes, scores)",
    "flattened": "scores = Sigmoid(logits) j = Concat<axis=1>(boxes, scores) y = Reshape(j, shape)",
    "one layer": "y = Conv(a, both)",
}


def head(folder, name):
    text = HEADS[name] if name == "one layer" else f"boxes = Conv(a, w1) logits = Conv(a, w2) {HEADS[name]}"
    graph = f"(float[1,3,14,18] x) => (float[1,6,?,?] y) {{ s = Conv(x, w0) a = Relu(s) {text} }}"
    w1, w2 = filters(4, 8, 1, 1) * 900, np.abs(np.sign(noise(2, 8, 1, 1)))
    constants = {"w1": w1, "w2": w2, "both": np.concatenate([w1, w2]), "shape": np.int64([1, 6, 1, -1])}
    return saved(
        model(graph, w0=filters(8, 3, 1, 1), **{k: x for k, x in constants.items() if f" {k})" in text}), folder
    )


@pytest.mark.parametrize("device", [(), ("--device", "npu")], ids=str)
@pytest.mark.parametrize("name", HEADS)
def test_scores_survive_beside_boxes(tmp_path, name, device):
    source = head(tmp_path, name)
    for target in ["onnx"] if device else TARGETS:
        output, told = calibrated(source, target, IMAGES, *device)
        assert [m["name"] for m in told["measures"]] == [
            f"indices {part} along axis 1 of output 'y'" for part in ("0 to 3", "4 to 5")
        ]
        got, want = harness.load(output, target)([FRESH])[0], run(source, [FRESH])[0]
        assert min(cosine(got[:, part], want[:, part]) for part in (slice(4), slice(4, 6))) > 0.99


@pytest.mark.parametrize("target", ["onnx", "tflite"])
@pytest.mark.parametrize("name", ["joined", "flattened"])
def test_a_quantized_port_cannot_hold_both(tmp_path, name, target):
    source, flags = head(tmp_path, name), (*calibration(tmp_path, IMAGES), "--quantized-ports", "int8")
    message = harness.refusal(source, tmp_path, target, *flags)
    assert "cannot share the one scale" in message and "indices 4 to 5" in message
    assert "--cut-outputs boxes,scores," in message
    output = harness.convert(source, tmp_path, target, *flags, "--cut-outputs", "boxes,scores")
    assert integer_layers(output, target) == 3


def test_unlikely_classes_are_no_part_of_their_own(tmp_path):
    graph = "(float[1,3,14,18] x) => (float[1,4,14,18] y) { a = Conv(x, w, b) y = Sigmoid(a) }"
    source = saved(model(graph, w=filters(4, 3, 1, 1), b=np.float32([0, 0, -14, -14])), tmp_path)
    assert len(calibrated(source, "tflite", IMAGES, "--quantized-ports", "int8")[1]["measures"]) == 1


def test_an_offset_does_not_hide_the_error(tmp_path):
    graph = "(float[1,3,14,18] x) => (float[1,4,14,18] y) { a = Conv(x, w1) r = Relu(a) y = Conv(r, w2, b) }"
    source = saved(model(graph, w1=filters(8, 3, 1, 1), w2=filters(4, 8, 1, 1), b=np.full(4, 500, "f4")), tmp_path)
    assert measured(source, calibrated(source, "tflite", IMAGES)[0], "tflite") > 0.99


def test_an_output_that_shows_nothing_gets_no_figure(tmp_path):
    graph = "(float[1,3,14,18] x) => (float[1,4,14,18] y) { a = Conv(x, w, b) y = Relu(a) }"
    source = saved(model(graph, w=filters(4, 3, 1, 1), b=np.full(4, -99, "f4")), tmp_path)
    said = harness.nnferry("convert", source, "-o", tmp_path / "m.onnx", *calibration(tmp_path, IMAGES)).stderr
    assert "output 'y' is empty, zero or not finite" in said and "cosine" not in said


def test_random_ops_draw_alike_in_both_models(tmp_path):
    graph = "(float[1,3,14,18] x) => (float[1,4,14,18] y) { a = Conv(x, w) r = RandomNormalLike(a) y = Add(a, r) }"
    assert calibrated(saved(model(graph, w=filters(4, 3, 1, 1)), tmp_path), "onnx", IMAGES)[1]["layers"] == 1


def test_each_sample_gets_the_state_of_those_before(tmp_path):
    class Summing(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(40, 30)
            self.register_buffer("total", torch.zeros(1, 40))

        def forward(self, x):
            return self.layer(self.total.add_(x))

    data, net = np.abs(noise(24, 40)), Summing()
    torch.export.save(torch.export.export(net, (torch.zeros(1, 40),)), tmp_path / "m.pt2")
    converted = harness.load(calibrated(tmp_path / "m.pt2", "tflite", data)[0], "tflite")
    for x in data[:, None]:
        got, want = converted([x])[0], net(torch.from_numpy(x)).detach().numpy()
    harness.assert_close([got], [want], 0.04)


GATED = """(float[1,3,14,18] x) => (float[1,9,14,18] y) {
    a = Conv(x, w1)
    b = HardSwish(a)
    m = ReduceMean(b, plane)
    e = Conv(m, w2)
    g = HardSigmoid(e)
    s = Mul(b, g)
    y = Conv(s, w3)
}"""


def test_a_mobile_block_stays_on_the_fast_kernels(tmp_path):
    weights = {"w1": np.sign(noise(8, 3, 1, 1)), "w2": filters(8, 8, 1, 1), "w3": np.sign(noise(9, 8, 1, 1))}
    source = saved(model(GATED, plane=np.int64([2, 3]), **weights), tmp_path)
    kernels = runtime_operators(calibrated(source, "onnx", IMAGES)[0])
    assert [op for op in kernels if not op.startswith("QLinear")] == ["QuantizeLinear", "DequantizeLinear"]
    output = calibrated(source, "tflite", IMAGES)[0]
    assert float_operators(output) == ["QUANTIZE", "DEQUANTIZE"] and "HARD_SWISH" not in operators_of(output)
    assert "HARD_SWISH" in operators_of(calibrated(source, "tflite", IMAGES, "--device", "micro")[0])


SLOW = {
    "tflite": (
        "(float[1,8,14,18] x) => (float[1,8,8,12] y) { a = Conv<group=8>(x, v) y = Conv(a, w) }",
        (8, 1, 7, 7),
        (8, 8, 1, 1),
    ),
    "ncnn": (
        "(float[1,300,8] x) => (float[1,300,99] y) { a = MatMul(x, v) r = Relu(a) y = MatMul(r, w) }",
        (8, 99),
        (99, 99),
    ),
}


@pytest.mark.parametrize("target", SLOW)
def test_a_layer_that_is_slower_in_int8_stays_in_float(tmp_path, target):
    graph, first, second = SLOW[target]
    proto = model(graph, v=filters(*first), w=filters(*second))
    data = noise(8, *[size.dim_value for size in proto.graph.input[0].type.tensor_type.shape.dim[1:]])
    assert integer_layers(calibrated(saved(proto, tmp_path), target, data)[0], target) == 1
    if target == "tflite":
        assert not float_operators(calibrated(saved(proto, tmp_path), target, data, "--quantized-ports", "int8")[0])


@pytest.mark.parametrize("rows", ["7", "n"])
def test_a_product_gives_floats_in_onnx_runtime(tmp_path, rows):
    graph = f"(float[1,{rows},12] x) => (float[1,{rows},8] y) {{ p = MatMul(x, w) q = Add(p, b) y = Erf(q) }}"
    output, _ = calibrated(saved(model(graph, w=filters(12, 8), b=noise(8) / 9), tmp_path), "onnx", noise(12, 7, 12))
    assert integer_layers(output, "onnx") == 1 and "DequantizeLinear" not in runtime_operators(output)


@pytest.mark.parametrize("typed", ["1", "99", "99%", "-0.1", "nan", "0,99", ""])
def test_a_wrong_goal(tmp_path, typed):
    flags = *calibration(tmp_path, IMAGES), f"--accuracy={typed}"
    assert "such as 0.995" in harness.refusal(saved(classifier(), tmp_path), tmp_path, "onnx", *flags, status=2)


def test_a_goal_needs_quantize(tmp_path):
    message = harness.refusal(saved(classifier(), tmp_path), tmp_path, "onnx", "--accuracy", "0.9", status=2)
    assert "--accuracy needs --quantize" in message

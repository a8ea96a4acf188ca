"""`--device gpu` for TFLite: the results on LiteRT's accelerator, and what is said to stay off it."""

import numpy as np
import pytest

import device_routes
import harness
import programs
import small_networks
from onnx_models import model, noise, run
from quantized_models import calibration, cosine, filters, saved
from small_cases import Case, ints, normal
from tflite_files import operators, read

# LiteRT's buffers hold no int16, and its accelerator takes no model that computes a size from data.
NOT_LOADED = ["elementwise.promotion", "elementwise.reinterpreted"]
SIZED_BY_DATA = ["layers.experts", "layers.regions", "movement.sizes_from_data", "sizes.from_data"]
TOO_LARGE = ["numerics.iterations_on_matrices"]
PROGRAMS = [name for name in programs.names_for("tflite") if name not in NOT_LOADED + SIZED_BY_DATA + TOO_LARGE]

MATRIX = {"a": normal(3, 5)}
NEGATIVE = {"a": -np.abs(normal(9, 6)) - 1}
WHOLLY = {
    "a move of six axes": Case(
        "r = Reshape(a, six) t = Transpose<perm=[0,3,1,5,2,4]>(r) y = Reshape(t, two)",
        {"a": normal(24, 210)}, six=ints(2, 3, 4, 5, 6, 7), two=ints(30, 168),
    ),
    "a constant on the left": Case("y = MatMul(w, a)", {"a": normal(2, 3, 5)}, w=normal(4, 3)),
    "one matrix for several": Case("y = MatMul(a, b)", {"a": normal(2, 3, 4, 5), "b": normal(2, 1, 5, 6)}),
    "a table": Case("y = Gather(t, i)", {"i": ints(4, -1, 0, 2, 2, 1).reshape(2, 3)}, t=normal(6, 5)),
    "a broadcast": Case("e = Expand(a, s) y = Tanh(e)", {"a": normal(3, 1)}, s=ints(2, 3, 4)),
    "a reversal": Case("y = Slice(a, m, end, one, m)", MATRIX, m=ints(-1), end=ints(-9), one=ints(1)),
    "a choice": Case("c = Less(a, k) y = Where(c, b, a)", MATRIX | {"b": normal(5)}, k=0.1),
    "logic": Case("c = Less(a, k) d = Greater(a, m) e = Or(c, d) n = Not(e) y = Cast<to=1>(n)", MATRIX, k=-0.5, m=0.5),
    "a ceiling": Case("m = MatMul(a, w) y = Ceil(m)", MATRIX, w=normal(5, 4)),
    "an error function": Case("y = Erf(a)", {"a": normal(3, 50) * 3}),
    "fixed rows that are written": Case("y = ScatterND(a, i, u)", MATRIX | {"u": normal(2, 5)}, i=ints(2, 0)[:, None]),
    "the largest of negative numbers": Case("y = ArgMax<axis=1>(a) y1 = ArgMin<axis=0>(a)", NEGATIVE),
    "ties in a long row": Case("y = ArgMax(a) y1 = ArgMax<select_last_index=1>(a)", {"a": np.round(normal(3000))}),
    "the best few": Case("y, y1 = TopK(a, k)", NEGATIVE, k=ints(3)),
}  # fmt: skip


def assert_wholly_on_gpu(loaded, folder):
    assert "WebGPU-based API" in loaded.log and "will run on the CPU" not in loaded.log
    assert device_routes.declined(folder) == []
    assert "the GPU accelerator takes every operator" in loaded.summary


@pytest.mark.parametrize("name", PROGRAMS)
def test_programs_are_right_and_the_claims_match_the_log(name, tmp_path):
    logged = device_routes.declined_in_log(device_routes.check_program(name, "tflite-gpu", tmp_path).log)
    claimed = {group["op"] for group in device_routes.declined(tmp_path)}
    assert claimed <= logged if name == "control.cond" else claimed == logged  # The log names what is in branches too.


@pytest.mark.parametrize("name", WHOLLY)
def test_a_form_keeps_it_on_the_gpu(name, tmp_path):
    assert_wholly_on_gpu(device_routes.check_case(WHOLLY[name], "tflite-gpu", tmp_path), tmp_path)
    path, want = WHOLLY[name].save(tmp_path)
    in_16_bits = harness.converted(path, tmp_path, "tflite@gpu16", "--device", "gpu")
    if name not in ("a ceiling", "the best few"):  # Rounding the input moves their steps.
        device_routes.assert_gives(in_16_bits, list(WHOLLY[name].inputs.values()), want, 2e-2)


@pytest.mark.parametrize("name", small_networks.NETWORKS)
def test_networks_run_wholly_on_the_gpu(name, tmp_path):
    path, inputs, outputs = small_networks.build(name)
    loaded = device_routes.converted(path, tmp_path, "tflite-gpu")
    device_routes.assert_gives(loaded, inputs, outputs)
    assert_wholly_on_gpu(loaded, tmp_path)
    assert "the classic GPU delegate takes every operator" in loaded.summary or name in ("bert", "llama", "argmax")


@pytest.mark.parametrize("weights", ["fp16", "int8"])
def test_narrow_weights_stay_on_the_gpu(weights, tmp_path):
    path, inputs, outputs = small_networks.build("windows")
    loaded = device_routes.converted(path, tmp_path, "tflite-gpu", "--weights", weights)
    device_routes.assert_gives(loaded, inputs, outputs, 0.03)
    assert_wholly_on_gpu(loaded, tmp_path)


def test_a_large_table_stays_on_the_gpu_with_int8_weights(tmp_path):
    case = Case("y = Gather(t, i)", {"i": ints(4, 900, 0)}, t=normal(2000, 64))
    path, want = case.save(tmp_path)
    loaded = device_routes.converted(path, tmp_path, "tflite-gpu", "--weights", "int8")
    device_routes.assert_gives(loaded, [case.inputs["i"]], want, 0.02)
    assert_wholly_on_gpu(loaded, tmp_path)


@pytest.mark.parametrize("name", SIZED_BY_DATA)
def test_a_size_from_data_is_said_to_keep_the_model_off(name, tmp_path):
    summary = harness.nnferry("convert", programs.build(name)[0], "-o", tmp_path / "m.tflite", "--device", "gpu").stderr
    assert "the GPU takes no part of such a model" in summary


def test_int64_ports_become_int32_with_a_note(tmp_path):
    path, (ids,), _ = small_networks.build("bert")
    loaded = device_routes.converted(path, tmp_path, "tflite-gpu")
    assert "becomes int32" in loaded.summary and f"i32[1,{ids.size}]" in loaded.summary


@pytest.mark.parametrize("flags", [(), ("--device", "gpu")])
def test_integers_are_padded_rightly(flags, tmp_path):
    case = Case("y = Pad(a, p)", {"a": np.int32(normal(4, 7) * 9)}, p=ints(0, 1, 0, 2))
    case.check(tmp_path, "tflite@gpu", *flags)


def test_a_cast_to_bfloat16_is_right_by_default(tmp_path):
    Case("c = Cast<to=16>(a) y = Cast<to=1>(c)", MATRIX).check(tmp_path, "tflite@gpu")


def test_a_pixel_shuffle_is_one_operator_by_default(tmp_path):
    path = harness.convert(small_networks.build("upscaler")[0], tmp_path, "tflite", "--channels-last", "all")
    assert operators(read(path)) == ["CONV_2D", "DEPTH_TO_SPACE"]


@pytest.mark.parametrize("weights", ["fp32", "int8"])
@pytest.mark.parametrize("name", ["bert", "llama"])
def test_a_transformer_converts_for_release_2_14(name, weights, tmp_path):
    path, inputs, outputs = small_networks.build(name)
    loaded = device_routes.converted(path, tmp_path, "tflite-2.14", "--weights", weights)
    device_routes.assert_gives(loaded, inputs, outputs, 0.05 if weights == "int8" else 1e-3)


@pytest.mark.parametrize("kernel", [(1, 1), (1, 3), (3, 3)])
@pytest.mark.parametrize("is_calibrated", [True, False])
def test_a_grouped_int8_layer(kernel, is_calibrated, tmp_path):
    """Whether nnferry calibrates it, or it comes quantized."""
    graph = "(float[1,12,9,11] x) => (float[1,12,?,?] y) { y = Conv<group=3, pads=[1,0,0,1]>(x, w) }"
    source, x = saved(model(graph, w=filters(12, 4, *kernel)), tmp_path), noise(1, 12, 9, 11)
    flags = calibration(tmp_path, noise(8, 12, 9, 11))
    given = source if is_calibrated else harness.convert(source, tmp_path / "first", "onnx", *flags)
    loaded = harness.converted(given, tmp_path, "tflite@gpu", *(flags if is_calibrated else ()))
    assert cosine(loaded([x])[0], run(source, [x])[0]) > 0.99

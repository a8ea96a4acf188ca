"""The tensor ops' evaluators against NumPy and ONNX's reference, on sizes and formats too large to spell out."""

import resource

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import harness


def port(name, x):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)


def one_node(folder, op, inputs, constants=(), **attributes):
    names = [f"x{i}" for i in range(len(inputs) + len(constants))]
    graph = helper.make_graph(
        [helper.make_node(op, names, ["y"], **attributes)],
        op,
        list(map(port, names, inputs)),
        [helper.make_empty_tensor_value_info("y")],
        [numpy_helper.from_array(np.array(x), name) for name, x in zip(names[len(inputs) :], constants, strict=True)],
    )
    onnx.save(helper.make_model(graph), folder / "model.onnx")
    return folder / "model.onnx"


def check_against_reference(folder, op, inputs, constants=(), tolerance=1e-6, **attributes):
    path = one_node(folder, op, inputs, constants, **attributes)
    want = ReferenceEvaluator(str(path)).run(None, {f"x{i}": x for i, x in enumerate(inputs)})
    harness.assert_close(harness.evaluator(path)(inputs), want, tolerance)


def noise(*shape, dtype=np.float32):
    return np.random.default_rng(len(shape)).standard_normal(shape).astype(dtype)


@pytest.mark.parametrize(
    "shapes", [[(3, 70001), (3, 70001)], [(129, 1, 7), (301, 1)], [(2, 513, 3), (3,)], [(), (40003,)], [(0, 5), (1, 5)]]
)
@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int16])
def test_broadcasting_across_runs_and_threads(tmp_path, shapes, dtype):
    inputs = [np.asarray(99 * noise(*shape)).astype(dtype) for shape in shapes]
    inputs[1] = np.asarray(inputs[1] // 2)
    np.testing.assert_array_equal(
        harness.evaluator(one_node(tmp_path, "Sub", inputs))(inputs)[0], inputs[0] - inputs[1]
    )


@pytest.mark.parametrize("op", ["Sigmoid", "Swish", "Gelu", "Tanh", "Erf", "Softmax"])
def test_quick_f32_kernels_match_the_f64_ones(tmp_path, op):
    x = np.linspace(-30, 30, 60003, dtype=np.float32).reshape(3, -1)
    single, double = (harness.evaluator(one_node(tmp_path, op, [y]))([y])[0] for y in (x, x.astype(np.float64)))
    np.testing.assert_allclose(single, double, rtol=2e-6, atol=5e-7 if op == "Gelu" else 0)


@pytest.mark.parametrize("length", [1, 2, 7, 64, 400, 100003])
@pytest.mark.parametrize("inverse", [0, 1])
def test_dft_of_any_length(tmp_path, length, inverse):
    check_against_reference(tmp_path, "DFT", [noise(2, length, 2, dtype=np.float64)], inverse=inverse)


@pytest.mark.parametrize("length", [9, 10, 31])
def test_inverse_dft_of_half_a_spectrum(tmp_path, length):
    check_against_reference(tmp_path, "DFT", [noise(8, 3, 2)], [length, 0], inverse=1, onesided=1)


BLOCK_FORMATS = {
    "q1_0": (128, 18), "q2_0": (64, 18), "q4_0": (32, 18), "q4_1": (32, 20), "q5_0": (32, 22), "q5_1": (32, 24),
    "q8_0": (32, 34), "q8_1": (32, 36), "q2_k": (256, 84), "q3_k": (256, 110), "q4_k": (256, 144), "q5_k": (256, 176),
    "q6_k": (256, 210), "q8_k": (256, 292), "iq4_nl": (32, 18), "iq4_xs": (256, 136), "tq1_0": (256, 54),
    "tq2_0": (256, 66), "mxfp4": (32, 17), "nvfp4": (64, 36),
}  # fmt: skip


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", BLOCK_FORMATS)
def test_block_formats_decode_exactly(tmp_path, name):
    elements, size = BLOCK_FORMATS[name]
    x = np.random.default_rng(0).integers(0, 256, 200 * size, np.uint8)
    attributes = {"format": f"gguf:{name}", "shape": [100, 2 * elements], "output_dtype": onnx.TensorProto.FLOAT}
    check_against_reference(tmp_path, "DequantizePacked", [x], tolerance=0, **attributes)


def test_a_format_with_a_codebook_is_refused(tmp_path):
    x = np.zeros(50, np.uint8)
    path = one_node(tmp_path, "DequantizePacked", [x], format="gguf:iq1_s", shape=[256], output_dtype=1)
    np.save(tmp_path / "x.npy", x)
    assert "codebook" in harness.nnferry("run", path, "-i", tmp_path / "x.npy", "-o", tmp_path / "out", status=3).stderr


def test_random_ops_have_their_distributions(tmp_path):
    def sample(op, x, **attributes):
        return harness.evaluator(one_node(tmp_path, op, [x], **attributes))([x])[0]

    like = np.full(40000, 0.3, np.float32)
    normal = sample("RandomNormalLike", like, mean=2.0, scale=3.0)
    uniform = sample("RandomUniformLike", like.astype(np.float16), low=1.0, high=3.0).astype(np.float32)
    classes = sample("Multinomial", np.log(np.float32([[1, 3, 6]])), sample_size=40000)
    np.testing.assert_allclose([normal.mean(), normal.std(), uniform.mean()], [2, 3, 2], atol=0.06)
    assert (uniform.min(), uniform.max() < 3) == (1, True)
    np.testing.assert_allclose(sample("Bernoulli", like).mean(), 0.3, atol=0.01)
    np.testing.assert_allclose(np.bincount(classes[0]) / 40000, [0.1, 0.3, 0.6], atol=0.01)


def test_a_loop_runs_in_constant_memory(tmp_path):
    """Keeping each trip's value would take 2 GB."""
    x, count, go = np.zeros(100000, np.float32), np.array(5000), np.array(True)
    one = numpy_helper.from_array(np.float32(1), "one")
    inputs, outputs = [port("i", count), port("go", go), port("v", x)], [port("go", go), port("w", x)]
    body = helper.make_graph([helper.make_node("Add", ["v", "one"], ["w"])], "body", inputs, outputs, [one])
    path, flags = one_node(tmp_path, "Loop", [count, go, x], body=body), []
    for i, value in enumerate([count, go, x]):
        np.save(tmp_path / f"{i}.npy", value)
        flags += ["-i", tmp_path / f"{i}.npy"]
    limit = (500 << 20,) * 2
    harness.nnferry(
        "run", path, *flags, "-o", tmp_path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, limit)
    )
    np.testing.assert_array_equal(np.load(tmp_path / "output_0.npy"), x + 5000)

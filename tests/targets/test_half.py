"""Guards, squares, scales and masks that float16 cannot hold, where the runtimes compute in it by default."""

import numpy as np
import pytest

import harness
from small_cases import Case, ints, normal, positive
from tflite_files import operators, read

LAST = ints(-1)
LOWEST = float(np.finfo(np.float32).min)
DEAD_ROWS = np.maximum(normal(6, 8), 0) * (np.arange(6) % 2)[:, None].astype(np.float32)
OUTLIER = np.where(np.arange(384) == 7, np.float32(400), normal(1, 5, 384))
PADDING = (np.arange(7) < np.array([7, 4, 0])[:, None]).reshape(3, 1, 7)  # The last row sees nothing.
LEFT = (np.arange(7) >= np.array([0, 3, 6])[:, None]).reshape(3, 1, 7)
UNIT = "n = ReduceL2(a, last) m = Max(n, tiny) y = Div(a, m)"

# TFLite has forms for these, so they stay on the GPU.
REWRITTEN = {
    "unit vectors of zeros": Case(UNIT, {"a": DEAD_ROWS}, last=LAST, tiny=1e-12),
    "unit vectors of large numbers": Case(UNIT, {"a": normal(2, 512) * 90}, last=LAST, tiny=1e-12),
    "unit vectors of small numbers": Case(UNIT, {"a": normal(2, 64) / 9000}, last=LAST, tiny=1e-12),
    "an outlier in an RMS norm": Case("y = RMSNormalization(a, g)", {"a": OUTLIER}, opset=23, g=positive(384)),
    "an outlier in a layer norm": Case("y = LayerNormalization(a, g, g)", {"a": OUTLIER}, g=positive(384)),
    "a layer norm of zeros": Case("y = LayerNormalization<epsilon=1e-12>(a, g, g)", {"a": DEAD_ROWS}, g=positive(8)),
    "an instance norm": Case("y = InstanceNormalization(a, g, g)", {"a": normal(1, 3, 9, 8) * 300}, g=positive(3)),
    "a norm written out": Case(
        "s = Mul(a, a) v = ReduceMean(s, last) e = Add(v, tiny) r = Sqrt(e) y = Div(a, r)",
        {"a": DEAD_ROWS * 500}, last=LAST, tiny=1e-8,
    ),
    "a hypotenuse": Case(
        "p = Mul(a, a) q = Mul(b, b) s = Add(p, q) y = Sqrt(s)", {"a": normal(3, 8) * 400, "b": normal(3, 8, seed=1)}
    ),
    "decibels": Case("s = Mul(a, a) m = Max(s, tiny) y = Log(m)", {"a": DEAD_ROWS * 400}, tiny=1e-10),
    "a guarded logarithm": Case("m = Add(a, tiny) y = Log(m)", {"a": DEAD_ROWS}, tiny=1e-9),
    "a guarded share": Case(
        "s = ReduceSum(a, last) m = Add(s, tiny) y = Div(a, m)", {"a": DEAD_ROWS}, last=LAST, tiny=1e-9
    ),
    "a test for nearly zero": Case("c = Less(a, tiny) y = Where(c, one, a)", {"a": DEAD_ROWS}, tiny=1e-8, one=1.0),
    "scores that start with minus infinity": Case("y = Softmax(a)", {"a": np.where(LEFT, normal(3, 5, 7), -np.inf)}),
    "padding on the left": Case(
        "s = Where(seen, a, low) y = Softmax(s)", {"a": normal(3, 5, 7), "seen": LEFT}, low=-1e9
    ),
    "a mask that fills": Case(
        "s = Where(seen, a, low) y = Softmax(s)", {"a": normal(3, 5, 7), "seen": PADDING}, low=-1e9
    ),
}  # fmt: skip

KEPT_WIDE = {
    "a mask that is added": Case(
        "h = Sub(one, seen) m = Mul(h, low) s = Add(a, m) y = Softmax(s)",
        {"a": normal(3, 5, 7), "seen": PADDING.astype(np.float32)}, one=1.0, low=LOWEST,
    ),
    "a mask in attention": Case(
        "m = Where(seen, zero, low) y = Attention(a, a, a, m)",
        {"a": normal(3, 2, 7, 8), "seen": np.tile(PADDING[:, None], (1, 1, 7, 1))}, opset=23, zero=0.0, low=-1e9,
    ),
    "padding on the left in attention": Case(
        "y = Attention(a, a, a, seen)",
        {"a": normal(3, 2, 7, 8), "seen": np.tile(LEFT[:, None], (1, 1, 7, 1))}, opset=23,
    ),
    "padding on the left that is added": Case(
        "h = Sub(one, seen) m = Mul(h, low) t = Tanh(a) s = Add(t, m) y = Softmax(s)",
        {"a": normal(3, 5, 7), "seen": LEFT.astype(np.float32)}, one=1.0, low=LOWEST,
    ),
    "a fixed window": Case(
        "t = Tanh(a) s = Add(t, m) y = Softmax(s)", {"a": normal(3, 5, 7)}, m=np.where(LEFT, np.float32(0), -np.inf)
    ),
    "closed rows in attention": Case(
        "y = Attention(a, a, a, seen)",
        {"a": normal(3, 2, 7, 8), "seen": np.tile(PADDING[:, None], (1, 1, 7, 1))}, opset=23,
    ),
    "a cosine written out": Case(
        """p = Mul(a, b) d = ReduceSum(p, last) u = ReduceL2(a, last) v = ReduceL2(b, last) w = Mul(u, v)
        m = Max(w, tiny) y = Div(d, m)""",
        {"a": positive(3, 64) * 90, "b": positive(3, 64, seed=1) * 90}, last=LAST, tiny=1e-8,
    ),
    "a bank of filters": Case(
        "s = Mul(a, a) f = MatMul(s, w) m = Add(f, tiny) y = Log(m)",
        {"a": DEAD_ROWS * 400}, w=positive(8, 4), tiny=1e-10,
    ),
    "the logarithm of a softmax": Case("s = Softmax(a) y = Log(s)", {"a": normal(3, 8) * 12}),
    "a logit": Case(
        "c = Clip(a, tiny, top) r = Sub(one, c) q = Div(c, r) y = Log(q)",
        {"a": np.float32([0, 0.25, 0.5, 1])}, tiny=1e-6, top=1 - 1e-6, one=1.0,
    ),
    "a mask from a comparison": Case(
        "c = Greater(b, zero) f = Cast<to=1>(c) h = Sub(f, one) m = Mul(h, high) s = Add(a, m) y = Softmax(s)",
        {"a": normal(3, 5, 7), "b": PADDING.astype(np.float32)}, zero=0.0, one=1.0, high=1e9,
    ),
    "a soft plus written out": Case("e = Exp(a) s = Add(e, one) y = Log(s)", {"a": normal(3, 8) * 14}, one=1.0),
    "a large scale": Case("m = MatMul(a, w) y = Mul(m, k)", {"a": normal(1, 64)}, w=normal(64, 16), k=1e6),
    "a small scale": Case("m = MatMul(a, w) y = Mul(m, k)", {"a": normal(3, 64) * 1e7}, w=normal(64, 16), k=1e-8),
    "a large scale in a convolution": Case(
        "c = Conv(a, w) r = Relu(c) y = Conv(r, v)",
        {"a": normal(1, 8, 5, 6)}, w=normal(8, 8, 1, 1) * 1e5, v=normal(4, 8, 3, 3) / 1e5,
    ),
    "one large weight": Case(
        "y = MatMul(a, w)", {"a": normal(2, 300)}, w=np.where(np.eye(300, 256, 255), 1e6, normal(300, 256))
    ),
    "a large divisor": Case("m = Mul(a, b) y = Div(m, k)", {"a": positive(3, 8) * 90, "b": positive(3, 8)}, k=1e5),
    "a long sum": Case("r = Abs(a) s = ReduceSum(r, last) y = Sqrt(s)", {"a": normal(2, 99000)}, last=LAST),
    "positions in a sine": Case(
        "f = Cast<to=1>(a) m = Mul(f, w) y = Sin(m)", {"a": np.int32([[3], [2501], [9001]])}, w=positive(8)
    ),
    "a floor": Case("m = Mul(a, k) f = Floor(m) y = Cast<to=6>(f)", {"a": positive(3, 8)}, k=3001.0),
}  # fmt: skip

CASES = REWRITTEN | KEPT_WIDE


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(
    "target", ["ncnn@arm16", "ncnn@vulkan16", "tflite@gpu16", "tflite@gpu", "tflite", "tflite@oldest"]
)
def test_results(target, name, tmp_path):
    CASES[name].check(tmp_path, target)


@pytest.mark.parametrize("name", REWRITTEN)
def test_a_form_stays_on_the_gpu(name, tmp_path):
    assert "will run on the CPU" not in REWRITTEN[name].check(tmp_path, "tflite@gpu16").log


@pytest.mark.parametrize("scale", [1e-12, 1.0, 1e12])
@pytest.mark.parametrize("name", ["unit vectors of zeros", "a norm written out", "decibels", "a guarded share"])
def test_a_form_is_equal_in_float32_at_any_scale(name, scale, tmp_path):
    case = REWRITTEN[name]
    Case(case.nodes, {"a": case.inputs["a"] * np.float32(scale)}, **case.weights).check(tmp_path, "tflite")


def test_a_guard_that_is_undone_stays_undone_in_float32(tmp_path):
    nodes = "g = Add(a, tiny) m = Mul(g, keep) y = Log(m) y1 = Div(one, m)"
    Case(nodes, {"a": positive(6, 8), "keep": np.sign(DEAD_ROWS)}, tiny=1e-9, one=1.0).check(tmp_path, "tflite")


def test_ordinary_layers_stay_in_16_bits(tmp_path):
    """A gate, and a branch that a small gain scales before it joins the others, are no risk."""
    nodes = """g = MatMul(a, w) s = Sigmoid(g) u = Mul(g, s) p = Mul(u, a) m = MatMul(p, w) t = Mul(m, gain)
               r = Add(a, t) y = MatMul(r, w)"""
    path, _ = Case(nodes, {"a": normal(3, 8)}, w=normal(8, 8), gain=1e-6).save(tmp_path)
    assert " 31=" not in harness.convert(path, tmp_path, "ncnn").read_text()
    assert not {"IF", "RESHAPE"} & set(operators(read(harness.convert(path, tmp_path, "tflite"))))


def test_for_the_cpu_a_norm_keeps_its_plain_form(tmp_path):
    REWRITTEN["an outlier in a layer norm"].check(tmp_path, "tflite", "--device", "CPU")
    assert "REDUCE_MAX" not in operators(read(tmp_path / "converted.tflite"))

"""The options that change inputs and outputs, on either input format."""

import numpy as np
import onnx
import pytest
import torch
from torch.export import Dim

import harness
import programs
from harness import assert_close, converted, refusal
from onnx_models import model, noise
from onnx_text import save


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = torch.nn.Conv2d(3, 4, 3, padding=1)

    def forward(self, x, gain):
        return torch.relu(self.conv(x)).sin() * gain[:, None, None, None]


NET = Net().eval()
X, GAIN = noise(2, 3, 5, 6), noise(2)


def want(x=X, gain=GAIN):
    return programs.leaves(NET(torch.tensor(x), torch.tensor(gain)))


@pytest.fixture(scope="module", params=["pt2", "onnx"])
def source(request, tmp_path_factory):
    folder, batch = tmp_path_factory.mktemp("ports"), Dim("batch", min=2, max=8)
    dynamic = ({0: batch, 3: 2 * Dim("half", min=2, max=50)}, {0: batch})
    torch.export.save(
        torch.export.export(NET, (torch.tensor(X), torch.tensor(GAIN)), dynamic_shapes=dynamic), folder / "m.pt2"
    )
    return folder / "m.pt2" if request.param == "pt2" else harness.convert(folder / "m.pt2", folder, "onnx", "-O0")


def ports(folder):
    graph = onnx.load(folder / "converted.onnx").graph
    sizes = lambda port: [d.dim_value if d.HasField("dim_value") else None for d in port.type.tensor_type.shape.dim]
    return [(port.name, sizes(port)) for port in (*graph.input, *graph.output)]


@pytest.mark.parametrize(
    "typed", ["x=2,3,5,6", "x=2x3x5x6", "x=[2, 3, 5, 6]", "x = (2,3,?,6)", "x:2,3,5,6", "x=2×3×5×6"]
)
def test_input_shape_fixes_a_shared_size(source, typed, tmp_path):
    assert_close(converted(source, tmp_path, "onnx", "--input-shape", typed)([X, GAIN]), want())
    assert [sizes for _, sizes in ports(tmp_path)] == [[2, 3, 5, 6], [2], [2, 4, 5, 6]]


def test_input_shape_leaves_a_size_free(source, tmp_path):
    x, gain = noise(3, 3, 5, 8), noise(3)
    assert_close(converted(source, tmp_path, "onnx", "--input-shape", "x=?,3,5,8")([x, gain]), want(x, gain))
    assert ports(tmp_path)[0] == ("x", [None, 3, 5, 8])


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--input-shape x=2,4,5,6", "axis 1 of input 'x' has size 4, but the model needs 3"),
        ("--input-shape x=2,3,5", "4 axes"),
        ("--input-shape x=two", "not a list of sizes"),
        ("--input-shape gains=2", "'gain'"),
        ("--input-shape 2,3,5,6", "names no input"),
        ("--input-names a,b,c", "has 2 inputs"),
        ("--input-names a,a", "two ports"),
        ("--output-names x", "two ports"),
        ("--cut-outputs rellu", "'relu'"),
        ("--cut-inputs sin --cut-outputs relu", "no output depends on 'sin'"),
        ("--channels-last gain", "no axis 1"),
        ("--channels-last y", "no port 'y'"),
        ("--image x=1,2/3", "2 values"),
        ("--image x=1/0", "is 0"),
        ("--image x=1", "MEAN/STD"),
    ],
)
def test_wrong_options(source, flags, words, tmp_path):
    assert words in refusal(source, tmp_path, "onnx", *flags.split(), status=2)


@pytest.mark.parametrize(
    ("flags", "words"),
    [("x=9,3,5,6", "8"), ("x=2,3,5,7", "2*"), ("x=2,3,5,6 --input-shape gain=3", "to match input 'x'")],
)
@pytest.mark.parametrize("source", ["pt2"], indirect=True)
def test_input_shape_checks_ranges(source, flags, words, tmp_path):
    assert words in refusal(source, tmp_path, "onnx", "--input-shape", *flags.split(), status=2)


def test_a_shape_that_the_graph_cannot_take(tmp_path):
    path = save(model("(float[n] x) => (float[2, 3] y) { y = Reshape(x, shape) }", shape=[2, 3]), tmp_path)
    assert "cannot run on such inputs" in refusal(path, tmp_path, "onnx", "--input-shape", "7", status=2)


@pytest.mark.parametrize("target", ["onnx", "run"])
def test_fix_input(source, target, tmp_path):
    np.save(tmp_path / "gain.npy", GAIN.astype(np.float64))
    assert_close(converted(source, tmp_path, target, "--fix-input", f"gain={tmp_path}/gain.npy")([X]), want())


def test_fix_input_checks_the_values(tmp_path):
    path = save(model("(int64[2] i) => (int64[2] y) { y = Neg(i) }"), tmp_path)
    for array, words in ((np.array([0.5, 1]), "cannot hold"), (np.arange(3), "has size 3")):
        np.save(tmp_path / "i.npy", array)
        assert words in refusal(path, tmp_path, "onnx", "--fix-input", f"i={tmp_path}/i.npy", status=2)


def test_names(source, tmp_path):
    flags = "--input-names", "a=b:0, c\\,d", "--output-names", "relu", "--input-shape", "a=b:0=2,3,5,6"
    assert_close(converted(source, tmp_path, "onnx", *flags)([X, GAIN]), want())
    assert ports(tmp_path) == [("a=b:0", [2, 3, 5, 6]), ("c,d", [2]), ("relu", [2, 4, 5, 6])]


@pytest.mark.parametrize("target", ["onnx", "run"])
def test_cuts(source, target, tmp_path):
    (hidden,), middle = programs.leaves(NET.conv(torch.tensor(X))), noise(2, 4, 5, 6)
    run = converted(source, tmp_path, target, "--cut-outputs", "relu,conv2d")
    assert_close(run([X]), [np.maximum(hidden, 0), hidden])
    run = converted(source, tmp_path, target, "--cut-inputs", "relu")
    assert_close(run([middle, GAIN]), [np.sin(middle) * GAIN[:, None, None, None]])


def test_channels_last(source, tmp_path):
    last = lambda x: np.ascontiguousarray(x.transpose(0, 2, 3, 1))
    assert_close(converted(source, tmp_path, "onnx", "--channels-last", "all")([last(X), GAIN]), [last(want()[0])])
    assert_close(converted(source, tmp_path, "onnx", "--channels-last", "x")([last(X), GAIN]), want())


@pytest.mark.parametrize("more", [[], ["--channels-last", "x"]])
def test_image(source, more, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (2, 5, 6, 3), np.uint8)
    x = ((pixels - np.float32([120, 110, 100])) / np.float32(58)).transpose(0, 3, 1, 2)
    assert_close(converted(source, tmp_path, "onnx", "--image", "x=120,110,100/58", *more)([pixels, GAIN]), want(x))


@pytest.mark.parametrize("target", ["tflite", "ncnn"])
def test_an_input_with_a_default_becomes_a_constant(target, tmp_path):
    proto = model("(float[1,3] x, float[3,2] w) => (float[1,2] y) { y = MatMul(x, w) }", w=noise(3, 2))
    assert_close(converted(save(proto, tmp_path), tmp_path, target)([noise(1, 3)]), [noise(1, 3) @ noise(3, 2)])

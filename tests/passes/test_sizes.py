"""At any size a file gives the right result or fails: beyond the exported ranges, at 1, and with nothing inside."""

import json

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.export import Dim

import harness
from small_cases import Case, normal
from verifying import WITH_PYTHON, exported

FILES = ["onnx", "tflite", "ncnn"]
RIGS = ["onnx@oldest", "tflite@oldest", "ncnn@oldest", "ncnn@arm16", "ncnn@vulkan16"]
LOWERED = [*FILES, "run", "nnf"]
FREE = [{1: Dim.AUTO}]


def steps(length, seed=0):
    return torch.randn(1, length, 4, generator=torch.Generator().manual_seed(seed + length))


def assert_right(loaded, function, *inputs, tolerance=1e-4):
    with torch.no_grad():
        want = function(*inputs)
    harness.assert_close(loaded([np.asarray(x) for x in inputs]), [want.numpy()], tolerance)


def assert_fails(loaded, *inputs):
    with pytest.raises(Exception, match=r"(?i)sizes_must_be|out of (data )?bounds|ncnn fails|extract"):
        loaded([np.asarray(x) for x in inputs])


def short_or_long(x):
    return x * 2 if x.shape[1] < 12 else x - 1


def pad_to_eight(x):
    return F.pad(x, (0, 0, 0, 8 - x.shape[1] % 8)) if x.shape[1] % 8 else x


def whole_eights(x):
    return x * 2 if x.shape[1] % 8 == 0 else x


def pad_or_trim(x):
    return (x[:, :6] if x.shape[1] >= 6 else F.pad(x, (0, 0, 0, 6 - x.shape[1]))).mean(1)


def mean_of_window(x):
    window = x[:, -16:]
    return window.sum(1) / window.shape[1]


# The function, the example's length, lengths that it takes, and lengths at which Python would go another way.
BRANCHES = {
    "short": (short_or_long, 8, [1, 11], [12, 40]),
    "long": (short_or_long, 20, [12, 50], [11, 1]),
    "remainder": (pad_to_eight, 11, [3, 21], [8, 16]),
    "multiple": (whole_eights, 16, [8, 40], [9, 7]),
    "trim": (pad_or_trim, 10, [7, 30], [5]),
    "size_of_window": (mean_of_window, 8, [3, 15], [17]),
}


@pytest.mark.parametrize("target", FILES)
@pytest.mark.parametrize("name", BRANCHES)
def test_file_fails_where_the_source_would_branch(name, target, tmp_path):
    function, example, inside, outside = BRANCHES[name]
    loaded = harness.converted(exported(function, tmp_path, steps(example), sizes=FREE), tmp_path, target)
    for length in inside:
        assert_right(loaded, function, steps(length))
    for length in outside:
        assert_fails(loaded, steps(length))


@pytest.mark.parametrize("target", RIGS)
def test_ranges_are_checked_on_phones_and_old_releases(target, tmp_path):
    layer = torch.nn.Linear(4, 3)
    source = exported(layer, tmp_path, steps(8), sizes=[{1: Dim("length", min=4, max=20)}])
    loaded = harness.converted(source, tmp_path, target)
    assert_right(loaded, layer, steps(20), tolerance=1e-2)
    assert_fails(loaded, steps(21))


@pytest.mark.parametrize("target", ["tflite@gpu", "tflite@gpu16"])
def test_check_leaves_a_model_on_the_gpu(target, tmp_path):
    layer = torch.nn.Conv2d(3, 4, 3)
    source = exported(layer, tmp_path, torch.randn(1, 3, 8, 9), sizes=[{2: Dim("height", min=8, max=20)}])
    assert_right(harness.converted(source, tmp_path, target), layer, torch.randn(1, 3, 8, 9), tolerance=1e-2)


@pytest.mark.parametrize("target", FILES)
def test_shared_and_derived_sizes_are_checked(target, tmp_path):
    def function(x, y, z):
        return x.sum(1) + y.sum(1) / y.shape[1] + z.sum(1) / z.shape[1]

    n = Dim("n")
    source = exported(function, tmp_path, steps(5), steps(5, 1), steps(11), sizes=[{1: n}, {1: n}, {1: 2 * n + 1}])
    loaded = harness.converted(source, tmp_path, target)
    assert_right(loaded, function, steps(3), steps(3, 1), steps(7))
    assert_fails(loaded, steps(3), steps(4), steps(7))
    assert_fails(loaded, steps(3), steps(3), steps(8))


@pytest.mark.parametrize("target", FILES)
def test_batch_is_checked(target, tmp_path):
    def function(x):
        return x + 1 if x.shape[0] <= 4 else x

    loaded = harness.converted(exported(function, tmp_path, torch.randn(3, 5), sizes=[{0: Dim.AUTO}]), tmp_path, target)
    for batch in (1, 4):
        assert_right(loaded, function, torch.randn(batch, 5))
    assert_fails(loaded, torch.randn(5, 5))


@pytest.mark.parametrize("target", ["onnx", "tflite"])
def test_integer_input_is_checked(target, tmp_path):
    def function(x, n):
        return x * n if n < 10 else x

    loaded = harness.converted(exported(function, tmp_path, steps(3), 4, sizes=[None, Dim.DYNAMIC]), tmp_path, target)
    assert_right(loaded, function, steps(3), 7)
    assert_fails(loaded, steps(3), 10)


def test_summary_shows_the_ranges(tmp_path):
    source = exported(pad_to_eight, tmp_path, steps(11), sizes=[{1: Dim.DYNAMIC(max=100)}])
    done = harness.nnferry("convert", source, "-o", tmp_path / "a.onnx")
    assert " in 0..100\n" in done.stdout + done.stderr
    assert "  guard   " in done.stdout + done.stderr
    result = json.loads(harness.nnferry("convert", source, "-o", tmp_path / "a.onnx", "--json").stdout)
    assert '"max": 100' in json.dumps(result)


LINEAR, NORM, CONV = torch.nn.Linear(4, 4), torch.nn.LayerNorm(4), torch.nn.Conv1d(4, 4, 3, stride=2, padding=1)


def shifted_in_place(x):
    y = x.clone()
    y[:, 1:] = x[:, :-1] * 2
    return y


# Each is exported at 8 steps.
ANY_LENGTH = {
    "last_16": lambda x: x[:, -16:].mean(1),
    "first_16": lambda x: LINEAR(x[:, :16]).softmax(1).amax(1),
    "last_of_halved": lambda x: CONV(x.transpose(1, 2))[..., -12:].mean(2),
    "first_2": lambda x: x[:, :2].mean(1),
    "last_2": lambda x: NORM(x[:, -2:]).transpose(1, 2).sum(2),
    "shift_by_pad": lambda x: x + F.pad(x[:, :-1], (0, 0, 1, 0)),
    "shift_back": lambda x: x + F.pad(x[:, 1:], (0, 0, 0, 1), value=2.0),
    "shift_by_crop": lambda x: x + F.pad(x, (0, 0, 1, -1)),
    "shift_in_place": shifted_in_place,
    "both_sides": lambda x: F.pad(x.diff(dim=1), (1, 0, 1, 2)),
    "first_apart": lambda x: torch.cat([x[:, :1], NORM(LINEAR(x[:, 1:])).relu()], 1),
    "between": lambda x: torch.cat([x[:, :1], x[:, 1:] - x[:, :-1], x[:, -1:] * 3, x[:, 1:].exp()], 1),
    "roll": lambda x: x.roll(1, 1),
    "odd_and_even": lambda x: torch.cat([x[:, 1::2], x[:, ::2]], 1),
    "variation": lambda x: x.diff(dim=1).abs().sum(1) + x[:, 0],
    "flat_rest": lambda x: torch.cat([x[:, 0], x[:, 1:].flatten(1)], 1),
}


@pytest.mark.parametrize("target", LOWERED)
@pytest.mark.parametrize("name", ANY_LENGTH)
def test_slices_hold_at_any_length(name, target, tmp_path):
    function = ANY_LENGTH[name]
    loaded = harness.converted(exported(function, tmp_path, steps(8), sizes=FREE), tmp_path, target)
    for length in (8, 1, 2, 17, 41):
        assert_right(loaded, function, steps(length))


@pytest.mark.parametrize("target", LOWERED)
def test_inner_maps_may_be_one_row_high(target, tmp_path):
    layers = [torch.nn.Conv2d(3, 4, 3, 2, 1), torch.nn.BatchNorm2d(4), torch.nn.ReLU6(), torch.nn.Conv2d(4, 4, 3, 2, 1)]
    model = torch.nn.Sequential(*layers, torch.nn.BatchNorm2d(4)).eval()
    source = exported(model, tmp_path, torch.randn(1, 3, 16, 20), sizes=[{2: Dim.AUTO, 3: Dim.AUTO}])
    assert_right(harness.converted(source, tmp_path, target), model, torch.randn(1, 3, 2, 9))


@pytest.mark.parametrize("target", LOWERED)
def test_middle_may_be_empty(target, tmp_path):
    def function(x):
        return torch.cat([x[:, :1], x[:, 1:-1] * 2, x[:, -1:]], 1)

    assert_right(
        harness.converted(exported(function, tmp_path, steps(8), sizes=FREE), tmp_path, target), function, steps(2)
    )


def test_ncnn_fails_where_a_window_does_not_fit(tmp_path):
    case = Case("y = Conv<strides=[2]>(x, w)", {"x": normal(1, 2, 9)}, {"x": "[1,2,n]"}, w=normal(3, 2, 4))
    loaded = case.check(tmp_path, "ncnn")
    assert_fails(loaded, normal(1, 2, 3))


def test_ncnn_fails_where_an_output_is_empty(tmp_path):
    loaded = harness.converted(exported(lambda x: x[:, 1:], tmp_path, steps(8), sizes=FREE), tmp_path, "ncnn")
    assert_right(loaded, lambda x: x[:, 1:], steps(2))
    assert_fails(loaded, steps(1))


def head(*layers):
    return torch.nn.Sequential(*layers)


HEADS = {
    "mask": head(torch.nn.Conv2d(4, 4, 3, padding=1), torch.nn.ReLU(), torch.nn.ConvTranspose2d(4, 3, 2, 2)),
    "keypoints": head(torch.nn.ConvTranspose2d(4, 3, 4, 2, 1), torch.nn.Upsample(scale_factor=2, mode="bilinear")),
    "boxes": head(torch.nn.Flatten(), torch.nn.Linear(168, 5), torch.nn.ReLU(), torch.nn.Softmax(1)),
    "pools": head(torch.nn.MaxPool2d(2), torch.nn.Conv2d(4, 4, 1, groups=4), torch.nn.AvgPool2d(2), torch.nn.GELU()),
    "norms": head(torch.nn.GroupNorm(2, 4), torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), NORM),
    "nearest": head(torch.nn.Upsample(scale_factor=2), torch.nn.PixelShuffle(2), torch.nn.PReLU(), torch.nn.Sigmoid()),
    "products": lambda x: (x @ x.transpose(2, 3)).softmax(-1).amax(1),
}


@pytest.mark.parametrize("target", ["onnx", "tflite", "pnnx", "run", "nnf", "onnx@oldest", "tflite@oldest"])
@pytest.mark.parametrize("name", HEADS)
def test_head_without_detections(name, target, tmp_path):
    def function(features, scores):
        return HEADS[name](features[scores > 0])

    features, scores = torch.randn(5, 4, 6, 7), torch.tensor([1.0, -1, 2, 3, -2])
    loaded = harness.converted(exported(function, tmp_path, features, scores), tmp_path, target)
    for given in (scores, -scores.abs(), scores.abs()):
        assert_right(loaded, function, features, given)


def test_ncnn_selects_rightly_in_a_large_dynamic_picture(tmp_path):
    def function(x):
        return torch.where(x > 0, x, x.flip(2))

    sizes = [{2: Dim.AUTO, 3: Dim.AUTO}]
    loaded = harness.converted(exported(function, tmp_path, torch.randn(1, 3, 8, 9), sizes=sizes), tmp_path, "ncnn")
    assert_right(loaded, function, torch.randn(1, 3, 5, 7))
    assert_right(loaded, function, torch.randn(1, 3, 1500, 1601))
    assert_fails(loaded, torch.randn(1, 3, 2000, 1601))


class Cached(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = torch.nn.Conv2d(3, 4, 3)
        self.register_buffer("total", torch.zeros(1, 4))

    def forward(self, x):
        return self.total.add_(self.conv(x).mean((2, 3))) * 2


@pytest.mark.parametrize(
    ("target", "flags"),
    [
        ("onnx", ["--state", "io", "--opset", 11]),
        ("onnx", ["--state", "io", "--image", "x_0=0/255"]),
        ("tflite", ["--channels-last", "all", "--weights", "int8"]),
        ("tflite", ["--quantize", "int8", "--quantized-ports", "int8"]),
        ("ncnn", ["--state", "io", "--image", "x_0=0/255"]),
    ],
)
def test_check_goes_with_the_options_on_ports(target, flags, tmp_path):
    model = torch.nn.Conv2d(3, 4, 3) if "--quantize" in flags else Cached().requires_grad_(False)
    source = exported(model, tmp_path, torch.rand(1, 3, 8, 9), sizes=[{2: Dim("height", min=6, max=20)}])
    if "--quantize" in flags:
        np.save(tmp_path / "samples.npy", torch.rand(4, 3, 8, 9).numpy())
        flags = [*flags, "--calibrate", tmp_path / "samples.npy"]
    output = tmp_path / f"a{harness.SUFFIXES[target]}"
    assert " matches " in harness.nnferry("convert", source, "-o", output, *flags, "--verify", env=WITH_PYTHON).stderr

"""The forms that keep a file from being far slower than its source. `bench/cliffs.py` times them."""

import copy
import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import harness
from verifying import exported

NCNN = ["ncnn", "ncnn@arm", "ncnn@vulkan"]
FREE = torch.export.Dim.DYNAMIC

torch.manual_seed(0)
CONV, LINEAR, HEAD = nn.Conv2d(3, 12, 3, padding=1), nn.Linear(12, 36), nn.Linear(12, 5)
VOLUME, NORM, LSTM = nn.Conv3d(1, 4, 3, padding=1), nn.GroupNorm(3, 12), nn.LSTM(12, 7, batch_first=True)
ATTENTION = nn.MultiheadAttention(12, 3).eval()
TOKEN, TABLE = torch.randn(1, 1, 12), torch.randn(2, 12, 5, 8)


def tokens(x):
    return CONV(x).flatten(2).mT


def with_heads(x):
    q, k, v = LINEAR(tokens(x)).unflatten(2, (3, 3, 4)).permute(2, 0, 3, 1, 4)
    return F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)


def windows(x):
    """Two windows of each picture join the batch, where a convolution needs the runtime's own batch too."""
    halves = x.unflatten(2, (2, 5)).transpose(1, 2).flatten(0, 1)
    return (CONV(halves).unflatten(0, (-1, 2)) * TABLE).flatten(0, 1)


def time_first(x):
    steps = tokens(x).transpose(0, 1)
    return ATTENTION(steps, steps, steps, need_weights=False)[0]


# Each takes pictures of 10 by 8. The second half mixes the samples, between nodes that do not.
BATCHED = {
    "channels last": lambda x: LINEAR(F.layer_norm(CONV(x).permute(0, 2, 3, 1), (12,))).permute(0, 3, 1, 2),
    "heads": with_heads,
    "class token": lambda x: HEAD(torch.cat([TOKEN.expand(x.shape[0], -1, -1), tokens(x)], 1).softmax(1)[:, 0]),
    "windows": windows,
    "time first": time_first,
    "volume": lambda x: VOLUME(x[:, None]).amax(2),
    "norm and shuffle": lambda x: F.pixel_shuffle(NORM(CONV(x)), 2),
    "recurrence": lambda x: LSTM(tokens(x)[:, :9])[1][0],
    "best": lambda x: tokens(x).topk(3, 1)[0],
    "resized": lambda x: F.interpolate(CONV(x), (7, 11), mode="bilinear")[..., 1::2],
    "no longer from the input": lambda x: CONV(x).long().pow(0).float(),
    "mean of the batch": lambda x: CONV(x - x.mean(0, keepdim=True)).relu(),
    "neighbours": lambda x: CONV(x.flip(0)).roll(1, 0) + CONV(x),
    "all pairs": lambda x: (tokens(x).mean(1) @ tokens(x).amax(1).T).softmax(1),
    "over the batch": lambda x: CONV(x).softmax(0).cumsum(0),
    "size as a number": lambda x: CONV(x) / x.shape[0],
    "numbered": lambda x: CONV(x) * torch.arange(x.shape[0]).view(-1, 1, 1, 1),
    "regrouped": lambda x: CONV(CONV(x).view(-1, 3, 10, 8)).view(-1, 4, 960).softmax(1),
    "two orders": lambda x: CONV(x).flatten(0, 1) * CONV(x).transpose(0, 1).flatten(0, 1),
    "joined batches": lambda x: CONV(torch.cat([x, 2 * x])).chunk(2)[1],
}


def layers(folder):
    return [line.split() for line in (folder / "converted.ncnn.param").read_text().splitlines()[2:]]


def assert_right(function, loaded, *inputs):
    with torch.no_grad():
        want = torch.utils._pytree.tree_leaves(function(*copy.deepcopy(inputs)))
    harness.assert_close(loaded([x.numpy() for x in inputs]), [y.numpy() for y in want], 2e-4)


@pytest.mark.parametrize("name", BATCHED)
def test_a_free_batch(name, tmp_path):
    source = exported(BATCHED[name], tmp_path, torch.randn(2, 3, 10, 8), sizes=[{0: FREE}])
    for target in NCNN:
        loaded = harness.converted(source, tmp_path, target)
        for batch in (3, 4):
            assert_right(BATCHED[name], loaded, torch.randn(batch, 3, 10, 8))


@pytest.mark.parametrize("name", ["channels last", "heads"])
def test_samples_that_never_meet_stay_in_the_runtimes_batch(name, tmp_path):
    source = exported(BATCHED[name], tmp_path, torch.randn(2, 3, 10, 8), sizes=[{0: FREE, 2: FREE, 3: FREE}])
    loaded = harness.converted(source, tmp_path, "ncnn")
    for sizes in ((1, 3, 4, 12), (4, 3, 7, 5)):
        assert_right(BATCHED[name], loaded, torch.randn(sizes))
    assert not [
        layer
        for layer in layers(tmp_path)
        if {"13=0", "13=1"} & {*layer} and "12=0" not in layer and layer[0] == "Reshape"
    ]


def test_guards_that_are_too_long_for_one_expression(tmp_path):
    def function(x):
        for _ in range(3):
            x = F.avg_pool2d(x, 3, 2, 1)
            x = x - F.group_norm(x.flatten(2).mT.contiguous().mT.view_as(x), 1)
        torch._check((x.shape[2] * x.shape[3] * x.shape[0]) % (x.shape[2] * x.shape[3] + x.shape[2] // 2) != 5)
        return x

    source = exported(function, tmp_path, torch.randn(2, 3, 40, 56), sizes=[{0: FREE, 2: FREE, 3: FREE}])
    assert_right(function, harness.converted(source, tmp_path, "ncnn"), torch.randn(3, 3, 33, 70))


def write(cache, at, new):
    return cache.index_copy(2, at, new)


def dirty_cache():
    """What is overwritten need not be a number."""
    cache = torch.randn(2, 3, 24, 16)
    cache[:, :, 7], cache[:, :, 23] = math.nan, math.inf
    return cache


@pytest.mark.parametrize("target", [*NCNN, "ncnn@oldest", "tflite", "tflite@oldest", "tflite@gpu"])
@pytest.mark.parametrize("places", [[7], [23, 2, 7]])
def test_a_write_to_a_cache(places, target, tmp_path):
    inputs = dirty_cache().nan_to_num(1, 2), torch.tensor(places), torch.randn(2, 3, len(places), 16)
    assert_right(write, harness.converted(exported(write, tmp_path, *inputs), tmp_path, target), *inputs)


@pytest.mark.parametrize("target", ["ncnn", "tflite"])
def test_a_write_of_any_length(target, tmp_path):
    count = torch.export.Dim("count", max=23)
    example = dirty_cache(), torch.arange(3), torch.randn(2, 3, 3, 16)
    loaded = harness.converted(
        exported(write, tmp_path, *example, sizes=[None, {0: count}, {2: count}]), tmp_path, target
    )
    for places in ([23, 7], list(range(23, 0, -1))):
        assert_right(write, loaded, dirty_cache(), torch.tensor(places), torch.randn(2, 3, len(places), 16))


def stable_best(x, k, largest):
    order = np.argsort(-x if largest else x, -1, kind="stable")[..., :k]
    return [np.take_along_axis(x, order, -1), order]


@pytest.mark.parametrize("target", NCNN)
@pytest.mark.parametrize(("length", "k", "largest"), [(8400, 300, True), (1001, 17, False), (601, 300, True)])
def test_the_best_of_many_with_ties(length, k, largest, target, tmp_path):
    x = (torch.randn(2, length) * 20).round()
    x[0, -1], x[1, 5:] = math.inf, -math.inf
    source = exported(lambda x: tuple(x.topk(k, largest=largest)), tmp_path, x)
    harness.assert_close(
        harness.converted(source, tmp_path, target)([x.numpy()]), stable_best(x.numpy(), k, largest), 0
    )
    assert len(layers(tmp_path)) < 600


def test_the_best_of_any_number(tmp_path):
    source = exported(lambda x: tuple(x.topk(40)), tmp_path, torch.randn(1, 99), sizes=[{1: FREE}])
    loaded = harness.converted(source, tmp_path, "ncnn")
    for length in (40, 81, 30001):
        x = (torch.randn(1, length) * 20).round().numpy()
        harness.assert_close(loaded([x]), stable_best(x, 40, True), 0)

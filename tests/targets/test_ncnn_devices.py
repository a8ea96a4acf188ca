"""`--device` and `--min-runtime` for ncnn."""

import re
from collections import Counter

import numpy as np
import pytest

import device_routes
import harness
import programs
import rigs
import small_networks
from small_cases import Case, ints, normal

PROGRAMS = [name for name in programs.names_for("ncnn") if name != "numerics.iterations_on_matrices"]
ONLY_HANDING_ON = {"Input", "MemoryData", "Split", "Noop", "DeepCopy"}
MATRIX = {"a": normal(3, 5)}

WITH_VULKAN_KERNELS = {
    "a comparison": Case("c = Greater(a, k) y = Cast<to=1>(c)", MATRIX, k=0.25),
    "products": Case("y = MatMul(a, b)", {"a": normal(2, 3, 4), "b": normal(2, 4, 5)}),
    "a norm": Case("y = LayerNormalization(a, g)", MATRIX, g=normal(5)),
    "a recurrence": Case(
        "y = LSTM<hidden_size=4>(a, w, r)", {"a": normal(6, 1, 3)}, w=normal(1, 16, 3), r=normal(1, 16, 4)
    ),
}
# Each needs a later release by default.
WITH_OLDER_FORMS = {
    "a reversal": Case("y = Slice(a, m, end, one, m)", MATRIX, m=ints(-1), end=ints(-9), one=ints(1)),
    "a batch": Case("y = Conv(a, w)", {"a": normal(3, 2, 5, 6)}, w=normal(4, 2, 3, 3)),
    "hyperbolic functions": Case("y = Sinh(a) y1 = Asinh(a)", MATRIX),
    "a softmax across channels": Case("y = Softmax<axis=0>(a)", {"a": normal(9, 4, 5)}),
    "an odd scale": Case(
        'y = Resize<mode="linear">(a, , s)', {"a": normal(1, 2, 5, 7)}, s=np.float32([1, 1, 1.5, 1.5])
    ),
}


def on_the_cpu(loaded):
    return Counter(x for x in re.search("on the CPU:(.*)", loaded.log)[1].split() if x not in ONLY_HANDING_ON)


@pytest.mark.parametrize("name", PROGRAMS)
def test_programs_on_vulkan_and_the_layers_that_stay_off_it(name, tmp_path):
    loaded = device_routes.check_program(name, "ncnn-gpu", tmp_path)
    claimed = Counter()
    for group in device_routes.declined(tmp_path):
        claimed[group["op"]] += group["count"]
    assert claimed == on_the_cpu(loaded)


@pytest.mark.parametrize("name", PROGRAMS)
def test_programs_on_the_oldest_release(name, tmp_path):
    device_routes.check_program(name, "ncnn-20240410", tmp_path)


@pytest.mark.parametrize("name", WITH_VULKAN_KERNELS)
def test_a_layer_with_a_vulkan_kernel_is_preferred(name, tmp_path):
    assert on_the_cpu(WITH_VULKAN_KERNELS[name].check(tmp_path, "ncnn@vulkan"))
    loaded = device_routes.check_case(WITH_VULKAN_KERNELS[name], "ncnn-gpu", tmp_path)
    assert not on_the_cpu(loaded) and "Vulkan takes every operator" in loaded.summary


@pytest.mark.parametrize("name", WITH_OLDER_FORMS)
def test_an_older_release_gets_another_form(name, tmp_path):
    assert rigs.oldest_release(WITH_OLDER_FORMS[name].check(tmp_path, "ncnn@oldest").summary) > "20240410"
    device_routes.check_case(WITH_OLDER_FORMS[name], "ncnn-20240410", tmp_path)


@pytest.mark.parametrize("weights", ["fp32", "int8"])
@pytest.mark.parametrize("name", ["bert", "llama", "windows"])
def test_a_transformer_converts_for_the_oldest_release(name, weights, tmp_path):
    path, inputs, outputs = small_networks.build(name)
    loaded = device_routes.converted(path, tmp_path, "ncnn-20240410", "--weights", weights)
    device_routes.assert_gives(loaded, inputs, outputs, 0.08 if weights == "int8" else 1e-3)


def test_dynamic_sizes_that_need_a_later_release_are_one_refusal(tmp_path):
    path, _ = Case("y = Conv(a, w)", {"a": normal(3, 2, 5, 6)}, {"a": "[n,2,5,6]"}, w=normal(4, 2, 3, 3)).save(tmp_path)
    message = harness.refusal(path, tmp_path, "ncnn", "--min-runtime", "20250916")
    assert "dynamic sizes need ncnn 20261020" in message and "--input-shape" in message


def test_integer_layers_name_the_release_that_they_need(tmp_path):
    flags = "--min-runtime", "20241226", *small_networks.quantizing("cnn", tmp_path)
    assert "needs ncnn 20250916" in harness.refusal(small_networks.build("cnn")[0], tmp_path, "ncnn", *flags)


def test_for_the_cpu_no_layer_is_kept_from_vulkan(tmp_path):
    case = WITH_VULKAN_KERNELS["a norm"]
    for flags, is_marked in ((), True), (("--device", "cpu"), False):
        case.check(tmp_path, "ncnn", *flags)
        assert ("31=16" in (tmp_path / "converted.ncnn.param").read_text()) == is_marked

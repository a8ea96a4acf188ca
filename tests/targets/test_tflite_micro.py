"""`--device micro`: the results in TFLite Micro, the arena, the firmware's array, and Arm's compiler for its NPU."""

import re
import subprocess

import numpy as np
import pytest

import device_routes
import harness
import programs
import quantized_models
import rigs
import small_networks
from small_cases import Case, ints, normal
from tflite_files import operators, read

PROGRAMS = [name for name in programs.names_for("tflite") if name != "numerics.iterations_on_matrices"]
INTEGER_PORTS = "--quantized-ports", "int8"


def assert_arena_is_near(loaded):
    assert 0.75 <= device_routes.arena_share(loaded) <= 1.25


def quantized(name, folder, *flags):
    """The loaded file, and the input as its integers."""
    path, (x,), _ = small_networks.build(name)
    flags = *small_networks.quantizing(name, folder), *INTEGER_PORTS, *flags
    loaded = device_routes.converted(path, folder, "tflite-micro", *flags)
    grid = read(folder / "converted.tflite").subgraphs[0]
    grid = grid.tensors[grid.inputs[0]].quantization
    return loaded, np.clip(np.rint(x / grid.scale[0]) + grid.zeroPoint[0], -128, 127).astype(np.int8)


@pytest.mark.parametrize("name", PROGRAMS)
def test_programs(name, tmp_path):
    if loaded := device_routes.check_program(name, "tflite-micro", tmp_path):
        assert_arena_is_near(loaded)


@pytest.mark.parametrize("name", small_networks.NETWORKS)
def test_networks(name, tmp_path):
    path, inputs, outputs = small_networks.build(name)
    loaded = device_routes.converted(path, tmp_path, "tflite-micro")
    device_routes.assert_gives(loaded, inputs, outputs)
    assert_arena_is_near(loaded)


@pytest.mark.parametrize("name", ["cnn", "dense", "gelu", "upscaler", "windows"])
def test_integer_networks(name, tmp_path):
    loaded, x = quantized(name, tmp_path)
    scale, zero = quantized_models.port_grids(tmp_path / "converted.tflite")[1]
    harness.assert_close([(np.float32(loaded([x])[0]) - zero) * np.float32(scale)], small_networks.build(name)[2], 0.08)
    assert quantized_models.float_operators(tmp_path / "converted.tflite") == []
    assert_arena_is_near(loaded)


def test_an_integer_network_may_end_in_an_argmax(tmp_path):
    loaded, x = quantized("argmax", tmp_path)
    device_routes.assert_gives(loaded, [x], small_networks.build("argmax")[2])
    assert operators(read(tmp_path / "converted.tflite"))[-1] == "ARG_MAX"


def test_the_best_of_many_are_found_among_infinities(tmp_path):
    scores = np.concatenate([normal(2, 9), np.full((2, 5), -np.inf, np.float32)], 1)
    device_routes.check_case(Case("y, y1 = TopK(a, k)", {"a": scores}, k=ints(13)), "tflite-micro", tmp_path)


def test_dynamic_sizes_are_refused(tmp_path):
    path, _ = Case("y = Relu(a)", {"a": normal(2, 3)}, {"a": "[n,3]"}).save(tmp_path)
    assert "--input-shape" in harness.refusal(path, tmp_path, "tflite", "--device", "micro")


def test_narrow_weights_are_wrong_usage(tmp_path):
    flags = "--device", "micro", "--weights", "int8"
    assert "--quantize int8" in harness.refusal(small_networks.build("cnn")[0], tmp_path, "tflite", *flags, status=2)


def test_the_array_compiles_to_the_bytes_of_the_file(tmp_path):
    source = small_networks.build("cnn")[0]
    summary = harness.nnferry("convert", source, "-o", tmp_path / "2 key-words.cc").stderr
    (tmp_path / "main.cc").write_text("""#include <cstdio>
        extern const unsigned char g_2_key_words[];
        extern const unsigned int g_2_key_words_len;
        int main() { fwrite(g_2_key_words, 1, g_2_key_words_len, stdout); return (size_t)g_2_key_words % 16; }""")
    subprocess.run(["c++", "-Wall", "-Werror", "main.cc", "2 key-words.cc"], cwd=tmp_path, check=True)
    embedded = subprocess.run([tmp_path / "a.out"], capture_output=True, check=True).stdout
    assert embedded == harness.convert(source, tmp_path, "tflite", "--device", "micro").read_bytes()
    calls = re.findall(r"resolver\.(Add\w+)\(\);", (tmp_path / "2 key-words.cc").read_text())
    assert ", ".join(calls) in summary and {"AddConv2D", "AddDepthwiseConv2D", "AddMaxPool2D"} < set(calls)
    assert len(calls) == len(set(operators(read(tmp_path / "converted.tflite"))))


@pytest.mark.parametrize("name", ["cnn", "dense", "argmax"])
def test_vela_compiles_a_network_wholly_for_the_npu(name, tmp_path):
    flags = "--device", "micro", *small_networks.quantizing(name, tmp_path), *INTEGER_PORTS
    path = harness.convert(small_networks.build(name)[0], tmp_path, "tflite", *flags)
    rigs.python_in("vela", "-m", "ethosu.vela", path, "--accelerator-config", "ethos-u55-128", "--output-dir", tmp_path)
    assert set(operators(read(tmp_path / "converted_vela.tflite"))) == {"CUSTOM"}

"""`--device` and `--min-runtime` as the commands take them: their choices, `inspect`, and `verify` on a GPU."""

import json

import pytest
import torch

import harness
import rigs
import small_networks
from verifying import DIGITS, WITH_PYTHON

NO_GPU = WITH_PYTHON | {"VK_ICD_FILENAMES": "none", "VK_DRIVER_FILES": "none"}


class Volume(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.sorter = small_networks.Then(torch.nn.Linear(5, 4000), lambda y: y.sort().values)

    def forward(self, x):
        return self.sorter(x)


@pytest.fixture(scope="module")
def sorting(tmp_path_factory):
    path = tmp_path_factory.mktemp("source") / "sorting.pt2"
    torch.export.save(torch.export.export(Volume(), (torch.randn(2, 5),)), path)
    return path


def with_gpu(target):
    plugin = {"PYTHONPATH": str(rigs.HOME / "webgpu/site")} if target == "onnx" else {}
    return WITH_PYTHON | rigs.software_gpu() | plugin


@pytest.mark.parametrize(
    ("target", "flags", "choices"),
    [
        ("tflite", ["--device", "npu"], "cpu or gpu or micro"),
        ("ncnn", ["--device", "micro"], "cpu or gpu"),
        ("onnx", ["--device", "micro"], "cpu or gpu or npu"),
        ("tflite", ["--min-runtime", "2.13"], "2.14 2.15"),
        ("ncnn", ["--min-runtime", "2024"], "20240410 20240820"),
        ("onnx", ["--min-runtime", "1.170"], "1.17 1.18"),
        ("pnnx", ["--min-runtime", "1.17"], "pnnx takes none"),
        ("onnx", ["--min-runtime", "1.17,1.21"], "two releases"),
    ],
)
def test_an_unknown_device_or_release_lists_the_choices(target, flags, choices, tmp_path):
    assert choices in harness.refusal(DIGITS, tmp_path, target, *flags, status=2)


@pytest.mark.parametrize(
    ("target", "option", "plain", "typed"),
    [
        ("tflite", "--device", "gpu", " GPU "),
        ("ncnn", "--min-runtime", "20240410", "1.0.20240410"),
        ("onnx", "--min-runtime", "1.17", "v1.17.3"),
    ],
)
def test_names_as_people_type_them(target, option, plain, typed, tmp_path):
    want = harness.convert(DIGITS, tmp_path, target, option, plain).read_bytes()
    assert harness.convert(DIGITS, tmp_path, target, option, typed).read_bytes() == want


def test_each_output_takes_its_own_release(tmp_path):
    outputs = "-o", tmp_path / "m.ncnn.param", "-o", tmp_path / "m.tflite"
    summary = harness.nnferry("convert", small_networks.build("llama")[0], *outputs, "--min-runtime", "20240410,2.14")
    assert "ncnn 20240410 or later" in summary.stderr and "Lite 2.14 or later" in summary.stderr


def test_inspect_says_what_stays_off_each_device_by_module(sorting):
    devices = json.loads(harness.nnferry("inspect", sorting, "--json").stdout)["devices"]
    assert list(devices) == ["onnx gpu", "onnx npu", "tflite gpu", "tflite micro", "ncnn gpu"]
    assert "has no sort" in devices["tflite micro"]["reason"] and devices["onnx npu"]["supported"]
    declined = devices["tflite gpu"]["offloads"][0]["declined"]
    assert ("TOPK_V2", "sorter") in {(group["op"], group["module"]) for group in declined}
    assert "1 TOPK_V2 in sorter" in harness.nnferry("inspect", sorting).stdout


def test_inspect_answers_for_one_device(sorting):
    found = json.loads(harness.nnferry("inspect", sorting, "--json", "--device", "micro").stdout)
    assert "devices" not in found and "has no sort" in found["targets"]["tflite"]["reason"]
    assert "20240410" in harness.nnferry("inspect", sorting, "--min-runtime", "7", status=2).stderr


@pytest.mark.parametrize("target", ["tflite", "ncnn", "onnx"])
def test_verify_runs_on_the_gpu(target, tmp_path):
    source = small_networks.build("bert" if target == "tflite" else "cnn")[0]
    words = "verify", source, harness.convert(source, tmp_path, target, "--device", "gpu"), "--device", "gpu"
    text = harness.nnferry(*words, env=with_gpu(target)).stderr
    assert "on the GPU, matches" in text or "on the GPU, agrees" in text
    assert ("also matches" in text) == (target != "onnx")
    assert "finds no GPU" in harness.nnferry(*words, env=NO_GPU, status=5).stderr


def test_verify_finds_what_only_16_bits_get_wrong(tmp_path):
    model = small_networks.Then(torch.nn.Identity(), lambda x: ((x + 3000).relu() - 3000).tanh())
    torch.export.save(torch.export.export(model, (torch.randn(2, 9),)), tmp_path / "m.pt2")
    words = "convert", tmp_path / "m.pt2", "-o", tmp_path / "m.tflite", "--device", "gpu", "--verify"
    assert "it matches with 16 bits off" in harness.nnferry(*words, env=with_gpu("tflite"), status=4).stderr


@pytest.mark.parametrize(("output", "flags"), [("m.tflite", ["--device", "micro"]), ("m.cc", [])])
def test_verify_takes_int32_ports_and_firmware(output, flags, tmp_path):
    words = "convert", small_networks.build("bert")[0], "-o", tmp_path / output, *flags, "--verify"
    assert "matches the source" in harness.nnferry(*words, env=WITH_PYTHON).stderr

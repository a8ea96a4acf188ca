"""An option that nothing would use is a usage error."""

import pytest

import harness
import nnferry
from nnferry.library import Context, encode
from verifying import DIGITS

SEVEN = DIGITS.with_name("seven.npy")
# The words, and the targets that use them.
OPTIONS = {
    "--opset 13": {"onnx"},
    "--external-data": {"onnx"},
    "--precision fp16": {"nnf"},
    "--skip-op Relu": {"nnf"},
    "--skip-node conv2d": {"nnf"},
    "--device CPU": {"onnx", "tflite", "ncnn", "nnf"},
    "--min-runtime 2.14": {"tflite"},
    "--layout-seed 3": {"onnx", "tflite", "ncnn", "nnf"},
}


@pytest.mark.parametrize("words", OPTIONS)
def test_an_option_needs_an_output_that_uses_it(words, tmp_path):
    flags = words.split()
    for target in set(harness.SUFFIXES) - OPTIONS[words]:
        assert flags[0] in harness.refusal(DIGITS, tmp_path, target, *flags, status=2)
    for target in OPTIONS[words]:
        outputs = [tmp_path / f"{target}.pnnx.param", tmp_path / f"x{harness.SUFFIXES[target]}"]
        assert not harness.nnferry("convert", DIGITS, "-o", outputs[0], "-o", outputs[1], "-q", *flags).stderr
        assert all(path.exists() for path in outputs)


def test_an_unknown_device_gets_the_choices(tmp_path):
    assert "tflite takes cpu" in harness.refusal(DIGITS, tmp_path, "tflite", "--device", "abacus", status=2)


def test_a_switch_that_is_off_asks_for_nothing(tmp_path):
    assert nnferry.convert(DIGITS, tmp_path / "x.tflite", external_data=False)["target"] == "tflite"


@pytest.mark.parametrize("words", ["--program model", "--lists sequence"])
def test_an_option_of_another_source(words, tmp_path):
    source = harness.convert(DIGITS, tmp_path)
    assert ".pt2" in harness.refusal(source, tmp_path, "tflite", *words.split(), status=2)


@pytest.mark.parametrize("words", ["--device CPU", "--precision fp16", "--cache parts", "--fallback"])
def test_only_a_bundle_runs_with_these(words, tmp_path):
    said = harness.nnferry("run", DIGITS, "-i", SEVEN, "-o", tmp_path / "out", *words.split(), status=2).stderr
    assert "bundle" in said
    assert not (tmp_path / "out").exists()


def test_python_raises(tmp_path):
    with pytest.raises(nnferry.UsageError, match="--opset"):
        nnferry.convert(DIGITS, tmp_path / "x.tflite", opset=13)
    with pytest.raises(nnferry.UsageError, match="bundle"):
        nnferry.Model(DIGITS, device="GPU")
    assert not list(tmp_path.iterdir())


def test_a_context_that_serves_several_outputs_gets_a_note(tmp_path):
    with pytest.warns(nnferry.Note, match="--opset"):
        Context(opset=13).call("convert", encode(DIGITS), encode(tmp_path / "x.tflite"))
    assert (tmp_path / "x.tflite").exists()

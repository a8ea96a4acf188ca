"""Wrong files that a plain comparison would pass, runs that show nothing, and archives that hold code."""

import io
import json
import os
import pickle
import zipfile

import numpy as np
import pytest
import torch

import damage
import harness
import nnferry
from nnferry.verification import compare
from onnx_models import noise
from verifying import WITH_PYTHON, exported

pytestmark = pytest.mark.usefixtures("in_process")

BOXES, SCORES = np.abs(noise(50, 4)) * 100, np.abs(noise(50, 6, seed=1)) / 100
CAUSAL = np.triu(np.full((9, 9), -1e9, np.float32), 1)


def error(got, want, precision="fp32"):
    return compare.figures(np.float32(got), np.float32(want), None, precision)["error"]


HIDDEN_FAULTS = {
    "scores beside boxes": lambda share: np.hstack([BOXES, SCORES * share]),
    "on the first axis": lambda share: np.hstack([BOXES, SCORES * share]).T[:, None],
    "one detection": lambda share: np.array([310, 200, 420, 333, 0.4 * share, 17]),
    "three scales": lambda share: np.hstack([BOXES * 100, BOXES, SCORES * share]),
    "a causal mask": lambda share: noise(9, 9) * share + CAUSAL,
    "two kinds of mask": lambda share: np.where(np.eye(9), -1e4, noise(9, 9) * share + CAUSAL),
    "a mask, boxes and scores": lambda share: np.hstack([BOXES, SCORES * share]) - 1e9 * np.eye(50, 10),
}


@pytest.mark.parametrize("name", HIDDEN_FAULTS)
def test_a_large_part_does_not_hide_a_small_one(name):
    make = HIDDEN_FAULTS[name]
    assert error(make(0.5), make(1)) > 0.1
    assert error(make(1) * (1 + 2e-7 * noise(*make(1).shape, seed=5)), make(1)) < 1e-3


def test_scores_that_int8_lost_are_seen():
    want = np.hstack([BOXES, SCORES * 10])
    assert error(np.round(want / 2.5) * 2.5, want, "int8") > 0.2


@pytest.mark.parametrize(("precision", "noisiness"), [("fp32", 1e-5), ("fp16", 3e-3), ("int8", 3e-2)])
def test_what_is_small_by_chance_raises_no_alarm(precision, noisiness):
    logits, features = noise(1, 1000), np.maximum(noise(1, 64, 3, 3) - 3, 0)
    logits[0, 7], features[0, 5] = 1e-4, 1e-4
    for want in (logits, features):
        got = want + noisiness * noise(*want.shape, seed=3)
        assert error(got, want, precision) < compare.TOLERANCES[precision]


def differs(folder, right, wrong, *example):
    source = exported(right, folder, *example)
    nnferry.convert(source, folder / "right.onnx")
    nnferry.convert(exported(wrong, folder, *example, name="wrong.pt2"), folder / "wrong.onnx")
    assert nnferry.verify(source, folder / "right.onnx")["passed"]
    result = nnferry.verify(source, folder / "wrong.onnx", check=False)
    return result["exercised"] and not result["passed"]


CONSTANT_SAMPLES = {
    "ones": torch.ones(1, 8, dtype=torch.long),
    "zeros": torch.zeros(1, 8, dtype=torch.int32),
    "a blank picture": torch.zeros(1, 8, dtype=torch.uint8),
    "a length": torch.tensor([8]),
    "real ones": torch.ones(1, 8),
    "truths": torch.ones(1, 8, dtype=torch.bool),
}


@pytest.mark.parametrize("name", CONSTANT_SAMPLES)
def test_a_constant_sample_is_varied(name, tmp_path):
    sample = CONSTANT_SAMPLES[name]
    level = float(sample.flatten()[0]) - 0.6 * (name != "a blank picture") + 1.1 * (name == "zeros")
    example = torch.randn(1, 8), sample
    assert differs(tmp_path, lambda x, m: x + (m > level), lambda x, m: x + (m * 0 + sample > level), *example)


IDLE = {
    "empty": lambda x: x[x > 50],
    "constant": lambda x: (x - 50).relu() + 1,
    "nearly zero": lambda x: (x - 17).sigmoid(),
}


@pytest.mark.parametrize("name", IDLE)
def test_an_output_that_shows_nothing_is_not_judged(name, tmp_path):
    source, path = exported(IDLE[name], tmp_path, torch.randn(4, 8)), tmp_path / "m.onnx"
    with pytest.raises(nnferry.NotExercisedError, match=f"not exercised, since it was {name} on every run") as caught:
        nnferry.convert(source, path, verify=True)
    assert caught.value.status == 2 and "real inputs" in str(caught.value) and not caught.value.result["passed"]
    assert "matches" not in str(caught.value) and "differs" not in str(caught.value)
    assert nnferry.verify(source, path, [np.float32(noise(4, 8) * 30)])["outputs"][0]["idle"] is None


def test_a_mismatch_between_tiny_numbers_does_not_pass(tmp_path):
    x = torch.tensor([1e-12, 2e-12])
    source = exported(lambda x: -x, tmp_path, x)
    nnferry.convert(source, tmp_path / "right.onnx")
    nnferry.convert(
        exported(lambda x: x * torch.tensor([-1, -1.5]), tmp_path, x, name="w.pt2"), tmp_path / "wrong.onnx"
    )
    assert nnferry.verify(source, tmp_path / "right.onnx", [x])["passed"]
    for inputs in ([x], None):
        with pytest.raises(nnferry.NotExercisedError) as caught:
            nnferry.verify(source, tmp_path / "wrong.onnx", inputs)
        assert not caught.value.result["passed"] and caught.value.result["outputs"][0]["error"] > 0.1


def test_one_idle_output_among_others(tmp_path):
    source = exported(lambda x: (x.tanh(), x[x > 50], torch.arange(3)), tmp_path, torch.randn(4, 8))
    text = harness.nnferry(
        "convert", source, "-o", tmp_path / "m.onnx", "--verify", "--reference=eval", env=WITH_PYTHON
    )
    assert "as far as it was exercised" in text.stderr and text.stderr.count("not exercised") == 1


def test_something_in_place_of_nothing_is_a_mismatch(tmp_path):
    nnferry.convert(exported(lambda x: x.relu(), tmp_path, torch.randn(8)), tmp_path / "m.onnx")
    with pytest.raises(nnferry.VerificationError):
        nnferry.verify(exported(IDLE["nearly zero"], tmp_path, torch.randn(8)), tmp_path / "m.onnx")


class Marker:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def saved(value):
    torch.save(value, file := io.BytesIO())
    return file.getvalue()


def with_payload(members, kind, name, data):
    config = next(member for member in members if member.endswith(f"{kind}_config.json"))
    entry = {"path_name": name, "is_param": False, "use_pickle": True, "tensor_meta": None}
    listed = {"config": json.loads(members[config])["config"] | {"unused": entry}}
    return {config: json.dumps(listed), f"{config.rpartition('/')[0]}/{name}": data}


def with_code_as_a_size(members, marker):
    name = next(member for member in members if member.endswith("models/model.json"))
    program = json.loads(members[name])
    code = f"__import__('os').mkdir({str(marker)!r}) or 2"
    program["graph_module"]["graph"]["tensor_values"]["linear"]["sizes"][0] = {
        "as_expr": {"expr_str": code, "hint": None}
    }
    return {name: json.dumps(program)}


HOSTILE = {
    "a weight": lambda members, marker: with_payload(members, "weights", "weight_9", saved(Marker(marker))),
    "a constant": lambda members, marker: with_payload(members, "constants", "tensor_9", saved(Marker(marker))),
    "an object": lambda members, marker: with_payload(
        members, "constants", "opaque_obj_9", pickle.dumps(Marker(marker))
    ),
    "a size": with_code_as_a_size,
}


@pytest.mark.parametrize("name", HOSTILE)
def test_nothing_in_an_archive_is_executed(name, tmp_path):
    source, marker = exported(torch.nn.Linear(2, 3), tmp_path, torch.randn(1, 2)), tmp_path / "marker"
    nnferry.convert(source, tmp_path / "m.onnx")
    members = damage.members_of(source.read_bytes())
    source.write_bytes(damage.zipped(members | HOSTILE[name](members, marker), zipfile.ZIP_STORED))
    with pytest.raises(nnferry.InputError, match="which PyTorch would execute"):
        nnferry.verify(source, tmp_path / "m.onnx")
    with pytest.raises(nnferry.InputError, match="which PyTorch would execute"):
        nnferry.export_testcase(source, None, tmp_path / "case")
    assert not marker.exists()

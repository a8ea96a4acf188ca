"""What a TFLite file says about itself: the source's metadata, labels for MediaPipe, and the names of its tensors."""

import json
import zipfile

import numpy as np
import onnx
import pytest
import torch

import harness
import rigs
import small_networks
from small_cases import Case, normal
from tflite_files import read
from verifying import exported

NAMES = ["cat", "dog", "wild boar", "Käfer", "eel", "fox", "猫"]
MEAN, DEVIATION = np.float32([124, 116, 104]), np.float32([58, 57, 56])
IMAGE = "--image", "124,116,104/58,57,56"
PIXELS = np.random.default_rng(0).integers(0, 256, (20, 28, 3), np.uint8)
PICTURE = torch.from_numpy((PIXELS - MEAN) / DEVIATION).permute(2, 0, 1)[None].contiguous()


def labels(folder, content="\n".join(NAMES).encode()):  # noqa: B008
    (folder / "labels.txt").write_bytes(content)
    return "--labels", folder / "labels.txt"


def run_task(task, path):
    np.save(path.with_name("pixels.npy"), PIXELS)
    script = harness.ROOT / "tests/support/mediapipe_task.py"
    return json.loads(rigs.python_in("mediapipe", script, task, path, path.with_name("pixels.npy")).splitlines()[-1])


def test_mediapipe_classifies(tmp_path):
    torch.manual_seed(0)
    model = small_networks.Then(small_networks.cnn()[0], lambda y: (y * 9).softmax(1)).eval()
    torch.export.save(torch.export.export(model, (PICTURE,)), tmp_path / "m.pt2")
    found = run_task("classify", harness.convert(tmp_path / "m.pt2", tmp_path, "tflite", *IMAGE, *labels(tmp_path)))
    assert dict(found) == pytest.approx(dict(zip(NAMES, model(PICTURE)[0].tolist())), abs=1e-4)


def test_mediapipe_detects(tmp_path):
    def detector(x):
        scores = (x[:, :2].mean((2, 3)) + torch.tensor([2.0, 1.0])).sigmoid()
        boxes = torch.tensor([[[0.25, 0.5, 0.75, 1.0], [0.0, 0.25, 0.5, 0.5]]]) + 0 * scores[..., None]
        return boxes, torch.tensor([[2.0, 5.0]]) + 0 * scores, scores, 2 + 0 * scores[:, 0]

    path = harness.convert(exported(detector, tmp_path, PICTURE), tmp_path, "tflite", *IMAGE, *labels(tmp_path))
    names, scores, boxes = zip(*run_task("detect", path))
    assert names == ("wild boar", "fox") and scores == pytest.approx(detector(PICTURE)[2][0].tolist(), abs=1e-4)
    assert boxes[0] == {"origin_x": 14, "origin_y": 5, "width": 14, "height": 10}


@pytest.mark.parametrize("ending", ["\r\n", "\r", " \n"])
def test_labels_as_editors_save_them_give_the_same_file(ending, tmp_path):
    source = small_networks.build("cnn")[0]
    clean = harness.convert(source, tmp_path, "tflite", *labels(tmp_path)).read_bytes()
    saved = (ending.join(NAMES) + ending * 2).encode("utf-8-sig")
    assert harness.convert(source, tmp_path, "tflite", *labels(tmp_path, saved)).read_bytes() == clean


@pytest.mark.parametrize(
    ("content", "status", "words"),
    [(b"a\nb\n", 2, "has 2 names"), (b"\n", 1, "holds no names"), ("\n".join(NAMES).encode("utf-16"), 1, "as UTF-8")],
)
def test_labels_that_do_not_fit(content, status, words, tmp_path):
    source = small_networks.build("cnn")[0]
    assert words in harness.refusal(source, tmp_path, "tflite", *labels(tmp_path, content), status=status)


def test_the_metadata_of_an_onnx_source_travels(tmp_path):
    case = Case("y = Relu(a)", {"a": normal(2, 3)})
    path, want = case.save(tmp_path)
    model, entries = onnx.load(path), {"names": "{0: 'person', 1: 'Käfer'}", "stride": "32"}
    onnx.helper.set_model_props(model, entries)
    onnx.save(model, path)
    output = harness.convert(path, tmp_path, "tflite")
    file = read(output)
    assert {x.name.decode(): bytes(file.buffers[x.buffer].data).decode() for x in file.metadata} == entries
    assert json.loads(zipfile.ZipFile(output).read("metadata.json")) == entries
    harness.assert_close(harness.load(output, "tflite")(list(case.inputs.values())), want)


@pytest.mark.parametrize("name", ["cnn", "windows"])
def test_openvino_reads_a_file_since_every_tensor_has_a_name(name, tmp_path):
    import openvino

    source, inputs, outputs = small_networks.build(name)
    path = harness.convert(source, tmp_path, "tflite")
    assert all(tensor.name for graph in read(path).subgraphs for tensor in graph.tensors)
    model = openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    harness.assert_close(list(model(inputs).values()), outputs, 1e-3)

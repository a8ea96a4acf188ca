"""Samples as people have them: folders of pictures, float64 arrays and pixels."""

import json
import os
import sys

import numpy as np
import pytest
from PIL import Image

import harness
import nnferry
from onnx_models import model, noise
from quantized_models import calibration, classifier, filters, saved

IMAGE = "--image", "x=120,110,100/60,50,70"
PIXELS = np.random.default_rng(0).integers(0, 256, (8, 14, 18, 3), np.uint8)
NORMALIZED = np.moveaxis((PIXELS - np.float32([120, 110, 100])) / np.float32([60, 50, 70]), -1, 1)


@pytest.fixture
def source(tmp_path):
    return saved(classifier(), tmp_path)


def folder_of(path, pictures):
    path.mkdir()
    for i, x in enumerate(pictures):
        Image.fromarray(x).save(path / f"{i}.png")
    return path


def bytes_from(source, samples, *flags):
    if isinstance(samples, np.ndarray):
        samples = calibration(source.parent, samples)[-1]
    flags = "--quantize", "int8", "--calibrate", samples, *flags
    return harness.convert(source, source.parent / "out", "tflite", *flags).read_bytes()


def refusal(source, folder, *flags, status):
    return harness.refusal(
        source, source.parent, "onnx", "--quantize", "int8", "--calibrate", folder, *flags, status=status
    )


def test_every_form_of_the_same_pixels_gives_the_same_file(source, tmp_path):
    forms = PIXELS, PIXELS[:, None], np.moveaxis(PIXELS, -1, 1), NORMALIZED.astype(np.float64)
    want = bytes_from(source, NORMALIZED, *IMAGE)
    for samples in (*forms, folder_of(tmp_path / "my photos é", PIXELS)):
        assert bytes_from(source, samples, *IMAGE) == want


def test_wider_floats_and_narrower_integers(source, tmp_path):
    assert bytes_from(source, NORMALIZED.astype(np.float64)) == bytes_from(source, NORMALIZED)
    graph = "(int64[1,5] ids) => (float[1,5,8] y) { e = Gather(table, ids) y = MatMul(e, w) }"
    source, ids = saved(model(graph, table=noise(60, 16), w=filters(16, 8)), tmp_path), np.arange(60).reshape(12, 5)
    assert bytes_from(source, ids.astype(np.int32)) == bytes_from(source, ids)


def test_pictures_as_cameras_and_editors_save_them(source, tmp_path):
    pixels = PIXELS.copy()
    pixels[2:5] = pixels[2:5, ..., :1]
    folder = tmp_path / "photos"
    for inner in ("z/cats.png", ".thumbnails"):
        (folder / inner).mkdir(parents=True)
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.fromarray(np.rot90(pixels[0])).save(folder / "0.png", exif=turned)
    Image.fromarray(pixels[1]).convert("RGBA").save(folder / "1.PNG")
    Image.fromarray(pixels[2, ..., 0]).save(folder / "2.png")
    Image.fromarray(pixels[3, ..., 0].astype(np.uint16) * 257).save(folder / "3.png")
    Image.fromarray(pixels[4, ..., 0]).convert("P").save(folder / "4.png")
    Image.fromarray(pixels[5]).save(folder / "5.jpg", format="PNG")
    Image.fromarray(pixels[6]).save(folder / "6.JPEG")
    pixels[6] = Image.open(folder / "6.JPEG")
    large = Image.fromarray(pixels[7]).resize((50, 31))
    large.save(folder / "z/cats.png/7.png")
    pixels[7] = large.resize((18, 14), Image.Resampling.BILINEAR)
    for other in ("._0.png", "labels.txt", ".thumbnails/0.png"):
        (folder / other).write_text("no picture")
    assert bytes_from(source, folder, *IMAGE) == bytes_from(source, pixels, *IMAGE)


def test_one_channel_a_batch_and_free_sizes(tmp_path):
    graph = "(float[3,1,h,w] x) => (float[3,4,h,w] y) { y = Conv(x, k) }"
    source, grey = saved(model(graph, k=filters(4, 1, 1, 1)), tmp_path), PIXELS[..., :1]
    folder = folder_of(tmp_path / "photos", grey.repeat(3, -1))
    assert bytes_from(source, folder, "--image", "128/64") == bytes_from(
        source, grey[[*range(8), 0]], "--image", "128/64"
    )


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: b"<html>", lambda data: data[: len(data) // 2]])
def test_an_unreadable_picture_is_named(source, tmp_path, damage):
    bad = folder_of(tmp_path / "photos", PIXELS) / "5.png"
    bad.write_bytes(damage(bad.read_bytes()))
    message = refusal(source, bad.parent, *IMAGE, status=1)
    assert f"cannot read the picture '{bad}'" in message and "Traceback" not in message


def test_what_a_folder_needs(source, tmp_path):
    assert "holds no .jpg" in refusal(source, folder_of(tmp_path / "empty", []), *IMAGE, status=1)
    folder = folder_of(tmp_path / "photos", PIXELS)
    assert "needs --image" in refusal(source, folder, status=2)
    graph = "(float[1,3,14,18] x, float[1] t) => (float[1,4,14,18] y) { a = Conv(x, k) y = Add(a, t) }"
    assert "give an .npz" in refusal(saved(model(graph, k=filters(4, 3, 1, 1)), tmp_path), folder, *IMAGE, status=2)


def test_without_pillow(source, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "PIL.Image", None)
    with pytest.raises(nnferry.MissingRuntimeError, match="pip install pillow"):
        folder = folder_of(tmp_path / "photos", PIXELS)
        nnferry.convert(source, tmp_path / "m.onnx", quantize="int8", calibrate=folder, image=IMAGE[1])


def test_from_python(source, tmp_path):
    folder, output = folder_of(tmp_path / "photos", PIXELS), tmp_path / "m.tflite"
    summary = nnferry.convert(source, output, quantize="int8", calibrate=folder, image=IMAGE[1], verify=True)
    assert output.read_bytes() == bytes_from(source, PIXELS, *IMAGE)
    assert [run["inputs"] for run in summary["accuracy"]["runs"]] == ["calibration"] * 3


def test_verify_runs_each_picture(source, tmp_path):
    folder, output = folder_of(tmp_path / "photos", PIXELS), harness.convert(source, tmp_path, "onnx", *IMAGE)

    def verified(*flags):
        return json.loads(harness.nnferry("verify", source, output, *IMAGE, "--json", *flags).stdout)

    assert [run["inputs"] for run in verified("-i", folder)["runs"]] == ["given"] * 8
    assert len(verified("-i", f"x={folder}{os.sep}", "--samples", "2")["runs"]) == 2
    np.save(tmp_path / "x.npy", NORMALIZED[5:6].astype(np.float64))
    from_picture, from_array = (verified("-i", path)["outputs"][0] for path in (folder / "5.png", tmp_path / "x.npy"))
    assert from_picture["ref_rms"] == pytest.approx(from_array["ref_rms"], rel=1e-5)


def test_the_other_commands_that_convert(source, tmp_path):
    flags = "--quantize", "int8", "--calibrate", folder_of(tmp_path / "photos", PIXELS), *IMAGE
    output = harness.convert(source, tmp_path, "onnx", *flags, "--verify")
    harness.nnferry("verify", source, output, *flags, "--report", tmp_path / "r.json")
    assert json.loads((tmp_path / "r.json").read_text())["conversions"][0]["summary"]["calibration"]["layers"] == 4
    harness.nnferry("testcase", source, "-o", tmp_path / "case", *flags)
    assert (tmp_path / "case/model.onnx").stat().st_size > 0

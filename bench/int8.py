"""Quantizes a pretrained ResNet-18 for each target, beside ONNX Runtime's own quantizer, on crops of photographs.

Agreement is with the float model: on the top class, and as the cosine of the logits less their mean, both in percent.
Size and latency are shares of the float model's in the same runtime.
"""

import argparse
import functools
import time
from pathlib import Path

import numpy as np
import timm
import torch
from onnxruntime import quantization
from sklearn.datasets import load_sample_images

import harness
from measure import print_table, scratch

MEAN, STD = torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1), torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1)
PEER = "ONNX Runtime's quantizer"


def crops(count: int, seed: int) -> np.ndarray:
    photos = [torch.tensor(x).permute(2, 0, 1) / 255 for x in load_sample_images().images]
    random, made = np.random.default_rng(seed), []
    for i in range(count):
        photo = photos[i % len(photos)]
        side = int(min(photo.shape[1:]) * random.uniform(0.3, 1))
        top, left = (random.integers(size - side + 1) for size in photo.shape[1:])
        part = photo[None, :, top : top + side, left : left + side]
        made.append(torch.nn.functional.interpolate(part, 224, mode="bilinear", antialias=True))
    return ((torch.cat(made) - MEAN) / STD).contiguous().numpy()


class Reader(quantization.CalibrationDataReader):
    def __init__(self, samples: np.ndarray) -> None:
        self.feeds = ({"x": x[None]} for x in samples)

    def get_next(self) -> dict | None:
        return next(self.feeds, None)


def observe(path: Path, target: str, images: np.ndarray) -> tuple[np.ndarray, float, int]:
    """The centred logits, the best time for one image, and the size."""
    run, rows, best = harness.load(path, target), [], float("inf")
    for image in images:
        start = time.perf_counter()
        rows.append(run([image[None]])[0][0])
        best = min(best, time.perf_counter() - start)
    size = (path.with_suffix(".bin") if target == "ncnn" else path).stat().st_size
    return np.stack(rows) - np.mean(rows, 1, keepdims=True), best, size


def measure(folder: Path, images: np.ndarray, name: str) -> dict[str, float]:
    target, source, samples = "onnx" if name == PEER else name, folder / "model.pt2", folder / "samples.npy"
    plain, start = harness.convert(source, folder / "float", target), time.perf_counter()
    if name == PEER:
        small, unsigned = folder / "peer.onnx", quantization.QuantType.QUInt8
        reader = Reader(np.load(samples))
        quantization.quantize_static(
            plain, small, reader, per_channel=True, activation_type=unsigned, weight_type=unsigned
        )
    else:
        small = harness.convert(source, folder / "int8", target, "--quantize", "int8", "--calibrate", samples)
    seconds = time.perf_counter() - start
    (want, slow, large), (got, fast, size) = (observe(path, target, images) for path in (plain, small))
    cosines = (got * want).sum(1) / np.linalg.norm(got, axis=1) / np.linalg.norm(want, axis=1)
    return {
        "top-1": 100 * float(np.mean(got.argmax(1) == want.argmax(1))),
        "cosine": 100 * float(cosines.mean()),
        "size": size / large,
        "latency": fast / slow,
        "seconds": seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=200, help="how many to compare on")
    parser.add_argument("--samples", type=int, default=32, help="how many to calibrate on")
    options = parser.parse_args()
    images = crops(options.images, seed=1)
    with scratch() as name:
        model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
        torch.export.save(torch.export.export(model, (torch.from_numpy(images[:1].copy()),)), Path(name, "model.pt2"))
        np.save(Path(name, "samples.npy"), crops(options.samples, seed=0))
        print_table(["onnx", "tflite", "ncnn", PEER], functools.partial(measure, Path(name), images))


if __name__ == "__main__":
    main()

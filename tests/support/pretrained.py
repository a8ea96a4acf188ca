"""Pretrained models with real inputs, for measuring what quantization costs."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pydoc_data.topics import topics

import numpy as np
import torch
from torch import nn

MEAN, STD = torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1), torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1)
ENCODER, TOKENS = "sentence-transformers/all-MiniLM-L6-v2", 64


def crops(count, seed, size=(224, 224)):
    """Of the photographs that come with scikit-image and scikit-learn."""
    from skimage import data
    from sklearn.datasets import load_sample_images

    bundled = [data.astronaut(), data.chelsea(), data.coffee(), data.rocket(), data.stereo_motorcycle()[0]]
    photos = [torch.tensor(x).permute(2, 0, 1) / 255 for x in (*bundled, *load_sample_images().images)]
    random, made = np.random.default_rng(seed), []
    for i in range(count):
        photo, share = photos[i % len(photos)], random.uniform(0.5, 1)
        height, width = (int(side * share * random.uniform(0.8, 1)) for side in photo.shape[1:])
        top, left = random.integers(photo.shape[1] - height + 1), random.integers(photo.shape[2] - width + 1)
        part = photo[None, :, top : top + height, left : left + width]
        made.append(nn.functional.interpolate(part, size, mode="bilinear", antialias=True))
    return {"x": ((torch.cat(made) - MEAN) / STD).contiguous().numpy()}


def sentences(count, seed):
    """Of Python's language reference. Odd and even seeds draw on different halves."""
    from transformers import AutoTokenizer

    found = re.findall(r"[A-Z][a-z][^.=*>]{40,300}\.(?= )", " ".join(" ".join(topics.values()).split()))
    chosen = np.random.default_rng(seed).permutation(sorted(set(found))[seed % 2 :: 2])[:count].tolist()
    tokens = AutoTokenizer.from_pretrained(ENCODER)(chosen, padding="max_length", max_length=TOKENS, truncation=True)
    return {"ids": np.int64(tokens["input_ids"]), "mask": np.int64(tokens["attention_mask"])}


def classifier(name):
    import timm

    return timm.create_model(name, pretrained=True)


class Detector(nn.Module):
    """One output, as detectors have it: each row has a box in pixels, and then the score of each class."""

    def __init__(self):
        from transformers import DetrForObjectDetection

        super().__init__()
        self.detr = DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")

    def forward(self, x):
        found = self.detr(x)
        boxes = found.pred_boxes * torch.tensor([x.shape[3], x.shape[2]] * 2)
        return torch.cat([boxes, found.logits.softmax(-1)[..., :-1]], -1)


class Encoder(nn.Module):
    def __init__(self):
        from transformers import AutoModel

        super().__init__()
        self.bert = AutoModel.from_pretrained(ENCODER)

    def forward(self, ids, mask):
        states, weights = self.bert(ids, mask).last_hidden_state, mask[..., None].float()
        return nn.functional.normalize((states * weights).sum(1) / weights.sum(1))


def cosine(got, want):
    """After the mean of each sample is taken off."""
    got, want = (x.reshape(len(x), -1) for x in (got, want))
    got, want = (x - x.mean(1, keepdims=True) for x in (got, want))
    return float(np.mean((got * want).sum(1) / (np.linalg.norm(got, axis=1) * np.linalg.norm(want, axis=1) + 1e-30)))


def same_class(got, want):
    return {"agreement": float(np.mean(got.argmax(1) == want.argmax(1))), "cosine": cosine(got, want)}


def overlap(a, b):
    """The intersection over union of boxes that are given by centre and size."""
    low = np.maximum(a[:, :2] - a[:, 2:4] / 2, b[:, :2] - b[:, 2:4] / 2)
    high = np.minimum(a[:, :2] + a[:, 2:4] / 2, b[:, :2] + b[:, 2:4] / 2)
    shared = np.clip(high - low, 0, None).prod(1)
    return shared / (a[:, 2:4].prod(1) + b[:, 2:4].prod(1) - shared + 1e-30)


def finds(rows, detection):
    label = 4 + detection[4:].argmax()
    return ((rows[:, label] > 0.5) & (overlap(rows, detection[None]) > 0.5)).any()


def same_objects(got, want):
    """Agreement is the share of the float model's detections above 0.7 that are found, with their class, above 0.5."""
    found = [finds(rows, row) for rows, wanted in zip(got, want) for row in wanted if row[4:].max() > 0.7]
    parts = (cosine(got[None, ..., part], want[None, ..., part]) for part in (slice(4), slice(4, None)))
    return {"agreement": float(np.mean(found)), "cosine": min(parts)}


def same_neighbour(got, want):
    nearest = [(x @ x.T - 2 * np.eye(len(x))).argmax(1) for x in (got, want)]
    return {"agreement": float(np.mean(nearest[0] == nearest[1])), "cosine": cosine(got, want)}


@dataclass
class Task:
    model: Callable
    inputs: Callable  # from a count and a seed, by name
    compare: Callable
    count: int = 200  # of inputs to compare on


CLASSIFIERS = ["resnet18.a1_in1k", "mobilenetv3_large_100.ra_in1k", "efficientnet_b0.ra_in1k"]
CLASSIFIERS += ["deit_tiny_patch16_224.fb_in1k"]
TASKS = {name.split("_")[0].split(".")[0]: Task(partial(classifier, name), crops, same_class) for name in CLASSIFIERS}
TASKS["detr"] = Task(Detector, partial(crops, size=(320, 416)), same_objects, 56)
TASKS["minilm"] = Task(Encoder, sentences, same_neighbour)

"""Small networks of the kinds that phones and microcontrollers run. Each gives a module and its inputs."""

import functools
import tempfile
from pathlib import Path

import numpy as np
import torch
from torch import nn

import programs
import zoo

FOLDER = tempfile.TemporaryDirectory()


class Then(nn.Module):
    def __init__(self, body, last):
        super().__init__()
        self.body, self.last = body, last

    def forward(self, *inputs):
        return self.last(self.body(*inputs))


def cnn(activation=nn.ReLU):
    first = nn.Conv2d(3, 16, 3, 2, 1), nn.BatchNorm2d(16), activation(), nn.Conv2d(16, 16, 3, 1, 1, groups=16)
    rest = nn.ReLU6(), nn.Conv2d(16, 24, 1), nn.MaxPool2d(2), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(24, 7)
    return nn.Sequential(*first, *rest), [torch.randn(1, 3, 20, 28)]


def language_model(kind, **settings):
    import transformers

    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 1, "num_attention_heads": 4}
    config = getattr(transformers, f"{kind}Config")(vocab_size=90, initializer_range=0.2, **sizes, **settings)
    body = getattr(transformers, f"{kind}Model")(config)
    return Then(body, lambda result: result.last_hidden_state), [torch.randint(90, (1, 7))]


def windows():
    from torchvision.models.swin_transformer import SwinTransformerBlock

    return SwinTransformerBlock(16, 2, [4, 4], [2, 2]), [torch.randn(1, 8, 12, 16)]


class Dense(nn.Module):
    """Each layer sees all that came before it, through a grouped convolution."""

    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Conv2d(4 * k, 4, 3, 1, 1, groups=2) for k in range(1, 7))

    def forward(self, x):
        parts = [x]
        for layer in self.layers:
            parts.append(layer(torch.cat(parts, 1)).relu())
        return torch.cat(parts, 1)


NETWORKS = {
    "dense": lambda: (Dense(), [torch.randn(1, 4, 7, 9)]),
    "cnn": cnn,
    "gelu": lambda: cnn(nn.GELU),
    "argmax": lambda: (Then(cnn()[0], lambda y: y.argmax(1)), cnn()[1]),
    "upscaler": lambda: (nn.Sequential(nn.Conv2d(3, 12, 3), nn.PixelShuffle(2)), [torch.randn(1, 3, 9, 11)]),
    "lstm": lambda: (Then(nn.LSTM(6, 10, batch_first=True), lambda y: y[0]), [torch.randn(1, 40, 6)]),
    "windows": windows,
    "bert": lambda: language_model("Bert"),
    "llama": lambda: language_model("Llama", num_key_value_heads=2, use_cache=False),
}


@functools.cache
def build(name):
    """The archive's path, inputs for it, and its outputs."""
    torch.manual_seed(0)
    model, inputs = NETWORKS[name]()
    zoo.enliven(model, lambda _: inputs)
    path = Path(FOLDER.name, f"{name}.pt2")
    with torch.no_grad():
        torch.export.save(torch.export.export(model.eval(), tuple(inputs)), path)
        return path, programs.leaves(inputs), programs.leaves(model(*inputs))


def quantizing(name, folder):
    """The flags that calibrate it."""
    (x,) = build(name)[1]
    np.save(folder / "samples.npy", np.concatenate([x, np.random.default_rng(0).normal(size=x.shape).astype("f4")]))
    return "--quantize", "int8", "--calibrate", folder / "samples.npy"

"""Layers with random geometry, against eager PyTorch: `python tests/sweeps/layers.py [--seed N] [FAMILY...]`.

Each family is exported with fixed and with free sizes, as it is and after `run_decompositions`.
"""

import argparse
import itertools
import random
import sys
import tempfile
from functools import partial
from pathlib import Path

import torch
from torch.nn import functional as F

import harness
import programs


def pair(least, most):
    return random.randint(least, most), random.randint(least, most)


def flip():
    return random.random() < 0.5


def interpolation():
    mode = random.choice(["nearest", "nearest-exact", "bilinear", "bicubic"])
    scales = random.choices([0.3, 0.5, 0.7, 1, 1.02, 1.5, 1.7, 2, 2.03, 3], k=2)
    options = {"size": pair(1, 70)} if flip() else {"scale_factor": tuple(map(float, scales))}
    if mode.startswith("bi"):
        options |= {"align_corners": flip(), "antialias": flip()}
    return partial(F.interpolate, mode=mode, **options)


def pooling():
    kernel = pair(1, 5)
    padding = [random.randint(0, k // 2) for k in kernel]
    window = {"kernel_size": kernel, "stride": pair(1, 4), "padding": padding, "ceil_mode": flip()}
    average = partial(F.avg_pool2d, count_include_pad=flip(), divisor_override=random.choice([None, None, 3]), **window)
    maximum = partial(F.max_pool2d, dilation=pair(1, 2), return_indices=flip(), **window)
    adaptive = partial(random.choice([F.adaptive_avg_pool2d, F.adaptive_max_pool2d]), output_size=pair(1, 20))
    return random.choice([average, average, maximum, adaptive])


def padding():
    mode = random.choice(["constant", "reflect", "replicate", "circular"])
    return partial(F.pad, pad=pair(-3, 5) + pair(-3, 5), mode=mode)


def convolution():
    groups, stride, dilation = random.randint(1, 2), pair(1, 3), pair(1, 3)
    options = {"weight": torch.randn(2, 2 // groups, *pair(1, 4)), "dilation": dilation, "groups": groups}
    extra = [random.randrange(max(s, d)) for s, d in zip(stride, dilation)]
    if flip():
        return partial(F.conv_transpose2d, stride=stride, padding=pair(0, 3), output_padding=extra, **options)
    return partial(
        F.conv2d, **options, **({"padding": "same"} if flip() else {"stride": stride, "padding": pair(0, 3)})
    )


def transform():
    name = random.choice(["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"])
    norm = random.choice([None, "ortho", "forward"])
    return partial(getattr(torch.fft, name + "2"), s=random.choice([None, pair(2, 13), pair(160, 170)]), norm=norm)


FAMILIES = {family.__name__: family for family in (interpolation, pooling, padding, convolution, transform)}


def describe(layer):
    shown = {name: tuple(v.shape) if torch.is_tensor(v) else v for name, v in layer.keywords.items()}
    return f"{layer.func.__name__} {shown}"


def faults(layers, sizes, free, decompose, targets, folder):
    dynamic = [dict.fromkeys((2, 3), torch.export.Dim.AUTO)] if free else None
    inputs = lambda k: [torch.randn(2, 2, *sizes[k if free else 0])]
    made = programs.Program(lambda x: [layer(x) for layer in layers], inputs, dynamic, decompose)
    references = programs.save(made, folder / "model.pt2")
    owners = [layer for layer in layers for _ in programs.leaves(layer(*inputs(0)))]
    for target in targets:
        run = harness.converted(folder / "model.pt2", folder, target)
        for given, wanted in references if free else references[:1]:
            for layer, got, want in zip(owners, run(given), wanted, strict=True):
                try:
                    harness.assert_close([got], [want])
                except AssertionError:
                    yield f"{target} {given[0].shape} {describe(layer)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=list(FAMILIES))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=25, help="layers in each export")
    parser.add_argument("--to", default="onnx,run")
    options = parser.parse_args()
    random.seed(options.seed)
    failures = 0
    for family, free, decompose in itertools.product(options.families, (False, True), (False, True)):
        layers, (height, width) = [FAMILIES[family]() for _ in range(options.count)], pair(14, 30)
        sizes = [(height + more, width + 2 * more) for more in (12, 0, 24)]  # An export may fix remainders.
        with tempfile.TemporaryDirectory() as folder:
            try:
                found = list(faults(layers, sizes, free, decompose, options.to.split(","), Path(folder)))
            except Exception as error:
                found = [f"{type(error).__name__}: {str(error)[:1000]}"]
        print(f"{family}, free={free}, decomposed={decompose}: {len(found)} faults", *found, sep="\n  ", flush=True)
        failures += len(found)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())

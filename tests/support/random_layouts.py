"""A random graph under the layout that the solver chooses, and under a random one."""

import harness
from onnx_models import noise, run
from onnx_text import save
from random_graphs import RandomGraph
from tflite_files import checked

SHAPES = {"equal": (4, 4, 4, 4), "distinct": (2, 6, 5, 4), "units": (1, 6, 1, 4), "dynamic": (None, 6, None, None)}


def check_random_graph(shape, seed, folder):
    source = RandomGraph(seed, shape).model()
    feeds = [[noise(*(n or free + i for i, n in enumerate(shape))) / 3] for free in (2, 3)]
    path = save(source, folder)
    for flags in ([], ["--layout-seed", seed + 1]):
        checked(source, folder, *flags, feeds=feeds)
        output = harness.convert(path, folder, "onnx", *flags)
        harness.assert_close(run(output, feeds[0], optimize=False), run(path, feeds[0], optimize=False))

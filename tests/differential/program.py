"""What both kinds of program share."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from .comparing import verdict

FEEDS = 3  # Feed 0 is the export example.


@dataclass
class Program:
    feeds: list  # of lists of arrays, for x0, x1...
    statements: list
    outputs: list

    def dynamic_axes(self, i):
        return [axis for axis, sizes in enumerate(zip(*(feed[i].shape for feed in self.feeds))) if len(set(sizes)) > 1]


def random_feeds(r):
    rng, rank = np.random.default_rng(r.getrandbits(32)), r.choice([1, 2, 2, 3, 3, 4, 4, 4, 4, 5])
    first = [r.choice([1, 1, 2, 3]), r.choice([1, 2, 3, 4, 4, 6, 8]), *(r.randint(1, 9) for _ in range(3))][:rank]
    first = first if rank > 2 else [r.randint(1, 9) for _ in first]
    free = [axis for axis in range(rank) if (axis != 1 or rank == 2) and r.random() < 0.6] if r.random() < 0.45 else []
    first = [size + 2 * (axis in free) for axis, size in enumerate(first)]
    shapes = [first] + [
        [max(1, n + r.randint(-3, 5)) if a in free else n for a, n in enumerate(first)] for _ in range(FEEDS - 1)
    ]
    kinds = ["float32", *r.choices(["float32"] * 4 + ["int64", "int64", "int32", "bool", "uint8"], k=r.randint(0, 2))]
    ones = [[]] + [[axis for axis in range(rank) if r.random() < 0.2] for _ in kinds[1:]]

    def draw(kind, shape):
        if kind == "float32":
            return rng.standard_normal(shape, np.float32) * 2
        return rng.integers(*{"bool": (0, 2), "uint8": (0, 256)}.get(kind, (-6, 7)), shape).astype(kind)

    return [[draw(k, [1 if a in o else n for a, n in enumerate(s)]) for k, o in zip(kinds, ones)] for s in shapes]


def is_tame(x):
    return 0 < x.size <= 20_000 and x.ndim <= 6 and bool(np.isfinite(x).all()) and np.abs(x.astype(float)).max() < 1e4


def minimised(program, target, kind, call):
    def fails(p):
        with tempfile.TemporaryDirectory() as folder:
            built = call(p.build, Path(folder))
            return not isinstance(built, Exception) and verdict(built[0], target, built[1], call)[0] == kind

    program = next((p for name in program.names() if fails(p := replace(program, outputs=[name]).pruned())), program)
    for statement in reversed(program.statements):
        if fails(p := replace(program, statements=[s for s in program.statements if s is not statement])):
            program = p
    return program

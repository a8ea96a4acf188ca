"""More of the layout test's random graphs: `python tests/sweeps/layouts.py FIRST_SEED COUNT`."""

import sys
import tempfile
from pathlib import Path

from random_layouts import SHAPES, check_random_graph

if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    failures = 0
    for seed in range(first, first + count):
        for kind, shape in SHAPES.items():
            with tempfile.TemporaryDirectory() as folder:
                try:
                    check_random_graph(shape, seed, Path(folder))
                except Exception as error:
                    failures += 1
                    print(kind, seed, *str(error).split()[:40], flush=True)
    print(f"{failures} of {count * len(SHAPES)} failed")
    sys.exit(failures > 0)

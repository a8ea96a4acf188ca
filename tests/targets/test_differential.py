"""A few random programs from each source, and those that once showed a fault, in every target."""

import pytest

from differential import trial
from differential.comparing import FILES, caught

FOUND_FAULTS = {
    "onnx": [9, 248, 290, 308, 530, 1260, 1541],
    "torch": [6, 281, 332, 570, 678, 686, 688, 843, 1082, 1150, 1165, 1698],
}
SEEDS = [(source, seed) for source, seeds in FOUND_FAULTS.items() for seed in [*range(3020, 3040), *seeds]]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("source", "seed"), SEEDS)
def test_random_program(source, seed):
    words, lines = trial(source, seed, list(FILES), caught)
    assert not lines, "\n".join(lines)
    assert "ok" in words

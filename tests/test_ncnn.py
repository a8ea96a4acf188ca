"""The ncnn target, in ncnn."""

import pytest

import harness
import programs
from nn_cases import GENERATORS, Random
from onnx_text import save
from test_nn_ops import expected

REFUSALS = {}


@pytest.mark.parametrize("level", [0, 2])
@pytest.mark.parametrize("name", programs.names())
def test_programs(name, level, tmp_path):
    programs.check(name, "ncnn", tmp_path, "-O", level, refusals=REFUSALS)


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("op", GENERATORS)
def test_random_layers(op, seed, symbolic, tmp_path):
    case = GENERATORS[op](Random([seed, *op.encode()]), op)
    want = expected(tmp_path, op, case)
    got = harness.converted(save(case.model(op, symbolic), tmp_path), tmp_path, "ncnn")(case.fed)
    harness.assert_close(got, want, 2e-4)

"""Every program, in ONNX Runtime and on the evaluator; and the programs that a target refuses."""

import pytest

import archives
import harness
import programs
from program_limits import REFUSALS


@pytest.mark.parametrize("name", programs.names())
@pytest.mark.parametrize("level", [0, 2])
def test_onnx(name, level, tmp_path):
    programs.check(name, "onnx", tmp_path, "-O", level)


@pytest.mark.parametrize("name", programs.names())
def test_run(name, tmp_path):
    programs.check(name, "run", tmp_path)


def refusal(source, route, folder):
    target, _, first = route.partition(" from ")
    return harness.refusal(harness.convert(source, folder, first) if first else source, folder, target)


@pytest.mark.parametrize(("route", "name"), [(route, name) for route in REFUSALS for name in REFUSALS[route]])
def test_each_output_that_is_left_out_is_refused(route, name, tmp_path):
    path, references, _ = programs.build(name)
    known = REFUSALS[route][name]
    assert known.words in refusal(path, route, tmp_path)
    for i in known.outputs or range(len(references[0][1])):
        refusal(archives.keep_outputs(path, [i], tmp_path / "one.pt2"), route, tmp_path)

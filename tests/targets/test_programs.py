"""Every program, in ONNX Runtime and on the evaluator."""

import pytest

import programs


@pytest.mark.parametrize("name", programs.names())
@pytest.mark.parametrize("level", [0, 2])
def test_onnx(name, level, tmp_path):
    programs.check(name, "onnx", tmp_path, "-O", level)


@pytest.mark.parametrize("name", programs.names())
def test_run(name, tmp_path):
    programs.check(name, "run", tmp_path)

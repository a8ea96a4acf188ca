"""The cmocka suites."""

import subprocess

import pytest

import harness


@pytest.mark.parametrize("suite", sorted(path.stem for path in (harness.ROOT / "tests/c").glob("test_*.c")))
def test_suite(suite, tmp_path):
    done = subprocess.run([harness.BUILD / "tests" / suite], cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr

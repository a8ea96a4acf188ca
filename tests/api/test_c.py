"""What `make check` runs: the cmocka suites, and the cases in `tests/golden`."""

import subprocess

import pytest

import harness

SUITES = sorted(path.stem for path in (harness.ROOT / "tests/c").glob("test_*.c"))


@pytest.mark.parametrize("name", [*SUITES, "golden"])
def test_check(name):
    command = ["ctest", "--output-on-failure", "--no-tests=error", "-R", f"^{name}$"]
    done = subprocess.run(command, cwd=harness.BUILD, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr

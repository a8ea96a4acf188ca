"""The simplifier's rules, on the cases in `golden/`. Set UPDATE_GOLDEN=1 to rewrite what follows each `expect`."""

import os
import re
import subprocess

import pytest

import harness

FILES = sorted((harness.ROOT / "tests/golden").glob("*.txt"))


def golden(argument):
    done = subprocess.run([harness.BUILD / "tests/golden", argument], capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_cases(path):
    result = golden(path)
    if os.environ.get("UPDATE_GOLDEN"):
        path.write_text(result)
    assert result == path.read_text()


def test_every_rule_has_a_case():
    covered = {rule for path in FILES for rule in re.findall(r"^fires (\S+)", path.read_text(), re.MULTILINE)}
    assert covered == set(golden("--rules").split())

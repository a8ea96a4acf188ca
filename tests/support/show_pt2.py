"""Runs `tests/c/show_pt2.c`, which prints as JSON what a codec or the `.pt2` reader makes of a file."""

import json
import subprocess

import harness


def show(what, path, *more, status=0, tool="show_pt2"):
    done = subprocess.run([harness.BUILD / "tests" / tool, what, path, *more], capture_output=True, timeout=60)
    assert done.returncode == status, done.stdout
    return done.stdout.decode(errors="replace") if status else json.loads(done.stdout)

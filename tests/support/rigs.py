"""What stands in for phones: an emulated ARM CPU, a software GPU, and older releases of the runtimes.

A rig is named `TARGET@WHERE`, and takes a target's place in `harness.converted`. Its runtime lives in another process,
which serves one model at a time and is started again after a crash. `tools/install_rigs.sh` installs them. They show
results, but neither speed nor the faults of a real driver.
"""

import atexit
import functools
import json
import os
import re
import select
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

import harness

HOME = Path(sys.prefix, "rigs")
PATIENCE = 240  # seconds, since a wrong loop may never end

# For each rig: its folder, and its loader in `rig_worker.py`. `oldest` is the release that the summary names.
RIGS = {
    "ncnn@arm": ("arm", "ncnn"),
    "ncnn@arm16": ("arm", "ncnn16"),
    "ncnn@vulkan": ("vulkan", "vulkan"),
    "ncnn@vulkan16": ("vulkan", "vulkan16"),
    "ncnn@oldest": ("ncnn-{release}", "ncnn"),
    "tflite@gpu": ("vulkan", "gpu"),
    "tflite@gpu16": ("vulkan", "gpu16"),
    "tflite@oldest": ("tflite-{release}", "tflite"),
    "tflite@micro": ("micro", "micro"),
    "onnx@oldest": ("onnx-{release}", "onnx"),
    "onnx@webgpu": ("webgpu", "webgpu"),
    "onnx@qnn": ("qnn", "qnn"),
}


def require(folder):
    """A missing rig skips the test, but fails it under `REQUIRE_RIGS=1`."""
    if (HOME / folder / "ready").exists():
        return
    log = HOME / f"{folder}.log"
    lines = log.read_text().strip().splitlines() if log.exists() else []
    reason = f"the rig {folder} is missing: {lines[-1] if lines else '`make rigs` installs it'}"
    (pytest.fail if os.environ.get("REQUIRE_RIGS") else pytest.skip)(reason)


def launcher(folder):
    """The command that starts a rig's Python, and what it needs in its environment."""
    home = HOME / folder
    settings = {"PYTHONPATH": f"{home}/site:{harness.ROOT}/python"}
    if folder == "arm":
        qemu = ["qemu-aarch64", "-cpu", "cortex-a76", "-L", home / "root"]
        return [*qemu, home / "root/usr/bin/python3"], settings | {"PYTHONHOME": f"{home}/root/usr"}
    return [sys.executable], settings | (software_gpu() if folder in ("vulkan", "webgpu") else {})


def software_gpu():
    require("vulkan")
    home = HOME / "vulkan"
    return {
        "VK_ICD_FILENAMES": str(next(home.glob("mesa/share/vulkan/icd.d/lvp_icd.*.json"))),
        "LD_LIBRARY_PATH": f"{home}/loader",
        "MESA_SHADER_CACHE_DIR": f"{home}/cache",
        "LP_NUM_THREADS": "1",
        "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1",
    }


def python_in(folder, *arguments):
    """Runs a rig's Python once, and gives what it printed."""
    require(folder)
    command, settings = launcher(folder)
    line = [*command, *map(str, arguments)]
    done = subprocess.run(line, env=os.environ | settings, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Worker:
    def __init__(self, folder, loader):
        command, settings = launcher(folder)
        self.command = [*command, Path(__file__).with_name("rig_worker.py"), loader]
        self.environment, self.process = os.environ | settings, None
        self.log = tempfile.TemporaryFile("a+", errors="replace")  # noqa: SIM115
        atexit.register(self.stop)

    def stop(self):
        process, self.process = self.process, None
        if process:
            process.kill()
            process.communicate()

    def ask(self, verb, path):
        """Returns what the runtime printed meanwhile."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self.log}
        self.process = self.process or subprocess.Popen(self.command, env=self.environment, text=True, **pipes)
        self.log.truncate(0)
        print(json.dumps([verb, str(path)]), file=self.process.stdin, flush=True)
        in_time = select.select([self.process.stdout], [], [], PATIENCE)[0]
        reply = self.process.stdout.readline() if in_time else ""
        self.log.seek(0)
        printed = self.log.read()
        if not reply:
            self.stop()
            raise RuntimeError(f"the runtime {'crashed' if in_time else 'does not end'}: {printed[-600:]}")
        if error := json.loads(reply):
            raise RuntimeError(f"{error} {printed[-600:]}")
        return printed


worker = functools.cache(Worker)


class Loaded:
    """A file in a rig, until the rig loads the next. `log` is what the runtime printed as it loaded."""

    def __init__(self, path, rig, summary):
        folder, loader = RIGS[rig]
        folder = folder.format(release=oldest_release(summary)) if "{" in folder else folder
        require(folder)
        self.worker, self.arrays = worker(folder, loader), Path(path).with_name("arrays.npz")
        self.summary, self.log = summary, self.worker.ask("load", path)

    def __call__(self, inputs):
        np.savez(self.arrays, *inputs)
        self.worker.ask("run", self.arrays)
        with np.load(self.arrays) as stored:
            return list(stored.values())


def oldest_release(summary):
    return re.search(r"for [A-Za-z ]+ ([\d.]+) or later", summary)[1]


def converted(source, folder, rig, *flags):
    output = Path(folder) / f"converted{harness.SUFFIXES[rig.partition('@')[0]]}"
    return Loaded(output, rig, harness.nnferry("convert", source, "-o", output, *flags).stderr)

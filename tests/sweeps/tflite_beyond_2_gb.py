"""A .tflite beyond 2 GB finds its weights by offsets, and runs: PYTHONPATH=python:tests python THIS_FILE"""

import tempfile
from pathlib import Path

import numpy as np
from onnx_beyond_2_gb import ROWS, WIDTH, save_source

import harness
from onnx_models import noise

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        run = harness.converted(save_source(Path(temporary)), temporary, "tflite")
        harness.assert_close(run([np.array([ROWS - 1])]), [noise(1, WIDTH)])
    print("ok")

"""A model beyond 2 GB gets external data by itself, and runs: PYTHONPATH=python:tests:tests/support python THIS_FILE"""

import tempfile
from pathlib import Path

import numpy as np
from onnx import TensorProto

import harness
from onnx_models import model, noise, run
from onnx_text import save

ROWS, WIDTH = 2**19 + 8, 1024


def check(folder):
    """The source's weights are a hole in a sparse file, but for the last row."""
    source = model(f"(int64[1] at) => (float[1,{WIDTH}] y) {{ y = Gather(table, at) }}")
    table = source.graph.initializer.add(name="table", data_type=TensorProto.FLOAT, dims=[ROWS, WIDTH])
    table.data_location = TensorProto.EXTERNAL
    table.external_data.add(key="location", value="table.bin")
    with open(folder / "table.bin", "wb") as file:
        file.seek((ROWS - 1) * WIDTH * 4)
        file.write(noise(1, WIDTH).tobytes())
    output = harness.convert(save(source, folder), folder)
    assert output.stat().st_size < 1000
    harness.assert_close(run(output, [np.array([ROWS - 1])]), [noise(1, WIDTH)])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        check(Path(temporary))
    print("ok")

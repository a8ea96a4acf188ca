"""A .tflite beyond 2 GB finds its weights by their offsets, and runs: python THIS_FILE"""

import tempfile
from pathlib import Path

import numpy as np
from onnx import TensorProto

import harness
from onnx_models import model, noise
from onnx_text import save

ROWS, WIDTH, TABLES = 200_000, 1024, "abc"


def check(folder):
    """Each table is a hole in a sparse file, but for its last row."""
    nodes = " ".join(f"{name}_row = Gather({name}, at)" for name in TABLES)
    source = model(f"(int64[1] at) => ({', '.join(f'float[1,{WIDTH}] {name}_row' for name in TABLES)}) {{ {nodes} }}")
    rows = [noise(1, WIDTH, seed=i) for i in range(len(TABLES))]
    for name, row in zip(TABLES, rows):
        table = source.graph.initializer.add(name=name, data_type=TensorProto.FLOAT, dims=[ROWS, WIDTH])
        table.data_location = TensorProto.EXTERNAL
        table.external_data.add(key="location", value=name)
        with open(folder / name, "wb") as file:
            file.seek((ROWS - 1) * WIDTH * 4)
            file.write(row.tobytes())
    output = harness.convert(save(source, folder), folder, "tflite")
    assert output.stat().st_size > 2**31
    harness.assert_close(harness.load(output, "tflite")([np.array([ROWS - 1])]), rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        check(Path(temporary))
    print("ok")

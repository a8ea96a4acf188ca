"""Runs converted files inside a rig: `rig_worker.py LOADER`. See `rigs.py`.

Each line of its input is a request, `["load", FILE]` or `["run", ARRAYS]`, and gets a line in reply: null, or an error.
A run replaces the inputs in the .npz file with the outputs.
"""

import importlib.util
import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from nnferry.runtimes import as_pairs, ncnn, onnx, tflite

PHONE_STACK = 512 << 10
FLOAT32 = dict.fromkeys(("use_fp16_storage", "use_fp16_packed", "use_fp16_arithmetic"), False)


def ncnn_on_a_small_stack(path, **options):
    run = ncnn.load(path, {"num_threads": 1, **options})

    def on_a_thread(arrays):
        threading.stack_size(PHONE_STACK)
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(run, arrays).result()

    return on_a_thread


def litert_on_the_cpu(path):
    """The runtime had another name up to 2.14."""
    package = "tflite_runtime" if importlib.util.find_spec("tflite_runtime") else "ai_edge_litert"
    return tflite.runner(importlib.import_module(f"{package}.interpreter").Interpreter(str(path), num_threads=1))


def litert_on_the_gpu(path, float32):
    from ai_edge_litert.compiled_model import CompiledModel
    from ai_edge_litert.interpreter import Interpreter
    from ai_edge_litert.options import GpuOptions, HardwareAccelerator, Options

    ports = Interpreter(str(path)).get_output_details()
    options = Options(HardwareAccelerator.GPU | HardwareAccelerator.CPU, gpu_options=GpuOptions(enforce_f32=float32))
    model = CompiledModel.from_file(str(path), options=options)

    def run(arrays):
        inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
        for buffer, x in zip(inputs, arrays, strict=True):
            buffer.write(np.ascontiguousarray(as_pairs(x)))
        model.run_by_index(0, inputs, outputs)
        flat = [buffer.read(int(np.prod(port["shape"])), port["dtype"]) for buffer, port in zip(outputs, ports)]
        return [np.reshape(y, port["shape"]) for y, port in zip(flat, ports)]

    return run


LOADERS = {
    "ncnn": partial(ncnn_on_a_small_stack, **FLOAT32),
    "ncnn16": ncnn_on_a_small_stack,
    "vulkan": partial(ncnn_on_a_small_stack, use_vulkan_compute=True, **FLOAT32),
    "vulkan16": partial(ncnn_on_a_small_stack, use_vulkan_compute=True),
    "tflite": litert_on_the_cpu,
    "gpu": partial(litert_on_the_gpu, float32=True),
    "gpu16": partial(litert_on_the_gpu, float32=False),
    "onnx": onnx.load,
}


def serve(load, replies):
    run = None
    for line in sys.stdin:
        verb, path = json.loads(line)
        try:
            if verb == "load":
                run = load(Path(path))
            else:
                with np.load(path) as stored:
                    inputs = list(stored.values())
                np.savez(path, *run(inputs))
            reply = None
        except Exception as error:
            reply = f"{type(error).__name__}: {error}"
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # The runtimes print what they like.
    serve(LOADERS[sys.argv[1]], replies)
    os._exit(0)  # The software GPU may crash while Python shuts down.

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

from nnferry.runtimes import ncnn, onnx, tflite

PHONE_STACK = 512 << 10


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


def tflite_micro(path):
    """It prints how much of its arena it uses."""
    from tflite_micro.python.tflite_micro.runtime import Interpreter

    model = Interpreter.from_file(str(path), arena_size=1 << 26)
    model.print_allocations()

    def run(arrays):
        for i, x in enumerate(arrays):
            model.set_input(tflite.as_port_takes(x, model.get_input_details(i)), i)
        model.invoke()
        return list(map(model.get_output, range(len(tflite.plain_interpreter(path).get_output_details()))))

    return run


def ncnn_on_vulkan(path, **options):
    """It prints the types of the layers that stay on the CPU."""
    options |= {"use_vulkan_compute": True}
    net = ncnn.network(path, path.with_suffix(".bin"), options)
    print("on the CPU:", *(layer.type for layer in net.layers() if not layer.support_vulkan), flush=True)
    return ncnn_on_a_small_stack(path, **options)


def only_on_provider(path, package, provider, **settings):
    """A node that the provider leaves to the CPU is an error."""
    import onnxruntime as ort

    if not any(device.ep_name == provider for device in ort.get_ep_devices()):
        ort.register_execution_provider_library(provider, package.get_library_path())
    options = ort.SessionOptions()
    options.add_provider_for_devices([d for d in ort.get_ep_devices() if d.ep_name == provider], settings)
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    return onnx.runner(ort.InferenceSession(str(path), options))


def webgpu(path):
    return only_on_provider(path, importlib.import_module("onnxruntime_ep_webgpu"), "WebGpuExecutionProvider")


def qualcomm_npu(path):
    package = importlib.import_module("onnxruntime_qnn")
    chip = {"soc_model": "57", "htp_arch": "75", "enable_htp_fp16_precision": "1"}
    return only_on_provider(path, package, "QNNExecutionProvider", backend_path=package.get_qnn_htp_path(), **chip)


LOADERS = {
    "ncnn": partial(ncnn_on_a_small_stack, **ncnn.FLOAT32),
    "ncnn16": ncnn_on_a_small_stack,
    "vulkan": partial(ncnn_on_vulkan, **ncnn.FLOAT32),
    "vulkan16": ncnn_on_vulkan,
    "tflite": litert_on_the_cpu,
    "gpu": tflite.load_on_gpu,
    "gpu16": partial(tflite.load_on_gpu, float32=False),
    "micro": tflite_micro,
    "onnx": onnx.load,
    "webgpu": webgpu,
    "qnn": qualcomm_npu,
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

"""`nnferry run`: NumPy's files, and how they find their ports."""

import resource
import subprocess

import numpy as np
import pytest
from onnx import helper

from harness import BUILD, assert_close, evaluator, nnferry
from onnx_text import noise, parse, save

DTYPES = ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]


@pytest.fixture
def subtract(tmp_path):
    """Its ports have names that are awkward on a command line."""
    graph = '(float[n,3] "a:0", float[3] "b=c") => (float[n,3] y) { y = Sub("a:0", "b=c") }'
    np.save(tmp_path / "a.npy", noise(2, 3))
    np.save(tmp_path / "b=1.npy", noise(3, seed=1))
    np.save(tmp_path / "double.npy", np.zeros(3))
    np.savez(tmp_path / "ordered.npz", noise(2, 3), noise(3, seed=1))
    np.savez_compressed(tmp_path / "named.npz", **{"b=c": noise(3, seed=1), "a:0": noise(2, 3)})
    return save(parse(graph), tmp_path)


def run(model, *inputs, status=0):
    flags = [word for given in inputs for word in ("-i", given)]
    return nnferry("run", model, *flags, "-o", "out", cwd=model.parent, status=status).stderr


@pytest.mark.parametrize(
    "inputs",
    [["a.npy", "b=1.npy"], ["b=c=b=1.npy", "a:0=a.npy"], ["b=1.npy", "a:0=a.npy"], ["ordered.npz"], ["named.npz"]],
)
def test_inputs_by_order_and_by_name(inputs, subtract):
    run(subtract, *inputs)
    assert_close([np.load(subtract.parent / "out/output_0.npy")], [noise(2, 3) - noise(3, seed=1)], 0)


@pytest.mark.parametrize(
    ("inputs", "status", "words"),
    [
        (["a.npy"], 2, "input 'b=c' is missing"),
        (["a.npy", "b=1.npy", "a.npy"], 2, "has 2 inputs"),
        (["a:1=a.npy"], 2, "no input 'a:1'; the nearest: 'a:0'"),
        (["a:0=a.npy", "named.npz"], 2, "'a:0' is given twice"),
        (["a:0=named.npz"], 2, "several arrays"),
        (["a.npy", "double.npy"], 2, "input 'b=c' is f64[3], but the model takes f32[3]"),
        (["b=1.npy", "b=1.npy"], 2, "input 'a:0' is f32[3], but the model takes f32[n,3]"),
        (["absent.npy"], 1, "absent.npy"),
        (["model.onnx"], 1, "not a .npy"),
    ],
)
def test_wrong_inputs_are_named_and_nothing_is_written(inputs, status, words, subtract):
    assert words in run(subtract, *inputs, status=status)
    assert not (subtract.parent / "out").exists()


@pytest.mark.parametrize(("version", "order", "endian"), [((1, 0), "F", "<"), ((2, 0), "C", ">"), ((3, 0), "F", ">")])
def test_every_form_of_npy(version, order, endian, tmp_path):
    model, arrays = parse("() => () {}"), [(abs(noise(2, 3, 4)) * 9).astype(dtype) for dtype in DTYPES]
    arrays += [np.array(2.5), np.zeros((0, 3), np.int32), noise(5), (noise(2, 3) + 1j).astype(np.complex64)]
    for i, x in enumerate(arrays):
        port = helper.make_tensor_value_info(f"x{i}", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        model.graph.input.append(port)
        model.graph.output.append(port)
        with open(tmp_path / f"{i}.npy", "wb") as file:
            np.lib.format.write_array(file, x.astype(x.dtype.newbyteorder(endian), order=order), version)
    run(save(model, tmp_path), *(f"{i}.npy" for i in range(len(arrays))))
    for i, x in enumerate(arrays):
        np.testing.assert_array_equal(np.load(tmp_path / f"out/output_{i}.npy"), x, strict=True)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (b"(2, 3)", b"(9, 3)", "data is cut short"),
        (b"(2, 3)", b"(-2,3)", "negative"),
        (b"'<f4'", b"'|O' ", "dtype '|O'"),
        (b"'<f4'", b"[('a'", "records"),
        (b"'shape'", b"'sizes'", "unknown key"),
        (b"NUMPY\x01", b"NUMPY\x09", "version 9"),
        (b"\x00{'", b"\x7f{'", "header is cut short"),
    ],
)
def test_a_damaged_npy(old, new, words, subtract):
    path = subtract.parent / "a.npy"
    path.write_bytes(path.read_bytes().replace(old, new))
    message = run(subtract, "a.npy", "b=1.npy", status=1)
    assert "'a.npy'" in message and words in message


@pytest.mark.parametrize("dtype", ["bfloat16", "float8e4m3fn"])
def test_a_float_that_numpy_lacks_travels_as_float32(dtype, tmp_path):
    path = save(parse(f"({dtype}[2] x) => ({dtype}[1,2] y) {{ y = Flatten<axis=0>(x) }}", 21), tmp_path)
    assert_close(evaluator(path)([np.float32([1.5, -3])]), [np.float32([[1.5, -3]])], 0)


def test_the_summary_shows_small_outputs(tmp_path):
    graph = """() => (float[2] a, int64[1] b, float[17] c) <float[2] a = {1.5,-2}, int64[1] b = {17}> {
        c = ConstantOfShape(b) }"""
    lines = run(save(parse(graph), tmp_path)).splitlines()[1:]
    assert [line.split("  ")[-1] for line in lines] == ["a: f32[2] = 1.5 -2", "b: i64[1] = 17", "c: f32[17]"]


def test_a_sequence_port_is_refused(tmp_path):
    path = save(parse("(seq(float[2]) s) => (int64 n) { n = SequenceLength(s) }"), tmp_path)
    assert "port 's' is not a tensor" in run(path, status=3)


def test_a_fault_while_running_names_the_node(tmp_path):
    path = save(parse("(int64[1] i) => (float[1] y) <float[2] t = {1,2}> { [pick] y = Gather(t, i) }"), tmp_path)
    np.save(tmp_path / "i.npy", np.array([5]))
    assert "Gather 'pick'" in run(path, "i.npy", status=1)


def test_a_value_is_freed_after_its_last_use(tmp_path):
    model, count = parse("(float[1,n] v0) => (float[1,n] y) {}"), 150
    for i in range(count):
        model.graph.node.append(helper.make_node("Transpose", [f"v{i}"], [f"view{i}"]))
        model.graph.node.append(helper.make_node("Neg", [f"view{i}"], [f"v{i + 1}"]))
    model.graph.output[0].name = f"v{count}"
    np.save(tmp_path / "x.npy", np.ones((1, 1 << 19), np.float32))
    limit = lambda: resource.setrlimit(resource.RLIMIT_AS, (150 << 20, 150 << 20))
    flags = "-O", 0, "--threads", 1, "-i", tmp_path / "x.npy", "-o", tmp_path
    nnferry("run", save(model, tmp_path), *flags, preexec_fn=limit)
    assert (np.load(tmp_path / "output_0.npy") == 1).all()


def test_the_c_example_feeds_channels_last_memory(tmp_path):
    graph = "(float[1,3,h,w] x) => (float[1,3,1,1] means) <int64[2] a = {2,3}> { means = ReduceMean(x, a) }"
    command = [BUILD / "examples/run_model_c", save(parse(graph), tmp_path), "2", "4"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "means: 10.5 11.5 12.5\n"

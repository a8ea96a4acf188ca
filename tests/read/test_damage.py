"""Damaged, tangled and absurd files get a message or an output that loads: soon, in bounded memory, without a signal.

`DAMAGES=1000` tries that many of each kind.
"""

import io
import json
import os
import random
import subprocess
import zipfile

import numpy as np
import onnx
import pytest

import damage
import harness
from onnx_models import model
from onnx_text import parse
from rewritable_graphs import RewritableGraph, random_recipe

TIMES = int(os.environ.get("DAMAGES", 15))
DIGITS = harness.ROOT / "examples/digits/digits.pt2"
TARGETS = ["onnx", "tflite", "ncnn", "pnnx", "nnf"]
ANYWHERE = [damage.cut, damage.flip, damage.inflate]
ARCHIVES = [DIGITS, *sorted((harness.ROOT / "tests/data").glob("*.pt2"))]


def capped(*arguments):
    """Under caps of 1 GB of memory, 10 s of processor time, and 100 MB for a file."""
    caps = 'ulimit -v 1000000; ulimit -t 10; ulimit -f 200000; exec "$@"'
    command = ["sh", "-c", caps, "sh", harness.COMMAND, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=120)
    assert done.returncode == 0 or (done.returncode in (1, 3) and done.stderr), f"exit {done.returncode}: {done.stderr}"
    return done


def attempt(data, folder, target="onnx"):
    (folder / "damaged").write_bytes(data)
    output = folder / f"out{len(list(folder.iterdir()))}" / f"model{harness.SUFFIXES[target]}"
    done = capped("convert", folder / "damaged", "-o", output)
    assert output.parent.exists() == (done.returncode == 0)
    return done, output


def check_damaged(make, harm, folder):
    refused = 0
    for seed in range(TIMES):
        r = random.Random(seed)
        done, output = attempt(harm(make(r), r), folder, target := TARGETS[seed % len(TARGETS)])
        refused += done.returncode != 0
        if done.returncode == 0:
            harness.load(output, target)
    assert refused


@pytest.mark.parametrize("harm", [*ANYWHERE, damage.in_member, damage.in_json])
def test_pt2(harm, tmp_path):
    check_damaged(lambda r: r.choice(ARCHIVES).read_bytes(), harm, tmp_path)


@pytest.mark.parametrize("harm", [*ANYWHERE, damage.in_proto])
def test_onnx(harm, tmp_path):
    check_damaged(lambda r: RewritableGraph(*random_recipe(r.random())).model().SerializeToString(), harm, tmp_path)


@pytest.mark.parametrize("harm", [*ANYWHERE, damage.in_number])
def test_pnnx(harm, tmp_path):
    path = harness.convert(DIGITS, tmp_path, "pnnx")
    path.with_suffix(".bin").rename(tmp_path / "damaged.bin")
    check_damaged(lambda _: path.read_bytes(), harm, tmp_path)


@pytest.mark.parametrize("harm", ANYWHERE)
def test_bundle(harm, tmp_path):
    """Only padding may change unnoticed."""
    path = harness.convert(DIGITS, tmp_path, "nnf")
    whole, facts = path.read_bytes(), capped("inspect", path).stdout
    for seed in range(TIMES):
        path.write_bytes(harm(whole, random.Random(seed)))
        done = capped("inspect", path)
        assert done.returncode or done.stdout == facts


@pytest.mark.parametrize("harm", ANYWHERE)
@pytest.mark.parametrize("write", [np.save, np.savez_compressed])
def test_arrays(write, harm, tmp_path):
    write(whole := io.BytesIO(), np.load(DIGITS.with_name("seven.npy")))
    for seed in range(TIMES):
        (tmp_path / "x").write_bytes(harm(whole.getvalue(), random.Random(seed)))
        arguments = [harness.COMMAND, "run", DIGITS, "-i", tmp_path / "x", "-o", tmp_path / "out"]
        done = subprocess.run(arguments, capture_output=True, timeout=120)
        assert done.returncode == 0 or (done.returncode in (1, 2) and done.stderr)


def changed_digits(suffix, change):
    members = damage.members_of(DIGITS.read_bytes())
    name = next(name for name in members if name.endswith(suffix))
    return damage.zipped(members | {name: change(members[name])}, zipfile.ZIP_DEFLATED)


def test_a_cycle_in_a_pt2(tmp_path):
    def tangle(text):
        nodes = (document := json.loads(text))["graph_module"]["graph"]["nodes"]
        nodes[0]["inputs"][0]["arg"] = nodes[-1]["outputs"][0]
        return json.dumps(document)

    assert attempt(changed_digits("models/model.json", tangle), tmp_path)[0].returncode == 1


@pytest.mark.parametrize("opening", [b"[", b'{"a":'])
def test_deep_json(opening, tmp_path):
    assert "too deeply" in attempt(changed_digits("models/model.json", lambda _: opening * 10**6), tmp_path)[0].stderr


def test_functions_that_double_at_each_level(tmp_path):
    head = '<domain: "f", opset_import: ["": 20, "f": 1]>'
    levels = [f"{head} f{i} (x) => (z) {{ y = f.f{i + 1}(x) z = f.f{i + 1}(y) }}" for i in range(40)]
    functions = " ".join([*levels, f"{head} f40 (x) => (y) {{ y = Sin(x) }}"])
    source = parse("(float[2] x) => (float[2] y) { y = f.f0(x) }", functions=functions, domains=["f"])
    done, _ = attempt(source.SerializeToString(), tmp_path, "tflite")
    assert done.returncode and "out of memory" not in done.stderr


def chain(name, op, length):
    return " ".join(f"{name}{i + 1} = {op}({name}{i}, {name}{i})" for i in range(length))


def nested_loops(depth, trips, x, y):
    if not depth:
        return f"{y} = Sin({x})"
    ports = f"(int64 i{depth}, bool go{depth}, float[1, 1] v{depth}) => (bool on{depth}, float[1, 1] w{depth})"
    nodes = f"on{depth} = Identity(go{depth}) " + nested_loops(depth - 1, trips, f"v{depth}", f"w{depth}")
    return f'{y} = Loop({trips}, "", {x}) <body = b {ports} {{ {nodes} }}>'


# Valid graphs of a few bytes. Each makes `big` of constants, which would take gigabytes or hours.
ABSURD = {
    "fill": "big = ConstantOfShape(huge)",
    "expand": "e = Expand(one, huge) big = Exp(e)",
    "tile": "big = Tile(one, huge)",
    "range": "big = Range(zero, far, unit)",
    "outer product": "a = Expand(one, column) b = Transpose(a) big = MatMul(a, b)",
    "pad": "big = Pad(one, pads)",
    "one-hot": "big = OneHot(column, far, pair)",
    "resize": 'big = Resize(one, "", "", huge)',
    "doubling": "d0 = Neg(one) " + chain("d", "Concat<axis=0>", 30) + " big = Neg(d30)",
    "window": f"big = MaxPool<kernel_shape={[2 * 10**9 + 1] * 2}, pads={[10**9] * 4}>(image)",
    "convolution": "big = Conv<pads=[30000, 30000, 30000, 30000]>(image, image)",
    "transform": "big = DFT(signal, length)",
    "loop": nested_loops(1, "length", "one", "big"),
    "nested loops": nested_loops(4, "many", "one", "big"),
    "size": "s0 = Size(free) " + chain("s", "Mul", 60) + " big = Cast<to=1>(s60)",
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", ABSURD)
def test_what_is_too_large_is_not_folded(name, target, tmp_path):
    floats = {"one": [[1]], "zero": 0, "unit": 1, "far": 2e9, "pair": [0, 1]}
    floats |= {"image": [[[[1]]]], "signal": [[[1], [2]]]}
    constants = {key: np.float32(value) for key, value in floats.items()}
    constants |= {"huge": [40000, 40000], "column": [40000, 1], "pads": [20000] * 4, "length": 2**30, "many": 1000}
    nodes = f"{ABSURD[name]} sum = ReduceSum<keepdims=0>(big) y = Add(x, sum)"
    source = model(f"(float[2] x, float[n] free) => (float[2] y) {{ {nodes} }}", **constants)
    onnx.checker.check_model(source, full_check=True)
    done, output = attempt(source.SerializeToString(), tmp_path, target)
    assert done.returncode in ((0,) if target == "onnx" else (0, 3)), done.stderr
    assert sum(path.stat().st_size for path in output.parent.glob("*")) < 5_000_000


@pytest.mark.parametrize("target", TARGETS)
def test_a_tensor_whose_elements_cannot_be_counted_is_an_error(target, tmp_path):
    nodes = "big = Pad(x, pads) place = ArgMax<axis=1>(big) y = GatherElements<axis=1>(big, place)"
    source = model(f"(float[4,4,4] x) => (float[a,b,c] y) {{ {nodes} }}", pads=[2**56, 0, 0, 0, 0, 2**40])
    done, _ = attempt(source.SerializeToString(), tmp_path, target)
    assert done.returncode == 1 and "Pad" in done.stderr and "more than 2^56 elements" in done.stderr


@pytest.mark.parametrize("target", ["tflite", "ncnn", "pnnx", "nnf"])
def test_an_unknown_op_is_named_without_all_that_follows_it(target, tmp_path):
    nodes = "a = my.Secret(x) b = Cast<to=7>(a) c = Mod(b, three) d = Div(c, three) y = Cast<to=1>(d)"
    source = model(f"(float[2] x) => (float[2] y) {{ {nodes} }}", domains=["my"], three=3)
    done, _ = attempt(source.SerializeToString(), tmp_path, target)
    assert done.returncode == 3 and "1 node is not supported" in done.stderr and "my.Secret" in done.stderr
    assert "internal error" not in done.stderr


@pytest.mark.parametrize("target", ["tflite", "ncnn", "pnnx", "nnf"])
@pytest.mark.parametrize("value", ["0.5", "7", "[0.5, 2.0]", '"text"'])
def test_an_unknown_op_is_refused_whatever_its_attributes(value, target, tmp_path):
    names = "scale zero_point axis perm to fused_activation_function adj_y"
    attributes = ", ".join(f"{name}={value}" for name in names.split())
    nodes = f"y = my.Secret<{attributes}>(x) z = Relu(y)"
    source = model(f"(float[2,3] x) => (float[a,b] y, float[a,b] z) {{ {nodes} }}", domains=["my"])
    done, _ = attempt(source.SerializeToString(), tmp_path, target)
    assert done.returncode == 3 and "my.Secret" in done.stderr and "internal error" not in done.stderr


@pytest.mark.parametrize("target", ["tflite", "ncnn"])
def test_a_size_beyond_32_bits_is_refused_at_once(target, tmp_path):
    source = model('(float[4] x) => (float[n] y) { y = Pad<mode="wrap">(x, pads) }', pads=[0, 2**40])
    done, _ = attempt(source.SerializeToString(), tmp_path, target)
    assert done.returncode == 3 and "Pad" in done.stderr and "internal error" not in done.stderr

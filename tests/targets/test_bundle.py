"""Partitioning, the OpenVINO delegate, and delegates of other vendors."""

import shutil
import subprocess

import numpy as np
import pytest
import torch
from onnx import numpy_helper

import harness
import nnferry
import programs
from bundles import LIBRARIES, WITH_OPENVINO, assert_runs, from_module, from_text, places, reasons, stored_places
from nnferry.runtimes import nnf, onnx
from onnx_text import noise, parse, save

pytestmark = pytest.mark.usefixtures("openvino")

# OpenVINO's Max and Clip drop a NaN. These outputs are compared wherever PyTorch gives a number.
DROP_NANS = {"elementwise.not_finite": (9, 10, 11)}
WITHOUT_PARTS = {"elementwise.reinterpreted"}

CHAIN = "(float[2,3] x) => (float[2,3] y) { a = Exp(x) [middle] b = Tanh(a) y = Sin(b) }"


@pytest.mark.filterwarnings("ignore::nnferry.Note")
@pytest.mark.parametrize("name", programs.names())
def test_program(name, tmp_path):
    source, references, tolerance = programs.build(name)
    path = harness.convert(source, tmp_path, "nnf")
    with nnferry.Model(path, threads=1) as model:
        assert places(model.steps) == stored_places(path)
        assert "part" in places(model.steps) or name in WITHOUT_PARTS
        for inputs, outputs in references:
            model.reset()
            got = model.run(inputs)
            for i in DROP_NANS.get(name, ()):
                got[i][np.isnan(outputs[i])] = np.nan
            harness.assert_close(got, outputs, tolerance)


def check(graph, inputs, folder, where, **options):
    source, path = from_text(graph, folder, **options)
    with nnferry.Model(path, threads=1) as model:
        assert places(model.steps) == where
        harness.assert_close(model.run(inputs), onnx.load(source, optimize=False)(inputs))
        return reasons(model.steps)


def test_branches_share_a_part(tmp_path):
    graph = """(float[2,3] x) => (float[2,3] y, float[2,3] z) {
        a = Exp(x) b = Tanh(a) c = Sin(b) d = Cos(x) e = Tanh(d) y = Add(c, e) z = Neg(x) }"""
    check(graph, [noise(2, 3)], tmp_path, "part: Cos Exp Neg | evaluator: Tanh | part: Add Sin", skip_op="Tanh")


def test_a_path_around_a_node_outside_makes_no_cycle(tmp_path):
    graph = "(float[2,3] x) => (float[2,3] y) { a = Exp(x) b = Tanh(a) y = Add(a, b) }"
    check(graph, [noise(2, 3)], tmp_path, "part: Exp | evaluator: Tanh | part: Add", skip_op="Tanh")


def test_a_value_that_a_body_captures_is_an_edge(tmp_path):
    graph = """(float[2,3] x, bool c) => (float[2,3] y) { a = Exp(x)
        b = If(c) <then_branch = t() => (float[2,3] p) { p = Sin(a) },
                   else_branch = e() => (float[2,3] q) { q = Neg(a) }>
        y = Cos(b) }"""
    why = check(graph, [noise(2, 3), np.array(True)], tmp_path, "part: Exp | evaluator: If | part: Cos")
    assert "control flow" in why["If"]


def test_a_weight_is_dequantized_in_the_part_that_uses_it(tmp_path):
    graph = """(float[2,3] x) => (float[2,2] y) <int8[3,2] q = {1,-2,3,4,-128,127}, float s = {0.1}> {
        w = DequantizeLinear(q, s) a = Exp(x) b = Tanh(a) y = MatMul(b, w) }"""
    source, path = from_text(graph, tmp_path, skip_op="Tanh")
    assert stored_places(path) == "part: Exp | evaluator: Tanh | part: DequantizeLinear MatMul"
    harness.assert_close(nnf.load(path)([noise(2, 3)]), onnx.load(source, optimize=False)([noise(2, 3)]))


def test_a_weight_of_two_parts_is_stored_once(tmp_path):
    model = parse("(float[2,256] x) => (float[2,256] y) { a = MatMul(x, w) b = Tanh(a) y = MatMul(b, w) }")
    model.graph.initializer.append(numpy_helper.from_array(weight := noise(256, 256), "w"))
    source = save(model, tmp_path)
    path = harness.convert(source, tmp_path, "nnf", "--skip-op", "Tanh")
    assert stored_places(path) == "part: MatMul | evaluator: Tanh | part: MatMul"
    assert path.read_bytes().count(weight.tobytes()) == 1
    harness.assert_close(nnf.load(path)([noise(2, 256)]), onnx.load(source)([noise(2, 256)]), 1e-3)


def test_weights_in_half_the_bytes(tmp_path):
    model, x = torch.nn.Conv2d(64, 96, 3), torch.randn(1, 5, 6, 64).permute(0, 3, 1, 2)
    model.weight.data = model.weight.data.half().float()
    wide = from_module(model, (x,), tmp_path, weights="fp32").stat().st_size
    path = from_module(model, (x,), tmp_path, weights="fp16")
    assert path.stat().st_size < 0.55 * wide
    assert_runs(path, model, [(x,)], "part: Cast Conv Transpose")


def test_integers_are_taken_only_where_they_are_known_to_fit(tmp_path):
    graph = """(int64[4] n, float[4,5] x, double[4] d) => (int64[4] y, int64[4] z, double[4] e) <int64 three = {3}> {
        y = Mul(n, three) best = ArgMax<axis=1, keepdims=0>(x) z = Add(best, three) e = Exp(d) }"""
    inputs = [np.array([2**40 + 1, -(2**33), 2**24 + 1, 5]), noise(4, 5), noise(4).astype(np.float64)]
    why = check(graph, inputs, tmp_path, "evaluator: Exp Mul | part: Add ArgMax")
    assert "i64 is not known to fit" in why["Mul"]
    assert "f64" in why["Exp"]


def test_a_count_and_a_rounding_are_exact(tmp_path):
    graph = """(float[3,4,5] x) => (float[3,1,5] y, float[3,4,5] z)
        <float zero = {0}, int64 one = {1}, int64[1] axis = {1}> {
        p = Greater(x, zero) i = Cast<to=7>(p) n = ReduceSum(i, axis) m = Sub(n, one) y = Cast<to=1>(m)
        narrow = Cast<to=16>(x) z = Cast<to=1>(narrow) }"""
    check(graph, [noise(3, 4, 5)], tmp_path, "evaluator: Cast Less ReduceSum | part: Cast Sub")


def test_a_quotient_that_is_rounded_down_is_exact(tmp_path):
    divisors = np.arange(1, 301, dtype=np.float32)
    graph = "(float[300] a, float[300] b) => (float[300] y) { q = Div(a, b) y = Floor(q) }"
    check(graph, [divisors * 3, divisors], tmp_path, "evaluator: Div | part: Floor")


def test_nodes_that_do_nothing_still_fill_their_outputs(tmp_path):
    graph = """(float[2,3] x) => (float[2,3] a, float[2,3] b, float[2,3] c, float[2,3] d, float[2,3] e)
        <float one = {1}> { a = Max(x) b = Exp(x) c = Min(b) d = Mul(x, one) e = Cast<to=1>(x) }"""
    check(graph, [noise(2, 3)], tmp_path, "part: Cast Exp Max Min Mul", level=0)


def test_scalars_and_empty_tensors_cross_edges(tmp_path):
    graph = """(float s, float[n,3] x) => (float y, float[n,3] z) {
        t = ReduceSum<keepdims=0>(x) y = Add(t, s) z = Mul(x, s) }"""
    for rows in (0, 2):
        check(graph, [noise(), noise(rows, 3)], tmp_path, "part: Add Mul ReduceSum")


@pytest.mark.parametrize(
    ("option", "name"),
    [
        ("op", "Tanh"),
        ("op", "tanh"),
        ("op", "TANH"),
        ("op", "Aten.Tanh"),
        ("op", "aten.tanh"),
        ("op", "aten.tanh.default"),
        ("node", "tanh"),
        ("node", "1"),
    ],
)
def test_skips_name_core_ops_source_ops_nodes_and_modules(option, name, tmp_path, three_layers):
    model, exported = three_layers
    nnferry.convert(exported, tmp_path / "model.nnf", **{f"skip_{option}": name})
    where = "part: Conv | evaluator: Tanh | part: Conv"
    assert_runs(tmp_path / "model.nnf", model, [(torch.randn(1, 2, 5, 6),)], where)


@pytest.fixture(scope="module")
def three_layers():
    model = torch.nn.Sequential(torch.nn.Conv2d(2, 3, 3), torch.nn.Tanh(), torch.nn.Conv2d(3, 4, 1))
    return model, torch.export.export(model, (torch.randn(1, 2, 5, 6),))


@pytest.mark.parametrize("instructions", ["SSE41", "ALL"])
def test_no_comparison_holds_for_a_nan(instructions, tmp_path, monkeypatch):
    """OpenVINO compares in the same way with SSE4.1 as with AVX-512, which this CPU may lack."""
    ops = ("Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Equal")
    ports, nodes = ", ".join(f"bool[20] y{op}" for op in ops), " ".join(f"y{op} = {op}(a, b)" for op in ops)
    source, path = from_text(f"(float[20] a, float[20] b) => ({ports}) {{ {nodes} }}", tmp_path)
    assert "evaluator" not in stored_places(path)
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", instructions)
    monkeypatch.setenv("OPENVINO_LIB_PATH", str(LIBRARIES))
    inputs = list(np.float32([[np.nan, 1, 1, 2, 1], [1, np.nan, 1, 1, 2]]).repeat(4, 1))
    harness.assert_close(harness.evaluator(path)(inputs), onnx.load(source, optimize=False)(inputs))


def test_a_skipped_op_that_has_to_be_decomposed(tmp_path):
    model = programs.Function(lambda x: x.exp().rsqrt().sin())
    path = from_module(model, (torch.randn(5),), tmp_path, skip_op="Rsqrt")
    assert_runs(path, model, [(torch.randn(5),)], "part: Exp | evaluator: Reciprocal Sqrt | part: Sin")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--skip-op", "Tahn"), "no op 'Tahn'; the nearest are 'Tanh'"),
        (("--skip-node", "midle"), "'middle'"),
        (("--device", "TPU"), "CPU, GPU or NPU"),
    ],
)
def test_wrong_options(flags, words, tmp_path):
    assert words in harness.refusal(save(parse(CHAIN), tmp_path), tmp_path, "nnf", *flags, status=2)


def test_skipping_an_op_that_the_model_lacks_gets_a_note(tmp_path):
    done = harness.nnferry("convert", save(parse(CHAIN), tmp_path), "-o", tmp_path / "a.nnf", "--skip-op", "LSTM")
    assert "the model has no LSTM" in done.stderr and "in 1 part" in done.stderr


def test_a_node_that_nothing_runs_is_refused(tmp_path):
    source = save(parse("(float[2] x) => (float[2] y) { y = my.Thing(x) }", domains=["my"]), tmp_path)
    assert "my.Thing" in harness.refusal(source, tmp_path, "nnf")


def test_the_summary_and_inspect_say_where_nodes_run(tmp_path):
    source, path = save(parse(CHAIN), tmp_path), tmp_path / "model.nnf"
    totals = "2 nodes in 2 parts on openvino (GPU, f32), 1 on the evaluator"
    summary = harness.nnferry("convert", source, "-o", path, "--skip-node", "middle", "--device", "GPU").stderr
    assert totals in summary
    assert "1 Tanh ('middle'): --skip-node names it" in summary
    for arguments in ([path], [source, "--skip-node", "middle", "--device", "GPU"]):
        text = harness.nnferry("inspect", *arguments).stdout
        assert totals in text
        assert "Tanh 'middle': --skip-node names it" in text


@pytest.mark.filterwarnings("ignore:an NPU")
def test_an_npu_takes_only_fixed_sizes(tmp_path):
    _, path = from_text(
        "(float[n] x, float[3] z) => (float[n] y, float[3] w) { y = Exp(x) w = Sin(z) }", tmp_path, device="NPU"
    )
    assert stored_places(path) == "evaluator: Exp | part: Sin"


@pytest.fixture
def run(tmp_path):
    """Runs a bundle of one part through the command, and checks the result of a run that succeeds."""
    path = from_text(CHAIN, tmp_path)[1]
    np.save(tmp_path / "x.npy", noise(2, 3))

    def run(*flags, status=0, env=WITH_OPENVINO, command=harness.COMMAND):
        arguments = [command, "run", path, "-i", tmp_path / "x.npy", "-o", tmp_path / "out", *flags]
        done = subprocess.run(arguments, env=env, capture_output=True, text=True, timeout=60)
        assert done.returncode == status, done.stderr
        if not status:
            harness.assert_close([np.load(tmp_path / "out/output_0.npy")], [np.sin(np.tanh(np.exp(noise(2, 3))))])
        return done.stderr

    return run


ON_OPENVINO = "3 nodes in 1 part on openvino (CPU, f32), 0 on the evaluator"


def test_without_openvino(run, tmp_path):
    absent = {"OPENVINO_LIB_PATH": str(tmp_path)}
    harness.nnferry("convert", tmp_path / "model.onnx", "-o", tmp_path / "model.nnf", env=absent)
    assert "pip install openvino" in run(status=5, env=absent)
    assert not (tmp_path / "out").exists()
    assert "0 parts on openvino (CPU, f32), 3 on the evaluator" in run("--fallback", env=absent)


def test_where_the_library_is_found(run, tmp_path):
    prefix = tmp_path / "environment [1]"
    (prefix / "lib/python3.99/site-packages").mkdir(parents=True)
    (prefix / "lib/python3.99/site-packages/openvino").symlink_to(LIBRARIES.parent)
    (prefix / "bin").mkdir()
    beside, alone = (shutil.copy(harness.COMMAND, folder) for folder in (prefix / "bin", tmp_path))
    assert ON_OPENVINO in run(env={"OPENVINO_LIB_PATH": str(next(LIBRARIES.glob("libopenvino_c.*")))})
    assert ON_OPENVINO in run(env={"LD_LIBRARY_PATH": str(LIBRARIES)}, command=alone)
    assert ON_OPENVINO in run(env={}, command=beside)
    assert ON_OPENVINO in run(env={"VIRTUAL_ENV": str(prefix)}, command=alone)


def test_a_device_that_is_absent(run):
    assert "finds no GPU.9" in run("--device", "GPU.9", status=5)


def test_the_ports_of_a_bundle_are_fixed(run):
    assert "when converting" in run("--input-shape", "x=2,3", status=2)


def test_compiled_parts_are_only_a_cache(run, tmp_path):
    run("--cache", tmp_path / "cache")
    (blob,) = (tmp_path / "cache").iterdir()
    written = blob.stat().st_mtime_ns
    assert ON_OPENVINO in run("--cache", tmp_path / "cache")
    assert blob.stat().st_mtime_ns == written
    blob.chmod(0o600)
    blob.write_bytes(blob.read_bytes()[:40])
    assert ON_OPENVINO in run("--cache", tmp_path / "cache")


def test_it_computes_in_f32_unless_asked(tmp_path):
    graph = "(float[8,64] x, float[64,8] w) => (float[8,8] y) { y = MatMul(x, w) }"
    inputs = [noise(8, 64), noise(64, 8, seed=1)]
    for precision, stored, tolerance in ((None, "f32", 1e-5), ("bf16", "bf16", 3e-2)):
        path = from_text(graph, tmp_path, precision=precision)[1]
        assert nnferry.inspect(path)["bundle"]["precision"] == stored
        with nnferry.Model(path) as model:
            assert places(model.steps) == "part: MatMul"
            harness.assert_close(model.run(inputs), [inputs[0] @ inputs[1]], tolerance)


def test_the_example_delegate(tmp_path):
    graph = """(float[1,2,3,3] x) => (float[1,2,3,3] y)
        <float[2,2,1,1] w = {1,2,3,4}, float[2] b = {1.5,2}, float[2,1,1,1] g = {-4,1}> {
        a = Conv(x, w, b) c = Conv<group=2>(a, g) d = Neg(c) y = Relu(d) }"""
    path = tmp_path / "model.nnf"
    command = [harness.BUILD / "examples/delegate_c", save(parse(graph), tmp_path), path]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "2 parts on example" in text
    assert "the accelerator has no grouped convolution" in text
    assert "first result: 6" in text
    with pytest.raises(nnferry.MissingRuntimeError, match="delegate 'example'"):
        nnferry.Model(path)
    assert nnferry.run(path, np.zeros((1, 2, 3, 3), np.float32), fallback=True)[0].flat[0] == 6

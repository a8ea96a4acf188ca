"""The serialization API, and its examples."""

import ctypes as c
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import harness
from onnx_models import model, names, noise, ops, opset_of, run
from onnx_text import save
from serialization import (
    EMBED,
    FAIL_IF_PRESENT,
    PRESERVE,
    REPACKAGE,
    Failure,
    Model,
    body_of,
    call,
    nodes_of,
    until_null,
)

GRAPH = """(bool c, float[2,8] x) => (float[2,8] y) {
    [product] a = MatMul(x, weight)
    [call] b = local.Outer<gain=2.0>(a)
    [choice] d = If(c) <
        then_branch=yes() => (float[2,8] p) { t = MatMul(b, own) p = Mul(t, small) },
        else_branch=no() => (float[2,8] q) { t = MatMul(a, own) q = MatMul(t, weight) }>
    [table] k = Constant<value=float[1] {0}>()
    [sum] e = Add(d, k)
    [last] y = com.microsoft.QuickGelu(e)
}
<domain: "local", opset_import: ["": 18, "local": 1]>
Outer <gain> (v) => (r) { s = local.Inner(v) r = LeakyRelu<alpha: float = @gain>(s) }
<domain: "local", opset_import: ["": 18]>
Inner (v) => (r) { shift = Constant<value=float[1] {0}>() r = Add(v, shift) }
<domain: "local", opset_import: ["": 18]>
Unused (v) => (r) { idle = Constant<value=float[1] {0}>() r = Add(v, idle) }
"""
LARGE = ["k", "own", "own", "weight", "shift", "idle"]
BRANCHES = [[np.array(taken), noise(2, 8)] for taken in (True, False)]


def tensors_in(message):
    if isinstance(message, TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        for item in [] if not field.message_type else [value] if hasattr(value, "ListFields") else value:
            yield from tensors_in(item)


def place(tensor):
    return {item.key: item.value for item in tensor.external_data}


def make_external(tensors, folder):
    with open(folder / "source.bin", "wb") as file:
        for tensor in tensors:
            onnx.external_data_helper.set_external_data(tensor, "source.bin", file.tell(), len(tensor.raw_data))
            file.write(tensor.raw_data)
            tensor.ClearField("raw_data")


def network():
    """It has a tensor in each place where one can be; sibling graphs have one of the same name."""
    domains = ["local", "com.microsoft", "ai.onnx.ml"]
    source = model(GRAPH, 18, domains=domains, weight=noise(8, 8) / 9, small=np.float32(3))
    for i, attribute in enumerate(source.graph.node[2].attribute):
        attribute.g.initializer.append(numpy_helper.from_array(noise(8, 8, seed=i + 1) / 9, "own"))
    for i, node in enumerate([source.graph.node[3], source.functions[1].node[0], source.functions[2].node[0]]):
        node.attribute[0].t.CopyFrom(numpy_helper.from_array(noise(2, 8, seed=i + 5)))
    return source


@pytest.fixture
def inline(tmp_path):
    return save(network(), tmp_path, "inline.onnx")


@pytest.fixture
def external(tmp_path):
    source = network()
    make_external([t for t in tensors_in(source) if t.dims], tmp_path)
    return save(source, tmp_path)


def checked(data):
    onnx.checker.check_model(data, full_check=True)
    return onnx.load_from_string(data)


def assert_same_on_every_branch(result, source):
    for inputs in BRANCHES:
        harness.assert_close(run(result, inputs), run(source, inputs))


class Packer:
    """A location callback that appends to one file."""

    def __init__(self, path):
        self.path, self.name, self.seen, self.states = path, path.name.encode(), [], set()
        path.write_bytes(b"")

    def __call__(self, state, tensor, location):
        self.seen.append(tensor[0].name.decode())
        self.states.add(state)
        with open(self.path, "ab") as file:
            location[0].path, location[0].offset = self.name, file.tell()
            file.write(c.string_at(tensor[0].data, tensor[0].size))
        return 0


def test_walking(inline):
    m = Model(inline)
    assert [call("node_name", n) for n in m.nodes] == [b"product", b"call", b"choice", b"table", b"sum", b"last"]
    assert (call("node_domain", m.nodes[1]), call("node_op", m.nodes[1])) == (b"local", b"Outer")
    assert (until_null("node_input", m.nodes[0]), until_null("node_output", m.nodes[0])) == ([b"x", b"weight"], [b"a"])
    assert [call("node_op", n) for n in nodes_of(body_of(m.nodes[2], "then_branch"))] == [b"MatMul", b"Mul"]


def test_a_whole_model_is_written_as_it_was_read_without_training_info(tmp_path):
    source = network()
    source.doc_string = "about"
    source.training_info.add().algorithm.name = "step"
    result = checked(Model(save(source, tmp_path)).serialize())
    assert not result.training_info and result.doc_string == "about"
    assert onnx.printer.to_text(result.graph.node[2]) == onnx.printer.to_text(source.graph.node[2])
    assert (ops(result.graph), names(result.graph.node)) == (ops(source.graph), names(source.graph.node))
    assert (result.graph.input, result.graph.output) == (source.graph.input, source.graph.output)
    assert list(map(onnx.printer.to_text, result.functions)) == list(map(onnx.printer.to_text, source.functions))
    assert_same_on_every_branch(result.SerializeToString(), source.SerializeToString())


def test_a_body_gets_its_captures_as_inputs_and_copied_initializers(inline):
    m = Model(inline)
    data = m.serialize(graph=body_of(m.nodes[2], "else_branch"))
    result = checked(data)
    assert (names(result.graph.input), names(result.graph.initializer)) == (["a"], ["own", "weight"])
    assert not result.functions
    harness.assert_close(run(data, [noise(2, 8)]), [noise(2, 8) @ (noise(8, 8, seed=2) / 9) @ (noise(8, 8) / 9)])


def test_chosen_nodes_come_in_order_with_their_graphs_and_functions(inline):
    m = Model(inline)
    head, tail = m.serialize(nodes=m.nodes[:1]), m.serialize(nodes=m.nodes[:0:-1])
    result = checked(tail)
    assert names(result.graph.node) == ["call", "choice", "table", "sum", "last"]
    assert (names(result.graph.input), names(result.graph.output)) == (["a", "c"], ["y"])
    assert (names(result.functions), sorted(names(result.graph.initializer))) == (
        ["Outer", "Inner"],
        ["small", "weight"],
    )
    for taken, x in BRANCHES:
        harness.assert_close(run(tail, [*run(head, [x]), taken]), run(inline, [taken, x]))


def test_chosen_nodes_need_not_be_neighbours(inline):
    m = Model(inline)
    result = checked(m.serialize(nodes=[m.nodes[4], m.nodes[0], m.nodes[4]]))
    assert (names(result.graph.input), names(result.graph.output)) == (["x", "d", "k"], ["a", "e"])


def test_opset_imports_come_from_the_graph_as_it_is_now(inline):
    def imports(data):
        return {item.domain: item.version for item in checked(data).opset_import}

    m = Model(inline)
    assert imports(m.serialize()) == {"": 18, "local": 1, "com.microsoft": 1}
    assert imports(m.serialize(nodes=m.nodes[:1])) == {"": 18}
    assert imports(Model(inline, "read_converted", opset=13).serialize()) == {"": 13, "com.microsoft": 1}


def test_a_converted_model_gives_the_bytes_of_the_command(inline, tmp_path):
    assert Model(inline, "read_converted").serialize() == harness.convert(inline, tmp_path).read_bytes()


def test_a_part_of_a_converted_model(tmp_path):
    graph = "(float[n,3] x) => (float[n] y) { a = Exp(x) b = ReduceSum<keepdims=0>(a, axes) y = Sin(b) }"
    m = Model(save(model(graph, axes=np.array([1])), tmp_path), "read_converted", opset=11)
    data = m.serialize(nodes=m.nodes[1:2])
    assert opset_of(checked(data)) == 11
    harness.assert_close(run(data, [noise(5, 3)]), [noise(5, 3).sum(1)])


@pytest.mark.parametrize("max_chunk", [1, 7, 300, 2**40])
def test_streaming_gives_the_same_bytes_in_bounded_chunks(max_chunk, external):
    m, chunks = Model(external), []
    m.stream(max_chunk, chunks.append, policy=EMBED)
    assert max(map(len, chunks)) <= max_chunk
    assert b"".join(chunks) == m.serialize(policy=EMBED) == Model(external).serialize(policy=EMBED)


def test_streaming_stops_at_the_first_error(inline):
    m, chunks = Model(inline), []
    with pytest.raises(Failure) as failure:
        m.stream(16, lambda chunk: chunks.append(chunk) or (-42 if len(chunks) == 3 else 0))
    assert (failure.value.args[0], len(chunks)) == (-42, 3)
    checked(m.serialize())


def test_a_failure_leaves_nothing_allocated(external):
    m = Model(external)
    for how in ({"policy": FAIL_IF_PRESENT}, {"policy": REPACKAGE, "locate": lambda *_: -1}):
        with pytest.raises(Failure):
            m.serialize(**how)
        assert not m.blocks
    with pytest.raises(Failure, match="out of memory"):
        m.serialize(allocate=lambda *_: None)


def test_preserve(external, inline):
    data = Model(external).serialize(policy=PRESERVE)
    before, after = onnx.load(external, load_external_data=False), onnx.load_from_string(data)
    assert list(map(place, tensors_in(after))) == list(map(place, tensors_in(before)))
    assert_same_on_every_branch(save(after, external.parent, "kept.onnx"), inline)


def test_embed(external, inline):
    assert Model(external).serialize(policy=EMBED) == Model(inline).serialize()


@pytest.mark.parametrize("which", range(len(LARGE)))
def test_fail_if_present_looks_everywhere(which, tmp_path):
    source = network()
    make_external([[t for t in tensors_in(source) if t.dims][which]], tmp_path)
    with pytest.raises(Failure, match="is external, in 'source.bin'") as failure:
        Model(save(source, tmp_path)).serialize(policy=FAIL_IF_PRESENT)
    assert failure.value.args[0] == 3


def test_fail_if_present_looks_only_at_the_view(external):
    m = Model(external)
    assert ops(checked(m.serialize(nodes=m.nodes[4:5], policy=FAIL_IF_PRESENT)).graph) == ["Add"]


@pytest.mark.parametrize("source", ["inline", "external"])
def test_repackaging_reaches_every_tensor_and_runs_on_every_branch(source, request, inline, tmp_path):
    (folder := tmp_path / "new").mkdir()
    packer = Packer(folder / "weights.bin")
    data = Model(request.getfixturevalue(source)).serialize(policy=REPACKAGE, threshold=64, locate=packer, state=1234)
    assert (sorted(packer.seen), packer.states) == (sorted(LARGE), {1234})
    result = onnx.load_from_string(data)
    assert [t.name for t in tensors_in(result) if place(t).get("location") != "weights.bin"] == ["small"]
    onnx.checker.check_model(path := save(result, folder))
    assert_same_on_every_branch(path, inline)


def test_tensors_below_the_threshold_are_embedded(external, tmp_path):
    packer = Packer(tmp_path / "weights.bin")
    result = onnx.load_from_string(Model(external).serialize(policy=REPACKAGE, threshold=65, locate=packer))
    assert packer.seen == ["own", "own", "weight"] == [t.name for t in tensors_in(result) if place(t)]


def test_the_callback_may_keep_or_embed(external):
    def keep(_, tensor, location):
        if tensor[0].original:
            location[0] = tensor[0].original[0]
        return 0

    m = Model(external)
    assert m.serialize(policy=REPACKAGE, locate=keep) == m.serialize(policy=PRESERVE)
    assert m.serialize(policy=REPACKAGE, locate=lambda *_: 0) == m.serialize(policy=EMBED)


@pytest.mark.parametrize("failing", range(len(LARGE)))
def test_the_error_of_the_callback_comes_back_unchanged(failing, inline):
    calls, chunks = [], []

    def locate(*_):
        calls.append(None)
        return -77 if len(calls) > failing else 0

    with pytest.raises(Failure) as failure:
        Model(inline).stream(99, chunks.append, policy=REPACKAGE, threshold=64, locate=locate)
    assert (failure.value.args[0], len(calls), chunks) == (-77, failing + 1, [])


@pytest.mark.parametrize("source", ["inline", "external"])
def test_externalizing_copies_no_payload(source, request, tmp_path):
    files = []

    def locate(_, tensor, location):
        for line in Path("/proc/self/maps").read_text().splitlines():
            start, end = (int(x, 16) for x in line.split()[0].split("-"))
            files.extend([line.split()[-1]] * (start <= tensor[0].data < end))
        return 0

    Model(request.getfixturevalue(source)).serialize(policy=REPACKAGE, threshold=64, locate=locate)
    assert files == [str(tmp_path / {"inline": "inline.onnx", "external": "source.bin"}[source])] * len(LARGE)


@pytest.mark.parametrize("path", [b"/weights.bin", b"a/../../weights.bin", b"*/_ORT_MEM_ADDR_/*", b"#1", b""])
def test_a_location_outside_the_folder_is_refused(path, inline):
    def locate(_, __, location):
        location[0].path = path
        return 0

    with pytest.raises(Failure, match="not a file in the model's folder"):
        Model(inline).serialize(policy=REPACKAGE, locate=locate)


@pytest.mark.parametrize("index_dtype", [np.int64, np.int16])
def test_sparse_tensors_keep_their_references_and_have_int64_indices(index_dtype, tmp_path):
    source = model("(float[2,3] x) => (float[2,3] y) { y = Add(x, w) }")
    values, indices = numpy_helper.from_array(noise(2), "w"), numpy_helper.from_array(np.array([1, 5], index_dtype))
    make_external([values, indices], tmp_path)
    source.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [2, 3]))
    m = Model(save(source, tmp_path))
    result = onnx.load_from_string(m.serialize())
    (sparse,) = result.graph.sparse_initializer
    assert (place(sparse.values), sparse.indices.data_type) == (place(values), TensorProto.INT64)
    assert place(sparse.indices) == (place(indices) if index_dtype == np.int64 else {})
    want = [noise(2, 3) + np.array([[0, noise(2)[0], 0], [0, 0, noise(2)[1]]], np.float32)]
    harness.assert_close(run(save(result, tmp_path, "kept.onnx"), [noise(2, 3)]), want)
    harness.assert_close(run(m.serialize(policy=EMBED), [noise(2, 3)]), want)


def test_ir_3_lists_initializers_as_inputs(tmp_path):
    graph = "(float[2] x, float[2] w) => (float[2] y) { a = Relu(x) y = Add(a, w) }"
    m = Model(save(model(graph, 8, ir_version=3, w=noise(2)), tmp_path))
    whole, part = checked(m.serialize()), checked(m.serialize(nodes=m.nodes[1:]))
    assert (whole.ir_version, names(whole.graph.input), names(part.graph.input)) == (3, ["x", "w"], ["a", "w"])


def test_overloads_and_defaults_of_functions(tmp_path):
    functions = "".join(
        f'<domain: "local", overload: "{name}", opset_import: ["": 20]> '
        f"F <gain: float = 0.5> (v) => (r) {{ r = {body} }}"
        for name, body in [("leaky", "LeakyRelu<alpha: float = @gain>(v)"), ("sine", "Sin(v)")]
    )
    graph = "(float[5] x) => (float[5] y) { a = local.F:leaky(x) y = local.F:sine(a) }" + functions
    m = Model(save(model(graph, ir_version=10, domains=["local"]), tmp_path))
    assert [f.overload for f in checked(m.serialize()).functions] == ["leaky", "sine"]
    harness.assert_close(run(m.serialize(nodes=m.nodes[:1]), [noise(5)]), [np.maximum(noise(5), noise(5) / 2)])


def test_wrong_usage(inline):
    m, other = Model(inline), Model(inline)
    wrong = [{"graph": other.graph}, {"nodes": other.nodes}, {"nodes": []}, {"policy": 9}, {"policy": REPACKAGE}]
    attempts = [lambda how=how: m.serialize(**how) for how in [*wrong, {"threshold": 5}]]
    for attempt in [*attempts, lambda: m.stream(0, print)]:
        with pytest.raises(Failure) as failure:
            attempt()
        assert failure.value.args[0] == 2


def example(name, *arguments):
    return subprocess.run([harness.BUILD / "examples" / name, *arguments], capture_output=True, text=True, timeout=60)


def test_c_example(tmp_path):
    graph = "(float[2,30] x) => (float[2,30] y) { y = MatMul(x, w) }"
    (folder := tmp_path / "new").mkdir()
    assert example("serialize_c", save(model(graph, w=noise(30, 30)), tmp_path), folder).returncode == 0
    assert (folder / "weights.bin").read_bytes() == noise(30, 30).tobytes()
    harness.assert_close(run(folder / "model.onnx", [noise(2, 30)]), [noise(2, 30) @ noise(30, 30)])


def test_cpp_example(external, tmp_path):
    assert example("serialize_cpp", external, "If", tmp_path).stdout == "2 parts\n"
    parts = [checked((tmp_path / f"part_{i}.onnx").read_bytes()) for i in range(2)]
    assert [ops(part.graph) for part in parts] == [["MatMul", "Outer"], ["Constant", "Add", "QuickGelu"]]
    assert "missing.onnx" in example("serialize_cpp", tmp_path / "missing.onnx", "If", tmp_path).stderr


def test_cpp_wrappers(tmp_path):
    source = save(model("(float[2] x) => (float[2] y) { y = Mul(x, w) }", w=np.array([2, 3], np.float32)), tmp_path)
    flags = ["-std=c++17", f"-I{harness.ROOT}/include", f"-L{harness.BUILD}", f"-Wl,-rpath,{harness.BUILD}"]
    subprocess.run(
        ["c++", harness.ROOT / "tests/c/wrappers.cpp", *flags, "-lnnferry", "-o", tmp_path / "t"], check=True
    )
    subprocess.run([tmp_path / "t", source, tmp_path / "out.onnx"], check=True)

"""The files that the ONNX target writes."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import harness
from onnx_models import model, names, noise, ops, run, samples
from onnx_text import save


def rewritten(source, folder, *flags, inputs=None):
    """The converted model, after checking it against the source."""
    path = save(source, folder)
    output = harness.convert(path, folder, "onnx", *flags)
    onnx.checker.check_model(output, full_check=True)
    for arrays in inputs or [samples(source)]:
        harness.assert_close(run(output, arrays), run(path, arrays))
    return onnx.load(output, load_external_data=False)


def sizes(port):
    return [d.dim_param or d.dim_value or None for d in port.type.tensor_type.shape.dim]


@pytest.mark.parametrize(("opset", "version"), [(11, 6), (13, 7), (18, 8), (20, 9), (22, 10), (23, 11), (28, 14)])
def test_lowest_ir_version(opset, version, tmp_path):
    source = model("(float[2] x) => (float[2] y) { y = Relu(x) }", ir_version=12)
    assert rewritten(source, tmp_path, "--opset", opset).ir_version == version


def test_ir_3_lists_initializers_as_inputs_and_later_ones_do_not(tmp_path):
    source = model("(float[2] x, float[2] w) => (float[2] y) { y = Add(x, w) }", 8, ir_version=3, w=noise(2))
    old, new = rewritten(source, tmp_path), rewritten(source, tmp_path, "--opset", 13)
    assert (old.ir_version, names(old.graph.input), names(new.graph.input)) == (3, ["x", "w"], ["x"])


def test_an_input_keeps_its_default(tmp_path):
    result = rewritten(model("(float[2] x, float[2] w) => (float[2] y) { y = Add(x, w) }", w=noise(2)), tmp_path)
    assert (names(result.graph.input), names(result.graph.initializer)) == (["x", "w"], ["w"])


@pytest.mark.parametrize("level", [0, 2])
def test_outputs_that_are_inputs_constants_or_repeated(level, tmp_path):
    outputs = ["x", "copy", "a", "b", "a", "c", "d"]
    nodes = "copy = Identity(x) a = Relu(x) b = Relu(x) c = Neg(w) d = Neg(w)"
    source = model(f"(float[2] x) => ({', '.join('float[2] ' + o for o in outputs)}) {{ {nodes} }}", w=noise(2))
    assert names(rewritten(source, tmp_path, "-O", level).graph.output) == outputs


def test_bodies_that_return_outer_values_and_constants(tmp_path):
    pair = "(float[2] p, float[2] q)"
    source = model(
        f"""(bool c, float[2] x) => (float[2] y, float[2] z) {{ r = Relu(x)
            y, z = If(c) <then_branch=t() => {pair} {{ p = Identity(r) q = Identity(w) }},
                          else_branch=e() => {pair} {{ p = Neg(x) q = Neg(x) }}> }}""",
        w=noise(2),
    )
    rewritten(source, tmp_path, inputs=[[np.array(c), noise(2, seed=1)] for c in (True, False)])


def test_source_names_stay_and_new_ones_avoid_them(tmp_path):
    nodes = (
        '[first] "Transpose" = Softmax<axis=0>(x) [second] "first/Softmax" = Exp("Transpose") y = Sin("first/Softmax")'
    )
    result = rewritten(model(f"(float[2,3] x) => (float[2,3] y) {{ {nodes} }}"), tmp_path, "--opset", 11)
    made = {node.op_type: node for node in result.graph.node}
    assert (made["Exp"].name, *made["Exp"].input, *made["Exp"].output) == ("second", "Transpose", "first/Softmax")
    assert "first" in names(result.graph.node)


def test_ports_win_over_inner_names(tmp_path):
    source = model("(float[2] x) => (float[2] y) { a = Exp(x) b = Sin(a) y = Cos(b) }")
    result = rewritten(source, tmp_path, "--input-names", "b", "--output-names", "a")
    assert (names(result.graph.input), names(result.graph.output)) == (["b"], ["a"])


def test_symbolic_sizes(tmp_path):
    graph = "(float[n,3] x) => (float[?,3] y, int64[2,found] z) { y = Concat<axis=0>(x, x) z = NonZero(x) }"
    result = rewritten(model(graph), tmp_path)
    assert [sizes(port) for port in (*result.graph.input, *result.graph.output)] == [["n", 3], ["2*n", 3], [2, "found"]]


def test_one_name_for_sizes_that_differ(tmp_path):
    nodes = "a = Exp(x) b = Sin(a) y = ReduceSum(b) c = Mul(z, y) d = Cos(c) w = Neg(d)"
    source = model(f"(float[n] x, float[n] z) => (float[1] y, float[n] w) {{ {nodes} }}")
    result = rewritten(source, tmp_path, inputs=[[noise(4), noise(4)]])
    assert [sizes(port) for port in result.graph.input] == [["n"], ["n"]]
    assert {size for info in result.graph.value_info for size in sizes(info)} == {None}


def test_shared_weights_and_equal_small_constants_are_written_once(tmp_path):
    nodes = "a = MatMul(x, w) b = Add(a, p) c = Sin(b) d = MatMul(c, w) e = Cos(d) y = Mul(e, q)"
    source = model(f"(float[2,40] x) => (float[2,40] y) {{ {nodes} }}", w=noise(40, 40) / 9, p=noise(40), q=noise(40))
    assert names(rewritten(source, tmp_path, "-O", 0).graph.initializer) == ["w", "p"]


def test_metadata_is_carried(tmp_path):
    source = model("(float[2] x) => (float[2] y) { y = Relu(x) }", ir_version=10)
    source.doc_string, source.domain, source.model_version = "about", "org.example", 7
    helper.set_model_props(source, {"labels": "cat,dog"})
    source.graph.doc_string, source.graph.node[0].doc_string, source.graph.input[0].doc_string = (
        "graph",
        "node",
        "input",
    )
    source.graph.input[0].type.denotation = "TENSOR"
    result = rewritten(source, tmp_path)
    assert (result.doc_string, result.domain, result.model_version) == ("about", "org.example", 7)
    assert (result.producer_name, result.metadata_props) == ("nnferry", source.metadata_props)
    assert (result.graph.doc_string, result.graph.node[0].doc_string) == ("graph", "node")
    assert result.graph.input == source.graph.input


def test_other_domains_pass_through(tmp_path):
    graph = "(float[2] x) => (float[2] y) { a = com.microsoft.QuickGelu<alpha=1.5>(x) y = Relu(a) }"
    result = rewritten(model(graph, domains=["com.microsoft", "unused"]), tmp_path)
    assert [(item.domain, item.version) for item in result.opset_import] == [("", 20), ("com.microsoft", 1)]


def test_every_kind_of_attribute_of_a_custom_op_is_kept(tmp_path):
    source = model("(float[2] x) => (float[2] y) { y = my.Op(x, , x) }", domains=["my"])
    tensor, kind = numpy_helper.from_array(noise(3), "t"), helper.make_tensor_type_proto(TensorProto.INT8, [2])
    values = [1, 0.5, b"a\0b", tensor, kind]
    attributes = source.graph.node[0].attribute
    attributes.extend(helper.make_attribute(f"a{i}", x) for i, x in enumerate(values + [[x, x] for x in values]))
    attributes.append(helper.make_attribute("empty", [], attr_type=onnx.AttributeProto.FLOATS))
    done = harness.nnferry("convert", save(source, tmp_path), "-o", tmp_path / "out.onnx")
    (node,) = onnx.load(tmp_path / "out.onnx").graph.node
    assert (node.domain, node.input, node.attribute) == ("my", ["x", "", "x"], attributes)
    assert "my.Op stays as the source has it" in done.stderr


def test_sequence_ports(tmp_path):
    path = save(model("(seq(float[2]) s, float[2] x) => (seq(float[2]) t) { t = SequenceInsert(s, x) }"), tmp_path)
    output = harness.convert(path, tmp_path)
    onnx.checker.check_model(output, full_check=True)
    harness.assert_close(run(output, [[noise(2)], noise(2, seed=1)])[0], [noise(2), noise(2, seed=1)])


def test_packed_weights_stay_packed(tmp_path):
    source = model("(float[5] x) => (float[5] y) { w = DequantizeLinear(q, s) y = Add(x, w) }", 21, s=np.float32(0.5))
    source.graph.initializer.append(helper.make_tensor("q", TensorProto.INT4, [5], [-8, 7, 0, -1, 3]))
    result = rewritten(source, tmp_path)
    assert ops(result.graph) == ["DequantizeLinear", "Add"]
    assert [len(t.raw_data) for t in result.graph.initializer if t.data_type == TensorProto.INT4] == [3]


LAYERS = (
    "(float[2,30] x) => (float[2,600] y) { a = MatMul(x, u) b = Tanh(a) c = MatMul(b, v) d = Sin(c) y = Mul(d, k) }"
)


def test_external_data_on_request(tmp_path):
    source = model(LAYERS, u=noise(30, 501) / 9, v=noise(501, 600) / 99, k=np.float32(3))
    result = rewritten(source, tmp_path, "--external-data")
    places = {t.name: {item.key: item.value for item in t.external_data} for t in result.graph.initializer}
    assert places == {
        "u": {"location": "converted.onnx.data", "offset": "0", "length": str(30 * 501 * 4)},
        "v": {"location": "converted.onnx.data", "offset": "65536", "length": str(501 * 600 * 4)},
        "k": {},
    }


def test_output_is_deterministic_and_settles(tmp_path):
    path = save(model(LAYERS, u=noise(30, 50), v=noise(50, 600), k=np.float32(3)), tmp_path)
    first, second = harness.convert(path, tmp_path / "a"), harness.convert(path, tmp_path / "b")
    assert first.read_bytes() == second.read_bytes() == harness.convert(first, tmp_path / "c").read_bytes()

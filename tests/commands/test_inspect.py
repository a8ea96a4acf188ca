"""What `inspect` counts: the parameters wherever the file holds them, and the FLOPs inside bodies."""

import json

import pytest

from harness import nnferry
from onnx_text import parse, save

WEIGHT = "float[2,3] {1,2,3,4,5,6}"
FUNCTION = '<domain: "my", opset_import: ["": 20]> '
PRODUCT = 2 * 4 * 4 * 4  # the FLOPs of a MatMul of two 4x4 matrices


def inspected(folder, graph, **how):
    path = save(parse(graph, **how), folder)
    return json.loads(nnferry("inspect", path, "--json").stdout), nnferry("inspect", path).stdout


@pytest.mark.parametrize(
    ("rest", "count", "size"),
    [
        ("<float[2,3] w = {1,2,3,4,5,6}> { a = Add(x, w) y = Mul(a, w) }", 6, 24),
        (f"{{ w = Constant<value = {WEIGHT}>() a = Add(x, w) y = Mul(a, w) }}", 6, 24),
        ("{ w = Constant<value_floats = [1.0, 2.0, 3.0]>() y = Add(x, w) }", 3, 12),
        ("{ w = Constant<value_float = 2.0>() y = Add(x, w) }", 1, 4),
        ("{ s = Constant<value_ints = [3, 2]>() y = Reshape(x, s) }", 2, 16),
        ("{ i = Constant<value_int = 1>() a = Gather(x, i) y = Add(x, a) }", 1, 8),
        ("{ s = Shape(x) y = ConstantOfShape<value = float[1] {2}>(s) }", 0, 0),
    ],
)
def test_parameters(tmp_path, rest, count, size):
    facts, text = inspected(tmp_path, f"(float[2,3] x) => (float[?,?] y) {rest}")
    assert (facts["parameters"], facts["parameter_bytes"]) == (count, size)
    assert f"parameters  {count} ({size} B)" in text


def test_parameters_that_are_also_inputs(tmp_path):
    graph = "(float[3] x, float[3] w) => (float[3] y) <float[3] w = {1,2,3}> { y = Add(x, w) }"
    assert inspected(tmp_path, graph)[0]["parameters"] == 3


def test_parameters_in_bodies(tmp_path):
    graph = f"""(bool c, float[2,3] x) => (float[2,3] y) <float[3] shared = {{1,2,3}}> {{
        a = Add(x, shared)
        y = If(c) <then_branch = yes () => (float[2,3] t) {{
                       w = Constant<value = {WEIGHT}>() b = Mul(a, w) t = Add(b, shared) }},
                   else_branch = no () => (float[2,3] own) <float[2,3] own = {{6,5,4,3,2,1}}> {{}}>
    }}"""
    assert inspected(tmp_path, graph)[0]["parameters"] == 3 + 6 + 6


def test_parameters_in_functions_count_once(tmp_path):
    functions = f"""
        {FUNCTION} shift (p) => (q) {{ w = Constant<value = {WEIGHT}>() q = Add(p, w) }}
        {FUNCTION} scale <gain> (p) => (q) {{ w = Constant<value: tensor = @gain>() q = Mul(p, w) }}
        {FUNCTION} unused (p) => (q) {{ w = Constant<value = {WEIGHT}>() q = Sub(p, w) }}"""
    graph = """(float[2,3] x) => (float[2,3] y) {
        a = my.shift(x) b = my.shift(a) y = my.scale<gain = float[3] {1,2,3}>(b)
    }"""
    assert inspected(tmp_path, graph, functions=functions, domains=["my"])[0]["parameters"] == 6 + 3


def loop(trips, node="w = MatMul(v, x)", condition="more = Identity(go)", first="x", result="y"):
    return f"""{result} = Loop({trips}, on, {first}) <body = {result}_body (int64 i, bool go, float[4,4] v)
        => (bool more, float[4,4] w) {{ {condition} {node} }}>"""


NESTED = """y = Loop(five, on, x) <body = outer (int64 k, bool c, float[4,4] u) => (bool d, float[4,4] z) {
    d = Identity(c) %s }>"""
SCAN = """y, all = Scan<num_scan_inputs = 1, scan_input_axes = [%d], body = step (float[4,4] v, float[4,4] row)
    => (float[4,4] w, float[4,4] each) { w = MatMul(v, row) each = Identity(w) }>(x, %s)"""
BRANCHES = """y = If(flag) <%s_branch = cheap () => (float[4,4] a) { a = Relu(x) },
    %s_branch = dear () => (float[4,4] b) { b = MatMul(x, x) }>"""
STOPS = "top = ReduceMax<keepdims = 0>(v) zero = Constant<value_float = 0.0>() more = Less(top, zero)"


def flops_of(folder, nodes):
    inputs = "float[4,4] x, float[n] list, float[n,4,4] rows, float[4,7,4] columns, int64 count, bool flag"
    return inspected(folder, f"({inputs}) => (float[4,4] y) <int64 five = {{5}}, bool on = {{1}}> {{ {nodes} }}")


@pytest.mark.parametrize(
    ("nodes", "flops"),
    [
        (loop("five"), 5 * PRODUCT),
        (NESTED % loop("five", first="u", result="z"), 25 * PRODUCT),
        ("size = Size(list) " + loop("size"), f"{PRODUCT}*n"),
        (SCAN % (1, "columns"), 7 * PRODUCT),
        (SCAN % (0, "rows"), f"{PRODUCT}*n"),
        (BRANCHES % ("then", "else"), PRODUCT),
        (BRANCHES % ("else", "then"), PRODUCT),
        (loop("count", node="w = Transpose(v)"), 0),
    ],
    ids=["fixed", "nested", "symbolic", "scan", "symbolic scan", "else", "then", "no arithmetic"],
)
def test_flops_in_bodies(tmp_path, nodes, flops):
    facts, text = flops_of(tmp_path, nodes)
    assert (facts["flops"], facts["flops_depend_on"]) == (flops, None)
    assert f"FLOPs       {'3.2 k' if flops == 3200 else flops}\n" in text


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        (loop("count"), "how often a loop runs"),
        (loop("five", condition=STOPS), "how often a loop runs"),
        (NESTED % loop("count", first="u", result="z"), "how often a loop runs"),
        ("at = NonZero(x) real = Cast<to = 1>(at) sum = ReduceSum(real) y = Add(x, sum)", "sizes"),
    ],
    ids=["given", "stops early", "nested", "sizes"],
)
def test_flops_that_are_not_known(tmp_path, nodes, cause):
    facts, text = flops_of(tmp_path, nodes)
    assert (facts["flops"], facts["flops_depend_on"]) == (None, cause)
    assert f"FLOPs       depend on {cause}\n" in text

/* The tensor ops' evaluators, where ONNX's own tests do not reach: extremes, views, other dtypes and invalid values. */
#include "op_rig.h"

static const char *check_value(Context *cx, const Case *c) {
    Model *m = parse_case(cx, c->inputs, c->nodes),
          *expected = parse_case(cx, "", format(&cx->arena, "y = Identity(%s)", c->expected));
    const Tensor *got = m && expected ? run_case(m) : NULL;
    return got ? tensors_differ(&cx->arena, got, run_case(expected), 3e-7, 0) : cx->message;
}

static const char *check_failure(Context *cx, const Case *c) {
    Model *m = parse_case(cx, c->inputs, c->nodes);
    if (!m) return cx->message;
    run_case(m);
    return unless_failed_with(cx, c->expected);
}

static const char *check_view(Context *cx, const Case *c) {
    Model *m = parse_case(cx, c->inputs, c->nodes);
    if (!m) return cx->message;
    const Node *n = m->graph->results->prev;
    const Tensor *in[MAX_PARAMETERS] = {0};
    Tensor out[MAX_PARAMETERS];
    for (int i = 0; i < n->in_count; i++) in[i] = n->in[i] ? n->in[i]->tensor : NULL;
    if (!evaluate_node(m, n, in, out, &cx->arena, NULL)) return cx->message;
    return n->op->flags & OP_VIEW && out[n->out_count - 1].data == in[0]->data ? NULL : "it is no view";
}

#define LOWEST "-9223372036854775808"
#define HIGHEST "9223372036854775807"

// clang-format off
TABLE_TEST(values_are_right_at_the_edges, check_value,
    CASE("", "y = Div(i64[3]{" LOWEST ",-7,7}, i64[3]{-1,2,-2})", "i64[3]{" LOWEST ",-3,-3}"),
    CASE("", "y = FloorDiv(i64[3]{" LOWEST ",-7," HIGHEST "}, i64[3]{-1,2,2})", "i64[3]{" LOWEST ",-4,4611686018427387903}"),
    CASE("", "y = Mod(i64[3]{" LOWEST ",-7,7}, i64[3]{-1,3,-3})", "i64[3]{0,2,-2}"),
    CASE("", "y = FloorDiv(f32[4]{1,-1,1,5}, f32[4]{0.1,inf,0,-2})", "f32[4]{9,-1,inf,-3}"),
    CASE("", "y = Abs(i64[2]{" LOWEST ",-3})", "i64[2]{" LOWEST ",3}"),
    CASE("", "y = Add(i8[2]{127,-128}, i8[2]{1,-1})", "i8[2]{-128,127}"),
    CASE("", "y = Pow(i64[4]{3,2,-1,1}, i64[4]{39,-1,-3,-2})", "i64[4]{4052555153018976267,0,-1,1}"),
    CASE("", "y = Less(u64[2]{-1,1}, u64[2]{1,-1})", "bool[2]{0,1}"),
    CASE("", "y = ReduceMax(u64[2]{-1,1})", "u64[1]{-1}"),
    CASE("", "y = ReduceMin(i8[2,0]{}, i64[1]{1})", "i8[2,1]{127,127}"),
    CASE("", "y = Max(f32[3]{nan,1,2}, f32[3]{1,nan,3}, f32[]{0})", "f32[3]{nan,nan,3}"),
    CASE("", "y = Clip(f32[3]{nan,0,9}, f32[]{5}, f32[]{2})", "f32[3]{nan,2,2}"),
    CASE("", "y = Sigmoid(f32[6]{-inf,-80,0,3,inf,nan})", "f32[6]{0,1.80485139e-35,0.5,0.952574127,1,nan}"),
    CASE("", "y = Gelu(f32[5]{-1e9,-1,1e-9,1,1e9})", "f32[5]{0,-0.158655254,5e-10,0.841344746,1e9}"),
    CASE("", "y = Softmax(f32[2,2]{-inf,1000,1000,1000}, axis=0)", "f32[2,2]{0,0.5,1,0.5}"),
    CASE("", "y = Cast(f32[3]{1e9,-inf,nan}, to=f8e4m3fn)", "f8e4m3fn[3]{448,-448,nan}"),
    CASE("", "y = Cast(f32[2]{1e9,2}, to=f8e5m2, saturate=0)", "f8e5m2[2]{inf,2}"),
    CASE("", "y = Cast(f32[4]{1.1,1.5,4,inf}, to=f8e8m0)", "f8e8m0[4]{2,2,4,1.7014118346046923e38}"),
    CASE("", "y = Cast(f32[3]{1.1,1.5,0}, to=f8e8m0, round_mode=\"nearest\", saturate=0)", "f8e8m0[3]{1,2,nan}"),
    CASE("", "y = QuantizeLinear(f32[5]{1,3,-99,99,inf}, f32[]{2}, i4[]{1})", "i4[5]{1,3,-8,7,7}"),
    CASE("", "y = QuantizeLinear(f32[2]{3e9,-3e9}, f32[]{1}, i32[]{0})", "i32[2]{2147483647,-2147483648}"),
    CASE("", "y = DequantizeLinear(u4[1,3]{1,2,15}, f16[1,2]{2,4}, u4[1,2]{1,5}, block_size=2)", "f16[1,3]{0,2,40}"),
    CASE("", "y = Slice(i8[3]{1,2,3}, i64[1]{" HIGHEST "}, i64[1]{" LOWEST "}, _, i64[1]{" LOWEST "})", "i8[1]{3}"),
    CASE("", "y = Pad(i8[3]{1,2,3}, i64[2]{5,-1}, mode=\"reflect\")", "i8[7]{2,1,2,1,2,1,2}"),
    CASE("", "y = Pad(i8[0]{}, i64[2]{1,1}, i8[]{7})", "i8[2]{7,7}"),
    CASE("", "y = ArgMin(f32[4]{1,nan,0,nan})", "i64[1]{1}"),
    CASE("", "v, y = TopK(f32[5]{0,nan,-0.0,2,-inf}, i64[1]{4})", "i64[4]{1,3,0,2}"),
    CASE("", "y = ScatterND(u64[1]{5}, i64[2,1]{0,-1}, u64[2]{-1,7}, reduction=\"max\")", "u64[1]{-1}"),
    CASE("", "y = ScatterElements(i8[2]{-128,5}, i64[2]{0,0}, i8[2]{-128,-127}, reduction=\"mean\")", "i8[2]{-128,5}"),
    CASE("", "s = SplitToSequence(i8[5]{1,2,3,4,5}, i64[]{2}) t = SequenceErase(s, i64[]{-2})"
         "u = SequenceInsert(t, i8[1]{9}, i64[]{0}) y = ConcatFromSequence(u, axis=0)", "i8[4]{9,1,2,5}"),
    CASE("", "s = SequenceConstruct(i8[1]{1}, i8[2]{2,3}) t = SequenceMap(s, i8[]{2}, body=graph(v: i8[?], k: i8[]) {"
         "w = Mul(v, k) return w }) y = ConcatFromSequence(t, axis=0)", "i8[3]{2,4,6}"),
    CASE("", "o = Optional(type=type f32[2]) y = OptionalHasElement(o)", "bool[]{0}"),
    CASE("", "o = Optional(i8[1]{4}) y = OptionalGetElement(o)", "i8[1]{4}"),
    CASE("", "y = Loop(_, bool[]{1}, i64[0]{}, body=graph(i: i64[], c: bool[], v: i64[?]) { u = Unsqueeze(i, i64[1]{0})"
         "w = Concat(v, u, axis=0) d = Less(i, i64[]{2}) return d, w })", "i64[3]{0,1,2}"),
    CASE("", "y = Loop(i64[]{2}, bool[1]{1}, body=graph(i: i64[], c: bool[]) { return c, c })", "bool[2]{1,1}"),
    CASE("", "y = Loop(i64[]{0}, _, body=graph(i: i64[], c: bool[]) { return c, f32[2]{1,2} })", "f32[0,2]{}"))

TABLE_TEST(invalid_values_fail, check_failure,
    CASE("", "y = Div(i32[2]{1,2}, i32[2]{1,0})", "divided by zero"),
    CASE("", "y = Mod(u8[1]{1}, u8[]{0})", "divided by zero"),
    CASE("", "y = Gather(f32[3]{...}, i64[1]{3})", "index 3 is out of range for a size of 3"),
    CASE("", "y = GatherElements(f32[3]{...}, i64[1]{" LOWEST "})", "out of range"),
    CASE("", "y = GatherND(f32[2,3]{...}, i64[2]{0,-4})", "index -4"),
    CASE("", "y = ScatterND(f32[3]{...}, i64[1,1]{3}, f32[1]{0})", "index 3"),
    CASE("", "y = TensorScatter(f32[1,3,1]{...}, f32[1,2,1]{...}, i64[1]{2})", "index 3"),
    CASE("s: i64[2] = i64[2]{4611686018427387904,4}", "y = Reshape(f32[0]{}, s)", "shape"),
    CASE("s: i64[2] = i64[2]{4611686018427387904,4}", "y = ConstantOfShape(s)", "more than 2^56 elements"),
    CASE("", "y = Pad(f32[0]{}, i64[2]{1,1}, mode=\"edge\")", "no elements"),
    CASE("", "y = ArgMax(f32[0,2]{})", "empty"),
    CASE("", "s = SequenceEmpty() y = SequenceAt(s, i64[]{0})", "out of range"),
    CASE("", "s = SplitToSequence(f32[3]{...}, i64[2]{1,1}) y = SequenceLength(s)", "do not add up"),
    CASE("", "o = Optional(type=type f32[2]) y = OptionalGetElement(o)", "empty"),
    CASE("", "y = Loop(i64[]{3}, _, body=graph(i: i64[], c: bool[]) { r = Range(i64[]{0}, i, i64[]{1}) return c, r })", "changes its shape"))

TABLE_TEST(moving_data_touches_no_element, check_view,
    GRAPH("", "y = Transpose(f32[2,3]{...})"),
    GRAPH("", "y = Reshape(f32[2,3]{...}, i64[1]{6})"),
    GRAPH("", "y = Flatten(f32[2,3,4]{...})"),
    GRAPH("", "y = Squeeze(f32[1,3]{...})"),
    GRAPH("", "y = Unsqueeze(f32[3]{...}, i64[1]{0})"),
    GRAPH("", "y = Slice(f32[9]{...}, i64[1]{7}, i64[1]{1}, _, i64[1]{-2})"),
    GRAPH("", "y = Expand(f32[3]{...}, i64[2]{1000000000,1})"),
    GRAPH("", "a, y = Split(f32[2,4]{...}, axis=1, num_outputs=2)"),
    GRAPH("", "y = Identity(f32[3]{...})"),
    GRAPH("", "y = Cast(bf16[3]{...}, to=f32)"))
// clang-format on

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(values_are_right_at_the_edges),
                                       cmocka_unit_test(invalid_values_fail),
                                       cmocka_unit_test(moving_data_touches_no_element)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The tensor ops' shape rules: exact symbolic sizes, elements that are carried along, and nodes that are rejected. */
#include "op_rig.h"

/* The expected type is parsed, so that it may be written in any equal form. `?` is a size that is not known. */
static const char *check_type(Context *cx, const Case *c) {
    Model *m = parse_case(cx, c->inputs, c->nodes);
    if (!m) return cx->message;
    Type want = type_parse(&m->symbols, &(Scanner){.cx = cx, .start = c->expected, .at = c->expected}, &(Dims){0});
    const char *got = type_text(&cx->arena, m->graph->results->in[0]->type);
    return same_text(got, type_text(&cx->arena, &want)) ? NULL : got;
}

static const char *check_rejection(Context *cx, const Case *c) {
    parse_case(cx, c->inputs, c->nodes);
    return unless_failed_with(cx, c->expected);
}

// clang-format off
TABLE_TEST(sizes_stay_exact, check_type,
    CASE("a: f32[n,1,3], b: f32[m,1]", "y = Add(a, b)", "f32[n,m,3]"),
    CASE("a: f32[n], b: f32[m]", "y = Less(a, b)", "bool[?]"),
    CASE("x: f32[n,6,m]", "y = Reshape(x, i64[3]{0,2,-1})", "f32[n,2,3*m]"),
    CASE("x: f32[0,6]", "y = Reshape(x, i64[2]{3,0}, allowzero=1)", "f32[3,0]"),
    CASE("x: f32[*]", "y = Reshape(x, i64[2]{3,-1})", "f32[3,?]"),
    CASE("x: f32[n], s: i64[3]", "y = Reshape(x, s)", "f32[?,?,?]"),
    CASE("x: f32[n,3,m]", "y = Flatten(x, axis=-1)", "f32[3*n,m]"),
    CASE("x: f32[n,3]", "y = Flatten(x, axis=2)", "f32[3*n,1]"),
    CASE("x: f32[1,3,1]", "y = Squeeze(x)", "f32[3]"),
    CASE("x: f32[n,1]", "y = Squeeze(x)", "f32[*]"),
    CASE("x: f32[n,3]", "y = Unsqueeze(x, i64[2]{-1,0})", "f32[1,n,3,1]"),
    CASE("x: f32[n,3,m]", "y = Transpose(x)", "f32[m,3,n]"),
    CASE("a: f32[n,3], b: f32[m,3]", "y = Concat(a, b, a, axis=-2)", "f32[2*n+m,3]"),
    CASE("x: f32[2*n,3]", "a, y = Split(x, num_outputs=2)", "f32[n,3]"),
    CASE("x: f32[7]", "a, b, y = Split(x, num_outputs=3)", "f32[1]"),
    CASE("x: f32[p]", "y = Slice(x, i64[1]{1}, i64[1]{9223372036854775807})", "f32[p-1]"),
    CASE("x: f32[n]", "y = Slice(x, i64[1]{0}, i64[1]{4})", "f32[min(n,4)]"),
    CASE("x: f32[p]", "y = Slice(x, i64[1]{0}, i64[1]{100})", "f32[p]"),
    CASE("x: f32[p]", "y = Slice(x, i64[1]{-1}, i64[1]{2147483647})", "f32[1]"),
    CASE("x: f32[n]", "y = Slice(x, i64[1]{0}, i64[1]{2147483647}, _, i64[1]{2})", "f32[(n+1)//2]"),
    CASE("x: f32[n]", "y = Slice(x, i64[1]{-1}, i64[1]{-9223372036854775807}, _, i64[1]{-1})", "f32[n]"),
    CASE("x: f32[n,5], s: i64[1]", "y = Slice(x, s, s, i64[1]{1})", "f32[n,?]"),
    CASE("x: f32[n,5], s: i64[1]", "y = Slice(x, s, s, _, s)", "f32[?,5]"),
    CASE("x: f32[n,5]", "y = Pad(x, i64[2]{3,-1}, _, i64[1]{0})", "f32[n+2,5]"),
    CASE("x: f32[n,5]", "y = Tile(x, i64[2]{2,3})", "f32[2*n,15]"),
    CASE("x: f32[n,5,2], i: i32[m,4]", "y = Gather(x, i, axis=1)", "f32[n,m,4,2]"),
    CASE("x: f32[n,5,2], i: i64[n,m,1]", "y = GatherND(x, i, batch_dims=1)", "f32[n,m,2]"),
    CASE("x: f32[n,5,m]", "y = ReduceMean(x, i64[1]{-2}, keepdims=0)", "f32[n,m]"),
    CASE("x: f32[n,5]", "y = ReduceSum(x, noop_with_empty_axes=1)", "f32[n,5]"),
    CASE("x: f32[n,5], a: i64[1]", "y = ReduceSum(x, a, keepdims=0)", "f32[?]"),
    CASE("x: f32[n,5]", "v, y = TopK(x, i64[1]{2})", "i64[n,2]"),
    CASE("x: f32[n,5]", "y = NonZero(x)", "i64[2,?]"),
    CASE("x: i64[n]", "y = OneHot(x, f32[]{4}, f16[2]{0,1}, axis=0)", "f16[4,n]"),
    CASE("x: f32[n,8,h,w]", "y = DepthToSpace(x, blocksize=2)", "f32[n,2,2*h,2*w]"),
    CASE("x: f32[n,m,1]", "y = DFT(x, onesided=1)", "f32[n,m//2+1,2]"),
    CASE("x: f32[n,m,1]", "y = STFT(x, i64[]{4}, _, i64[]{16})", "f32[n,m//4-3,9,2]"),
    CASE("x: f32[*]", "y = QuantizeLinear(x, f32[]{1}, output_dtype=i4)", "i4[*]"),
    CASE("x: f32[*]", "y = EyeLike(x, dtype=i8)", "i8[?,?]"),
    CASE("x: f16[*]", "y = Bernoulli(x)", "f16[*]"),
    CASE("x: u8[n,10]", "y = Pack(x, bits=3)", "u8[n,4]"),
    CASE("a: f32[n,2], b: f32[n,3]", "s = SequenceConstruct(a, b) y = SequenceAt(s, i64[]{0})", "f32[n,?]"),
    CASE("c: bool[], a: f32[n,2], b: f32[n,3]", "y = If(c, then_branch=graph() { return a }, else_branch=graph() { return b })", "f32[n,?]"),
    CASE("x: f32[3]", "y = Loop(i64[]{4}, _, x, body=graph(i: i64[], c: bool[], v: f32[?]) { w = Concat(v, v, axis=0) return c, w })", "f32[?]"),
    CASE("x: f32[n]", "k = Size(x) y = Loop(k, _, body=graph(i: i64[], c: bool[]) { return c, x })", "f32[n,n]"),
    CASE("x: f32[n,3]", "y = Scan(x, num_scan_inputs=1, scan_output_axes=[1], body=graph(v: f32[3]) { return v })", "f32[3,n]"))

#define SHAPE "s = Shape(x) "
#define THEN_FILL " y = ConstantOfShape(t)"

TABLE_TEST(elements_are_carried_through_shape_chains, check_type,
    CASE("x: f32[n,m,4]", SHAPE "t = Gather(s, i64[2]{-1,0})" THEN_FILL, "f32[4,n]"),
    CASE("x: f32[n,m,4]", SHAPE "t = Slice(s, i64[1]{1}, i64[1]{-9}, _, i64[1]{-1})" THEN_FILL, "f32[m,n]"),
    CASE("x: f32[n,m], k: i64[1]", SHAPE "t = Concat(k, s, axis=0)" THEN_FILL, "f32[?,n,m]"),
    CASE("x: f32[n,m]", SHAPE "a, b = Split(s, num_outputs=2) t = Mul(a, b)" THEN_FILL, "f32[n*m]"),
    CASE("x: f32[n,6]", SHAPE "u = ReduceProd(s) t = Div(u, i64[]{4})" THEN_FILL, "f32[3*n//2]"),
    CASE("x: f32[n,m]", SHAPE "u = Cast(s, to=i32) v = Min(u, i32[]{8}) t = Cast(v, to=i64)" THEN_FILL, "f32[min(n,8),min(m,8)]"),
    CASE("x: f32[n,m]", SHAPE "u = Cast(s, to=u8) t = Cast(u, to=i64)" THEN_FILL, "f32[?,?]"),
    CASE("x: f32[n]", SHAPE "u = Concat(s, i64[1]{-1}, axis=0) c = Equal(u, i64[]{-1}) t = Where(c, i64[]{1}, u)" THEN_FILL, "f32[n,1]"),
    CASE("x: f32[n,m]", SHAPE "u = Unsqueeze(s, i64[1]{0}) v = Expand(u, i64[2]{2,1}) w = Transpose(v) t = Reshape(w, i64[1]{-1})" THEN_FILL, "f32[n,n,m,m]"),
    CASE("x: f32[n]", "k = Size(x) y = Range(i64[]{0}, k, i64[]{2})", "i64[(n+1)//2]"),
    CASE("x: f32[n]", "k = Size(x) e = Add(k, i64[]{2}) t = Range(k, e, i64[]{1})" THEN_FILL, "f32[n,n+1]"),
    CASE("x: f32[n,m], z: f32[n*m,3]", SHAPE "t = Concat(s, i64[1]{-1}, axis=0) y = Reshape(z, t)", "f32[n,m,3]"),
    CASE("x: f32[n,m], z: f32[2,1,1]", SHAPE "y = Expand(z, s)", "f32[2,n,m]"),
    CASE("x: f32[p], table: f32[8,4]", SHAPE "y = Slice(table, i64[1]{0}, s)", "f32[p,4]"))

TABLE_TEST(invalid_nodes_are_rejected, check_rejection,
    CASE("a: f32[2], b: f32[3]", "y = Add(a, b)", "must broadcast"),
    CASE("x: i32[2]", "y = Exp(x)", "cannot be i32[2]"),
    CASE("x: f32[2]", "y = Clip(x, x)", "'min' must be one number"),
    CASE("x: f32[2]", "y = Gelu(x, approximate=\"fast\")", "not one of none|tanh"),
    CASE("x: f32[2,3], s: f32[2]", "y = PRelu(x, s)", "slope"),
    CASE("x: f32[2]", "y = BitCast(x, to=i16)", "cannot be read as i16"),
    CASE("x: f32[2,3]", "y = Reshape(x, i64[2]{4,-1})", "numbers of elements"),
    CASE("x: f32[2,3]", "y = Reshape(x, i64[2]{-1,-1})", "only one size"),
    CASE("x: f32[6]", "y = Reshape(x, i64[2]{-2,-3})", "size -2"),
    CASE("x: f32[6]", "y = Reshape(x, i64[2]{6,0})", "no size 1 to copy"),
    CASE("x: f32[2,3]", "y = Squeeze(x, i64[1]{0})", "does not have size 1"),
    CASE("x: f32[2,3]", "y = Unsqueeze(x, i64[2]{0,-4})", "listed twice"),
    CASE("x: f32[2,3]", "y = Transpose(x, perm=[1,1])", "each axis once"),
    CASE("x: f32[2,3]", "y = Flatten(x, axis=3)", "out of range"),
    CASE("x: f32[]", "y = Concat(x, x, axis=0)", "out of range"),
    CASE("a: f32[2,3], b: f32[2,4]", "y = Concat(a, b, axis=0)", "other sizes"),
    CASE("x: f32[5]", "a, y = Split(x, i64[2]{2,2})", "sum of its parts"),
    CASE("x: f32[5]", "a, y = Split(x, i64[2]{7,-2})", "size -2"),
    CASE("x: f32[5]", "y = Slice(x, i64[1]{0}, i64[1]{2}, _, i64[1]{0})", "step is 0"),
    CASE("x: f32[5]", "y = Slice(x, i64[2]{0,0}, i64[2]{2,2})", "more axes"),
    CASE("x: f32[5]", "y = Pad(x, i64[3]{1,1,1})", "numbers of pads"),
    CASE("x: f32[5]", "y = Pad(x, i64[2]{-3,-3})", "size -1"),
    CASE("x: f32[5]", "y = Tile(x, i64[2]{1,1})", "one count"),
    CASE("x: f32[5]", "y = Expand(x, i64[1]{4})", "must broadcast"),
    CASE("", "y = Range(i64[]{0}, i64[]{3}, i64[]{0})", "step is 0"),
    CASE("", "y = Range(f32[]{0}, f32[]{inf}, f32[]{1})", "no end"),
    CASE("x: f32[5]", "y = ReduceSum(x, i64[1]{1})", "out of range"),
    CASE("x: f32[]", "y = Softmax(x)", "out of range"),
    CASE("x: f32[5]", "v, y = TopK(x, i64[1]{6})", "larger than the axis"),
    CASE("x: f32[2,3], i: i64[3,3]", "y = GatherElements(x, i, axis=1)", "longer than the data"),
    CASE("x: f32[2], i: i64[3,2]", "y = GatherND(x, i)", "more parts"),
    CASE("x: f32[4,3], i: i64[2,1], u: f32[2,2]", "y = ScatterND(x, i, u)", "updates"),
    CASE("x: f32[1,6,2,2]", "y = DepthToSpace(x, blocksize=2)", "not a multiple of 4"),
    CASE("x: f32[4,3]", "y = DFT(x)", "size 1 or 2"),
    CASE("x: f32[1,8,1]", "y = STFT(x, i64[]{2}, _, i64[]{9})", "shorter than a frame"),
    CASE("x: f32[2,3]", "y = QuantizeLinear(x, f32[2]{1,2})", "number of scales"),
    CASE("x: u8[4]", "y = Pack(x, radix=256, group_size=8)", "63 bits"),
    CASE("x: u8[4]", "y = Unpack(x, i64[]{99}, bits=2)", "numbers of words"),
    CASE("x: u8[17]", "y = DequantizePacked(x, format=\"gguf:q4_0\", shape=[32])", "numbers of bytes"),
    CASE("c: bool[], a: f32[2], b: i32[2]", "y = If(c, then_branch=graph() { return a }, else_branch=graph() { return b })", "both f32[2] and i32[2]"),
    CASE("x: f32[2]", "y = Loop(i64[]{2}, _, x, body=graph(i: i64[], c: bool[]) { return c, x })", "2 inputs, not 3"),
    CASE("x: f32[2,3]", "y = Scan(x, num_scan_inputs=1, body=graph(v: f32[2]) { return v })", "is given f32[3]"),
    CASE("x: u8[1,4]", "y = DequantizeLinear(x, f32[1,2]{1,2}, u8[2,1]{0,0}, block_size=2)", "differ in shape"),
    CASE("a: f32[2], b: f32[3]", "y = Scan(a, b, num_scan_inputs=2, body=graph(u: f32[], v: f32[]) { return u })", "lengths"))
// clang-format on

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(sizes_stay_exact),
                                       cmocka_unit_test(elements_are_carried_through_shape_chains),
                                       cmocka_unit_test(invalid_nodes_are_rejected)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

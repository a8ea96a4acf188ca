/* Each tensor op's decomposition computes what the op does, and so does what that decomposes into, down to the end. */
#include "ir/verify.h"
#include "op_rig.h"

enum { DEEPEST = 12 };

static bool decompose_node(Model *m, Node *n) {
    Builder b = builder_before(n);
    Value *first = n->op->decompose ? n->op->decompose(&b, n) : NULL;
    if (!first || failed(m->cx)) return false;
    also_replace(&b, n->out[0], first);
    for (int64_t i = 0; i < b.replacements.count; i++) {
        Replacement r = b.replacements.at[i];
        if (!types_compatible(r.old->type, r.with->type))
            return (fail)(m->cx, BAD_INPUT, "%s changes its type", n->op->name);
        if (r.with->producer) node_place(r.with->producer, n);
        replace_uses(r.old, r.with);
    }
    node_erase(n);
    return true;
}

/* The last node is the one under test. Each round then takes apart every node that can be. */
static const char *check_rounds(Context *cx, const Case *c, int rounds, double relative, double absolute) {
    Model *m = parse_case(cx, c->inputs, c->nodes);
    const Tensor *want = m ? run_case(m) : NULL;
    if (!want) return cx->message;
    bool changed = decompose_node(m, m->graph->results->prev);
    if (!changed) return failed(cx) ? cx->message : "it does not decompose";
    for (int round = 1; changed && round <= rounds; round++) {
        const Tensor *got = verify_model(m) ? run_case(m) : NULL;
        const char *fault = got ? tensors_differ(&cx->arena, got, want, relative, absolute) : cx->message;
        if (fault || round == DEEPEST)
            return format(&cx->arena, "round %d: %s", round, fault ? fault : "there is no end");
        changed = false;
        EACH_NODE (n, m->graph) changed |= decompose_node(m, n);
    }
    return failed(cx) ? cx->message : NULL;
}

static const char *check_close(Context *cx, const Case *c) { return check_rounds(cx, c, DEEPEST, 2e-5, 2e-5); }
static const char *check_once(Context *cx, const Case *c) { return check_rounds(cx, c, 1, 2e-5, 2e-5); }
static const char *check_digits(Context *cx, const Case *c) { return check_rounds(cx, c, DEEPEST, 1e-6, 1e-37); }

#define REALS                                                                                                          \
    "x: f32[n] = "                                                                                                     \
    "f32[24]{0,1e-20,-1e-9,1e-4,-0.01,0.3,-0.5,0.5,0.999,-0.999,1,-1,1.0001,1.5,-2.5,3,-4.5,20,-20,89,1e25,-1e25,inf," \
    "-inf}"
#define MODEST "x: f32[n] = f32[12]{0,1e-4,-0.01,0.3,-0.5,1,-1,2.5,-3,6,-9,200}"
#define MATRIX "x: f32[n,m] = f32[3,5]{...}"
#define CUBE "x: f32[n,m,k] = f32[2,3,4]{...}"
#define PAIRS(t) "a: " t "[n,1] = " t "[7,1]{0,1,-1,7,-7,127,-128}, b: " t "[m] = " t "[6]{1,2,-3,7,127,-128}"
#define SHIFTS(t) "a: " t "[n,1] = " t "[5,1]{0,1,-1,77,-128}, b: " t "[m] = " t "[7]{0,1,6,7,8,63,-1}"
#define SPECIAL "a: f32[n,1] = f32[7,1]{0,-0.0,1,-2,inf,-inf,nan}, b: f32[m] = f32[7]{0,-0.0,1,-3,inf,-inf,nan}"
#define FLAGS "a: bool[2,1] = bool[2,1]{0,1}, b: bool[n] = bool[2]{0,1}"

// clang-format off
TABLE_TEST(functions_keep_their_digits, check_digits,
    GRAPH(REALS, "y = Expm1(x)"),
    GRAPH(REALS, "y = Log1p(x)"),
    GRAPH(REALS, "y = Log2(x)"),
    GRAPH(REALS, "y = Log10(x)"),
    GRAPH(REALS, "y = Tan(x)"), GRAPH(REALS, "y = Atan(x)"),
    GRAPH(REALS, "y = Asin(x)"), GRAPH(REALS, "y = Acos(x)"), GRAPH(REALS, "y = Sinh(x)"), GRAPH(REALS, "y = Cosh(x)"),
    GRAPH(REALS, "y = Asinh(x)"),
    GRAPH(REALS, "y = Acosh(x)"),
    GRAPH(REALS, "y = Atanh(x)"),
    GRAPH(REALS, "y = Erf(x)"),
    GRAPH(REALS, "y = Rsqrt(x)"),
    GRAPH(REALS, "y = Reciprocal(x)"),
    GRAPH(REALS, "y = Sigmoid(x)"),
    GRAPH(REALS, "y = Softplus(x)"),
    GRAPH(REALS, "y = Elu(x, alpha=2)"),
    GRAPH(REALS, "y = Selu(x)"),
    GRAPH(REALS, "y = Celu(x, alpha=3)"),
    GRAPH(REALS, "y = Softsign(x)"),
    GRAPH(REALS, "y = Ceil(x)"),
    GRAPH(REALS, "y = Round(x)"),
    GRAPH(REALS, "y = Trunc(x)"),
    GRAPH(REALS, "y = Sign(x)"),
    GRAPH(REALS, "y = Abs(x)"),
    GRAPH(REALS, "y = Neg(x)"),
    GRAPH(REALS, "y = IsNaN(x)"),
    GRAPH(SPECIAL, "y = Atan2(a, b)"),
    GRAPH(SPECIAL, "y = Mod(a, b)"), GRAPH(SPECIAL, "y = Mod(a, b, fmod=1)"), GRAPH(SPECIAL, "y = FloorDiv(a, b)"),
    GRAPH(SPECIAL, "y = LessOrEqual(a, b)"),
    GRAPH(SPECIAL, "y = GreaterOrEqual(a, b)"),
    GRAPH(SPECIAL, "y = Greater(a, b)"))

TABLE_TEST(pointwise_ops, check_close,
    GRAPH(MODEST, "y = Relu(x)"),
    GRAPH(MODEST, "y = LeakyRelu(x, alpha=-2)"),
    GRAPH(MODEST, "y = PRelu(x, f32[1]{0.2})"),
    GRAPH(MODEST, "y = ThresholdedRelu(x)"),
    GRAPH(MODEST, "y = Shrink(x, bias=2)"),
    GRAPH(MODEST, "y = HardSigmoid(x)"),
    GRAPH(MODEST, "y = HardSwish(x)"), GRAPH(MODEST, "y = Celu(x, alpha=-3)"), GRAPH(MODEST, "y = Mish(x)"),
    GRAPH(MODEST, "y = Swish(x, alpha=2)"),
    GRAPH(MODEST, "y = Gelu(x)"),
    GRAPH(MODEST, "y = Gelu(x, approximate=\"tanh\")"),
    GRAPH(MODEST, "y = GeGLU(x, x)"),
    GRAPH(MODEST, "y = SwiGLU(x, x)"),
    GRAPH(MODEST, "y = Clip(x, f32[]{-1}, f32[1]{2})"),
    GRAPH(MODEST, "y = Pow(x, i64[1,1]{5})"),
    GRAPH(MODEST, "y = Pow(x, i32[]{-2})"),
    GRAPH(MODEST, "y = CastLike(x, i16[0]{})"),
    GRAPH("x: f32[*] = f32[2,1]{...}", "y = Pow(x, i64[1]{3})"),
    GRAPH(MODEST, "y = Sum(x, x, x)"),
    GRAPH(MODEST, "y = Mean(x, f32[]{1})"),
    GRAPH(MODEST, "y = Min(x, f32[]{1}, f32[2,1]{0,2})"),
    GRAPH(REALS, "y = IsInf(x, detect_positive=0)"),
    GRAPH(PAIRS("i64"), "y = Floor(a)"),
    GRAPH(PAIRS("i64"), "y = FloorDiv(a, b)"),
    GRAPH(PAIRS("i8"), "y = FloorDiv(a, b)"),
    GRAPH(PAIRS("u8"), "y = FloorDiv(a, b)"),
    GRAPH(PAIRS("i32"), "y = Mod(a, b)"),
    GRAPH(PAIRS("i32"), "y = Mod(a, b, fmod=1)"),
    GRAPH(PAIRS("i64"), "y = Max(a, b)"),
    GRAPH(PAIRS("i8"), "y = BitwiseAnd(a, b)"),
    GRAPH(PAIRS("i64"), "y = BitwiseOr(a, b)"),
    GRAPH(PAIRS("u64"), "y = BitwiseXor(a, b)"),
    GRAPH(PAIRS("i32"), "y = BitwiseAnd(a, i32[]{15})"),
    GRAPH(PAIRS("u8"), "y = BitwiseNot(a)"),
    GRAPH(PAIRS("i8"), "y = BitCast(a, to=u8)"),
    GRAPH(SHIFTS("i8"), "y = BitShift(a, b, direction=\"LEFT\")"),
    GRAPH(SHIFTS("i8"), "y = BitShift(a, b, direction=\"RIGHT\")"),
    GRAPH(SHIFTS("u64"), "y = BitShift(a, b, direction=\"RIGHT\")"),
    GRAPH(FLAGS, "y = Or(a, b)"),
    GRAPH(FLAGS, "y = Xor(a, b)"),
    GRAPH(FLAGS, "y = Where(a, b, a)"),
    GRAPH(FLAGS, "y = Min(a, b)"))

TABLE_TEST(ops_along_axes, check_close,
    GRAPH(CUBE, "y = ReduceMean(x, i64[2]{0,-1})"),
    GRAPH(CUBE, "y = ReduceMin(x, keepdims=0)"),
    GRAPH(CUBE, "y = ReduceL1(x)"),
    GRAPH(CUBE, "y = ReduceL2(x, i64[1]{1})"), GRAPH(CUBE, "y = ReduceSumSquare(x, noop_with_empty_axes=1)"),
    GRAPH(MODEST, "y = ReduceLogSum(x)"), GRAPH(FLAGS, "y = ReduceMax(a, i64[1]{1})"),
    GRAPH("x: f32[n,2] = f32[3,2]{900,901,-inf,-inf,inf,0}", "y = ReduceLogSumExp(x, i64[1]{1}, keepdims=0)"),
    GRAPH(CUBE, "y = Softmax(x, axis=1)"), GRAPH(MODEST, "y = LogSoftmax(x)"), GRAPH(CUBE, "y = Hardmax(x, axis=0)"),
    GRAPH("x: i32[n,m] = i32[4,9]{...}", "y = ArgMax(x, axis=1, select_last_index=1)"),
    GRAPH(CUBE, "y = ArgMin(x, keepdims=0)"),
    GRAPH(CUBE, "y = CumSum(x, i64[]{1}, exclusive=1)"), GRAPH(CUBE, "y = CumProd(x, i32[]{-1}, reverse=1)"),
    GRAPH("x: f32[p,2] = f32[7,2]{...}", "y = CumProd(x, i64[]{0}, exclusive=1, reverse=1)"),
    GRAPH("x: f32[5] = f32[5]{-inf,-inf,900,901,inf}", "y = LogCumSumExp(x)"),
    GRAPH(MATRIX, "y = LogCumSumExp(x, axis=1)"))

TABLE_TEST(ops_that_move_data, check_close,
    GRAPH(CUBE, "y = Shape(x, start=-2)"),
    GRAPH(CUBE, "y = Size(x)"),
    GRAPH(CUBE, "y = Identity(x)"),
    GRAPH(CUBE, "y = Flatten(x, axis=2)"),
    GRAPH(CUBE, "y = Flatten(x, axis=0)"), GRAPH(MATRIX, "y = Unsqueeze(x, i64[2]{1,-1})"),
    GRAPH("x: f32[n,k,m] = f32[2,1,3]{...}", "y = Squeeze(x, i64[1]{1})"),
    GRAPH("x: f32[n,m] = f32[1,3]{...}, s: i64[3] = i64[3]{2,4,1}", "y = Expand(x, s)"),
    GRAPH(MATRIX, "a, y = Split(x, axis=1, num_outputs=2)"), GRAPH(MATRIX, "y, b = Split(x, i64[2]{1,2})"),
    GRAPH("x: f32[n,c,h,w] = f32[2,12,3,5]{...}", "y = DepthToSpace(x, blocksize=2, mode=\"CRD\")"),
    GRAPH("x: f32[n,c,h,w] = f32[2,3,4,6]{...}", "y = SpaceToDepth(x, blocksize=2)"),
    GRAPH(MATRIX, "y = Pad(x, i64[4]{1,-2,0,3}, f32[]{7})"),
    GRAPH(MATRIX, "y = Pad(x, i64[4]{4,1,2,7}, mode=\"reflect\")"),
    GRAPH(MATRIX, "y = Pad(x, i64[2]{6,-1}, _, i64[1]{-1}, mode=\"wrap\")"),
    GRAPH(MATRIX ", s: i64[4] = i64[4]{2,-1,0,2}", "y = Pad(x, s, mode=\"edge\")"),
    GRAPH(MATRIX, "y = CenterCropPad(x, i64[2]{6,2})"),
    GRAPH(MATRIX, "y = EyeLike(x, k=1)"),
    GRAPH(CUBE, "y = Trilu(x, i64[]{-1}, upper=0)"),
    GRAPH("x: i64[n] = i64[4]{0,-1,2,5}", "y = OneHot(x, i64[]{3}, f32[2]{5,7}, axis=0)"),
    GRAPH("s: i64[2] = i64[2]{2,3}", "y = ConstantOfShape(s, value=i8[1]{4})"),
    GRAPH("x: f16[] = f16[]{5}", "y = Range(f16[]{1}, x, f16[]{1.5})"),
    GRAPH(MATRIX ", c: bool[k] = bool[4]{1,0,0,1}", "y = Compress(x, c, axis=1)"),
    GRAPH(MATRIX ", i: i32[a,b] = i32[2,3]{0,-1,4,2,2,-5}", "y = GatherElements(x, i, axis=1)"),
    GRAPH(CUBE ", i: i64[n,a,1] = i64[2,2,1]{0,-1,2,1}", "y = GatherND(x, i, batch_dims=1)"),
    GRAPH(MATRIX ", i: i64[a,2] = i64[2,2]{0,-1,0,1}, u: f32[a,2] = f32[2,2]{...}", "y = ScatterElements(x, i, u, reduction=\"mul\")"),
    GRAPH(MATRIX ", i: i64[a,1] = i64[3,1]{0,-1,2}, u: f32[a,m] = f32[3,5]{...}", "y = ScatterND(x, i, u, reduction=\"max\")"),
    GRAPH(MATRIX ", i: i64[2] = i64[2]{1,-2}", "y = ScatterND(x, i, f32[]{3}, reduction=\"mean\")"),
    GRAPH(CUBE ", u: f32[n,a,k] = f32[2,2,4]{...}, i: i64[n] = i64[2]{0,2}", "y = TensorScatter(x, u, i, mode=\"circular\")"),
    GRAPH(CUBE ", i: i64[m] = i64[3]{2,0,1}", "y = ReverseSequence(x, i)"))

TABLE_TEST(signals_and_codes, check_close,
    GRAPH("x: f32[n,m,1] = f32[2,6,1]{...}", "y = DFT(x, onesided=1)"),
    GRAPH("x: f32[5,n,2] = f32[5,3,2]{...}", "y = DFT(x, i64[]{7}, i64[]{0}, inverse=1)"),
    GRAPH("x: f32[n,m,2] = f32[2,5,2]{...}", "y = DFT(x, inverse=1, onesided=1)"),
    GRAPH("x: f32[n,6,2] = f32[2,6,2]{...}", "y = DFT(x, i32[]{7}, inverse=1, onesided=1)"),
    GRAPH("x: f32[n,1100,1] = f32[2,1100,1]{...}", "y = DFT(x, i64[]{1200}, onesided=1)"),
    GRAPH("x: f32[n,601,2] = f32[2,601,2]{...}", "y = DFT(x, inverse=1, onesided=1)"),
    GRAPH("x: i64[] = i64[]{9}", "y = HannWindow(x)"), GRAPH("x: i32[] = i32[]{8}", "y = HammingWindow(x, periodic=0)"),
    GRAPH("x: i64[] = i64[]{9}", "y = BlackmanWindow(x)"),
    GRAPH("x: i64[] = i64[]{6}", "y = MelWeightMatrix(x, i64[]{64}, i64[]{8000}, f32[]{50}, f32[]{3900})"),
    GRAPH(MATRIX, "y = QuantizeLinear(x, f32[3]{0.1,0.01,0.001}, i8[3]{0,5,-9}, axis=0)"),
    GRAPH("x: i8[n,5] = i8[2,5]{...}, s: f32[n,3] = f32[2,3]{...}", "y = DequantizeLinear(x, s, block_size=2)"),
    GRAPH(MATRIX, "y, s, z = DynamicQuantizeLinear(x)"),
    GRAPH("x: u8[n,m] = u8[11,2]{...}", "y = Pack(x, axis=0, radix=5, group_size=3, output_type=12)"),
    GRAPH("x: u8[n] = u8[3]{136,198,250}", "y = Unpack(x, i64[]{7}, bits=3)"),
    GRAPH("", "y = RandomNormal(shape=[2,3], mean=4)"), GRAPH("", "y = RandomUniform(shape=[5], low=-2, seed=3)"),
    GRAPH("x: f32[n] = f32[4]{0,0.3,0.7,1}", "y = Bernoulli(x)"), GRAPH(MATRIX, "y = Multinomial(x, sample_size=4)"))

/* Further on, these reach ops of other families. */
TABLE_TEST(short_time_transforms, check_once,
    GRAPH("x: f32[n,m,1] = f32[2,21,1]{...}", "y = STFT(x, i64[]{3}, f32[8]{...})"),
    GRAPH("x: f32[n,m,2] = f32[2,21,2]{...}", "y = STFT(x, i64[]{4}, f32[5]{...}, onesided=0)"))

#define SCAN "Scan(f32[3]{...}, x, num_scan_inputs=1, scan_input_axes=[-1], scan_input_directions=[1], scan_output_axes=[1], " \
             "scan_output_directions=[1], body=graph(s: f32[3], v: f32[3]) { t = Add(s, v) u = Mul(t, v) return t, u })"

TABLE_TEST(sequences_and_control_flow, check_close,
    GRAPH("x: f32[3,n] = f32[3,5]{...}", "y, z = " SCAN), GRAPH("x: f32[3,n] = f32[3,5]{...}", "z, y = " SCAN),
    GRAPH(MATRIX, "s = SplitToSequence(x, keepdims=0) y = SequenceAt(s, i64[]{-1})"),
    GRAPH(MATRIX, "s = SplitToSequence(x, axis=1) y = SequenceLength(s)"),
    GRAPH(MATRIX, "s = SplitToSequence(x, i64[2]{1,2}) t = SequenceInsert(s, x, i64[]{1}) u = SequenceErase(t, i64[]{0})"
             "y = ConcatFromSequence(u, axis=0)"),
    GRAPH(MATRIX, "s = SplitToSequence(x) t = SequenceMap(s, x, body=graph(v: f32[1,m], w: f32[n,m]) { u = Mul(v, w) return u })"
             "k = ConcatFromSequence(t, axis=0, new_axis=1) y = Identity(k)"),
    GRAPH(MATRIX, "o = Optional(x) y = OptionalGetElement(o)"),
    GRAPH(MATRIX, "o = Optional(x) y = OptionalHasElement(o)"))
// clang-format on

#define CASES(name) {.at = name##_cases, .count = COUNT_OF(name##_cases)}
#define LISTED(name) &op_##name,

static void every_decomposition_has_a_case(void **state) {
    (void)state;
    static const struct {
        const Case *at;
        int count;
    } TABLES[] = {CASES(functions_keep_their_digits), CASES(pointwise_ops),     CASES(ops_along_axes),
                  CASES(ops_that_move_data),          CASES(signals_and_codes), CASES(short_time_transforms),
                  CASES(sequences_and_control_flow)};
    static const Op *const OPS[] = {TENSOR_OPS(LISTED)};
    for (int i = 0; i < COUNT_OF(OPS); i++) {
        char call[64];
        bool found = !OPS[i]->decompose;
        snprintf(call, sizeof call, "= %s(", OPS[i]->name);
        for (int t = 0; t < COUNT_OF(TABLES); t++)
            for (int k = 0; k < TABLES[t].count; k++) found |= strstr(TABLES[t].at[k].nodes, call) != NULL;
        if (!OPS[i]->shape || (!OPS[i]->eval && !OPS[i]->decompose)) fail_msg("%s is incomplete", OPS[i]->name);
        if (!found) fail_msg("%s has no case", OPS[i]->name);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(functions_keep_their_digits),
                                       cmocka_unit_test(pointwise_ops),
                                       cmocka_unit_test(ops_along_axes),
                                       cmocka_unit_test(ops_that_move_data),
                                       cmocka_unit_test(signals_and_codes),
                                       cmocka_unit_test(short_time_transforms),
                                       cmocka_unit_test(sequences_and_control_flow),
                                       cmocka_unit_test(every_decomposition_has_a_case)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

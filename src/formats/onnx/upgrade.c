/* What changed in each op between its old forms and the core one.
 *
 * Two changes in the specification need no step, since runtimes apply the new rule at every opset: a pool's last window
 * (22), and the side of ConvTranspose's odd padding (11). */
#include "formats/onnx/upgrade.h"

#include "formats/onnx/fields.h"
#include "formats/onnx/history.h"
#include "formats/onnx/upgrade_call.h"
#include "ops/query/window.h"

#include <inttypes.h>

static bool has_inputs(Call *c, int count) {
    for (int i = 0; i < count; i++)
        if (!c->in[i]) return fail(c->b->cx, BAD_INPUT, "input %d is missing", i);
    return true;
}

static bool knows_rank(Call *c, const Value *v) {
    if (rank_of(v) == UNKNOWN_RANK)
        refuse(c->b, "its form at opset %d needs inputs of known rank" FIX_SIZES, c->node->op->version);
    return !failed(c->b->cx);
}

/* Attributes that became inputs. A float takes the dtype of the first input. */
static const struct {
    const char *op;
    int before;
    const char *attribute;
    AttrKind kind;
    int input;
} MOVES[] = {
    {.op = "Clip", .before = 11, .attribute = "min", .kind = ATTR_FLOAT, .input = 1},
    {.op = "Clip", .before = 11, .attribute = "max", .kind = ATTR_FLOAT, .input = 2},
    {.op = "Pad", .before = 11, .attribute = "pads", .kind = ATTR_INTS, .input = 1},
    {.op = "Pad", .before = 11, .attribute = "value", .kind = ATTR_FLOAT, .input = 2},
    {.op = "Dropout", .before = 12, .attribute = "ratio", .kind = ATTR_FLOAT, .input = 1},
    {.op = "Reshape", .before = 5, .attribute = "shape", .kind = ATTR_INTS, .input = 1},
    {.op = "Slice", .before = 10, .attribute = "starts", .kind = ATTR_INTS, .input = 1},
    {.op = "Slice", .before = 10, .attribute = "ends", .kind = ATTR_INTS, .input = 2},
    {.op = "Slice", .before = 10, .attribute = "axes", .kind = ATTR_INTS, .input = 3},
    {.op = "Split", .before = 13, .attribute = "split", .kind = ATTR_INTS, .input = 1},
    {.op = "Squeeze", .before = 13, .attribute = "axes", .kind = ATTR_INTS, .input = 1},
    {.op = "Unsqueeze", .before = 13, .attribute = "axes", .kind = ATTR_INTS, .input = 1},
    {.op = "Reduce*", .before = 18, .attribute = "axes", .kind = ATTR_INTS, .input = 1},
};

/* `pattern` is a name, or the start of one and a star. */
static bool applies(const Call *c, const char *pattern, int before) {
    const Op *op = c->node->op;
    if (op->version >= before) return false;
    size_t stem = strcspn(pattern, "*");
    return strncmp(op->name, pattern, stem) == 0 && (pattern[stem] || !op->name[stem]);
}

static void move_attributes_to_inputs(Call *c) {
    for (int i = 0; i < COUNT_OF(MOVES); i++) {
        if (!applies(c, MOVES[i].op, MOVES[i].before) || !has_inputs(c, 1)) continue;
        Attr attr = take(c, MOVES[i].attribute, MOVES[i].kind);
        bool optional = input_slot(signature_of(c->b->model, c->op), MOVES[i].input)->optional;
        if (attr.kind == ATTR_FLOAT) set_input(c, MOVES[i].input, scalar_float(c->b, dtype_of(c->in[0]), attr.f));
        if (attr.kind == ATTR_INTS && (attr.ints.count || !optional))
            set_input(c, MOVES[i].input, constant_ints(c->b, attr.ints));
    }
}

static void put_default(Call *c, Attr attr) {
    if (!attr_find(attrs_of(c), attr.name)) put(c, attr);
}

static void concat_1(Call *c) { put_default(c, ATTR("axis", 1)); }
static void selu_1(Call *c) {
    put_default(c, ATTR("alpha", 1.6732F));
    put_default(c, ATTR("gamma", 1.0507F));
}
static void roi_align_10(Call *c) { put(c, ATTR("coordinate_transformation_mode", "output_half_pixel")); }

static void hamming_17(Call *c) {
    put(c, ATTR("alpha", 25.0 / 46));
    put(c, ATTR("beta", 21.0 / 46));
}

static void top_k_1(Call *c) {
    Attr k = take(c, "k", ATTR_INT);
    if (k.kind) set_input(c, 1, constant_ints(c->b, INTS(k.i)));
}

static void dft_17(Call *c) {
    Attr axis = take(c, "axis", ATTR_INT);
    set_input(c, 2, scalar_int(c->b, I64, axis.kind ? axis.i : 1));
}

static void split_13(Call *c) {
    if (c->in[1] && dim_is(count_of(c->in[1]), 0)) c->in[1] = NULL;
    if (!c->in[1]) put(c, ATTR("num_outputs", c->out_count));
}

static void rename_mode(Call *c) {
    if (attr_is(c->node, "mode", "bilinear")) put(c, ATTR("mode", "linear"));
    if (attr_is(c->node, "mode", "bicubic")) put(c, ATTR("mode", "cubic"));
}

/* Hints to the runtimes of the time, and the switches that opset 7 dropped. */
static void drop_early_attributes(Call *c) {
    take(c, "consumed_inputs", ATTR_INTS);
    take(c, "output_sequence", ATTR_INT);
    Attr is_test = take(c, "is_test", ATTR_INT);
    if (is_test.kind && !is_test.i) refuse(c->b, "it is in training mode; export the model for inference");
    if (!take(c, "broadcast", ATTR_INT).i || !has_inputs(c, 2)) return;
    Attr axis = take(c, "axis", ATTR_INT);
    if (!axis.kind || !knows_rank(c, c->in[0]) || !knows_rank(c, c->in[1])) return;
    if (axis.i < 0 || axis.i > rank_of(c->in[0]) - rank_of(c->in[1]))
        fail(c->b->cx, BAD_INPUT, "it cannot broadcast from axis %" PRId64, axis.i);
    else
        c->in[1] = pad_rank_back(c->b, c->in[1], rank_of(c->in[0]) - (int)axis.i);
}

/* A vector of slopes had one for each channel. */
static void prelu_6(Call *c) {
    if (has_inputs(c, 2) && knows_rank(c, c->in[0]) && rank_of(c->in[1]) == 1)
        c->in[1] = pad_rank_back(c->b, c->in[1], rank_of(c->in[0]) - 1);
}

/* The mask had the data's type. */
static void dropout_7(Call *c) {
    if (c->out_count < 2 || !has_inputs(c, 1)) return;
    Values results = build(c);
    finish(c, VALUES(results.at[0], OP(c->b, CastLike, results.at[1], c->in[0])));
}

/* All axes from `axis` on counted as one. */
static void softmax_11(Call *c) {
    Attr given = take(c, "axis", ATTR_INT);
    if (!has_inputs(c, 1)) return;
    Value *x = c->in[0];
    int64_t axis = given.kind ? given.i : 1, rank = rank_of(x), long_axes = 0, longest = axis;
    for (int64_t i = axis < 0 ? axis + rank : axis; i >= 0 && i < rank; i++) {
        if (size_at(x, i) != 1) {
            long_axes++;
            longest = i;
        }
    }
    if (axis == -1 || (rank != UNKNOWN_RANK && long_axes < 2)) {
        put(c, ATTR("axis", longest == rank - 1 ? -1 : longest));
        return;
    }
    Value *rows = APPLY(c->b, c->op, OP(c->b, Flatten, x, ATTR("axis", axis)));
    finish(c, VALUES(OP(c->b, Reshape, rows, shape_value(c->b, x))));
}

/* More outputs than one meant training. With `spatial` off, each element of a sample had statistics of its own. */
static void batch_norm_9(Call *c) {
    Attr spatial = take(c, "spatial", ATTR_INT);
    for (int i = 1; i < c->node->out_count; i++) {
        if (*c->node->out[i]->name) put(c, ATTR("training_mode", 1));
        if (i > 2 && is_used(c->node->out[i]))
            refuse(c->b, "the saved mean and variance are for training only; export the model for inference");
    }
    c->out_count = (int)min_int(c->out_count, 3);
    if (!spatial.kind || spatial.i || !has_inputs(c, 5) || rank_of(c->in[1]) == 1) return;
    Value *x = c->in[0];
    c->in[0] = OP(c->b, Flatten, x);
    for (int i = 1; i < 5; i++) c->in[i] = reshape_ints(c->b, c->in[i], INTS(-1));
    finish(c, VALUES(OP(c->b, Reshape, build(c).at[0], shape_value(c->b, x))));
}

/* There was a scale and a bias for each group. */
static void group_norm_18(Call *c) {
    Builder *b = c->b;
    Attr groups = take(c, "num_groups", ATTR_INT);
    if (groups.i < 1) fail(b->cx, BAD_INPUT, "it needs a positive 'num_groups'");
    if (failed(b->cx) || !has_inputs(c, 3)) return;
    put(c, groups);
    Value *sizes = SIZES(b, groups.i, Div(b, size_value(b, c->in[0], 1), groups.i));
    for (int i = 1; i < 3; i++) c->in[i] = reshape_ints(b, Expand(b, Unsqueeze(b, c->in[i], INTS(1)), sizes), INTS(-1));
}

static void upsample_7(Call *c) {
    Attr height = take(c, "height_scale", ATTR_FLOAT), width = take(c, "width_scale", ATTR_FLOAT);
    Floats scales = height.kind ? FLOATS(1, 1, height.f, width.f) : take(c, "scales", ATTR_FLOATS).floats;
    if (scales.count) set_input(c, 1, constant_floats(c->b, F32, INTS(scales.count), scales.at));
}

static bool may_scale(Call *c, const Value *scales, bool up) {
    if (!is_constant(scales) || dtype_of(scales) != F32) return up || same_text(c->node->op->name, "Resize");
    const double *factors = tensor_floats(c->b->arena, scales->tensor);
    for (int64_t i = 0; i < tensor_count(scales->tensor); i++)
        if (up ? factors[i] > 1 : factors[i] < 1) return true;
    return false;
}

static Value *resize_nearest(Call *c, Value *x, Value *scales, const char *rounding) {
    return OP(c->b, Resize, x, NULL, scales, attrs_of(c), ATTR("nearest_mode", rounding));
}

/* Positions were asymmetric. The nearest one was rounded up on an axis that shrinks, and down on one that grows. */
static void resize_10(Call *c) {
    if (!has_inputs(c, 2)) return;
    Value *x = c->in[0], *scales = c->in[1];
    put(c, ATTR("coordinate_transformation_mode", "asymmetric"));
    bool nearest = !has_attr(c->node, "mode") || attr_is(c->node, "mode", "nearest");
    bool shrinks = nearest && may_scale(c, scales, false);
    if (shrinks && may_scale(c, scales, true)) {
        x = resize_nearest(c, x, Min(c->b, scales, 1), "ceil");
        scales = Max(c->b, scales, 1);
        shrinks = false;
    }
    finish(c, VALUES(resize_nearest(c, x, scales, shrinks ? "ceil" : "floor")));
}

/* An empty input stood for an absent one. `tf_half_pixel_for_nn` is `half_pixel` moved by half a pixel. */
static void resize_11(Call *c) {
    for (int i = 1; i < c->in_count; i++)
        if (c->in[i] && dim_is(count_of(c->in[i]), 0)) c->in[i] = NULL;
    if (!attr_is(c->node, "coordinate_transformation_mode", "tf_half_pixel_for_nn")) return;
    bool nearest = !has_attr(c->node, "mode") || attr_is(c->node, "mode", "nearest");
    if (!nearest || !attr_is(c->node, "nearest_mode", "floor"))
        refuse(c->b, "tf_half_pixel_for_nn has a later form only for the nearest pixel, rounded down");
    put(c, ATTR("coordinate_transformation_mode", "half_pixel"));
    put(c, ATTR("nearest_mode", "round_prefer_ceil"));
}

/* Scans one sample: up to its length, where `in` starts with one, and then with zeros for the rest of each output. */
static Values scan_sample(Call *c, Builder *b, Values in, int states) {
    Value *length = c->in[0] ? in.at[0] : NULL, *full = size_value(b, in.at[in.count - 1], 0);
    int count = c->in_count - 1;
    Value **values = COPY(b->arena, Value *, in.at + in.count - count, count);
    for (int i = states; length && i < count; i++) values[i] = slice_axis(b, values[i], 0, NULL, length, 1);
    Values scanned = build_values(b, &op_Scan, (Values){values, count}, attrs_of(c), c->out_count);
    Value **results = COPY(b->arena, Value *, scanned.at, c->out_count);
    for (int i = states; length && i < c->out_count; i++)
        results[i] = OP(b, Pad, results[i], SIZES(b, 0, Sub(b, full, length)), NULL, INTS(0));
    return (Values){results, c->out_count};
}

/* Every input and output had a batch axis, which becomes a Scan around the Scan. */
static void scan_8(Call *c) {
    Attr directions = take(c, "directions", ATTR_INTS), scanned = take(c, "num_scan_inputs", ATTR_INT);
    if (scanned.i < 1 || scanned.i >= c->in_count) fail(c->b->cx, BAD_INPUT, "'num_scan_inputs' is out of range");
    if (directions.kind) put(c, ATTR("scan_input_directions", directions.ints));
    put(c, ATTR("num_scan_inputs", scanned.i));
    Builder sample = builder_for_body(c->b);
    Values batch = {c->in + !c->in[0], c->in_count - !c->in[0]};
    for (int i = 0; i < batch.count && !failed(sample.cx); i++) {
        const Value *v = batch.at[i];
        if (!v || rank_of(v) == 0)
            fail(sample.cx, BAD_INPUT, "an input is missing, or has no batch axis");
        else if (knows_rank(c, v))
            graph_add_input(sample.graph, tensor_type(dtype_of(v), rank_of(v) - 1, v->type->dims + 1), NULL);
    }
    if (failed(sample.cx)) return;
    Values results = scan_sample(c, &sample, graph_inputs(sample.graph), c->in_count - 1 - (int)scanned.i);
    if (failed(sample.cx)) return;
    graph_set_outputs(sample.graph, results);
    finish(c,
           OUTPUTS(c->b, c->out_count, Scan, batch, ATTR("body", sample.graph), ATTR("num_scan_inputs", batch.count)));
}

/* The one step down: the core op is for matrices, and since opset 29 A may have any rank. */
static void gemm_29(Call *c) {
    Builder *b = c->b;
    if (c->node->op->version < 29 || !has_inputs(c, 2) || rank_of(c->in[0]) == 2 || !knows_rank(c, c->in[0])) return;
    Value *a = c->in[0];
    if (!rank_of(a)) fail(b->cx, BAD_INPUT, "input 0 needs an axis");
    if (take(c, "transA", ATTR_INT).i && rank_of(a) > 2) a = swap_axes(b, a, -1, -2);
    Value *columns = size_value(b, c->in[1], attr_int(c->node, "transB") ? 0 : 1);
    Value *sizes = SIZES(b, OP(b, Shape, a, ATTR("end", -1)), columns);
    c->in[0] = OP(b, Flatten, a, ATTR("axis", -1));
    if (c->in[2] && rank_of(c->in[2]) != 1) c->in[2] = OP(b, Flatten, Expand(b, c->in[2], sizes), ATTR("axis", -1));
    finish(c, VALUES(reshape_to(b, build(c).at[0], sizes)));
}

/* ONNX's reference counts what a last window reaches beyond the padding, and ONNX Runtime does not. PyTorch, whose pool
 * these attributes describe, settles that in favour of ONNX Runtime, but it has no dilated one. */
static void average_pool_19(Call *c) {
    if (!attr_int(c->node, "ceil_mode") || !attr_int(c->node, "count_include_pad")) return;
    const Node *pool = build_node(c->b, c->op, (Values){c->in, c->in_count}, attrs_of(c), 1);
    Window w = pool && rank_of(pool->in[0]) > 2 ? window_of(pool) : (Window){0};
    for (int i = 0; i < w.rank; i++)
        if (w.at[i].dilation > 1 && !dim_is(w.at[i].overhang, 0))
            refuse(c->b, "ONNX's reference and ONNX Runtime divide its last, dilated window by different counts");
}

/* In the order in which they apply. */
static const struct {
    const char *op;
    int before;
    void (*step)(Call *c);
} STEPS[] = {
    {.op = "*", .before = 7, .step = drop_early_attributes},
    {.op = "*", .before = 18, .step = move_attributes_to_inputs},
    {.op = "AveragePool", .before = NEWEST_OPSET + 1, .step = average_pool_19},
    {.op = "BatchNormalization", .before = 14, .step = batch_norm_9},
    {.op = "Concat", .before = 4, .step = concat_1},
    {.op = "DFT", .before = 20, .step = dft_17},
    {.op = "Dropout", .before = 10, .step = dropout_7},
    {.op = "Gemm", .before = NEWEST_OPSET + 1, .step = gemm_29},
    {.op = "GridSample", .before = 20, .step = rename_mode},
    {.op = "GroupNormalization", .before = 21, .step = group_norm_18},
    {.op = "HammingWindow", .before = 29, .step = hamming_17},
    {.op = "Hardmax", .before = 13, .step = softmax_11},
    {.op = "LogSoftmax", .before = 13, .step = softmax_11},
    {.op = "PRelu", .before = 7, .step = prelu_6},
    {.op = "Resize", .before = 11, .step = resize_10},
    {.op = "Resize", .before = NEWEST_OPSET + 1, .step = resize_11},
    {.op = "RoiAlign", .before = 16, .step = roi_align_10},
    {.op = "Scan", .before = 9, .step = scan_8},
    {.op = "Selu", .before = 6, .step = selu_1},
    {.op = "Softmax", .before = 13, .step = softmax_11},
    {.op = "Split", .before = 18, .step = split_13},
    {.op = "TopK", .before = 10, .step = top_k_1},
    {.op = "Upsample", .before = 9, .step = upsample_7},
    {.op = "Upsample", .before = 11, .step = rename_mode},
    {.op = "Upsample", .before = 11, .step = resize_10},
};

static const Op *core_op_for(const char *name) {
    if (same_text(name, "Upsample")) return &op_Resize;
    if (same_text(name, "Scatter")) return &op_ScatterElements;
    const Op *op = find_op(name);
    return op && !(op->flags & OP_EXTENSION) ? op : NULL;
}

bool is_upgradable(const Node *n) {
    return !*n->op->domain && (same_text(n->op->name, "Constant") || core_op_for(n->op->name));
}

static Tensor strings_of(Call *c, Attrs items, int rank) {
    Bytes *strings = NEW(c->b->arena, Bytes, items.count);
    for (int64_t i = 0; i < items.count; i++)
        if (items.at[i].kind == ATTR_STRING) strings[i] = (Bytes){(const uint8_t *)items.at[i].s, items.at[i].size};
    return tensor_over(STRING, (Ints){&items.count, rank}, strings);
}

static Value *constant_of(Call *c) {
    Builder *b = c->b;
    const Attr *value = c->attrs.count == 1 ? c->attrs.at : &(Attr){0};
    Tensor strings;
    switch (value->kind) {
    case ATTR_TENSOR: return constant(b, value->tensor);
    case ATTR_INT: return scalar_int(b, I64, value->i);
    case ATTR_INTS: return constant_ints(b, value->ints);
    case ATTR_FLOAT: return scalar_float(b, F32, value->f);
    case ATTR_FLOATS: return constant_floats(b, F32, INTS(value->floats.count), value->floats.at);
    case ATTR_STRING: strings = strings_of(c, (Attrs){value, 1}, 0); return constant(b, &strings);
    case ATTR_LIST: strings = strings_of(c, value->list, 1); return constant(b, &strings);
    default: fail(b->cx, BAD_INPUT, "it needs exactly one value"); return NULL;
    }
}

static bool is_numeric(DType dtype) { return dtype != STRING && !is_complex(dtype); }

/* Control flow only hands its values on, so they may be anything. */
static void check_numeric(Call *c) {
    for (int i = 0; i < c->in_count && !c->node->body_count; i++)
        if (c->in[i] && (c->in[i]->type->opaque.size || !is_numeric(dtype_of(c->in[i]))))
            refuse(c->b, "input %d is not a tensor of real numbers", i);
}

static void translate_dtypes(Call *c) {
    const Signature *signature = signature_of(c->b->model, c->op);
    for (int i = 0; i < signature->attr_count; i++) {
        if (signature->kinds[i] != ATTR_DTYPE) continue;
        Attr code = take(c, signature->defaults[i].name, ATTR_INT);
        DType dtype = onnx_dtype(code.i);
        if (code.i && !dtype) fail(c->b->cx, BAD_INPUT, "element type %" PRId64 " is unknown", code.i);
        if (!is_numeric(dtype)) refuse(c->b, "it makes values of type %s", dtype_name(dtype));
        if (dtype) put(c, ATTR(code.name, dtype));
    }
}

/* Ops that ONNX Runtime has at opsets that do not list them: they were withdrawn, came early, or are its own. */
static bool is_tolerated(const char *name) {
    static const char *const names[] = {
        "ATen",
        "Affine",
        "Crop",
        "DynamicSlice",
        "GRUUnit",
        "GivenTensorFill",
        "GroupNormalization",
        "ImageScaler",
        "LayerNormalization",
        "MeanVarianceNormalization",
        "MemcpyFromHost",
        "MemcpyToHost",
        "ParametricSoftplus",
        "Scale",
        "ScaledTanh",
        "Scatter",
        "SimplifiedLayerNormalization",
        "ThresholdedRelu",
        "Upsample",
    };
    for (int i = 0; i < COUNT_OF(names); i++)
        if (same_text(name, names[i])) return true;
    return ends_with(name, "_TRT");
}

/* The core op would also take what later opsets added. */
static void check_form(Call *c) {
    Context *cx = c->b->cx;
    const Op *op = c->node->op;
    if (op->version > NEWEST_OPSET)
        refuse(c->b, "opset %d is newer than %d, the last known; export the model at an older opset", op->version,
               NEWEST_OPSET);
    if (op->version < OLDEST_OPSET) return;
    const Schema *schema = schema_at(op->name, op->version);
    if (!schema && !is_tolerated(op->name))
        fail(cx, BAD_INPUT,
             "opset %d does not have this op; the file is damaged, or a custom op lacks a domain of its own",
             op->version);
    for (int64_t i = 0; schema && i < c->attrs.count; i++)
        if (!schema_has_attribute(schema, c->attrs.at[i].name))
            fail(cx, BAD_INPUT, "it has no attribute '%s' at opset %d", c->attrs.at[i].name, op->version);
    if (schema && c->in_count && !schema_slot(schema->inputs, c->in_count - 1))
        fail(cx, BAD_INPUT, "it does not take %d inputs at opset %d", c->in_count, op->version);
    if (schema && !schema_slot(schema->outputs, (int)max_int(c->out_count - 1, 0)))
        fail(cx, BAD_INPUT, "it does not have %d outputs at opset %d", c->out_count, op->version);
}

/* An attribute is absent where a function's caller left it out. Names that start `__` are private to the exporter. */
static Call begin_call(Builder *b, const Node *n) {
    Call c = {.b = b,
              .node = n,
              .op = core_op_for(n->op->name),
              .in = NEW(b->arena, Value *, n->in_count + 5),
              .out_count = n->out_count};
    for (int i = 0; i < n->in_count; i++)
        if (n->in[i]) set_input(&c, i, n->in[i]);
    for (int64_t i = 0; i < n->attrs.count; i++)
        if (n->attrs.at[i].kind != ATTR_NONE && !starts_with(n->attrs.at[i].name, "__"))
            PUSH(b->arena, c.attrs, n->attrs.at[i]);
    return c;
}

void check_foreign_node(Builder *b, const Node *n) {
    Call c = begin_call(b, n);
    if (n->op->version > NEWEST_OPSET) return;
    if (n->op->version >= OLDEST_OPSET)
        check_form(&c);
    else if (!schema_at(n->op->name, OLDEST_OPSET) && !is_tolerated(n->op->name))
        fail(b->cx, BAD_INPUT, "opset %d does not have this op", n->op->version);
}

Values upgrade_node(Builder *b, const Node *n) {
    Call c = begin_call(b, n);
    check_form(&c);
    if (!c.op) {
        finish(&c, VALUES(constant_of(&c)));
        return c.results;
    }
    check_numeric(&c);
    translate_dtypes(&c);
    for (int i = 0; i < COUNT_OF(STEPS) && !c.results.count && !failed(b->cx); i++)
        if (applies(&c, STEPS[i].op, STEPS[i].before)) STEPS[i].step(&c);
    if (!c.results.count) follow_runtime(&c);
    return c.results.count ? c.results : build(&c);
}

#include "formats/onnx/downgrade.h"

#include "formats/onnx/source.h"

typedef struct {
    Arena *arena;
    const Node *node;
    int opset;
    Spelling *to;
} Speller;

/* Adjusts the spelling. Returns why it cannot be exact, or null. */
typedef const char *Adjust(Speller *s);

static void drop(Speller *s, const char *name) {
    int64_t kept = 0;
    for (int64_t i = 0; i < s->to->attrs.count; i++)
        if (!same_text(s->to->attrs.at[i].name, name)) s->to->attrs.at[kept++] = s->to->attrs.at[i];
    s->to->attrs.count = kept;
}

static void set(Speller *s, Attr attr) {
    drop(s, attr.name);
    PUSH(s->arena, s->to->attrs, attr);
}

static Value *own_constant(Speller *s, Tensor t) {
    Value *v = NEW(s->arena, Value, 1);
    Type type = tensor_type_of(&t, NEW(s->arena, Dims, 1));
    *v = (Value){.type = COPY(s->arena, Type, &type, 1), .tensor = COPY(s->arena, Tensor, &t, 1)};
    return v;
}

static Value *zeros(Speller *s, DType dtype, Ints sizes) {
    return own_constant(s, tensor_from_ints(s->arena, dtype, sizes, NEW(s->arena, int64_t, checked_count(sizes))));
}

static bool is_empty(const Value *v) { return !v || dim_is(count_of(v), 0); }

/* These flattened all the axes from theirs on. */
static const char *softmax(Speller *s) {
    const Value *x = s->node->in[0];
    int64_t axis = attr_int(s->node, "axis");
    if (axis < 0 && rank_of(x) > 0) axis += rank_of(x);
    set(s, int_attr("axis", axis));
    bool last = axis == -1 || rank_of(x) > 0;
    for (int64_t i = axis + 1; i < rank_of(x); i++) last &= size_at(x, i) == 1;
    return last ? NULL : "it works on an inner axis";
}

/* A 0 used to copy the input's size. The sizes of the model's own inputs are taken not to be 0. */
static const char *reshape(Speller *s) {
    DimList sizes;
    if (!attr_int(s->node, "allowzero")) return NULL;
    drop(s, "allowzero");
    if (!known_dims(s->arena, s->node->in[1], &sizes)) return "a size may be 0";
    for (int64_t i = 0; i < sizes.count; i++) {
        Dim size = sizes.at[i];
        bool open = dim_is_unknown(size) || (dim_is_anonymous(size) && !dim_less(dim_of(0), size));
        if ((open || dim_is(size, 0)) && !dim_equal(size, dim_at(s->node->in[0], i))) return "a size may be 0";
    }
    return NULL;
}

static bool source_split_evenly(const Node *n) {
    int opset = source_opset(n->graph->model);
    return opset && opset < 18 && n->origin->op && same_text(n->origin->op, "Split");
}

static const char *split(Speller *s) {
    const Node *n = s->node;
    int64_t axis = attr_int(n, "axis"), *sizes = NEW(s->arena, int64_t, n->out_count);
    drop(s, "num_outputs");
    if (n->in[1]) return NULL;
    if (s->opset >= 18) set(s, int_attr("num_outputs", n->out_count));
    if (dim_equal(dim_at(n->out[0], axis), dim_at(n->out[n->out_count - 1], axis))) return NULL;
    for (int i = 0; i < n->out_count; i++)
        if ((sizes[i] = size_at(n->out[i], axis)) < 0)
            return s->opset >= 18 || source_split_evenly(n) ? NULL : "its last part may be shorter";
    drop(s, "num_outputs");
    s->to->inputs.at[1] = own_constant(s, tensor_over(I64, INTS(n->out_count), sizes));
    return NULL;
}

static const char *reduce(Speller *s) {
    const Value *axes = s->node->in[1];
    if (is_empty(axes)) s->to->inputs.at[1] = NULL;
    if (!is_empty(axes) && is_static(axes)) drop(s, "noop_with_empty_axes");
    return NULL;
}

static const char *slice(Speller *s) {
    Ints steps = {0};
    bool plain = !s->node->in[4] || known_ints(s->arena, s->node->in[4], &steps);
    for (int64_t i = 0; i < steps.count; i++) plain &= steps.at[i] == 1;
    s->to->inputs.at[4] = NULL;
    return plain ? NULL : "it has steps";
}

static const char *pad(Speller *s) { return attr_is(s->node, "mode", "wrap") ? "it wraps around" : NULL; }

static const char *gemm(Speller *s) {
    if (!s->node->in[2] && s->opset < 11) s->to->inputs.at[2] = zeros(s, dtype_of(s->node->in[0]), INTS(1));
    return rank_of(s->node->in[0]) == 2 || rank_of(s->node->in[0]) == UNKNOWN_RANK ? NULL : "its input is no matrix";
}

/* The first Resize, and Upsample before it, had one way to place samples. */
static const char *first_resize(Speller *s) {
    const Node *n = s->node;
    Value *scales = n->in[2];
    bool nearest = attr_is(n, "mode", "nearest"), grows = is_constant(scales);
    for (int64_t i = 0; grows && i < tensor_count(scales->tensor); i++)
        grows = tensor_floats(s->arena, scales->tensor)[i] >= 1;
    if (is_empty(scales) || attr_is(n, "mode", "cubic") ||
        !attr_is(n, "coordinate_transformation_mode", "asymmetric") ||
        (nearest && !attr_is(n, "nearest_mode", "floor")) || (!grows && (nearest || s->opset < 10)))
        return "it places its samples in another way";
    drop(s, "coordinate_transformation_mode");
    drop(s, "nearest_mode");
    s->to->inputs.at[1] = scales;
    s->to->inputs.count = 2;
    return NULL;
}

static const char *resize(Speller *s) {
    if (s->opset < 11) return first_resize(s);
    for (int i = 1; i <= 2 && s->opset < 13; i++)
        if (!s->node->in[i]) s->to->inputs.at[i] = zeros(s, F32, INTS(0));
    return attr_is(s->node, "coordinate_transformation_mode", "half_pixel_symmetric") ? "it centres its samples" : NULL;
}

static const char *roi_align(Speller *s) {
    drop(s, "coordinate_transformation_mode");
    return attr_is(s->node, "coordinate_transformation_mode", "half_pixel") ? "its boxes are half a pixel off" : NULL;
}

static const char *grid_sample(Speller *s) {
    if (attr_is(s->node, "mode", "cubic")) set(s, string_attr("mode", "bicubic"));
    return rank_of(s->node->in[0]) == 4 ? NULL : "it is not two-dimensional";
}

static const char *dft(Speller *s) {
    int64_t axis = -2;
    if (rank_of(s->node->in[0]) < 0 || (s->node->in[2] && !known_int(s->arena, s->node->in[2], &axis)))
        return "its axis is not known";
    set(s, int_attr("axis", axis < 0 ? axis + rank_of(s->node->in[0]) : axis));
    s->to->inputs.at[2] = NULL;
    return NULL;
}

static bool is_float8(DType dtype) { return is_float(dtype) && dtype_bits(dtype) == 8; }

static const char *cast(Speller *s) {
    if (!is_float8(dtype_of(s->node->out[0]))) drop(s, "saturate");
    if (dtype_of(s->node->out[0]) != F8E8M0) drop(s, "round_mode");
    return NULL;
}

static const char *scaled(Speller *s) {
    if (!dim_is(count_of(s->node->in[1]), 1) || attr_int(s->node, "block_size"))
        return s->opset < 13 ? "it has several scales" : NULL;
    drop(s, "axis");
    return NULL;
}

static const char *dequantize(Speller *s) {
    if (dtype_of(s->node->out[0]) == dtype_of(s->node->in[1])) drop(s, "output_dtype");
    return scaled(s);
}

/* A zero point gives the result's type too. */
static const char *quantize(Speller *s) {
    const Node *n = s->node;
    int64_t sizes[MAX_RANK];
    for (int i = 0; i < rank_of(n->in[1]); i++) sizes[i] = size_at(n->in[1], i);
    if (!n->in[2] && dtype_of(n->out[0]) != U8 && s->opset < 21 && is_static(n->in[1]))
        s->to->inputs.at[2] = zeros(s, dtype_of(n->out[0]), (Ints){sizes, rank_of(n->in[1])});
    if (s->to->inputs.at[2] || dtype_of(n->out[0]) == U8) drop(s, "output_dtype");
    if (attr_dtype(n, "precision") == dtype_of(n->in[1])) drop(s, "precision");
    cast(s);
    return scaled(s);
}

static const char *scatter(Speller *s) {
    bool extreme = attr_is(s->node, "reduction", "min") || attr_is(s->node, "reduction", "max");
    if (attr_is(s->node, "reduction", "mean")) return "it reduces by the mean";
    return extreme && s->opset < 18 ? "it reduces by min or max" : NULL;
}

static const char *mod(Speller *s) {
    return is_float(dtype_of(s->node->in[0])) && !attr_int(s->node, "fmod") ? "it floors a quotient of floats" : NULL;
}

bool may_drop_window(const Node *n) {
    Ints kernel = attr_ints(n, "kernel_shape");
    for (int64_t i = 0; attr_int(n, "ceil_mode") && i < kernel.count; i++) {
        int64_t span = (kernel.at[i] - 1) * attr_item(n, "dilations", i, 1) + 1;
        if (attr_item(n, "pads", kernel.count + i, 0) + attr_item(n, "strides", i, 1) > span) return true;
    }
    return false;
}

static const char *pool(Speller *s) {
    bool dilated = false;
    for (int64_t i = 0; i < attr_ints(s->node, "dilations").count; i++)
        dilated |= attr_item(s->node, "dilations", i, 1) != 1;
    if (!dilated) drop(s, "dilations");
    return may_drop_window(s->node) ? "its last window may start in the padding" : NULL;
}

static const char *conv_transpose(Speller *s) {
    bool implied = has_attr(s->node, "output_shape") || starts_with(attr_string(s->node, "auto_pad"), "SAME");
    return implied ? "it puts an odd pad on the other side" : NULL;
}

static const char *no_broadcast(Speller *s) {
    for (int i = 1; i < s->node->in_count; i++)
        if (!types_equal(s->node->in[0]->type, s->node->in[i]->type)) return "it broadcasts";
    return NULL;
}

static const char *scan(Speller *s) { return s->opset < 9 ? "it has no batch axis" : NULL; }

/* Its coefficients were fixed, and not at what became their defaults. */
static const char *hamming_window(Speller *s) {
    drop(s, "alpha");
    drop(s, "beta");
    bool same = (float)attr_float(s->node, "alpha") == (float)(25.0 / 46) &&
                (float)attr_float(s->node, "beta") == (float)(21.0 / 46);
    return same ? NULL : "its coefficients are not 25/46 and 21/46";
}

int identity_opset(const Type *type) { return type->optional ? 16 : type->sequence ? 14 : 1; }

/* If and Loop took sequences one opset before Identity did, but their bodies may need that. */
static const char *containers(Speller *s) {
    for (int i = 0; i < s->node->out_count; i++)
        if (identity_opset(s->node->out[i]->type) > s->opset + (s->node->body_count && s->opset == 13))
            return "it passes on a sequence or an optional";
    return NULL;
}

static const char *loop(Speller *s) {
    return s->opset < 11 && s->node->in_count < 3 ? "it carries no value" : containers(s);
}

static const char *optional_input(Speller *s) {
    return s->node->in[0] && s->node->in[0]->type->optional ? NULL : "its input is not optional";
}

/* Outputs that come all together or not at all. */
static const char *batch_norm(Speller *s) {
    if (attr_int(s->node, "training_mode")) s->to->needed_outputs = 3;
    return NULL;
}

static const char *attention(Speller *s) {
    if (s->node->in[4] || is_used(s->node->out[1]) || is_used(s->node->out[2])) s->to->needed_outputs = 3;
    return NULL;
}

enum { ALWAYS = NEWEST_OPSET + 1 };

static const struct {
    const Op *op;
    int before; /* it applies to the opsets below this */
    Adjust *adjust;
} ADJUSTMENTS[] = {
    {.op = &op_Attention, .before = ALWAYS, .adjust = attention},
    {.op = &op_AveragePool, .before = 22, .adjust = pool},
    {.op = &op_BatchNormalization, .before = ALWAYS, .adjust = batch_norm},
    {.op = &op_Cast, .before = ALWAYS, .adjust = cast},
    {.op = &op_CastLike, .before = ALWAYS, .adjust = cast},
    {.op = &op_ConvTranspose, .before = 11, .adjust = conv_transpose},
    {.op = &op_DFT, .before = 20, .adjust = dft},
    {.op = &op_DequantizeLinear, .before = ALWAYS, .adjust = dequantize},
    {.op = &op_Gemm, .before = 29, .adjust = gemm},
    {.op = &op_GridSample, .before = 20, .adjust = grid_sample},
    {.op = &op_HammingWindow, .before = 29, .adjust = hamming_window},
    {.op = &op_Hardmax, .before = 13, .adjust = softmax},
    {.op = &op_Identity, .before = 16, .adjust = containers},
    {.op = &op_If, .before = 16, .adjust = containers},
    {.op = &op_LogSoftmax, .before = 13, .adjust = softmax},
    {.op = &op_Loop, .before = 16, .adjust = loop},
    {.op = &op_LpPool, .before = 22, .adjust = pool},
    {.op = &op_Max, .before = 8, .adjust = no_broadcast},
    {.op = &op_MaxPool, .before = 22, .adjust = pool},
    {.op = &op_Mean, .before = 8, .adjust = no_broadcast},
    {.op = &op_Min, .before = 8, .adjust = no_broadcast},
    {.op = &op_Mod, .before = 28, .adjust = mod},
    {.op = &op_OptionalGetElement, .before = 18, .adjust = optional_input},
    {.op = &op_OptionalHasElement, .before = 18, .adjust = optional_input},
    {.op = &op_Pad, .before = 19, .adjust = pad},
    {.op = &op_QuantizeLinear, .before = ALWAYS, .adjust = quantize},
    {.op = &op_Reshape, .before = 14, .adjust = reshape},
    {.op = &op_Resize, .before = 19, .adjust = resize},
    {.op = &op_RoiAlign, .before = 16, .adjust = roi_align},
    {.op = &op_Scan, .before = 9, .adjust = scan},
    {.op = &op_ScatterElements, .before = 29, .adjust = scatter},
    {.op = &op_ScatterND, .before = 29, .adjust = scatter},
    {.op = &op_Slice, .before = 10, .adjust = slice},
    {.op = &op_Softmax, .before = 13, .adjust = softmax},
    {.op = &op_Split, .before = ALWAYS, .adjust = split},
    {.op = &op_Sum, .before = 8, .adjust = no_broadcast},
};

static const char *adjust(Speller *s) {
    if (starts_with(s->node->op->name, "Reduce")) return reduce(s);
    for (int i = 0; i < COUNT_OF(ADJUSTMENTS); i++)
        if (ADJUSTMENTS[i].op == s->node->op && s->opset < ADJUSTMENTS[i].before) return ADJUSTMENTS[i].adjust(s);
    return NULL;
}

/* Inputs that were attributes once. A schema that has the attribute lacks the input. */
typedef struct {
    const char *prefix; /* of the op's name */
    int input;
    const char *name;
    AttrKind kind;
} FormerAttribute;

static const FormerAttribute FORMER_ATTRIBUTES[] = {
    {.prefix = "Clip", .input = 1, .name = "min", .kind = ATTR_FLOAT},
    {.prefix = "Clip", .input = 2, .name = "max", .kind = ATTR_FLOAT},
    {.prefix = "Dropout", .input = 1, .name = "ratio", .kind = ATTR_FLOAT},
    {.prefix = "Pad", .input = 1, .name = "pads", .kind = ATTR_INTS},
    {.prefix = "Pad", .input = 2, .name = "value", .kind = ATTR_FLOAT},
    {.prefix = "Reduce", .input = 1, .name = "axes", .kind = ATTR_INTS},
    {.prefix = "Slice", .input = 1, .name = "starts", .kind = ATTR_INTS},
    {.prefix = "Slice", .input = 2, .name = "ends", .kind = ATTR_INTS},
    {.prefix = "Slice", .input = 3, .name = "axes", .kind = ATTR_INTS},
    {.prefix = "Split", .input = 1, .name = "split", .kind = ATTR_INTS},
    {.prefix = "Squeeze", .input = 1, .name = "axes", .kind = ATTR_INTS},
    {.prefix = "TopK", .input = 1, .name = "k", .kind = ATTR_INT},
    {.prefix = "Unsqueeze", .input = 1, .name = "axes", .kind = ATTR_INTS},
    {.prefix = "Upsample", .input = 1, .name = "scales", .kind = ATTR_FLOATS},
};

static bool read_as_attribute(Arena *a, const Value *v, Attr *attr) {
    if (attr->kind == ATTR_INT) return known_int(a, v, &attr->i);
    if (attr->kind == ATTR_INTS) return known_ints(a, v, &attr->ints);
    if (attr->kind == ATTR_FLOAT) return known_float(a, v, &attr->f) && attr->f == (double)(float)attr->f;
    if (is_constant(v)) attr->floats = (Floats){tensor_floats(a, v->tensor), tensor_count(v->tensor)};
    return is_constant(v);
}

static const char *move_inputs(Speller *s) {
    const Schema *schema = s->to->schema;
    for (const FormerAttribute *f = FORMER_ATTRIBUTES; f < FORMER_ATTRIBUTES + COUNT_OF(FORMER_ATTRIBUTES); f++) {
        if (!starts_with(schema->name, f->prefix) || !schema_has_attribute(schema, f->name)) continue;
        Value **input = &s->to->inputs.at[f->input];
        Attr attr = {f->name, f->kind};
        if (!*input) continue;
        if (!read_as_attribute(s->arena, *input, &attr)) return format(s->arena, "'%s' is not a constant", f->name);
        set(s, attr);
        *input = NULL;
    }
    return NULL;
}

/* Before opset 11 no axis counted from the end. */
static const char *count_axes_from_front(Speller *s) {
    const Node *n = s->node;
    int rank = rank_of(n->op == &op_Unsqueeze || n->op == &op_OneHot ? n->out[0] : n->in_count ? n->in[0] : n->out[0]);
    for (int64_t i = 0; i < s->to->attrs.count; i++) {
        Attr *attr = &s->to->attrs.at[i];
        bool list = same_text(attr->name, "axes");
        if (!list && !same_text(attr->name, "axis")) continue;
        int64_t count = list ? attr->ints.count : 1;
        int64_t *axes = list ? COPY(s->arena, int64_t, attr->ints.at, count) : &attr->i;
        if (list) attr->ints.at = axes;
        for (int64_t k = 0; k < count; k++) {
            if (axes[k] < 0 && rank < 0) return "an axis counts from the end";
            if (axes[k] < 0) axes[k] += rank;
        }
    }
    return NULL;
}

static bool is_default(Arena *a, const Attr *attr, const Attr *usual) {
    if (attr->kind == ATTR_NONE) return true;
    if (attr->kind == ATTR_DTYPE && same_text(attr->name, "stash_type")) return attr->i == F32;
    if (attr->kind == ATTR_FLOAT && usual->kind == ATTR_FLOAT) return (float)attr->f == (float)usual->f;
    return attrs_equal(a, attr, usual);
}

/* Inputs that share a type in the schema, though the core op lets them differ. */
static bool mixes_dtypes(const Spelling *spelling) {
    DType seen[COUNT_OF(spelling->schema->dtypes)] = {0};
    for (int i = 0; i < spelling->inputs.count; i++) {
        const Value *v = spelling->inputs.at[i];
        if (!v || !dtype_of(v)) continue;
        DType *first = &seen[schema_type(schema_slot(spelling->schema->inputs, i))];
        if (*first && *first != dtype_of(v)) return true;
        *first = dtype_of(v);
    }
    return false;
}

static const char *misfit(Speller *s) {
    const Spelling *to = s->to;
    for (int64_t i = 0; i < to->attrs.count; i++)
        if (!schema_has_attribute(to->schema, to->attrs.at[i].name))
            return format(s->arena, "it sets '%s'", to->attrs.at[i].name);
    for (int i = 0; i < to->inputs.count; i++)
        if (to->inputs.at[i] && !schema_slot(to->schema->inputs, i)) return format(s->arena, "it has input %d", i);
    for (int i = 0; i < s->node->out_count; i++)
        if (is_used(s->node->out[i]) && !schema_slot(to->schema->outputs, i))
            return format(s->arena, "it has output %d", i);
    return !s->node->body_count && mixes_dtypes(to) ? "its inputs differ in type" : NULL;
}

const Schema *schema_for(const Op *op, int opset) {
    if (op->flags & OP_EXTENSION) return NULL;
    if (op == &op_Resize && opset < 10) return schema_at("Upsample", opset);
    if (op == &op_ScatterElements && opset < 11) return schema_at("Scatter", opset);
    if (is_foreign(op)) return schema_at(op->name, opset);
    /* Every pass asks for every node, and nearly always about one opset. */
    static _Thread_local struct {
        int opset;
        const Schema *schema;
    } known[OP_ID_COUNT];
    if (known[op->id].opset != opset) known[op->id].schema = schema_at(op->name, opset);
    known[op->id].opset = opset;
    return known[op->id].schema;
}

const char *spell_node(Arena *a, const Node *n, int opset, Spelling *spelling) {
    Speller s = {.arena = a, .node = n, .opset = opset, .to = spelling};
    *spelling = (Spelling){schema_for(n->op, opset)};
    if (n->op->flags & OP_EXTENSION) return format(a, "ONNX has no %s", n->op->name);
    if (!spelling->schema) return format(a, "opset %d has no %s", opset, n->op->name);
    const Signature *signature = signature_of(n->graph->model, n->op);
    for (int i = 0; i < n->in_count; i++) PUSH(a, spelling->inputs, n->in[i]);
    for (int64_t i = 0; i < n->attrs.count; i++)
        if (!is_default(a, &n->attrs.at[i], &signature->defaults[i])) PUSH(a, spelling->attrs, n->attrs.at[i]);
    const char *why = adjust(&s);
    if (!why) why = move_inputs(&s);
    if (!why && opset < 11) why = count_axes_from_front(&s);
    if (!why) why = misfit(&s);
    if (why) return format(a, "%s, which %s cannot express at opset %d", why, spelling->schema->name, opset);
    while (n->op != &op_Loop && spelling->inputs.count && !spelling->inputs.at[spelling->inputs.count - 1])
        spelling->inputs.count--;
    return NULL;
}

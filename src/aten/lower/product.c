/* Products of vectors, matrices and tensors. */
#include "aten/lower/nn.h"

#include <ctype.h>

Value *linear(Builder *b, Value *x, Value *weight, Value *bias) {
    if (rank_of(x) == 2 && rank_of(weight) == 2 && is_float(dtype_of(x)) && (!bias || rank_of(bias) == 1))
        return OP(b, Gemm, x, weight, bias, ATTR("transB", 1));
    return scale_and_shift(b, MatMul(b, x, rank_of(weight) == 2 ? swap_axes(b, weight, 0, 1) : weight), NULL, bias);
}

static Value *real_matmul(Builder *b, Values in, const void *state) {
    (void)state;
    return MatMul(b, in.at[0], in.at[1]);
}

static Value *matmul(Builder *b, Value *x, Value *y) { return multilinear(b, real_matmul, VALUES(x, y), NULL); }

static Value *lower_linear(Builder *b, Call *c) {
    Value *x = arg(c, "input"), *weight = arg(c, "weight"), *bias = optional_arg(c, "bias");
    if (!is_complex(dtype_of(x))) return linear(b, x, weight, bias);
    Value *y = matmul(b, x, ATEN(b, "t", weight));
    return bias ? ATEN(b, "add.Tensor", y, bias) : y;
}

/* The row's data names the second factor. */
static Value *lower_matmul(Builder *b, Call *c) {
    DType dtype = c->row->variant ? (DType)c->row->variant : arg_dtype(c, "out_dtype");
    return matmul(b, arg_as(c, "self", dtype), arg_as(c, c->row->data, dtype));
}

static Value *vdot(Builder *b, Call *c) { return matmul(b, ATEN(b, "conj", arg(c, "self")), arg(c, "other")); }

static Value *vecdot(Builder *b, Call *c) {
    Value *products = ATEN(b, "mul.Tensor", ATEN(b, "conj", arg(c, "x")), arg(c, "y"));
    return ATEN(b, "sum.dim_IntList", products, INTS(arg_int(c, "dim")));
}

/* The row's data names the list. */
static Value *chain(Builder *b, Call *c) {
    Values factors = arg_list(c, c->row->data);
    if (!factors.count) return refuse(b, "it has no factors");
    Value *y = factors.at[0];
    for (int i = 1; i < factors.count; i++) y = matmul(b, y, factors.at[i]);
    return y;
}

static Value *outer(Builder *b, Value *x, Value *y) { return ATEN(b, "mul.Tensor", ATEN(b, "unsqueeze", x, 1), y); }
static Value *lower_outer(Builder *b, Call *c) { return outer(b, arg(c, "self"), arg(c, "vec2")); }

/* With a beta of 0, not even a NaN in `self` shows. */
static Value *accumulate(Builder *b, Call *c, Value *product) {
    double beta;
    Value *start = arg_as(c, "self", dtype_of(product));
    product = scaled_by(b, c, product, "alpha");
    if (arg_is_known(c, "beta", &beta) && beta == 0) return product;
    return ATEN(b, "add.Tensor", product, scaled_by(b, c, start, "beta"));
}

static Value *factor(Call *c, const char *name) { return arg_as(c, name, arg_dtype(c, "out_dtype")); }

static Value *addmm(Builder *b, Call *c) {
    Value *x = factor(c, "mat1"), *y = factor(c, "mat2"), *start = factor(c, "self");
    double alpha, beta;
    if (!is_float(dtype_of(x)) || !arg_is_known(c, "alpha", &alpha) || !arg_is_known(c, "beta", &beta) ||
        size_at(x, 1) == 0 || dtype_of(x) == F64)
        return accumulate(b, c, matmul(b, x, y));
    return OP(b, Gemm, x, y, beta ? start : NULL, ATTR("alpha", alpha), ATTR("beta", beta ? beta : 1));
}

static Value *addmm_activation(Builder *b, Call *c) {
    return APPLY(b, arg_bool(c, "use_gelu") ? &op_Gelu : &op_Relu, addmm(b, c));
}

static Value *addmv(Builder *b, Call *c) { return accumulate(b, c, matmul(b, arg(c, "mat"), arg(c, "vec"))); }
static Value *addr(Builder *b, Call *c) { return accumulate(b, c, outer(b, arg(c, "vec1"), arg(c, "vec2"))); }
static Value *baddbmm(Builder *b, Call *c) {
    return accumulate(b, c, matmul(b, factor(c, "batch1"), factor(c, "batch2")));
}

static Value *addbmm(Builder *b, Call *c) {
    Value *products = matmul(b, arg(c, "batch1"), arg(c, "batch2"));
    return accumulate(b, c, ATEN(b, "sum.dim_IntList", products, INTS(0), false, ATTR("dtype", dtype_of(products))));
}

/* A mixture of experts: the rows up to each offset meet one matrix, and those after the last give zeros. */
static Value *grouped_product(Builder *b, Call *c) {
    enum { MOST_GROUPS = 4096 };
    Value *x = factor(c, has_arg(c, "self") ? "self" : "input"), *start = NULL;
    Value *weights = factor(c, has_arg(c, "mat2") ? "mat2" : "weight");
    if (!has_arg(c, "offs")) return MatMul(b, x, weights);
    int64_t count = size_at(weights, 0);
    if (rank_of(x) != 2 || rank_of(weights) != 3 || count < 1 || count > MOST_GROUPS)
        return refuse(b, "it needs groups of rows, and a fixed count of matrices");
    Value *offsets = arg_as(c, "offs", I64), **parts = NEW(b->arena, Value *, count);
    for (int64_t i = 0; i < count; i++) {
        Value *end = slice_ints(b, offsets, 0, i, i + 1, 1);
        parts[i] = MatMul(b, slice_axis(b, x, 0, start, end, 1), select_index(b, weights, 0, i));
        start = end;
    }
    Value *y = concat(b, (Values){parts, (int)count}, 0), *rows = size_value(b, x, 0);
    y = OP(b, Pad, y, SIZES(b, INTS(0, 0), Sub(b, rows, size_value(b, y, 0)), 0));
    return reshape_to(b, y, SIZES(b, rows, size_value(b, weights, 2)));
}

static Value *bilinear(Builder *b, Call *c) {
    Value *weight = arg(c, "weight"), *y = arg(c, "input2");
    Value *mixed = MatMul(b, arg(c, "input1"), merge_axes(b, swap_axes(b, weight, 0, 1), 1, 3));
    mixed = split_axis(b, mixed, -1, SIZES(b, size_value(b, weight, 0), size_value(b, weight, 2)));
    Value *sums = sum_along(b, Mul(b, mixed, Unsqueeze(b, y, INTS(-2))), -1, false);
    return scale_and_shift(b, sums, NULL, optional_arg(c, "bias"));
}

static Value *trilinear(Builder *b, Call *c) {
    static const char *const names[][2] = {{"i1", "expand1"}, {"i2", "expand2"}, {"i3", "expand3"}};
    Value *product = NULL;
    ignore_args(c, "unroll_dim");
    for (int i = 0; i < 3; i++) {
        Ints axes = arg_ints(c, names[i][1]);
        Value *x = axes.count ? Unsqueeze(b, arg(c, names[i][0]), axes) : arg(c, names[i][0]);
        product = product ? Mul(b, product, x) : x;
    }
    return reduce_axes(b, &op_ReduceSum, product, arg_ints(c, "sumdim"), false);
}

/* `x` as a matrix whose columns run over `axes`; the sizes of the other axes go to `rest`. */
static Value *as_rows(Builder *b, Value *x, Ints axes, Value **rest) {
    int64_t perm[2 * MAX_RANK], kept = 0;
    bool summed[MAX_RANK] = {0};
    if (axes.count > rank_of(x)) return *rest = refuse(b, "it names more axes than a factor has");
    for (int i = 0; i < axes.count; i++) summed[wrap_axis(b, axes.at[i], rank_of(x))] = true;
    for (int i = 0; i < rank_of(x); i++)
        if (!summed[i]) perm[kept++] = i;
    for (int i = 0; i < axes.count; i++) perm[kept + i] = axes.at[i];
    x = permute(b, x, (Ints){perm, kept + axes.count});
    *rest = sizes_value(b, x, 0, kept);
    return merge_axes(b, merge_axes(b, x, kept, kept + axes.count), 0, kept);
}

/* An axis of size 1 broadcasts against its partner. */
static Value *contract(Builder *b, Values in, const void *state) {
    const Ints *axes = state;
    Value *x = in.at[0], *y = in.at[1], *left, *right;
    if (axes[0].count != axes[1].count) return refuse(b, "its lists of axes differ in length");
    for (int i = 0; i < axes[0].count; i++) {
        bool x_single = size_at(x, axes[0].at[i]) == 1, y_single = size_at(y, axes[1].at[i]) == 1;
        if (y_single && !x_single) x = sum_along(b, x, axes[0].at[i], true);
        if (x_single && !y_single) y = sum_along(b, y, axes[1].at[i], true);
    }
    x = as_rows(b, x, axes[0], &left);
    y = as_rows(b, y, axes[1], &right);
    return reshape_to(b, MatMul(b, x, swap_axes(b, y, 0, 1)), SIZES(b, left, right));
}

static Value *tensordot(Builder *b, Call *c) {
    Ints axes[] = {arg_ints(c, "dims_self"), arg_ints(c, "dims_other")};
    return multilinear(b, contract, VALUES(arg(c, "self"), arg(c, "other")), axes);
}

static Value *inner(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *y = arg(c, "other");
    if (!rank_of(x) || !rank_of(y)) return ATEN(b, "mul.Tensor", x, y);
    Ints axes[] = {INTS(-1), INTS(-1)};
    return multilinear(b, contract, VALUES(x, y), axes);
}

static Value *real_kron(Builder *b, Values in, const void *state) {
    (void)state;
    int rank = (int)max_int(rank_of(in.at[0]), rank_of(in.at[1]));
    Value *x = pad_rank_front(b, in.at[0], rank), *y = pad_rank_front(b, in.at[1], rank);
    Value *sizes = Mul(b, shape_value(b, x), shape_value(b, y));
    for (int i = rank - 1; i >= 0; i--) {
        x = Unsqueeze(b, x, INTS(i + 1));
        y = Unsqueeze(b, y, INTS(i));
    }
    return reshape_to(b, ATEN(b, "mul.Tensor", x, y), sizes);
}

static Value *kron(Builder *b, Call *c) {
    return multilinear(b, real_kron, VALUES(arg(c, "self"), arg(c, "other")), NULL);
}

static Value *real_cross(Builder *b, Values in, const void *state) {
    Attr axis = ATTR("axis", *(const int *)state);
    Value *next = constant_ints(b, INTS(1, 2, 0)), *last = constant_ints(b, INTS(2, 0, 1)), *x = in.at[0],
          *y = in.at[1];
    return Sub(b, Mul(b, OP(b, Gather, x, next, axis), OP(b, Gather, y, last, axis)),
               Mul(b, OP(b, Gather, x, last, axis), OP(b, Gather, y, next, axis)));
}

/* Without an axis, it takes the first of size 3. */
static Value *cross(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    int axis = arg_axis(c, "dim", rank_of(x));
    while (!has_arg(c, "dim") && axis < rank_of(x) && size_at(x, axis) != 3) axis++;
    return multilinear(b, real_cross, VALUES(x, arg(c, "other")), &axis);
}

/* An einsum's axes are labels: a letter's code, or below MAX_RANK for an ellipsis's axes, counted from the end. */
enum { LABEL_COUNT = 128 };

typedef struct {
    int count;
    uint8_t at[MAX_RANK];
} Labels;

static Labels read_labels(Builder *b, const char *text, size_t size, int rank, int ellipsis) {
    Labels labels = {0};
    int letters = 0;
    for (size_t i = 0; i < size; i++) letters += isalpha((unsigned char)text[i]) != 0;
    if (rank >= 0) ellipsis = rank - letters;
    for (size_t i = 0; i < size; i++) {
        for (; text[i] == '.' && ellipsis > 0 && labels.count < MAX_RANK; ellipsis--)
            labels.at[labels.count++] = ellipsis - 1;
        if (isalpha((unsigned char)text[i]) && labels.count < MAX_RANK) labels.at[labels.count++] = text[i];
    }
    if (rank >= 0 && labels.count != rank)
        fail(b->cx, BAD_INPUT, "the equation does not fit an operand of %d axes", rank);
    return labels;
}

/* An equation in the one form that every runtime reads alike: explicit, lower case, and with nothing to broadcast. */
typedef struct {
    Text text;
    char letters[LABEL_COUNT];
    int letter_count, ellipsis;
    int uses[LABEL_COUNT];
    bool wide[LABEL_COUNT];
} Equation;

static void write_label(Builder *b, Equation *e, int label) {
    if (!e->letters[label] && e->letter_count == 26) refuse(b, "the equation has more than 26 axes");
    if (!e->letters[label]) e->letters[label] = (char)('a' + e->letter_count++ % 26);
    text_add(&e->text, "%c", e->letters[label]);
}

static void write_result(Builder *b, Equation *e, const char *arrow) {
    text_add(&e->text, "->");
    Labels given = arrow ? read_labels(b, arrow, strlen(arrow), -1, e->ellipsis) : (Labels){0};
    for (int i = 0; i < given.count; i++) write_label(b, e, given.at[i]);
    for (int label = e->ellipsis - 1; !arrow && label >= 0; label--) write_label(b, e, label);
    for (int label = 'A'; !arrow && label <= 'z'; label++)
        if (e->uses[label] == 1) write_label(b, e, label);
}

static Value *real_einsum(Builder *b, Values in, const void *state) {
    const char *text = state;
    Equation e = {.text = {.arena = b->arena}};
    Labels *labels = NEW(b->arena, Labels, in.count);
    Value **operands = COPY(b->arena, Value *, in.at, in.count);
    for (int k = 0; k < in.count; k++) {
        size_t size = strcspn(text, ",-");
        labels[k] = read_labels(b, text, size, rank_of(in.at[k]), 0);
        text += size + (text[size] == ',');
        for (int i = 0; i < labels[k].count; i++) {
            int label = labels[k].at[i];
            e.uses[label]++;
            e.wide[label] |= size_at(in.at[k], i) != 1;
            if (label < MAX_RANK) e.ellipsis = (int)max_int(e.ellipsis, label + 1);
        }
    }
    for (int k = 0; k < in.count; k++) {
        text_add(&e.text, "%s", k ? "," : "");
        for (int i = 0; i < labels[k].count; i++) {
            if (e.wide[labels[k].at[i]] && size_at(in.at[k], i) == 1)
                operands[k] = Squeeze(b, operands[k], INTS(i - labels[k].count));
            else
                write_label(b, &e, labels[k].at[i]);
        }
    }
    write_result(b, &e, strchr(text, '>'));
    return OP(b, Einsum, ((Values){operands, in.count}), ATTR("equation", text_of(&e.text)));
}

static Value *einsum(Builder *b, Call *c) {
    Values given = arg_list(c, "tensors");
    Value **operands = NEW(b->arena, Value *, given.count);
    DType dtype = BOOL;
    ignore_args(c, "path");
    for (int i = 0; i < given.count; i++) dtype = promote_types(dtype, dtype_of(given.at[i]));
    for (int i = 0; i < given.count; i++) operands[i] = convert_to(b, given.at[i], dtype);
    return multilinear(b, real_einsum, (Values){operands, given.count}, arg_string(c, "equation"));
}

const Lowering product_lowerings[] = {
    {.calls = "linear", .lower = lower_linear, .flags = TAKES_COMPLEX},
    {.calls = "matmul linalg_matmul", .lower = lower_matmul, .flags = TAKES_COMPLEX, .data = "other"},
    {.calls = "mm bmm", .lower = lower_matmul, .flags = TAKES_COMPLEX, .data = "mat2"},
    {.calls = "_int_mm", .lower = lower_matmul, .variant = I32, .data = "mat2"},
    {.calls = "mv", .lower = lower_matmul, .flags = TAKES_COMPLEX, .data = "vec"},
    {.calls = "dot", .lower = lower_matmul, .flags = TAKES_COMPLEX, .data = "tensor"},
    {.calls = "vdot", .lower = vdot, .flags = TAKES_COMPLEX},
    {.calls = "linalg_vecdot", .lower = vecdot, .flags = TAKES_COMPLEX},
    {.calls = "linalg_multi_dot", .lower = chain, .flags = TAKES_COMPLEX, .data = "tensors"},
    {.calls = "chain_matmul", .lower = chain, .flags = TAKES_COMPLEX, .data = "matrices"},
    {.calls = "outer ger", .lower = lower_outer, .flags = TAKES_COMPLEX},
    {.calls = "addmm", .lower = addmm, .flags = TAKES_COMPLEX},
    {.calls = "_addmm_activation", .lower = addmm_activation},
    {.calls = "addmv", .lower = addmv, .flags = TAKES_COMPLEX},
    {.calls = "addr", .lower = addr, .flags = TAKES_COMPLEX},
    {.calls = "baddbmm", .lower = baddbmm, .flags = TAKES_COMPLEX},
    {.calls = "addbmm", .lower = addbmm, .flags = TAKES_COMPLEX},
    {.calls = "_grouped_mm transformers::grouped_mm_fallback", .lower = grouped_product},
    {.calls = "bilinear", .lower = bilinear},
    {.calls = "_trilinear", .lower = trilinear},
    {.calls = "tensordot", .lower = tensordot, .flags = TAKES_COMPLEX},
    {.calls = "inner", .lower = inner, .flags = TAKES_COMPLEX},
    {.calls = "kron", .lower = kron, .flags = TAKES_COMPLEX},
    {.calls = "cross linalg_cross", .lower = cross, .flags = TAKES_COMPLEX},
    {.calls = "einsum", .lower = einsum, .flags = TAKES_COMPLEX},
    {0},
};

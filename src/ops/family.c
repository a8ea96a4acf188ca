#include "ops/family.h"

/* Any dtype of that width would do: such elements are only ever copied. */
static const DType DIM_DTYPE = C128;
_Static_assert(sizeof(Dim) == sizeof(double[2]), "a Dim travels as one element of DIM_DTYPE");

int need_node_axis(Infer *s) { return need_axis(s, attr_int(s->node, "axis"), rank_of(s->in[0])); }

bool need_axes(Infer *s, const Value *v, int rank, Ints *axes) {
    Ints given;
    if (known_axes(s->scratch, v, rank, axes)) return true;
    if (!known_ints(s->scratch, v, &given)) return false;
    for (int64_t i = 0; i < given.count; i++) need_axis(s, given.at[i], rank);
    return reject(s, "an axis is listed twice");
}

bool need_vector(Infer *s, int input) {
    const Value *v = s->in[input];
    return REQUIRE(s, !v || rank_of(v) <= 1, "input '%s' must be a vector", input_name(s, input));
}

bool need_scalar(Infer *s, int input) {
    const Value *v = s->in[input];
    return REQUIRE(s, !v || !dim_differs(count_of(v), dim_of(1)), "input '%s' must be one number",
                   input_name(s, input));
}

bool need_least_rank(Infer *s, int input, int rank) {
    return REQUIRE(s, rank_of(s->in[input]) >= rank, "input '%s' needs a rank of %d or more", input_name(s, input),
                   rank);
}

bool need_matrix(Infer *s, Dim rows_and_columns[static 2]) {
    const Value *x = s->in[0];
    for (int i = 0; i < 2; i++) rows_and_columns[i] = dim_at(x, i);
    return REQUIRE(s, rank_of(x) == 2 || rank_of(x) == UNKNOWN_RANK, "the input must be a matrix");
}

bool need_choice(Infer *s, const char *attr, const char *choices) {
    const char *given = attr_string(s->node, attr);
    bool listed = !strchr(given, '|') && strstr(format(s->scratch, "|%s|", choices), format(s->scratch, "|%s|", given));
    return REQUIRE(s, listed, "%s is '%s', not one of %s", attr, given, choices);
}

static bool is_number(DType dtype) { return is_float(dtype) || is_integer(dtype) || dtype == BOOL; }

bool need_number_dtype(Infer *s, const char *attr, DType otherwise) {
    DType dtype = attr_dtype(s->node, attr) ? attr_dtype(s->node, attr) : otherwise;
    s->out[0].dtype = dtype;
    return REQUIRE(s, !dtype || is_number(dtype), "%s cannot be %s", attr, dtype_name(dtype));
}

Dim scalar_dim(Infer *s, int input) {
    DimList list;
    bool known = need_scalar(s, input) && known_dims(s->scratch, s->in[input], &list);
    return known ? list.at[0] : dim_unknown();
}

bool need_sizes(Infer *s, int input, Dims *sizes) {
    Dim count = count_of(s->in[input]);
    DimList list;
    if (!need_vector(s, input) || !dim_is_static(count)) return false;
    if (count.value > MAX_RANK) set_rank(s, 0, count.value);
    if (count.value > MAX_RANK || !known_dims(s->scratch, s->in[input], &list)) return false;
    sizes->rank = (int)list.count;
    for (int i = 0; i < sizes->rank; i++) sizes->at[i] = list.at[i];
    return true;
}

void set_shape_but(Infer *s, int output, int axis, Dim size) {
    Dims dims = dims_of(s->in[0]);
    dims.at[axis] = size;
    set_dims(s, output, &dims);
}

void set_static_shape(Infer *s, int output, Ints sizes) {
    Dim *dims = NEW(s->scratch, Dim, sizes.count);
    for (int64_t i = 0; i < sizes.count; i++) dims[i] = dim_of(sizes.at[i]);
    set_shape(s, output, sizes.count, dims);
}

void along_axis_shape(Infer *s) {
    need_node_axis(s);
    same_shape(s);
}

Type common_type(Infer *s, const Type *a, const Type *b) {
    const Type *known = a->dtype ? a : b;
    if (a->dtype && b->dtype && (a->dtype != b->dtype || a->sequence != b->sequence))
        reject(s, "a value cannot be both %s and %s", type_text(s->scratch, a), type_text(s->scratch, b));
    int rank = a->rank == b->rank ? a->rank : UNKNOWN_RANK;
    Dim *dims = NEW(s->scratch, Dim, MAX_RANK);
    for (int i = 0; i < rank; i++) dims[i] = dim_equal(a->dims[i], b->dims[i]) ? a->dims[i] : dim_unknown();
    return (Type){.dtype = known->dtype,
                  .rank = rank,
                  .dims = dims,
                  .sequence = known->sequence,
                  .optional = a->optional || b->optional,
                  .opaque = known->opaque};
}

Type item_type(Infer *s, const Type *sequence) {
    Dim *dims = NEW(s->scratch, Dim, MAX_RANK);
    for (int i = 0; i < sequence->rank; i++)
        dims[i] = dim_is_anonymous(sequence->dims[i]) ? dim_unknown() : sequence->dims[i];
    return tensor_type(sequence->dtype, sequence->rank, dims);
}

static bool is_small_integer(Arena *a, const Type *t, Ints *sizes) {
    if ((!is_integer(t->dtype) && t->dtype != BOOL) || t->dtype == U64 || !type_is_static(t)) return false;
    int64_t *at = NEW(a, int64_t, t->rank);
    for (int i = 0; i < t->rank; i++) at[i] = t->dims[i].value;
    *sizes = (Ints){at, t->rank};
    int64_t count = checked_count(*sizes);
    return count >= 0 && count <= MAX_ELEMENTS && (count || t->rank == 1);
}

bool elements_tensor(Infer *s, const Value *v, Tensor *t) {
    Ints sizes;
    DimList list;
    if (failed(s->model->cx) || !is_small_integer(s->scratch, v->type, &sizes) || !known_dims(s->scratch, v, &list))
        return false;
    *t = tensor_over(DIM_DTYPE, sizes, list.at);
    return true;
}

void set_elements_tensor(Infer *s, int output, const Tensor *t) {
    set_elements(s, output, tensor_elements(s->scratch, t, DIM_DTYPE));
}

bool carries_elements(Infer *s, int output, Ints *sizes) {
    return !failed(s->model->cx) && is_small_integer(s->scratch, &s->out[output], sizes);
}

Around around_axis(const Tensor *t, int axis) {
    return (Around){.outer = checked_count((Ints){t->sizes, axis}),
                    .size = t->sizes[axis],
                    .inner = checked_count((Ints){t->sizes + axis + 1, t->rank - axis - 1})};
}

static Tensor resized(Arena *a, const Tensor *t, int axis, int64_t size) {
    Tensor shape = *t;
    shape.sizes[axis] = size;
    return tensor_new(a, t->dtype, tensor_sizes(&shape));
}

Tensor concatenated(Arena *keep, Arena *scratch, const Tensor *const *parts, int64_t count, int axis) {
    int64_t total = 0;
    for (int64_t i = 0; i < count; i++) total += parts[i]->sizes[axis];
    Tensor result = resized(keep, parts[0], axis, total);
    Around whole = around_axis(&result, axis);
    int64_t block = whole.inner * (int64_t)dtype_size(result.dtype);
    uint8_t *to = tensor_buffer(&result);
    for (int64_t i = 0; i < count; i++) {
        if (!tensor_count(parts[i])) continue;
        ArenaMark mark = arena_mark(scratch);
        int64_t run = parts[i]->sizes[axis] * block;
        const uint8_t *from = tensor_elements(scratch, parts[i], result.dtype);
        for (int64_t k = 0; k < whole.outer; k++) memcpy(to + k * total * block, from + k * run, (size_t)run);
        to += run;
        arena_rewind(scratch, mark);
    }
    return result;
}

/* How many positions from `first` on follow one another, or are all fill. */
static int64_t run_length(Ints positions, int64_t first) {
    int64_t length = 1, step = positions.at[first] >= 0;
    while (first + length < positions.count && positions.at[first + length] == positions.at[first] + length * step)
        length++;
    return length;
}

/* Rows of a table are read where they lie, so that the rest of it is never touched. */
static void take_rows(Arena *scratch, const Tensor *t, int axis, Ints positions, uint8_t *to) {
    for (int64_t i = 0; i < positions.count; i++) {
        Tensor row = tensor_slice(scratch, t, axis, positions.at[i], 1, 1);
        tensor_read(scratch, &row, t->dtype, to + i * tensor_count(&row) * (int64_t)dtype_size(t->dtype));
    }
}

Tensor taken(Arena *keep, Arena *scratch, const Tensor *t, int axis, Ints positions, const void *fill) {
    enum { LONG_ROW = 32 };
    Tensor result = resized(keep, t, axis, positions.count);
    Around shape = around_axis(t, axis);
    uint8_t *to = tensor_buffer(&result);
    if (!tensor_count(&result)) return result;
    if (!fill && shape.outer == 1 && shape.inner >= LONG_ROW) {
        take_rows(scratch, t, axis, positions, to);
        return result;
    }
    const uint8_t *from = tensor_elements(scratch, t, t->dtype);
    int64_t block = shape.inner * (int64_t)dtype_size(t->dtype);
    for (int64_t k = 0; k < shape.outer; k++, from += shape.size * block) {
        for (int64_t i = 0, length; i < positions.count; i += length, to += length * block) {
            length = run_length(positions, i);
            if (positions.at[i] >= 0 &&
                length * block == sizeof(float)) /* With a constant size, the copy is one move. */
                memcpy(to, from + positions.at[i] * block, sizeof(float));
            else if (positions.at[i] >= 0)
                memcpy(to, from + positions.at[i] * block, (size_t)(length * block));
            else
                convert_elements(t->dtype, to, t->dtype, fill, 0, length * shape.inner);
        }
    }
    return result;
}

bool wrap_index(Eval *e, int64_t *index, int64_t size) {
    if (*index < -size || *index >= size)
        return eval_fail(e, "index %" PRId64 " is out of range for a size of %" PRId64, *index, size);
    if (*index < 0) *index += size;
    return true;
}

bool need_numbers(Eval *e, DType dtype) {
    return is_number(dtype) ||
           fail(e->cx, UNSUPPORTED, "it is evaluated on numbers only, not on %s", dtype_name(dtype));
}

bool need_runner(Eval *e) { return e->runner || fail(e->cx, UNSUPPORTED, "it is evaluated only while a model runs"); }

Tensor *out_items(Eval *e, int output, int64_t count) {
    Tensor *items = NEW(e->keep, Tensor, count);
    e->out[output] = (Tensor){
        .dtype = e->out[output].dtype, .home = e->keep, .form = FORM_SEQUENCE, .items = items, .item_count = count};
    return items;
}

Value *at_least_f32(Builder *b, Value *x) {
    return is_float(dtype_of(x)) && dtype_bits(dtype_of(x)) < 32 ? cast_to(b, x, F32) : x;
}

Value *as_result(Builder *b, const Node *n, Value *x) { return cast_to(b, x, dtype_of(n->out[0])); }

Value *as_scalar(Builder *b, Value *x) { return rank_of(x) == 0 ? x : reshape_ints(b, x, (Ints){0}); }

Value *index_along(Builder *b, Value *x, int axis) {
    return pad_rank_back(b, iota(b, size_value(b, x, axis)), rank_of(x) - axis);
}

Value *fit_axis(Builder *b, Value *x, int64_t axis, Value *size) {
    Value *padded = OP(b, Pad, x, SIZES(b, 0, Sub(b, size, size_value(b, x, axis))), NULL, INTS(axis));
    return types_equal(padded->type, x->type) ? x : padded;
}

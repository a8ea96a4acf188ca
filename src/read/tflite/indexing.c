/* Operators that read or write at computed places. */
#include "read/tflite/translate.h"

#include <float.h>

static Value *gather(Builder *b, Operator *o) {
    Value *x = input(o, 0), *places = input(o, 1);
    int axis = axis_of(b, option(o, "axis"), rank_of(x));
    int64_t batches = option(o, "batch_dims") + (option(o, "batch_dims") < 0 ? rank_of(places) : 0);
    if (!batches)
        return OP(b, Gather, x, dtype_of(places) == I32 ? places : cast_to(b, places, I64), ATTR("axis", axis));
    if (batches < 0 || batches > min_int(axis, rank_of(places))) return invalid_node(b, "it has too many batch axes");
    Value *y = OP(b, GatherND, move_axis(b, x, axis, batches), Unsqueeze(b, cast_to(b, places, I64), INTS(-1)),
                  ATTR("batch_dims", batches));
    for (int64_t i = 0; i < axis - batches; i++) y = move_axis(b, y, rank_of(places) + i, batches + i);
    return y;
}

static Value *gather_nd(Builder *b, Operator *o) { return OP(b, GatherND, input(o, 0), index_input(o, 1)); }
static Value *look_up(Builder *b, Operator *o) { return OP(b, Gather, input(o, 1), input(o, 0)); }
static Value *places_of_true(Builder *b, Operator *o) { return swap_axes(b, OP(b, NonZero, input(o, 0)), 0, 1); }

/* Updates for one place add up. */
static Value *scatter_nd(Builder *b, Operator *o) {
    Value *updates = input(o, 1);
    DType dtype = dtype_of(updates) == BOOL ? I32 : dtype_of(updates);
    Value *sums = OP(b, ScatterND, filled(b, dtype, index_input(o, 2), 0), index_input(o, 0),
                     cast_to(b, updates, dtype), ATTR("reduction", "add"));
    return cast_to(b, sums, dtype_of(updates));
}

static Value *sparse_to_dense(Builder *b, Operator *o) {
    Value *places = pad_rank_back(b, index_input(o, 0), 2);
    return OP(b, ScatterND, Expand(b, input(o, 3), index_input(o, 1)), places,
              Expand(b, input(o, 2), sizes_value(b, places, 0, 1)));
}

static Value *neutral_value(Builder *b, const Op *op, DType dtype) {
    if (op == &op_Add || op == &op_Mul) return scalar_int(b, dtype, op == &op_Mul);
    if (is_float(dtype)) return scalar_float(b, dtype, op == &op_Max ? -FLT_MAX : FLT_MAX);
    return scalar_int(b, dtype, op == &op_Max ? INT32_MIN : INT32_MAX);
}

/* A negative segment is left out, by way of one more row. Without a count, the last segment is the highest. */
static Value *reduce_segments(Builder *b, Operator *o) {
    const Op *op = o->row->op;
    Value *x = input(o, 0), *ids = index_input(o, 1), *given = optional_input(o, 2);
    Value *count = given ? reshape_ints(b, cast_to(b, given, I64), (Ints){0})
                         : Add(b, reduce_axes(b, &op_ReduceMax, ids, INTS(0), false), 1);
    if (rank_of(ids) > rank_of(x)) return invalid_node(b, "its segments have more axes than its data");
    Value *first = Expand(b, neutral_value(b, op, dtype_of(x)),
                          SIZES(b, Add(b, count, 1), sizes_value(b, x, rank_of(ids), rank_of(x))));
    Value *places = Unsqueeze(b, Where(b, Less(b, ids, 0), count, ids), INTS(-1));
    const char *how = op == &op_Add ? "add" : op == &op_Mul ? "mul" : op == &op_Max ? "max" : "min";
    return slice_ints(b, OP(b, ScatterND, first, places, x, ATTR("reduction", how)), 0, 0, -1, 1);
}

/* The starts are moved so that the update fits. */
static Value *update_slice(Builder *b, Operator *o) {
    Value *x = input(o, 0), *update = ranked_input(o, 1, rank_of(x), rank_of(x)), *given = index_input(o, 2);
    Value *room = Sub(b, shape_value(b, x), shape_value(b, update)), *starts = Min(b, Max(b, given, 0), room);
    int shorter = 0, axis = 0;
    for (int i = 0; i < rank_of(x); i++)
        if (!dim_equal(dim_at(x, i), dim_at(update, i)) && !shorter++) axis = i;
    if (!shorter) return update;
    if (shorter == 1) {
        Value *places = Add(b, iota(b, size_value(b, update, axis)), select_index(b, starts, 0, axis));
        return OP(b, ScatterElements, x, Expand(b, along_axis(b, places, axis, rank_of(x)), shape_value(b, update)),
                  update, ATTR("axis", axis));
    }
    Value *is_inside = scalar_int(b, BOOL, 1);
    for (int i = 0; i < rank_of(x); i++) {
        if (dim_equal(dim_at(x, i), dim_at(update, i))) continue;
        Value *places = Sub(b, iota(b, size_value(b, x, i)), select_index(b, starts, 0, i));
        Value *nearest = Min(b, Max(b, places, 0), Sub(b, size_value(b, update, i), 1));
        is_inside = And(b, is_inside, along_axis(b, Equal(b, places, nearest), i, rank_of(x)));
        update = OP(b, Gather, update, nearest, ATTR("axis", i));
    }
    return Where(b, is_inside, update, x);
}

static Value *one_hot(Builder *b, Operator *o) {
    Value *ids = index_input(o, 0), *classes = iota(b, reshape_ints(b, index_input(o, 1), (Ints){0}));
    int axis = axis_of(b, option(o, "axis"), rank_of(ids) + 1);
    return Where(b, Equal(b, Unsqueeze(b, ids, INTS(axis)), along_axis(b, classes, axis, rank_of(ids) + 1)),
                 input(o, 2), input(o, 3));
}

/* Without a matrix, the rest is zeros. */
static Value *set_diagonal(Builder *b, Operator *o) {
    Value *x = o->node->in_count > 1 ? ranked_input(o, 0, 2, MAX_RANK) : NULL,
          *diagonal = ranked_input(o, x != NULL, 1, MAX_RANK - 1);
    Value *length = size_value(b, diagonal, -1), *rows = x ? size_value(b, x, -2) : length,
          *columns = x ? size_value(b, x, -1) : length;
    Value *row = pad_along(b, diagonal, rank_of(diagonal) - 1, scalar_int(b, I64, 0), Sub(b, columns, length), 0);
    Value *is_on_it = Equal(b, Unsqueeze(b, iota(b, rows), INTS(1)), iota(b, columns));
    return Where(b, is_on_it, Unsqueeze(b, row, INTS(-2)), x ? x : scalar_int(b, dtype_of(row), 0));
}

static Value *top_k(Builder *b, Operator *o) {
    Values top = OUTPUTS(b, 2, TopK, input(o, 0), reshape_ints(b, index_input(o, 1), INTS(1)));
    o->results[1] = cast_to(b, top.at[1], output_dtype(o, 1));
    return top.at[0];
}

static Value *unique(Builder *b, Operator *o) {
    Values found = OUTPUTS(b, 4, Unique, input(o, 0), ATTR("sorted", 0));
    o->results[1] = cast_to(b, found.at[2], output_dtype(o, 1));
    return found.at[0];
}

const Translation index_translations[] = {
    {.name = "DYNAMIC_UPDATE_SLICE", .build = update_slice},
    {.name = "EMBEDDING_LOOKUP", .build = look_up},
    {.name = "GATHER", .build = gather},
    {.name = "GATHER_ND", .build = gather_nd},
    {.name = "MATRIX_DIAG", .build = set_diagonal},
    {.name = "MATRIX_SET_DIAG", .build = set_diagonal},
    {.name = "ONE_HOT", .build = one_hot},
    {.name = "SCATTER_ND", .build = scatter_nd},
    {.name = "SEGMENT_SUM", .build = reduce_segments, .op = &op_Add},
    {.name = "SPARSE_TO_DENSE", .build = sparse_to_dense},
    {.name = "TOPK_V2", .build = top_k},
    {.name = "UNIQUE", .build = unique},
    {.name = "UNSORTED_SEGMENT_MAX", .build = reduce_segments, .op = &op_Max},
    {.name = "UNSORTED_SEGMENT_MIN", .build = reduce_segments, .op = &op_Min},
    {.name = "UNSORTED_SEGMENT_PROD", .build = reduce_segments, .op = &op_Mul},
    {.name = "UNSORTED_SEGMENT_SUM", .build = reduce_segments, .op = &op_Add},
    {.name = "WHERE", .build = places_of_true},
    {0},
};

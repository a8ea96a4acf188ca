/* Gathers and scatters. The one layer that reads at computed places is GridSample. */
#include "ops/family.h"
#include "ops/query/size_table.h"
#include "passes/legalize/scatter_rows.h"
#include "passes/rewrites/scatters.h"
#include "passes/simplify/simplify.h"
#include "write/ncnn/rules.h"

/* A coordinate, scaled to lie between -1 and 1, still names its element in a row this long. */
enum { LONGEST_ROW = 1 << 20, FOLDED_ROW = 1 << 12, MOST_SAMPLED = 1 << 24, LARGE_SIZE = 2048 };
enum { FEWEST_COLUMNS = 16, MOST_RUNS = 8 };

static Value *flattened(Builder *b, Value *x) {
    return merge_axes(b, pad_rank_front(b, x, 1), 0, max_int(rank_of(x), 1));
}

static Value *coordinate(Builder *b, Value *index, Value *size) {
    Value *half_step = Reciprocal(b, as_index(b, size));
    return Add(b, Mul(b, index, Mul(b, half_step, 2)), Sub(b, half_step, 1));
}

static Dim large_size(void *state, Dim symbol) {
    (void)state;
    return dim_of(min_int(symbol.expr->bounds.max, LARGE_SIZE));
}

/* `rows[:, places]` of a matrix, with a vector of f64 places. A row that is likely to be long is folded into an image,
 * and the file fails on one that is too long for its form. */
static Value *sample_columns(Builder *b, Value *rows, Value *places) {
    Dim length = dim_at(rows, 1);
    Value *image = Unsqueeze(b, rows, INTS(0, 2)), *grid;
    bool folds = !dim_at_most(dim_substitute(length, large_size, NULL), dim_of(LONGEST_ROW));
    if (dim_less(dim_of(MOST_SAMPLED), length)) return refuse(b, "%s", TOO_WIDE);
    require_not_negative(b->model, dim_sub(dim_of(folds ? MOST_SAMPLED : LONGEST_ROW), length));
    if (folds) {
        Value *count = size_value(b, rows, 1), *height = Div(b, Add(b, count, FOLDED_ROW - 1), (int)FOLDED_ROW);
        image = OP(b, Pad, image, SIZES(b, 0, Sub(b, Mul(b, height, (int)FOLDED_ROW), count)), NULL, INTS(3));
        image = reshape_to(b, image, SIZES(b, sizes_value(b, image, 0, 2), height, (int)FOLDED_ROW));
        Value *row = Floor(b, Mul(b, places, 1.0 / FOLDED_ROW)), *column = Sub(b, places, Mul(b, row, (int)FOLDED_ROW));
        grid = stack(
            b, VALUES(coordinate(b, column, size_value(b, image, 3)), coordinate(b, row, size_value(b, image, 2))), 1);
    } else {
        grid = OP(b, Pad, Unsqueeze(b, coordinate(b, places, size_value(b, rows, 1)), INTS(1)), INTS(0, 0, 0, 1));
    }
    Value *fixed = as_constant(b, grid);
    Value *y = OP(b, GridSample, is_float(dtype_of(rows)) ? image : as_index(b, image),
                  pad_rank_front(b, fixed ? fixed : grid, 4), ATTR("mode", "nearest"), ATTR("padding_mode", "border"));
    return cast_to(b, Squeeze(b, y, INTS(0, 2)), dtype_of(rows));
}

/* With the axis as an image's height, no element has to be transposed. That repays a grid of all the columns where
 * several channels share it, and most rows are read. */
static bool samples_rows(const Value *x, const Value *places, int axis) {
    Dim columns = product_between(x, axis + 1, rank_of(x));
    return is_float(dtype_of(x)) && !is_constant(x) && dim_at_most(dim_of(2), product_between(x, 0, axis)) &&
           dim_is_static(columns) && columns.value >= FEWEST_COLUMNS && columns.value <= LONGEST_ROW &&
           dim_at_most(dim_at(x, axis), dim_of(LONGEST_ROW)) &&
           dim_at_most(dim_at(x, axis), dim_times(count_of(places), 2));
}

static Value *sample_rows(Builder *b, Value *x, Value *places, int axis) {
    Value *image = Unsqueeze(b, merge_axes(b, merge_axes(b, x, axis + 1, rank_of(x)), 0, axis), INTS(0));
    Value *width = size_value(b, image, 3);
    Value *across =
        OP(b, Pad, Unsqueeze(b, coordinate(b, as_index(b, iota(b, width)), width), INTS(1)), INTS(0, 0, 0, 1));
    Value *down =
        Mul(b, Unsqueeze(b, coordinate(b, places, size_value(b, image, 2)), INTS(1)),
            reshape_ints(b, Expand(b, as_index(b, constant_ints(b, INTS(0, 1))), shape_value(b, across)), INTS(-1)));
    Value *grid =
        reshape_to(b, Add(b, down, reshape_ints(b, across, INTS(-1))), SIZES(b, 1, size_value(b, places, 0), width, 2));
    return OP(b, GridSample, image, grid, ATTR("mode", "nearest"), ATTR("padding_mode", "border"));
}

/* The result has its elements in the right order, but not yet its shape. */
static Value *gather_by_sampling(Builder *b, Value *x, Value *indices, int axis) {
    int last = rank_of(x) - 1;
    Value *places = as_index(b, flattened(b, indices));
    if (interval_of(b->arena, indices).min < 0)
        places =
            Add(b, places, Mul(b, as_index(b, Greater(b, Neg(b, places), 0)), as_index(b, size_value(b, x, axis))));
    if (samples_rows(x, places, axis)) return sample_rows(b, x, places, axis);
    Value *moved = move_axis(b, x, axis, last), *rows = merge_axes(b, Unsqueeze(b, moved, INTS(0)), 0, last + 1);
    Value *fixed = as_constant(b, rows), *y = sample_columns(b, fixed ? fixed : rows, places);
    return move_axis(b, reshape_to(b, y, SIZES(b, sizes_value(b, moved, 0, last), size_value(b, places, 0))), last,
                     axis);
}

/* The layer reflects only twice, and rounds a tie up where the source takes the even neighbour. So the grid is
 * reflected into the picture, and moved to the centres of pixels, beforehand. */
static Value *prepare_grid(Builder *b, Node *n) {
    bool reflects = attr_is(n, "padding_mode", "reflection"), rounds = attr_is(n, "mode", "nearest");
    if (rank_of(n->in[0]) != 4 || dtype_of(n->in[1]) == F64 || !(reflects || rounds)) return NULL;
    Value *x = n->in[0], *grid = as_index(b, n->in[1]),
          *sizes = as_index(b, SIZES(b, size_value(b, x, 3), size_value(b, x, 2)));
    if (reflects) {
        Value *turns = Mul(b, Add(b, grid, 1), 0.25);
        grid = Sub(b, Mul(b, Abs(b, Sub(b, turns, Floor(b, Add(b, turns, 0.5)))), 4), 1);
    }
    if (rounds) {
        bool aligns = attr_int(n, "align_corners");
        Value *span = aligns ? Sub(b, sizes, 1) : sizes, *offset = scalar_int(b, F64, !aligns);
        Value *pixel = OP(b, Round, Mul(b, Sub(b, Mul(b, Add(b, grid, 1), span), offset), 0.5));
        grid = Sub(b, Div(b, Add(b, Mul(b, pixel, 2), offset), Max(b, span, 1)), 1);
    }
    return OP(b, GridSample, x, grid, n->attrs);
}

const Rule grid_rules[] = {
    {.id = "ncnn-prepare-grid", .op = &op_GridSample, .apply = prepare_grid, .flags = RULE_REQUIRED}, {0}};

/* Null where the indices are not a few runs with even steps. A run does not pass from the end to the start. */
static Value *gather_by_slices(Builder *b, Value *x, Ints indices, int axis) {
    Value *parts[MOST_RUNS];
    int count = 0;
    for (int64_t first = 0, last; first < indices.count; first = last + 1) {
        const int64_t *at = indices.at;
        int64_t step = first + 1 < indices.count && at[first + 1] > at[first] ? at[first + 1] - at[first] : 1;
        for (last = first;
             last + 1 < indices.count && at[last + 1] - at[last] == step && (at[last + 1] < 0) == (at[first] < 0);)
            last++;
        if (count == MOST_RUNS) return NULL;
        parts[count++] = slice_ints(b, x, axis, at[first], at[last] == -1 ? INT64_MAX : at[last] + 1, step);
    }
    return count ? concat(b, (Values){parts, count}, axis) : NULL;
}

static bool are_plain_indices(Builder *b, const Value *indices, Ints *known) {
    return fits_float(b->arena, indices) && known_ints(b->arena, indices, known);
}

/* A sample only moves bits, so it can take each id as an int32 from a list of all, and Embed can then read the table.
 */
static Value *gather_by_embedding(Builder *b, Value *table, Value *indices) {
    Tensor all = tensor_new(b->arena, F32, INTS(size_at(table, 0)));
    for (int32_t i = 0; i < all.sizes[0]; i++) memcpy((float *)tensor_buffer(&all) + i, &i, sizeof i);
    Value *ids = gather_by_sampling(b, constant(b, &all), indices, 0), *rows = APPLY(b, &op_embed_by_bits, table, ids);
    Dims dims = dims_of(table);
    dims.at[0] = count_of(ids);
    if (!failed(b->cx)) value_set_type(b->model, rows, tensor_type(dtype_of(table), dims.rank, dims.at));
    return rows;
}

static Value *gather(Builder *b, Node *n) {
    if (!is_ranked(n)) return NULL;
    Value *x = n->in[0], *fixed = as_constant(b, n->in[1]), *indices = fixed ? fixed : n->in[1], *y = NULL;
    int axis = node_axis(n);
    Ints known;
    if (are_plain_indices(b, indices, &known)) y = gather_by_slices(b, x, known, axis);
    if (!y && reads_large_table(n) && size_at(x, 0) <= MOST_SAMPLED) y = gather_by_embedding(b, x, indices);
    if (!y) y = gather_by_sampling(b, x, indices, axis);
    return reshape_to(
        b, y, SIZES(b, sizes_value(b, x, 0, axis), shape_value(b, indices), sizes_value(b, x, axis + 1, rank_of(x))));
}

/* An update stays on its own line along the axis, so only the places on that line need to look at it. */
static Value *add_along_axis(Builder *b, Node *n) {
    if (!is_ranked(n) || !attr_is(n, "reduction", "add")) return NULL;
    Value *x = n->in[0], *indices = n->in[1];
    int axis = node_axis(n);
    for (int i = 0; i < rank_of(x); i++)
        if (i != axis && !dim_equal(dim_at(x, i), dim_at(indices, i))) return NULL;
    Value *size = size_value(b, x, axis),
          *places =
              Add(b, indices,
                  Mul(b, cast_to(b, Less(b, indices, 0), dtype_of(indices)), cast_to(b, size, dtype_of(indices))));
    Value *own = along_axis(b, cast_to(b, iota(b, size), dtype_of(indices)), axis + 1, rank_of(x) + 1);
    Value *offered =
        Where(b, Equal(b, Unsqueeze(b, places, INTS(axis + 1)), own), Unsqueeze(b, n->in[2], INTS(axis + 1)), 0);
    return Add(b, x, reduce_axes(b, &op_ReduceSum, offered, INTS(axis), false));
}

const Rule gather_rules[] = {
    {.id = "ncnn-gather", .op = &op_Gather, .apply = gather},
    {.id = "ncnn-scatter", .op = &op_ScatterND, .apply = scatter_rows_by_gather},
    {.id = "ncnn-scatter", .op = &op_ScatterElements, .apply = scatter_by_gather},
    {.id = "ncnn-scatter", .op = &op_ScatterElements, .apply = add_along_axis},
    {0},
};

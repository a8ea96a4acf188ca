/* What turns audio and text into features: window functions, mel filters and counts of n-grams. */
#include "ops/family.h"

#include <math.h>

/* The evaluator works a table out in f64, which not every target has. */
static DType table_dtype(const Builder *b, const Node *n) {
    return b->folding == FOLD_EVERYTHING || dtype_of(n->out[0]) == F64 ? F64 : F32;
}

static void window_function_shape(Infer *s) {
    need_number_dtype(s, "output_datatype", F32);
    set_shape(s, 0, 1, (Dim[]){scalar_dim(s, 0)});
}

static Value *decompose_window_function(Builder *b, Node *n) {
    DType dtype = table_dtype(b, n);
    Value *size = as_scalar(b, n->in[0]), *period = cast_to(b, attr_int(n, "periodic") ? size : Sub(b, size, 1), dtype);
    Value *wave = Cos(b, Div(b, Mul(b, cast_to(b, iota(b, size), dtype), 2 * M_PI), period));
    if (n->op == &op_HannWindow) return as_result(b, n, Sub(b, 0.5, Mul(b, wave, 0.5)));
    if (n->op == &op_HammingWindow)
        return as_result(b, n, Sub(b, attr_float(n, "alpha"), Mul(b, wave, attr_float(n, "beta"))));
    /* 0.42 - 0.5 cos(x) + 0.08 cos(2x), in factors. */
    return as_result(b, n, Mul(b, Sub(b, 1, wave), Sub(b, 0.34, Mul(b, wave, 0.16))));
}

#define WINDOW_FUNCTION(attrs)                                                                                         \
    "(size: i32|i64) {" attrs "output_datatype?: dtype, periodic: int = 1} -> any", window_function_shape,             \
        .decompose = decompose_window_function, .flags = OP_ANY_RANK

DEFINE_OP(HannWindow, WINDOW_FUNCTION(""));
DEFINE_OP(HammingWindow, WINDOW_FUNCTION("alpha: float = 0.54, beta: float = 0.46, "));
DEFINE_OP(BlackmanWindow, WINDOW_FUNCTION(""));

static void mel_shape(Infer *s) {
    for (int i = 0; i < s->node->in_count; i++) need_scalar(s, i);
    need_number_dtype(s, "output_datatype", F32);
    set_shape(s, 0, 2, (Dim[]){dim_plus(dim_floor_div(scalar_dim(s, 1), dim_of(2)), 1), scalar_dim(s, 0)});
}

/* Each filter is a triangle over three neighbouring corners, which are evenly spaced in log(1 + hertz / 700). */
static Value *decompose_mel(Builder *b, Node *n) {
    DType dtype = table_dtype(b, n);
    Value *in[5], *corner[3];
    for (int i = 0; i < COUNT_OF(in); i++) in[i] = as_scalar(b, cast_to(b, n->in[i], i < 2 ? I64 : dtype));
    Value *low = OP(b, Log1p, Div(b, in[3], 700)), *high = OP(b, Log1p, Div(b, in[4], 700));
    Value *step = Div(b, Sub(b, high, low), cast_to(b, Add(b, in[0], 2), dtype));
    for (int i = 0; i < COUNT_OF(corner); i++) {
        Value *mel = Add(b, Mul(b, cast_to(b, Add(b, iota(b, in[0]), i), dtype), step), low);
        corner[i] =
            Floor(b, Div(b, Mul(b, Mul(b, OP(b, Expm1, mel), 700), cast_to(b, Add(b, in[1], 1), dtype)), in[2]));
    }
    Value *bin = Unsqueeze(b, cast_to(b, iota(b, Add(b, Div(b, in[1], 2), 1)), dtype), INTS(1));
    Value *rise = Div(b, Sub(b, corner[1], bin), Max(b, Sub(b, corner[1], corner[0]), 1));
    Value *fall = Div(b, Sub(b, bin, corner[1]), Max(b, Sub(b, corner[2], corner[1]), 1));
    return as_result(b, n, Relu(b, Sub(b, 1, Max(b, rise, fall))));
}

DEFINE_OP(MelWeightMatrix,
          "(num_mel_bins: I, dft_length: I, sample_rate: I, lower_edge_hertz: T, upper_edge_hertz: T) "
          "{output_datatype?: dtype} -> any; I: i32|i64, T: float",
          .shape = mel_shape, .decompose = decompose_mel, .flags = OP_ANY_RANK);

/* TfIdfVectorizer. The pool lists its 1-grams, then its 2-grams...; `ngram_counts` says where each kind starts. */

static void tf_idf_shape(Infer *s) {
    const Node *n = s->node;
    Ints columns = attr_ints(n, "ngram_indexes");
    int64_t width = 0, shortest = attr_int(n, "min_gram_length"), rank = rank_of(s->in[0]);
    need_choice(s, "mode", "TF|IDF|TFIDF");
    if (shortest < 1 || attr_int(n, "max_gram_length") < shortest || attr_int(n, "max_skip_count") < 0)
        reject(s, "the lengths or the skip count are out of range");
    for (int64_t i = 0; i < columns.count; i++)
        if (REQUIRE(s, columns.at[i] >= 0 && columns.at[i] < INT32_MAX, "an n-gram's index is out of range"))
            width = max_int(width, columns.at[i] + 1);
    if (attr_floats(n, "weights").count && attr_floats(n, "weights").count < width)
        reject(s, "there are too few weights");
    if (REQUIRE(s, rank == 1 || rank == 2, "the input must have 1 or 2 axes"))
        set_shape_but(s, 0, (int)rank - 1, dim_of(width));
}

static Bytes gram_key(const int64_t *items, int64_t count) {
    return (Bytes){(const uint8_t *)items, (size_t)count * sizeof *items};
}

/* From each n-gram to its column. */
static Map gram_columns(Eval *e) {
    Ints pool = attr_ints(e->node, "pool_int64s"), starts = attr_ints(e->node, "ngram_counts");
    Ints columns = attr_ints(e->node, "ngram_indexes");
    Map map = {.arena = e->scratch};
    for (int64_t length = 1, gram = 0; length <= starts.count; length++) {
        int64_t at = starts.at[length - 1], end = length < starts.count ? starts.at[length] : pool.count;
        if (at < 0 || end < at || end > pool.count || (end - at) / length > columns.count - gram) {
            eval_fail(e, "ngram_counts does not fit the pool");
            break;
        }
        for (; at + length <= end; at += length)
            *map_slot(&map, gram_key(pool.at + at, length)) = (void *)&columns.at[gram++];
    }
    return map;
}

static void count_grams(Eval *e, const Map *columns, Ints row, double *counts) {
    const Node *n = e->node;
    int64_t longest = min_int(attr_int(n, "max_gram_length"), attr_ints(n, "ngram_counts").count);
    int64_t *gram = NEW(e->scratch, int64_t, longest), shortest = attr_int(n, "min_gram_length");
    for (int64_t skip = 0; skip <= min_int(attr_int(n, "max_skip_count"), row.count); skip++) {
        for (int64_t first = 0; first < row.count; first++) {
            for (int64_t length = 1, at = first; length <= longest && at < row.count; length++, at += skip + 1) {
                gram[length - 1] = row.at[at];
                const int64_t *column = map_get(columns, gram_key(gram, length));
                if (column && length >= shortest && (length > 1 || !skip)) counts[*column]++;
            }
        }
    }
}

static void tf_idf_eval(Eval *e) {
    const Tensor *x = e->in[0];
    if (!need_numbers(e, x->dtype)) return;
    Map columns = gram_columns(e);
    Floats weights = attr_floats(e->node, "weights");
    bool presence = attr_is(e->node, "mode", "IDF"), weighted = weights.count && !attr_is(e->node, "mode", "TF");
    int64_t length = x->sizes[x->rank - 1], width = e->out[0].sizes[x->rank - 1];
    const int64_t *items = in_ints(e, 0);
    double *y = out_floats(e, 0);
    for (int64_t row = 0; row < (x->rank == 2 ? x->sizes[0] : 1); row++, y += width) {
        memset(y, 0, (size_t)width * sizeof *y);
        count_grams(e, &columns, (Ints){items + row * length, length}, y);
        for (int64_t i = 0; i < width; i++) y[i] = (presence ? y[i] > 0 : y[i]) * (weighted ? weights.at[i] : 1);
    }
}

DEFINE_OP(TfIdfVectorizer,
          "(x: i32|i64|string) {max_gram_length: int, max_skip_count: int, min_gram_length: int, mode: string, "
          "ngram_counts: ints, ngram_indexes: ints, pool_int64s?: ints, pool_strings?: list, weights?: floats} -> f32",
          .shape = tf_idf_shape, .eval = tf_idf_eval);

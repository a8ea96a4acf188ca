/* Scaled dot-product attention, and the rotation of its queries and keys. */
#include "ops/nn_shared.h"

#include <math.h>

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, VALID_KEYS };

typedef struct {
    Dim batch, heads, length, width;
} Heads;

/* Of [batch, heads, length, width], or of [batch, length, heads * width] and the attribute that counts the heads. */
static Heads heads_of(Infer *s, const Value *v, const char *count) {
    if (rank_of(v) == 4)
        return (Heads){.batch = dim_at(v, 0), .heads = dim_at(v, 1), .length = dim_at(v, 2), .width = dim_at(v, 3)};
    if (attr_int(s->node, count) < 1) reject(s, "inputs with 3 axes need '%s'", count);
    Dim heads = dim_of(attr_int(s->node, count));
    return (Heads){.batch = dim_at(v, 0),
                   .heads = heads,
                   .length = dim_at(v, 1),
                   .width = expect_divisible(s, dim_at(v, 2), heads, "the hidden size")};
}

static bool check_attention_options(Infer *s) {
    int rank = rank_of(s->in[QUERY]);
    int64_t mode = attr_int(s->node, "qk_matmul_output_mode");
    DType precision = attr_dtype(s->node, "softmax_precision");
    return expect_rank(s, QUERY, 3, 4) && expect_rank(s, KEY, rank, rank) && expect_rank(s, VALUE, rank, rank) &&
           expect_rank(s, MASK, 0, 4) && expect_at_least(s, "left_window_size", -1) &&
           expect_at_least(s, "right_window_size", -1) &&
           REQUIRE(s, mode >= 0 && mode <= 3, "'qk_matmul_output_mode' must be 0 to 3") &&
           REQUIRE(s, !precision || is_float(precision), "'softmax_precision' must be a float type") &&
           REQUIRE(s, !s->in[PAST_KEY] == !s->in[PAST_VALUE], "'past_key' and 'past_value' go together") &&
           REQUIRE(s, !s->in[PAST_KEY] || !s->in[VALID_KEYS], "'nonpad_kv_seqlen' does not go with 'past_key'");
}

static void attention_shape(Infer *s) {
    if (!check_attention_options(s)) return;
    Heads q = heads_of(s, s->in[QUERY], "q_num_heads"), k = heads_of(s, s->in[KEY], "kv_num_heads");
    Heads v = heads_of(s, s->in[VALUE], "kv_num_heads");
    Dim batch = need_same(s, need_same(s, q.batch, k.batch, "the batches"), v.batch, "the batches");
    Dim shared = need_same(s, k.heads, v.heads, "the heads of keys and values");
    Dim past = s->in[PAST_KEY] ? dim_at(s->in[PAST_KEY], 2) : dim_of(0);
    Dim total = dim_add(past, need_same(s, k.length, v.length, "the lengths of keys and values"));
    need_same(s, q.width, k.width, "the widths of queries and keys");
    expect_divisible(s, q.heads, shared, "the number of query heads");
    EXPECT_SIZES(s, PAST_KEY, batch, shared, past, k.width);
    EXPECT_SIZES(s, PAST_VALUE, batch, shared, past, v.width);
    EXPECT_SIZES(s, VALID_KEYS, batch);
    Dim masked = s->in[MASK] ? dim_min(dim_at(s->in[MASK], -1), total) : total; /* It may stop short. */
    expect_broadcasts_to(s, MASK, 4, (Dim[]){batch, q.heads, q.length, masked});
    if (rank_of(s->in[QUERY]) == 4)
        SET_SIZES(s, 0, batch, q.heads, q.length, v.width);
    else
        SET_SIZES(s, 0, batch, q.length, dim_mul(q.heads, v.width));
    SET_SIZES(s, 1, batch, shared, total, k.width);
    SET_SIZES(s, 2, batch, shared, total, v.width);
    SET_SIZES(s, 3, batch, q.heads, q.length, total);
}

static Dim attention_flops(const Node *n) {
    return dim_times(dim_mul(dim_add(count_of(n->in[QUERY]), count_of(n->out[0])), dim_at(n->out[3], 3)), 2);
}

static Value *split_heads(Builder *b, Value *x, int64_t heads) {
    return split_axis(b, x, 2, SIZES(b, heads, Div(b, size_value(b, x, 2), heads)));
}

static Value *heads_first(Builder *b, Value *x, int64_t heads) {
    return rank_of(x) == 4 ? x : swap_axes(b, split_heads(b, x, heads), 1, 2);
}

/* What is added to the scores. */
typedef struct {
    Value *added;       /* numbers; may be null */
    Value *allowed;     /* which keys each query sees; null for all */
    bool may_be_closed; /* some query may see no key at all */
    /* Such a query gives zeros. So that no NaN arises, its row of `added` is 0 in `opened`, and its result is then
     * multiplied by `row_factor`, which is null where that is not needed. Layers that share a mask share both. */
    Value *opened, *row_factor;
} Bias;

static void restrict_keys(Builder *b, Bias *bias, Value *allowed) {
    bias->allowed = bias->allowed ? And(b, bias->allowed, allowed) : allowed;
}

/* Whether every row of a constant mask leaves some key open; with `first`, whether that is its first. */
static bool rows_are_open(Builder *b, const Value *mask, bool first) {
    if (!is_constant(mask) || !tensor_count(mask->tensor)) return false;
    Arena temporary = {.cx = b->cx};
    Tensor distinct = tensor_unbroadcast(mask->tensor);
    const float *at = tensor_elements(&temporary, &distinct, F32), closed = dtype_of(mask) == BOOL ? 0 : -INFINITY;
    int64_t width = distinct.rank ? distinct.sizes[distinct.rank - 1] : 1;
    bool open = true;
    for (int64_t row = 0; open && row < tensor_count(&distinct); row += width) {
        open = false;
        for (int64_t i = 0; !open && i < (first ? 1 : width); i++) open = at[row + i] != closed;
    }
    arena_free(&temporary);
    return open;
}

/* Whether the way in which a float mask is made keeps it above minus infinity. */
static bool is_finite_mask(Builder *b, const Value *mask, int depth) {
    if (is_constant(mask)) {
        Tensor distinct = tensor_unbroadcast(mask->tensor);
        if (tensor_count(&distinct) > MAX_ELEMENTS) return false;
        const double *at = tensor_floats(b->arena, &distinct);
        for (int64_t i = 0; i < tensor_count(&distinct); i++)
            if (!isfinite(at[i])) return false;
        return true;
    }
    const Node *n = mask->producer;
    if (!n || !depth) return false;
    if (n->op == &op_Where) return is_finite_mask(b, n->in[1], depth - 1) && is_finite_mask(b, n->in[2], depth - 1);
    bool moves = n->op == &op_Expand || n->op == &op_Reshape || n->op == &op_Unsqueeze || n->op == &op_Slice;
    return moves && is_finite_mask(b, n->in[0], depth - 1);
}

/* A mask that stops short closes the keys after it. Where sizes cannot tell, it is taken to be short only beside
 * `nonpad_kv_seqlen`, which is what such masks are for. */
static void apply_mask(Builder *b, const Node *n, Bias *bias, Value *keys, DType dtype) {
    Value *mask = n->in[MASK];
    bool boolean = dtype_of(mask) == BOOL;
    Dim length = dim_at(mask, -1), total = dim_at(keys, 2);
    bool is_short = dim_less(length, total) || (n->in[VALID_KEYS] && !dim_equal(length, total));
    bool causal = attr_int(n, "is_causal") || attr_int(n, "right_window_size") >= 0;
    bias->may_be_closed = !rows_are_open(b, mask, causal) && (boolean || !is_finite_mask(b, mask, 6));
    if (is_short && rank_of(mask) && !dim_is(length, 1)) {
        Value *missing = Sub(b, size_value(b, keys, 2), size_value(b, mask, -1));
        mask = boolean ? Where(b, mask, scalar_float(b, dtype, 0), -INFINITY) : cast_to(b, mask, dtype);
        bias->added = pad_along(b, mask, rank_of(mask) - 1, scalar_int(b, I64, 0), missing, -INFINITY);
    } else if (boolean) {
        bias->allowed = mask;
    } else {
        bias->added = cast_to(b, mask, dtype);
    }
}

/* The limits that depend on positions alone: causality, windows and the number of valid keys. */
static void apply_positions(Builder *b, const Node *n, Bias *bias, Value *queries, Value *keys) {
    int64_t left = attr_int(n, "left_window_size"),
            right = attr_int(n, "is_causal") ? 0 : attr_int(n, "right_window_size");
    if (left < 0 && right < 0 && !n->in[VALID_KEYS]) return;
    Value *count = size_value(b, queries, 2), *key = iota(b, size_value(b, keys, 2));
    Value *query = pad_rank_back(b, iota(b, count), 2);
    if (n->in[PAST_KEY]) query = Add(b, query, size_value(b, n->in[PAST_KEY], 2));
    if (n->in[VALID_KEYS]) {
        Value *valid = pad_rank_back(b, n->in[VALID_KEYS], 4);
        query = Add(b, query, Sub(b, valid, count));
        restrict_keys(b, bias, Less(b, key, valid));
    }
    if (right >= 0) restrict_keys(b, bias, LessOrEqual(b, key, right ? Add(b, query, right) : query));
    if (left >= 0) restrict_keys(b, bias, GreaterOrEqual(b, key, Sub(b, query, left)));
    bias->may_be_closed |= left >= 0 || n->in[VALID_KEYS];
}

static Bias bias_of(Builder *b, const Node *n, Value *queries, Value *keys) {
    Bias bias = {0};
    if (n->in[MASK]) apply_mask(b, n, &bias, keys, dtype_of(queries));
    apply_positions(b, n, &bias, queries, keys);
    if (bias.allowed)
        bias.added = Where(b, bias.allowed, bias.added ? bias.added : scalar_float(b, dtype_of(queries), 0), -INFINITY);
    bias.opened = bias.added;
    if (bias.may_be_closed) {
        /* Some runtimes give a finite maximum for a row of infinities, so the comparison comes first. */
        Value *open_keys = cast_to(b, Greater(b, pad_rank_front(b, bias.added, 1), -INFINITY), dtype_of(queries));
        bias.row_factor = reduce_axes(b, &op_ReduceMax, open_keys, INTS(-1), true);
        bias.opened = Where(b, Greater(b, bias.row_factor, 0), bias.added, 0);
    }
    return bias;
}

/* `x @ y` for each head of `x`. Heads that share one of `y` are stacked as more rows, so `y` is never repeated. */
static Value *multiply_heads(Builder *b, Value *x, Value *y) {
    if (dim_equal(dim_at(x, 1), dim_at(y, 1)) || size_at(y, 1) == 1) return MatMul(b, x, y);
    Value *shared = size_value(b, y, 1), *rows = Mul(b, Div(b, size_value(b, x, 1), shared), size_value(b, x, 2));
    Value *stacked = reshape_to(b, x, SIZES(b, size_value(b, x, 0), shared, rows, size_value(b, x, 3)));
    return reshape_to(b, MatMul(b, stacked, y), SIZES(b, sizes_value(b, x, 0, 3), size_value(b, y, 3)));
}

static Value *scaled_queries(Builder *b, const Node *n, Value *q) {
    if (has_attr(n, "scale")) return times_number(b, q, attr_float(n, "scale"));
    if (size_at(q, 3) > 0) return times_number(b, q, 1 / sqrt((double)size_at(q, 3)));
    return Div(b, q, Sqrt(b, cast_to(b, size_value(b, q, 3), dtype_of(q))));
}

static Value *attention(Builder *b, Node *n) {
    if (!inputs_are_known(b, n)) return NULL;
    Value *q = heads_first(b, n->in[QUERY], attr_int(n, "q_num_heads"));
    Value *k = heads_first(b, n->in[KEY], attr_int(n, "kv_num_heads"));
    Value *v = heads_first(b, n->in[VALUE], attr_int(n, "kv_num_heads"));
    if (n->in[PAST_KEY]) {
        k = concat(b, VALUES(n->in[PAST_KEY], k), 2);
        v = concat(b, VALUES(n->in[PAST_VALUE], v), 2);
    }
    if (must_give(n, 1)) also_replace(b, n->out[1], k);
    if (must_give(n, 2)) also_replace(b, n->out[2], v);

    DType dtype = dtype_of(q),
          precision = has_attr(n, "softmax_precision") ? attr_dtype(n, "softmax_precision") : dtype;
    double cap = attr_float(n, "softcap");
    Bias bias = bias_of(b, n, q, k);
    Value *raw = multiply_heads(b, scaled_queries(b, n, q), swap_axes(b, k, 2, 3));
    Value *capped = cap > 0 ? Mul(b, Tanh(b, Mul(b, raw, 1 / cap)), cap) : raw;
    Value *biased = cast_to(b, plus_optional(b, capped, bias.opened), precision);
    Value *weights = cast_to(b, OP(b, Softmax, biased, ATTR("axis", 3)), dtype);
    Value *y = times_optional(b, multiply_heads(b, weights, cast_to(b, v, dtype)), bias.row_factor);
    if (must_give(n, 3)) {
        Value *stages[] = {raw, capped, plus_optional(b, capped, bias.added),
                           times_optional(b, weights, bias.row_factor)};
        also_replace(b, n->out[3], stages[attr_int(n, "qk_matmul_output_mode")]);
    }
    return rank_of(n->in[QUERY]) == 4 ? y : merge_axes(b, swap_axes(b, y, 1, 2), 2, 4);
}

static void rotary_shape(Infer *s) {
    if (!expect_rank(s, 0, 3, 4) || !expect_at_least(s, "rotary_embedding_dim", 0)) return;
    Heads x = heads_of(s, s->in[0], "num_heads");
    int64_t given = attr_int(s->node, "rotary_embedding_dim");
    Dim pairs = expect_divisible(s, given ? dim_of(given) : x.width, dim_of(2), "the rotated width");
    if (dim_less(x.width, dim_of(given))) reject(s, "'rotary_embedding_dim' is more than a head's width");
    for (int i = 1; i <= 2; i++) {
        if (s->in[3])
            EXPECT_SIZES(s, i, dim_unknown(), pairs);
        else if (EXPECT_SIZES(s, i, dim_unknown(), dim_unknown(), pairs))
            expect_broadcasts_to(s, i, 3, (Dim[]){x.batch, x.length, pairs});
    }
    if (expect_rank(s, 3, 2, 2) && expect_broadcasts_to(s, 3, 2, (Dim[]){x.batch, x.length})) same_shape(s);
}

static Value *rotary_table(Builder *b, const Node *n, int input) {
    Value *table = n->in[3] ? OP(b, Gather, n->in[input], n->in[3]) : n->in[input];
    return Unsqueeze(b, table, INTS(rank_of(n->in[0]) == 4 ? 1 : 2));
}

static Value *rotary(Builder *b, Node *n) {
    if (!inputs_are_known(b, n)) return NULL;
    Value *x = rank_of(n->in[0]) == 4 ? n->in[0] : split_heads(b, n->in[0], attr_int(n, "num_heads"));
    Value *cosine = rotary_table(b, n, 1), *sine = rotary_table(b, n, 2);
    int64_t given = attr_int(n, "rotary_embedding_dim");
    bool interleaved = attr_int(n, "interleaved");
    Value *end = given ? scalar_int(b, I64, given) : size_value(b, x, 3), *half = Div(b, end, 2);
    Value *first = slice_axis(b, x, 3, NULL, interleaved ? end : half, 1 + interleaved);
    Value *second = slice_axis(b, x, 3, interleaved ? scalar_int(b, I64, 1) : half, end, 1 + interleaved);
    Value *real = Sub(b, Mul(b, first, cosine), Mul(b, second, sine));
    Value *imaginary = Add(b, Mul(b, first, sine), Mul(b, second, cosine));
    Value *y =
        interleaved ? merge_axes(b, stack(b, VALUES(real, imaginary), 4), 3, 5) : concat(b, VALUES(real, imaginary), 3);
    if (given && given != size_at(x, 3)) y = concat(b, VALUES(y, slice_axis(b, x, 3, end, NULL, 1)), 3);
    return rank_of(n->in[0]) == 4 ? y : merge_axes(b, y, 2, 4);
}

DEFINE_OP(Attention,
          "(q: T, k: T, v: V, attn_mask?: bool|number, past_key?: T, past_value?: V, nonpad_kv_seqlen?: i64) "
          "{is_causal: int = 0, kv_num_heads?: int, left_window_size: int = -1, q_num_heads?: int, "
          "qk_matmul_output_mode: int = 0, right_window_size: int = -1, scale?: float, softcap: float = 0, "
          "softmax_precision?: dtype} -> T, T?, V?, T?; T: float, V: float",
          .shape = attention_shape, .decompose = attention, .flops = attention_flops);
DEFINE_OP(RotaryEmbedding,
          "(x: T, cos_cache: T, sin_cache: T, position_ids?: i64) "
          "{interleaved: int = 0, num_heads?: int, rotary_embedding_dim: int = 0} -> T; T: float",
          .shape = rotary_shape, .decompose = rotary);

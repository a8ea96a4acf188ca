/* Attention as a recurrence: each head's state is a matrix that takes one outer product for each token. */
#include "ops/nn_shared.h"
#include "ops/steps.h"

enum { QUERY, KEY, VALUE, PAST, DECAY, BETA };

/* The rule's position says whether it decays (bit 0), and whether it corrects (bit 1). */
static const char *const RULES[] = {"linear", "gated", "delta", "gated_delta", NULL};

typedef struct {
    int64_t query, key, state, output;
} HeadCounts;

static HeadCounts head_counts(const Node *n) {
    int64_t query = attr_int(n, "q_num_heads"), key = attr_int(n, "kv_num_heads"), value = attr_int(n, "v_num_heads");
    return (HeadCounts){.query = query, .key = key, .state = value ? value : key, .output = value ? value : query};
}

static bool check_linear_attention(Infer *s) {
    HeadCounts h = head_counts(s->node);
    int rule = attr_choice(s->node, "update_rule", RULES);
    return expect_rank(s, QUERY, 3, 3) && expect_choice(s, "update_rule", RULES) &&
           expect_at_least(s, "q_num_heads", 1) && expect_at_least(s, "kv_num_heads", 1) &&
           expect_at_least(s, "v_num_heads", 0) &&
           REQUIRE(s, h.output % h.key == 0 && (h.query == h.key || !attr_int(s->node, "v_num_heads")),
                   "the numbers of heads do not fit together") &&
           REQUIRE(s, !s->in[DECAY] == !(rule & 1) && !s->in[BETA] == !(rule & 2),
                   "'decay' and 'beta' do not fit the update rule");
}

static void expect_rates(Infer *s, int input, Dim either, Dim or_else) {
    if (!s->in[input]) return;
    Dim width = dim_differs(dim_at(s->in[input], 2), or_else) ? either : or_else;
    EXPECT_SIZES(s, input, dim_at(s->in[QUERY], 0), dim_at(s->in[QUERY], 1), width);
}

static void linear_attention_shape(Infer *s) {
    if (!check_linear_attention(s)) return;
    HeadCounts h = head_counts(s->node);
    Dim batch = dim_at(s->in[QUERY], 0), length = dim_at(s->in[QUERY], 1), heads = dim_of(h.state);
    Dim rows = expect_divisible(s, dim_at(s->in[QUERY], 2), dim_of(h.query), "the width of the queries");
    Dim columns = expect_divisible(s, dim_at(s->in[VALUE], 2), heads, "the width of the values");
    EXPECT_SIZES(s, KEY, batch, length, dim_times(rows, h.key));
    EXPECT_SIZES(s, VALUE, batch, length, dim_unknown());
    EXPECT_SIZES(s, PAST, batch, heads, rows, columns);
    expect_rates(s, DECAY, heads, dim_mul(heads, rows));
    expect_rates(s, BETA, heads, dim_of(1));
    s->out[1].dtype = s->out[2].dtype = dtype_of(s->in[s->in[PAST] ? PAST : QUERY]);
    SET_SIZES(s, 0, batch, length, dim_times(columns, h.output));
    SET_SIZES(s, 1, batch, heads, rows, columns);
    SET_SIZES(s, 2, batch, length, heads, rows, columns);
}

/* [batch, length, heads * rows * width] becomes [length, batch, heads, rows, width]. */
static Value *by_token(Builder *b, Value *x, int64_t heads, int64_t rows) {
    x = swap_axes(b, to_working_dtype(b, x), 0, 1);
    return split_axis(b, x, 2, SIZES(b, heads, rows, Div(b, size_value(b, x, 2), heads * rows)));
}

static Value *repeat_heads(Builder *b, Value *x, int64_t heads, int64_t wanted_heads) {
    if (heads == wanted_heads) return x;
    return OP(b, Gather, x, Div(b, iota(b, scalar_int(b, I64, wanted_heads)), wanted_heads / heads), ATTR("axis", 2));
}

/* After the state come a token's queries, key and value, then its decay and its rate, where the rule has them. */
static void take_token(Builder *b, const void *state, Value *const *in, Value **out) {
    const Node *n = state;
    Value *memory = in[0], *key = in[2], *value = in[3], *const *more = in + 4;
    if (n->in[DECAY]) memory = Mul(b, memory, *more++);
    if (n->in[BETA]) value = Mul(b, Sub(b, value, MatMul(b, key, memory)), *more);
    out[0] = out[2] = Add(b, memory, Mul(b, swap_axes(b, key, 2, 3), value));
    out[1] = MatMul(b, in[1], out[0]);
}

static Value *linear_attention(Builder *b, Node *n) {
    if (!inputs_are_known(b, n)) return NULL;
    HeadCounts h = head_counts(n);
    Value *q = repeat_heads(b, by_token(b, n->in[QUERY], h.key, h.query / h.key), h.key, h.state);
    Value *k = repeat_heads(b, by_token(b, n->in[KEY], h.key, 1), h.key, h.state),
          *v = by_token(b, n->in[VALUE], h.state, 1);
    Value *sequences[5] = {q, k, v}, *rows = size_value(b, k, 4);
    int count = 3;
    DType dtype = dtype_of(q), state_dtype = dtype_of(n->in[n->in[PAST] ? PAST : QUERY]);
    if (n->in[DECAY]) sequences[count++] = Exp(b, swap_axes(b, by_token(b, n->in[DECAY], h.state, 1), 3, 4));
    if (n->in[BETA]) sequences[count++] = pad_rank_back(b, swap_axes(b, to_working_dtype(b, n->in[BETA]), 0, 1), 5);
    Value *first = n->in[PAST] ? cast_to(b, n->in[PAST], dtype)
                               : filled(b, dtype, SIZES(b, size_value(b, q, 1), h.state, rows, size_value(b, v, 4)), 0);
    Values run = build_steps(b, &(Steps){.states = {&first, 1},
                                         .sequences = {sequences, count},
                                         .results = 1 + must_give(n, 2),
                                         .backward = false,
                                         .step = take_token,
                                         .state = n});
    also_replace(b, n->out[1], cast_to(b, run.at[0], state_dtype));
    if (must_give(n, 2)) also_replace(b, n->out[2], cast_to(b, swap_axes(b, run.at[2], 0, 1), state_dtype));
    double scale = attr_float(n, "scale");
    Value *y = swap_axes(b, merge_axes(b, run.at[1], 2, 5), 0, 1);
    y = scale != 0 ? times_number(b, y, scale) : Div(b, y, Sqrt(b, cast_to(b, rows, dtype)));
    return cast_to(b, y, dtype_of(n->in[QUERY]));
}

DEFINE_OP(LinearAttention,
          "(query: T, key: T, value: T, past_state?: S, decay?: T, beta?: T) {chunk_size: int = 64, kv_num_heads: int, "
          "q_num_heads: int, scale: float = 0, update_rule: string = \"gated_delta\", v_num_heads: int = 0} "
          "-> T, S, S?; T: float, S: float",
          .shape = linear_attention_shape, .decompose = linear_attention);

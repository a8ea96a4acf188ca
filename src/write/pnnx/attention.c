/* PyTorch exports `nn.MultiheadAttention` as some thirty calls. They become one call of the module again, where the
 * source had that module and the calls prove to be what it computes. Shapes are named as in PyTorch's manual: L
 * queries, S keys, a batch of N, and H heads of D features, which make E. */
#include <math.h>

#include "aten/aten.h"
#include "aten/build_call.h"
#include "aten/schema.h"
#include "passes/job.h"
#include "write/pnnx/listing.h"
#include "write/pnnx/rules.h"

const Op attention_module = {.name = "MultiheadAttention", .domain = "torch.nn"};

enum { QUERY, KEY, VALUE, PROJECTIONS };

/* Some rows of a stored tensor. */
typedef struct {
    Value *whole;
    int64_t first;
} Rows;

typedef struct {
    Value *x; /* [L or S, N, features] */
    Rows weight, bias;
} Projection;

typedef struct {
    Dim queries, keys, batch;
    int64_t width, heads;
    Projection projections[PROJECTIONS];
    Value *mask, *padding;
    Value *shares; /* the softmax, where it is a call of its own */
} Match;

#define DIMS(...) ((DimList){(const Dim[]){__VA_ARGS__}, COUNT_OF(((const Dim[]){__VA_ARGS__}))})

static const Node *call_of(const Value *v, const char *names) {
    return v && v->producer && calls_one_of(v->producer, names) ? v->producer : NULL;
}

static bool has_dims(const Value *v, DimList dims) {
    if (!v || rank_of(v) != dims.count) return false;
    for (int i = 0; i < dims.count; i++)
        if (!dim_equal(dim_at(v, i), dims.at[i])) return false;
    return true;
}

static Value *before_reshape(const Value *v) {
    const Node *n = call_of(v, "view.default reshape _unsafe_view unflatten unsqueeze squeeze contiguous clone");
    return n ? call_input(n, "self") : NULL;
}

static Value *before_reshapes(Value *v) {
    while (before_reshape(v)) v = before_reshape(v);
    return v;
}

/* What `v` is a reshape of, in those sizes; or null. */
static Value *as_sized(Value *v, DimList dims) {
    while (v && !has_dims(v, dims)) v = before_reshape(v);
    return v;
}

/* What `v` is with these two axes swapped; or null. */
static Value *before_swap(const Value *v, int first, int second) {
    const Node *n = call_of(v, "transpose.int");
    if (!n || rank_of(v) < 2) return NULL;
    int64_t a = (attr_int(n, "dim0") + rank_of(v)) % rank_of(v), b = (attr_int(n, "dim1") + rank_of(v)) % rank_of(v);
    return min_int(a, b) == first && max_int(a, b) == second ? call_input(n, "self") : NULL;
}

/* `whole` stays null for an absent tensor. */
static bool find_rows(Value *v, int64_t skipped, Rows *rows) {
    const Node *cut = call_of(v, "split_with_sizes chunk");
    *rows = (Rows){cut ? call_input(cut, "self") : v, skipped};
    for (int i = 0; cut && i < v->index; i++) rows->first += size_at(cut->out[i], 0);
    if (cut && call_argument(cut, "dim")->i) return false;
    return !v || (is_constant(rows->whole) && has_one_use(rows->whole));
}

/* `v` holds [N * H, length, D]. One product may have made several projections, of which it is one. */
static bool match_projection(Match *m, int which, Value *v) {
    Dim length = which == QUERY ? m->queries : m->keys, width = dim_of(m->width);
    v = before_swap(before_reshapes(v), 0, 1);
    if (!has_dims(v, DIMS(length, dim_times(m->batch, m->heads), dim_of(m->width / m->heads)))) return false;
    v = before_reshapes(v);
    int64_t part = 0, parts = 1;
    const Node *select = call_of(v, "select.int");
    if (select) {
        Value *all = call_input(select, "self");
        part = attr_int(select, "index");
        parts = size_at(all, 0);
        v = before_swap(before_reshapes(all), 0, 3);
        if (attr_int(select, "dim") || part < 0) return false;
        if (!has_dims(v, DIMS(dim_of(1), length, m->batch, dim_of(parts), width))) return false;
        v = before_reshapes(v);
    }
    const Node *linear = call_of(v, "linear");
    if (!linear || !has_dims(v, DIMS(length, m->batch, dim_times(width, parts)))) return false;
    Projection *p = &m->projections[which];
    p->x = call_input(linear, "input");
    return find_rows(call_input(linear, "weight"), part * m->width, &p->weight) &&
           find_rows(call_input(linear, "bias"), part * m->width, &p->bias);
}

static bool match_one_mask(Match *m, Value *v) {
    Dim one = dim_of(1), heads = dim_of(m->heads);
    const Node *spread = call_of(before_reshapes(v), "expand");
    bool is_one_row = dim_is(dim_at(v, -2), 1) && dim_equal(dim_at(v, -1), m->keys);
    if (is_one_row && spread && !m->padding && has_dims(spread->out[0], DIMS(m->batch, heads, one, m->keys)) &&
        has_dims(call_input(spread, "self"), DIMS(m->batch, one, one, m->keys)))
        return (m->padding = as_sized(call_input(spread, "self"), DIMS(m->batch, m->keys)));
    if (m->mask || !dim_equal(dim_at(v, -2), m->queries) || !dim_equal(dim_at(v, -1), m->keys)) return false;
    m->mask = as_sized(v, DIMS(m->queries, m->keys));
    if (!m->mask) m->mask = as_sized(v, DIMS(dim_mul(m->batch, heads), m->queries, m->keys));
    return m->mask;
}

/* The module adds its two masks. */
static bool match_masks(Match *m, Value *v) {
    if (!v) return true;
    if (!is_float(dtype_of(v))) return false;
    Value *whole = as_sized(v, DIMS(dim_times(m->batch, m->heads), m->queries, m->keys));
    const Node *sum = call_of(whole, "add.Tensor");
    Match both = *m;
    if (sum && sum->in_count == 2 && sum->attrs.count == 2 && match_one_mask(&both, sum->in[1]) && both.padding &&
        match_one_mask(&both, sum->in[0])) {
        *m = both;
        return true;
    }
    return match_one_mask(m, v);
}

static bool match_operands(Match *m, Values operands, Value *mask) {
    m->keys = dim_at(operands.at[VALUE], -2);
    for (int i = 0; i < PROJECTIONS; i++)
        if (!operands.at[i] || !dim_is(dim_at(operands.at[i], -1), m->width / m->heads) ||
            !match_projection(m, i, operands.at[i]))
            return false;
    return match_masks(m, mask);
}

static bool settle_heads(Match *m, const Value *mixed) {
    int64_t features = size_at(mixed, -1);
    if (features < 1 || m->width % features) return false;
    m->heads = m->width / features;
    return true;
}

/* The module's way where its weights are not wanted. `v` holds [L, N, H, D]. */
static bool match_fused(Match *m, const Value *v) {
    const Node *turn = call_of(v, "permute");
    const Node *n = turn ? call_of(call_input(turn, "self"), "scaled_dot_product_attention") : NULL;
    if (!n || attr_of(turn, "dims")->kind != ATTR_INTS || !ints_equal(attr_ints(turn, "dims"), INTS(2, 0, 1, 3)))
        return false;
    if (call_argument(n, "dropout_p")->f != 0 || call_argument(n, "is_causal")->i) return false;
    if (call_argument(n, "scale")->kind != ATTR_NONE || !settle_heads(m, v)) return false;
    Values operands = VALUES(call_input(n, "query"), call_input(n, "key"), call_input(n, "value"));
    for (int i = 0; i < PROJECTIONS; i++)
        if (rank_of(operands.at[i]) != 4 || size_at(operands.at[i], 1) != m->heads) return false;
    return match_operands(m, operands, call_input(n, "attn_mask"));
}

/* Its other way. `v` holds [L, N * H, D]. */
static bool match_products(Match *m, const Value *v) {
    const Node *mix = call_of(before_swap(v, 0, 1), "bmm");
    const Node *softmax = mix ? call_of(call_input(mix, "self"), "softmax.int") : NULL;
    if (!softmax || softmax->attrs.count != 2 || attr_int(softmax, "dim") != -1 || !settle_heads(m, v)) return false;
    const Node *scores = call_of(call_input(softmax, "self"), "bmm baddbmm");
    if (!scores || scores->attrs.count != scores->in_count) return false;
    const Node *scale = call_of(scores->in[scores->in_count - 2], "mul.Tensor");
    const Attr *factor = scale ? attr_of(scale, "other") : &(Attr){0};
    if (factor->kind != ATTR_FLOAT || factor->f != sqrt(1 / (double)size_at(v, -1))) return false;
    m->shares = softmax->out[0];
    Value *keys = before_swap(scores->in[scores->in_count - 1], 1, 2);
    return match_operands(m, VALUES(scale->in[0], keys, call_input(mix, "mat2")),
                          scores->in_count == 3 ? scores->in[0] : NULL);
}

static bool is_part(Rows rows, Rows first, int64_t which, int64_t width) {
    return rows.whole == first.whole &&
           (!rows.whole || (rows.first == which * width && size_at(rows.whole, 0) == PROJECTIONS * width));
}

/* The module packs its weights exactly where all its inputs have E features, and has all its biases or none. */
static bool has_own_weights(const Match *m, const Node *last) {
    const Projection *p = m->projections;
    bool packs = size_at(p[KEY].x, -1) == m->width && size_at(p[VALUE].x, -1) == m->width;
    for (int i = 0; i < PROJECTIONS; i++) {
        bool is_whole = !p[i].weight.first && size_at(p[i].weight.whole, 0) == m->width;
        if (packs ? !is_part(p[i].weight, p[QUERY].weight, i, m->width) : !is_whole) return false;
        if (!is_part(p[i].bias, p[QUERY].bias, i, m->width)) return false;
    }
    for (int i = 1; i < last->in_count; i++)
        if (!is_constant(last->in[i]) || !has_one_use(last->in[i])) return false;
    return size_at(p[QUERY].x, -1) == m->width && !p[QUERY].bias.whole == !call_input(last, "bias");
}

/* The last product of the module that gives `y`, which holds [L, N, E]; or null. */
static const Node *match_module(Match *m, const Value *y) {
    const Node *last = y && rank_of(y) == 3 ? call_of(before_reshape(y), "linear") : NULL;
    if (!last || !has_one_use(last->out[0]) || !was_module(last, "nn.MultiheadAttention")) return NULL;
    *m = (Match){.queries = dim_at(y, 0), .batch = dim_at(y, 1), .width = size_at(y, 2)};
    Value *rows = call_input(last, "input"), *mixed = before_reshapes(rows);
    if (m->width < 1 || !has_dims(rows, DIMS(dim_mul(m->queries, m->batch), dim_of(m->width)))) return NULL;
    return (match_fused(m, mixed) || match_products(m, mixed)) && has_own_weights(m, last) ? last : NULL;
}

/* The mean of the heads' shares, which is the module's second result. It has to be unread until `n` has run. */
static Value *mean_shares(const Match *m, const Node *n) {
    const Node *mean = NULL;
    EACH_USE (use, m->shares)
        if (calls_one_of(use->node, "view.default reshape") && has_one_use(use->node->out[0]))
            mean = use->node->out[0]->uses->node;
    if (!mean || !calls_one_of(mean, "mean.dim") || mean->attrs.count != 2) return NULL;
    if (attr_of(mean, "dim")->kind != ATTR_INTS || !ints_equal(attr_ints(mean, "dim"), INTS(1))) return NULL;
    if (!has_dims(mean->in[0], DIMS(m->batch, dim_of(m->heads), m->queries, m->keys))) return NULL;
    for (const Node *at = n; at != m->shares->producer && !is_results(at); at = at->prev)
        for (int i = 0; i < at->in_count; i++)
            if (at->in[i] == mean->out[0]) return NULL;
    return mean->out[0];
}

static bool takes_batch_first(const Match *m) {
    for (int i = 0; i < PROJECTIONS; i++)
        if (!before_swap(m->projections[i].x, 0, 1)) return false;
    return true;
}

typedef struct {
    Arena *arena;
    VEC(Attr) arguments;
    VEC(Value *) inputs;
} Call;

static void pass_tensor(Call *c, const char *name, Value *v) {
    if (!v) return;
    PUSH(c->arena, c->arguments, input_attr(name, (int)c->inputs.count));
    PUSH(c->arena, c->inputs, v);
}

static Attr flag(const char *name, bool value) { return (Attr){.name = name, .kind = ATTR_BOOL, .i = value}; }

static Node *call_module(Builder *b, const Match *m, const Node *last, bool batch_first, int out_count) {
    static const char *const OPERANDS[] = {"query", "key", "value"};
    static const char *const WEIGHTS[] = {"q_proj_weight", "k_proj_weight", "v_proj_weight"};
    const Projection *p = m->projections;
    bool packs = p[QUERY].weight.whole == p[KEY].weight.whole;
    Call c = {.arena = b->arena};
    for (int i = 0; i < PROJECTIONS; i++)
        pass_tensor(&c, OPERANDS[i], batch_first ? before_swap(p[i].x, 0, 1) : p[i].x);
    pass_tensor(&c, "key_padding_mask", m->padding);
    pass_tensor(&c, "attn_mask", m->mask);
    for (int i = 0; i < (packs ? 1 : PROJECTIONS); i++)
        pass_tensor(&c, packs ? "in_proj_weight" : WEIGHTS[i], p[i].weight.whole);
    pass_tensor(&c, "in_proj_bias", p[QUERY].bias.whole);
    pass_tensor(&c, "out_proj.weight", call_input(last, "weight"));
    pass_tensor(&c, "out_proj.bias", call_input(last, "bias"));
    const Attr settings[] = {int_attr("embed_dim", m->width),
                             int_attr("num_heads", m->heads),
                             flag("bias", p[QUERY].bias.whole),
                             flag("add_bias_kv", false),
                             flag("add_zero_attn", false),
                             int_attr("kdim", size_at(p[KEY].x, -1)),
                             int_attr("vdim", size_at(p[VALUE].x, -1)),
                             flag("batch_first", batch_first)};
    for (int i = 0; i < COUNT_OF(settings); i++) PUSH(c.arena, c.arguments, settings[i]);
    return node_new(b->graph, &attention_module, (Values){c.inputs.at, (int)c.inputs.count},
                    (Attrs){c.arguments.at, c.arguments.count}, out_count, last->origin);
}

/* `n` is the module's last call: a view, or with `batch_first` the transpose of that. A weight that is to be stored in
 * another dtype has to stay an operand, which a module's is not. */
static Value *recognise_attention(Builder *b, Node *n) {
    Value *y = n->out_count == 1 ? n->out[0] : NULL, *swapped = before_swap(y, 0, 1);
    Match m;
    const Node *last = job_of(b)->options->weights ? NULL : match_module(&m, swapped ? swapped : y);
    if (!last) return NULL;
    const Value *view = swapped ? swapped : y;
    const Node *next = has_one_use(view) ? view->uses->node : NULL;
    bool batch_first = next && next->out_count == 1 && before_swap(next->out[0], 0, 1) && takes_batch_first(&m);
    if (batch_first != (swapped != NULL)) return NULL;
    Value *shares = m.shares ? mean_shares(&m, n) : NULL;
    if (m.shares && !shares && !has_one_use(m.shares)) return NULL;
    Node *call = call_module(b, &m, last, batch_first, shares ? 2 : 1);
    if (shares) also_replace(b, shares, call->out[1]);
    return call->out[0];
}

const Rule pnnx_attention_rules[] = {{.id = "recognise-attention", .apply = recognise_attention, .level = 1}, {0}};

/* Spelling. */

static bool is_input_width(const char *name) { return same_text(name, "kdim") || same_text(name, "vdim"); }

static bool is_at_default(const Node *n, const Attr *setting) {
    if (setting->kind == ATTR_BOOL) return setting->i == same_text(setting->name, "bias");
    return is_input_width(setting->name) && setting->i == attr_int(n, "embed_dim");
}

Operator spell_attention(Arena *a, const Node *n) {
    static const Spelling SPELLING = {.type = "nn.MultiheadAttention", .op = &attention_module};
    static const Parameter OPERAND = {.kind = TAKES_TENSOR}, MASK = {.kind = TAKES_TENSOR, .keyword_only = true};
    Operator o = {.node = n, .spelling = &SPELLING};
    for (const Attr *given = n->attrs.at; given < n->attrs.at + n->attrs.count; given++) {
        bool is_tensor = given->kind == ATTR_INPUT;
        if (is_tensor && strstr(given->name, "proj")) {
            PUSH(a, o.weights, (Weight){given->name, n->in[given->i]->tensor});
            continue;
        }
        Key key = {.name = given->name, .has_default = is_input_width(given->name)};
        if (is_tensor) key.parameter = ends_with(given->name, "mask") ? &MASK : &OPERAND;
        PUSH(a, o.fields,
             (Field){
                 .key = COPY(a, Key, &key, 1), .value = *given, .at_default = !is_tensor && is_at_default(n, given)});
    }
    return o;
}

/* Which sizes and which integers make valid inputs. */
#include "eval/ports.h"
#include "ops/ops.h"
#include "report/plan.h"

static const int64_t MOST_ELEMENTS = 1 << 25;

/* Whether the node's outputs hold the elements of that input, rearranged. */
static bool passes_on(const Node *n, int input) {
    if (AMONG(n->op, &op_Reshape, &op_Squeeze, &op_Unsqueeze, &op_Flatten, &op_Transpose, &op_Slice, &op_Split,
              &op_Gather, &op_Expand, &op_Tile, &op_Identity, &op_Cast))
        return input == 0;
    return n->op == &op_Where && input > 0;
}

/* The axis of its first input that the node's second input indexes, or else an unknown size. */
static Dim indexed_size(const Node *n) {
    const Op *op = n->op;
    if (op == &op_Gather || op == &op_GatherElements || op == &op_ScatterElements)
        return dim_at(n->in[0], attr_int(n, "axis"));
    if (op == &op_NegativeLogLikelihoodLoss || op == &op_SoftmaxCrossEntropyLoss) return dim_at(n->in[0], 1);
    bool is_tuple = op == &op_GatherND || op == &op_ScatterND;
    return is_tuple && size_at(n->in[1], -1) == 1 ? dim_at(n->in[0], attr_if_any(n, "batch_dims")->i) : dim_unknown();
}

static void add_use(IntegerUse *use, const Node *n) {
    Dim size = indexed_size(n);
    if (!dim_is_unknown(size)) use->limit = dim_is_unknown(use->limit) ? size : dim_min(use->limit, size);
    use->writes |= n->op == &op_ScatterElements || n->op == &op_ScatterND;
    use->divides |= n->op == &op_Div || n->op == &op_FloorDiv || n->op == &op_Mod;
}

IntegerUse integer_use(const Model *m, const Value *input) {
    Arena a = {.cx = m->cx};
    IntegerUse use = {.limit = dim_unknown()};
    Map seen = {.arena = &a};
    VEC(const Value *) open = {0};
    if (is_integer(dtype_of(input))) PUSH(&a, open, input);
    while (open.count) {
        const Value *v = open.at[--open.count];
        EACH_USE (u, v) {
            const Node *n = u->node;
            if (u->index == 1) add_use(&use, n);
            if (!passes_on(n, u->index) || map_get_int(&seen, (uint64_t)n->id)) continue;
            *map_slot_int(&seen, (uint64_t)n->id) = &seen;
            for (int i = 0; i < n->out_count; i++) PUSH(&a, open, n->out[i]);
        }
    }
    arena_free(&a);
    return use;
}

/* A symbol that has an example takes `example * times + plus`. Any other takes `batch` on an axis 0, and `other`
 * elsewhere. Each further symbol gains `spread`, so that sizes that may differ do. */
typedef struct {
    int64_t times, plus, batch, other, spread;
} Recipe;

static const Recipe recipes[] = {
    {.times = 1, .plus = 0, .batch = 1, .other = 64},
    {.times = 1, .plus = 1, .batch = 2, .other = 32, .spread = 1},
    {.times = 2, .plus = 0, .batch = 3, .other = 96, .spread = 32},
    {.times = 1, .plus = -1, .batch = 2, .other = 7},
    {.times = 1, .plus = 8, .batch = 1, .other = 224},
    {.times = 1, .plus = 32, .batch = 1, .other = 256},
    {.times = 2, .plus = 0, .batch = 2, .other = 128},
    {.times = 1, .plus = 2, .batch = 1, .other = 640},
    {.times = 3, .plus = 0, .batch = 1, .other = 16000},
    {.times = 0, .plus = 4, .batch = 4, .other = 4},
    {.times = 0, .plus = 3, .batch = 3, .other = 3},
    {.times = 0, .plus = 1, .batch = 1, .other = 1},
};

typedef struct {
    const Recipe *recipe;
    Map values; /* by name, since an ONNX file's namesakes are usually meant to be equal */
    int axis;   /* of the size that is being chosen; -1 once all are */
    int64_t named;
} Choice;

static Dim choose_symbol(void *state, Dim symbol) {
    Choice *c = state;
    const Expr *s = symbol.expr;
    void **slot = map_slot(&c->values, bytes_of(s->name ? s->name : s->text));
    if (*slot) return *(Dim *)*slot;
    if (c->axis < 0) return symbol;
    const Recipe *r = c->recipe;
    Dim size = dim_of(c->axis ? r->other : r->batch);
    if (s->has_example) size = dim_plus(dim_times(dim_of(s->example), r->times), r->plus);
    if (s->name && c->axis)
        size = dim_plus(size, (s->has_example ? min_int(r->spread, 1) : r->spread) * (c->named++ % 3));
    if (!dim_is_static(size)) return size;
    size.value = min_int(max_int(max_int(size.value, 1), s->bounds.min), s->bounds.max);
    *slot = COPY(c->values.arena, Dim, &size, 1);
    return size;
}

static Dim chosen(Choice *c, Dim size, int axis) {
    c->axis = axis;
    return dim_substitute(size, choose_symbol, c);
}

static bool holds_at(const Guard *g, int64_t difference) {
    if (g->holds == GUARD_ZERO) return difference == 0;
    if (g->holds == GUARD_NONZERO) return difference != 0;
    return difference >= 0;
}

static bool meets_guards(Choice *c, const Model *m) {
    for (int64_t i = 0; i < m->guards.count; i++) {
        const Guard *g = &m->guards.at[i];
        Dim d = chosen(c, g->difference, -1);
        if (dim_is_static(d) && !holds_at(g, d.value)) return false;
    }
    return true;
}

static void put_number(JsonWriter *json, const char *key, Dim d) {
    put_size(json, key, dim_is_static(d) ? d : dim_unknown());
}

/* False where a size comes out unknown or negative, or a dynamic input is huge. */
static bool put_input(JsonWriter *json, Choice *c, const Port *port, const Value *v, Dim limit) {
    Type t = callers_type(port, v);
    Dims dims = {.rank = t.rank};
    for (int i = 0; i < t.rank; i++) {
        dims.at[i] = chosen(c, t.dims[i], i);
        if (!dim_is_static(dims.at[i]) || dims.at[i].value < 0) return false;
    }
    t.dims = dims.at;
    json_open_object(json, NULL);
    put_shape_of(json, &t);
    put_number(json, "value", v->elements && !t.rank ? chosen(c, v->elements[0], 1) : dim_unknown());
    put_number(json, "limit", chosen(c, limit, -1));
    json_close(json);
    return t.rank < 0 || is_static(v) || c->recipe == recipes || dim_at_most(type_count(&t), dim_of(MOST_ELEMENTS));
}

void put_valid_sizes(JsonWriter *json, const Model *m) {
    Arena *a = json->text.arena;
    int count = count_plain_ports(m->inputs, m->graph->in_count);
    Dim *limits = NEW(a, Dim, count);
    for (int i = 0; i < count; i++) limits[i] = integer_use(m, m->graph->in[i]).limit;
    json_open_array(json, "sizes");
    for (int r = 0; r < COUNT_OF(recipes); r++) {
        Choice choice = {.recipe = &recipes[r], .values = {.arena = a}};
        JsonWriter inputs = json_writer(a);
        bool valid = true;
        json_open_array(&inputs, NULL);
        for (int i = 0; valid && i < count; i++)
            valid = put_input(&inputs, &choice, &m->inputs[i], m->graph->in[i], limits[i]);
        if (valid && meets_guards(&choice, m)) json_put_written(json, NULL, json_finish(&inputs));
    }
    json_close(json);
}

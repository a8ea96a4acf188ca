/* Branches, loops and random numbers. Bodies keep their captures; the writer turns those into inputs. */
#include "codec/flatbuffer.h"
#include "write/tflite/rules.h"

static Value *as_scalar(Builder *b, Value *v) { return reshape_ints(b, v, (Ints){0}); }

static bool are_writable(Builder *b, Values values) {
    for (int i = 0; i < values.count; i++) {
        const char *reason = why_unwritable(b->arena, values.at[i]);
        if (reason) return refuse(b, "%s", reason), false;
    }
    return true;
}

static Value *branch(Builder *b, Node *n) {
    if (!are_writable(b, outputs_of(n))) return NULL;
    Attr bodies[] = {ATTR("then_subgraph_index", attr_graph(n, "then_branch")),
                     ATTR("else_subgraph_index", attr_graph(n, "else_branch"))};
    Values out = build_values(b, &builtins[TFL_IF], inputs_of(n), (Attrs){bodies, 2}, n->out_count);
    for (int i = 0; i < n->out_count; i++) also_replace(b, n->out[i], typed(b, out.at[i], type_of(n->out[i])));
    return NULL;
}

/* A WHILE carries the iteration's number, the condition, the loop's own values, and two for each result that it stacks:
 * a buffer, and the shape of one item. */
typedef struct {
    const Node *loop;
    const Graph *body;
    int carried, stacked;
    Value *limit; /* may be null */
    bool
        *allocated; /* for each stack: its buffer has its final shape from the start. Otherwise it is flat, and grows */
    VEC(Value *) initial;
    VEC(Type) types;
} While;

static bool is_true(Builder *b, const Value *v) {
    int64_t value;
    return known_int(b->arena, v, &value) && value;
}

static void carry(Builder *b, While *w, Value *initial, Type type) {
    PUSH(b->arena, w->initial, initial);
    PUSH(b->arena, w->types, type);
}

/* A flat buffer starts with one spare element, since WHILE takes a first size of 0 or 1 for no change of shape. */
static void start_stack(Builder *b, While *w, const SizeTable *sizes, int k) {
    static const Dim ANY_LENGTH[] = {{&UNKNOWN_EXPR}};
    Value *item = w->body->results->in[1 + w->carried + k], *going = w->body->results->in[0];
    bool counted =
        w->limit && (!w->loop->in[1] || is_true(b, w->loop->in[1])) && (going == w->body->in[1] || is_true(b, going));
    Dims dims = dims_of(item);
    w->allocated[k] = counted && NUMBERS & DTYPE_BIT(dtype_of(item)) && can_read_shape(sizes, b->graph, item);
    if (w->allocated[k]) {
        Value *buffer = filled(b, dtype_of(item), SIZES(b, Max(b, w->limit, 0), read_sizes(b, sizes, &dims)), 0);
        carry(b, w, buffer, type_of(buffer));
        return;
    }
    carry(b, w, filled(b, dtype_of(item), SIZES(b, 1), 0), tensor_type(dtype_of(item), 1, ANY_LENGTH));
    int64_t first[MAX_RANK + 1] = {0};
    for (int i = 0; i < dims.rank; i++) first[1 + i] = max_int(size_at(item, i), 0);
    Value *shape = constant_ints(b, (Ints){first, 1 + dims.rank});
    carry(b, w, shape, type_of(shape));
}

static Builder begin_body(const Builder *outer, const While *w) {
    Builder b = builder_for_body(outer);
    for (int64_t i = 0; i < w->types.count; i++) graph_add_input(b.graph, w->types.at[i], NULL);
    return b;
}

static Graph *condition_of(const Builder *outer, const While *w) {
    Builder b = begin_body(outer, w);
    Value *going = b.graph->in[1];
    graph_set_outputs(b.graph, VALUES(w->limit ? And(&b, going, Less(&b, b.graph->in[0], w->limit)) : going));
    return b.graph;
}

static Value *put_item(Builder *b, Value *buffer, Value *item, Value *step) {
    int64_t zeros[MAX_RANK] = {0};
    Value *start = cast_to(b, SIZES(b, step, ((Ints){zeros, rank_of(item)})), I32);
    return TFL(b, DYNAMIC_UPDATE_SLICE, type_of(buffer), buffer, Unsqueeze(b, item, INTS(0)), start);
}

static Graph *step_of(const Builder *outer, const While *w) {
    Builder body = begin_body(outer, w), *b = &body;
    Value **in = b->graph->in, **given = COPY(b->arena, Value *, in, 2 + w->carried);
    for (int i = 0; i < 2; i++) given[i] = pad_rank_front(b, in[i], rank_of(w->body->in[i]));
    Values results = build_inline(b, w->body, (Values){given, 2 + w->carried}, (Attrs){0});
    Value **out = NEW(b->arena, Value *, w->types.count), *count = Add(b, in[0], 1);
    out[0] = count, out[1] = as_scalar(b, results.at[0]);
    for (int i = 0; i < w->carried; i++) out[2 + i] = results.at[1 + i];
    for (int k = 0, i = 2 + w->carried; k < w->stacked; i += w->allocated[k++] ? 1 : 2) {
        Value *item = results.at[1 + w->carried + k];
        if (w->allocated[k]) {
            out[i] = put_item(b, in[i], item, in[0]);
        } else {
            out[i] = concat(b, VALUES(in[i], merge_axes(b, item, 0, rank_of(item))), 0);
            out[i + 1] = SIZES(b, count, shape_value(b, item));
        }
    }
    graph_set_outputs(b->graph, (Values){out, (int)w->types.count});
    return b->graph;
}

static While start_loop(Builder *b, const Node *n) {
    const Graph *body = attr_graph(n, "body");
    While w = {n, body, body->in_count - 2, body->results->in_count - body->in_count + 1};
    w.limit = n->in[0] ? as_scalar(b, n->in[0]) : NULL;
    w.allocated = NEW(b->arena, bool, w.stacked);
    carry(b, &w, scalar_int(b, I64, 0), tensor_type(I64, 0, NULL));
    carry(b, &w, n->in[1] ? as_scalar(b, n->in[1]) : scalar_int(b, BOOL, 1), tensor_type(BOOL, 0, NULL));
    SizeTable sizes = {{.arena = b->arena}};
    Values captures = captures_of(b->arena, n);
    for (int i = 0; i < captures.count; i++) offer_sizes(&sizes, captures.at[i]);
    for (int i = 0; i < w.carried; i++) {
        carry(b, &w, n->in[2 + i], type_of(body->in[2 + i]));
        offer_sizes(&sizes, n->in[2 + i]);
    }
    for (int k = 0; k < w.stacked; k++) start_stack(b, &w, &sizes, k);
    return w;
}

static Value *loop(Builder *b, Node *n) {
    const Graph *body = attr_graph(n, "body");
    if (!are_writable(b, (Values){body->in + 2, body->in_count - 2}) || !are_writable(b, graph_outputs(body)))
        return NULL;
    While w = start_loop(b, n);
    Attr bodies[] = {ATTR("cond_subgraph_index", condition_of(b, &w)), ATTR("body_subgraph_index", step_of(b, &w))};
    Values in = {w.initial.at, (int)w.initial.count};
    Values out = build_values(b, &builtins[TFL_WHILE], in, (Attrs){bodies, 2}, in.count);
    for (int i = 0; i < in.count; i++) {
        bool own = i >= 2 && i < 2 + w.carried && i - 2 < n->out_count;
        typed(b, out.at[i], own ? type_of(n->out[i - 2]) : w.types.at[i]);
        if (own) also_replace(b, n->out[i - 2], out.at[i]);
    }
    for (int k = 0, i = 2 + w.carried; w.carried + k < n->out_count; i += w.allocated[k++] ? 1 : 2) {
        Value *stack = out.at[i];
        if (!w.allocated[k]) stack = reshape_to(b, slice_ints(b, stack, 0, 1, INT64_MAX, 1), out.at[i + 1]);
        also_replace(b, n->out[w.carried + k], stack);
    }
    return NULL;
}

/* Two seeds of 0 ask the kernel for a random one. */
static Value *draw(Builder *b, Node *n) {
    bool uniform = n->op == &op_RandomUniformLike || n->op == &op_RandomUniform;
    Value *shape = n->in_count ? shape_value(b, n->in[0]) : constant_ints(b, attr_ints(n, "shape"));
    if (rank_of(n->out[0]) == UNKNOWN_RANK) return NULL;
    Dims flat = {1, {count_of(n->out[0])}};
    Value *count = rank_of(n->out[0]) ? reduce_axes(b, &op_ReduceProd, shape, INTS(0), true) : SIZES(b, 1);
    Value *x = BUILTIN(b, uniform ? TFL_RANDOM_UNIFORM : TFL_RANDOM_STANDARD_NORMAL, tensor_type(F32, 1, flat.at),
                       cast_to(b, count, I32), ATTR("seed", has_attr(n, "seed")),
                       ATTR("seed2", flat_float(attr_float(n, "seed"))));
    double offset = attr_float(n, uniform ? "low" : "mean"),
           scale = uniform ? attr_float(n, "high") - offset : attr_float(n, "scale");
    return cast_to(b, reshape_to(b, Add(b, Mul(b, x, scale), offset), shape), dtype_of(n->out[0]));
}

const Rule control_flow_rules[] = {
    {"tflite-branch", &op_If, branch},
    {"tflite-loop", &op_Loop, loop},
    {"tflite-random", &op_RandomUniform, draw},
    {"tflite-random", &op_RandomUniformLike, draw},
    {"tflite-random", &op_RandomNormal, draw},
    {"tflite-random", &op_RandomNormalLike, draw},
    {0},
};

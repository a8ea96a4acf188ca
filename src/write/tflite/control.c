/* Branches, loops and random numbers. Bodies keep their captures; the writer turns those into inputs. */
#include "codec/flatbuffer.h"
#include "ops/family.h"
#include "write/tflite/devices.h"
#include "write/tflite/rules.h"

static bool are_writable(Builder *b, Values values) {
    for (int i = 0; i < values.count; i++) {
        const char *reason = why_unwritable(b->arena, values.at[i]);
        if (!reason) continue;
        refuse(b, "%s", reason);
        return false;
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

/* WHILE copies all that it carries at each iteration. So a long loop stacks its results a chunk at a time, in an inner
 * loop. */
enum { CHUNK = 32 };

/* A WHILE carries the iteration's number, the condition, the loop's own values, and a buffer for each result that it
 * stacks. */
typedef struct {
    const Graph *body;
    int carried, stacked;
    Value *limit;   /* may be null */
    Value *first;   /* the iteration whose results start the buffers; null for 0 */
    bool allocated; /* buffers have their final shapes; else they are flat and grow, and their shapes follow them */
    bool chunked;
    VEC(Value *) initial;
    VEC(Type) types;
} While;

static Value *stacked_item(const While *w, int k) { return w->body->results->in[1 + w->carried + k]; }

static void carry(Builder *b, While *w, Value *initial, Type type) {
    PUSH(b->arena, w->initial, initial);
    PUSH(b->arena, w->types, type);
}

static void carry_buffer(Builder *b, While *w, DType dtype, Value *sizes) {
    Value *buffer = filled(b, dtype, sizes, 0);
    carry(b, w, buffer, type_of(buffer));
}

/* A flat buffer starts with one spare element, since WHILE takes a first size of 0 or 1 for no change of shape. */
static void carry_flat_buffers(Builder *b, While *w) {
    static const Dim ANY_LENGTH[] = {{&UNKNOWN_EXPR}};
    for (int k = 0; k < w->stacked; k++) {
        DType dtype = dtype_of(stacked_item(w, k));
        carry(b, w, filled(b, dtype, SIZES(b, 1), 0), tensor_type(dtype, 1, ANY_LENGTH));
    }
    for (int k = 0; k < w->stacked; k++) {
        const Value *item = stacked_item(w, k);
        int64_t sizes[MAX_RANK + 1] = {0};
        for (int i = 0; i < rank_of(item); i++) sizes[1 + i] = max_int(size_at(item, i), 0);
        Value *shape = constant_ints(b, (Ints){sizes, 1 + rank_of(item)});
        carry(b, w, shape, type_of(shape));
    }
}

static Value *put_items(Builder *b, Value *buffer, Value *items, Value *at) {
    int64_t zeros[MAX_RANK] = {0};
    Value *start = cast_to(b, SIZES(b, at, ((Ints){zeros, rank_of(items) - 1})), I32);
    return TFL(b, DYNAMIC_UPDATE_SLICE, type_of(buffer), buffer, items, start);
}

static void build_step(Builder *b, const While *w, Value **in, Value **out) {
    Value **given = COPY(b->arena, Value *, in, 2 + w->carried);
    given[0] = cast_to(b, in[0], I64);
    for (int i = 0; i < 2; i++) given[i] = pad_rank_front(b, given[i], rank_of(w->body->in[i]));
    Values results = build_inline(b, w->body, (Values){given, 2 + w->carried}, (Attrs){0});
    out[0] = Add(b, in[0], 1);
    out[1] = as_scalar(b, results.at[0]);
    for (int i = 2; i < 2 + w->carried + w->stacked; i++) {
        Value *item = results.at[i - 1];
        if (i < 2 + w->carried) {
            out[i] = item;
        } else if (w->allocated) {
            out[i] = put_items(b, in[i], Unsqueeze(b, item, INTS(0)), w->first ? Sub(b, in[0], w->first) : in[0]);
        } else {
            out[i] = concat(b, VALUES(in[i], merge_axes(b, item, 0, rank_of(item))), 0);
            out[i + w->stacked] = SIZES(b, out[0], shape_value(b, item));
        }
    }
}

static Values build_while(Builder *b, const While *w);

static void build_chunk(Builder *b, const While *w, Value **in, Value **out) {
    While inner = {.body = w->body,
                   .carried = w->carried,
                   .stacked = w->stacked,
                   .limit = Min(b, Add(b, in[0], CHUNK), w->limit),
                   .first = in[0],
                   .allocated = true};
    int own = 2 + w->carried;
    for (int i = 0; i < own; i++) carry(b, &inner, in[i], w->types.at[i]);
    for (int i = own; i < own + w->stacked; i++)
        carry_buffer(b, &inner, dtype_of(in[i]), SIZES(b, CHUNK, sizes_value(b, in[i], 1, INT64_MAX)));
    Values results = build_while(b, &inner);
    for (int i = 0; i < own + w->stacked; i++)
        out[i] = i < own ? results.at[i] : put_items(b, in[i], results.at[i], in[0]);
}

static Values build_while(Builder *b, const While *w) {
    Builder test = builder_for_body(b), step = builder_for_body(b);
    int count = (int)w->types.count;
    for (int i = 0; i < count; i++) {
        graph_add_input(test.graph, w->types.at[i], NULL);
        graph_add_input(step.graph, w->types.at[i], NULL);
    }
    Value *going = test.graph->in[1], **next = NEW(b->arena, Value *, count);
    graph_set_outputs(test.graph,
                      VALUES(w->limit ? And(&test, going, Less(&test, test.graph->in[0], w->limit)) : going));
    (w->chunked ? build_chunk : build_step)(&step, w, step.graph->in, next);
    graph_set_outputs(step.graph, (Values){next, count});
    Attr bodies[] = {ATTR("cond_subgraph_index", test.graph), ATTR("body_subgraph_index", step.graph)};
    Values out = build_values(b, &builtins[TFL_WHILE], (Values){w->initial.at, count}, (Attrs){bodies, 2}, count);
    for (int i = 0; i < count; i++) typed(b, out.at[i], w->types.at[i]);
    return out;
}

static bool is_true(Builder *b, const Value *v) {
    int64_t value;
    return known_int(b->arena, v, &value) && value;
}

/* Whether the number of iterations, and the shape of each item, are known when the loop starts. */
static bool can_allocate(Builder *b, const Node *n, const While *w, const SizeTable *sizes) {
    const Value *going = w->body->results->in[0];
    for (int k = 0; k < w->stacked; k++)
        if (!(NUMBERS & DTYPE_BIT(dtype_of(stacked_item(w, k)))) ||
            !can_read_shape(sizes, b->graph, stacked_item(w, k)))
            return false;
    return w->limit && (!n->in[1] || is_true(b, n->in[1])) && (going == w->body->in[1] || is_true(b, going));
}

static void carry_stacks(Builder *b, const Node *n, While *w) {
    SizeTable sizes = {{.arena = b->arena}};
    Values captures = captures_of(b->arena, n);
    for (int i = 0; i < captures.count; i++) offer_sizes(&sizes, captures.at[i]);
    for (int i = 0; i < w->carried; i++) offer_sizes(&sizes, n->in[2 + i]);
    w->allocated = can_allocate(b, n, w, &sizes);
    w->chunked = w->allocated && w->stacked && interval_of(&b->model->scratch, w->limit).max > 2 * CHUNK;
    if (!w->allocated) carry_flat_buffers(b, w);
    for (int k = 0; w->allocated && k < w->stacked; k++) {
        Value *length = Max(b, w->limit, 0);
        Dims dims = dims_of(stacked_item(w, k));
        if (w->chunked) length = Mul(b, FloorDiv(b, Add(b, length, CHUNK - 1), CHUNK), CHUNK);
        carry_buffer(b, w, dtype_of(stacked_item(w, k)), SIZES(b, length, read_sizes(b, &sizes, &dims)));
    }
}

static Value *as_count(Builder *b, Value *limit) {
    return index_dtype(job_of(b)) == I32 ? cast_to(b, Clip(b, limit, 0, INT32_MAX), I32) : limit;
}

static Value *loop(Builder *b, Node *n) {
    const Graph *body = attr_graph(n, "body");
    While w = {.body = body,
               .carried = body->in_count - 2,
               .stacked = body->results->in_count - body->in_count + 1,
               .limit = n->in[0] ? as_count(b, as_scalar(b, n->in[0])) : NULL};
    if (!are_writable(b, (Values){body->in + 2, w.carried}) || !are_writable(b, graph_outputs(body))) return NULL;
    DType counter = index_dtype(job_of(b));
    carry(b, &w, scalar_int(b, counter, 0), tensor_type(counter, 0, NULL));
    carry(b, &w, n->in[1] ? as_scalar(b, n->in[1]) : scalar_int(b, BOOL, 1), tensor_type(BOOL, 0, NULL));
    for (int i = 2; i < 2 + w.carried; i++) carry(b, &w, n->in[i], type_of(body->in[i]));
    carry_stacks(b, n, &w);
    Values out = build_while(b, &w);
    for (int i = 0; i < n->out_count; i++) {
        Value *v = out.at[2 + i];
        if (i >= w.carried && w.chunked) v = slice_axis(b, v, 0, NULL, w.limit, 1);
        if (i >= w.carried && !w.allocated)
            v = reshape_to(b, slice_ints(b, v, 0, 1, INT64_MAX, 1), out.at[2 + i + w.stacked]);
        also_replace(b, n->out[i], v);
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
    {.id = "tflite-branch", .op = &op_If, .apply = branch},
    {.id = "tflite-loop", .op = &op_Loop, .apply = loop},
    {.id = "tflite-random", .op = &op_RandomUniform, .apply = draw},
    {.id = "tflite-random", .op = &op_RandomUniformLike, .apply = draw},
    {.id = "tflite-random", .op = &op_RandomNormal, .apply = draw},
    {.id = "tflite-random", .op = &op_RandomNormalLike, .apply = draw},
    {0},
};

/* If, Loop, Scan and SequenceMap. Their results take their types from the bodies. */
#include "ops/family.h"
#include "ops/query/trips.h"

static bool need_ports(Infer *s, const Graph *body, int inputs, int outputs) {
    return REQUIRE(s, body->in_count == inputs, "a body has %d inputs, not %d", body->in_count, inputs) &&
           REQUIRE(s, body->results->in_count == outputs, "a body has %d outputs, not %d", body->results->in_count,
                   outputs);
}

static const Type *result_type(const Graph *body, int i) { return body->results->in[i]->type; }

/* If. */

static void if_shape(Infer *s) {
    const Graph *yes = attr_graph(s->node, "then_branch"), *no = attr_graph(s->node, "else_branch");
    int count = s->node->out_count;
    if (!need_scalar(s, 0) || !need_ports(s, yes, 0, count) || !need_ports(s, no, 0, count)) return;
    for (int i = 0; i < count; i++) s->out[i] = common_type(s, result_type(yes, i), result_type(no, i));
}

static void if_eval(Eval *e) {
    if (!need_runner(e)) return;
    e->runner->run_body(e->runner, attr_graph(e->node, *in_ints(e, 0) ? "then_branch" : "else_branch"), NULL, e->out,
                        e->keep);
    for (int i = 0; i < e->node->out_count && !failed(e->cx); i++)
        if (e->out[i].home != e->keep) e->out[i] = tensor_copy(e->keep, &e->out[i]);
}

DEFINE_OP(If, "(cond: bool) {else_branch: graph, then_branch: graph} -> value...", .shape = if_shape, .eval = if_eval,
          .flags = OP_ANY_RANK);

/* What Loop and Scan share: values that are carried from trip to trip, and outputs that are piled up. */

/* Only dtypes and sizes count: a value may become optional on its way in. */
static void need_fit(Infer *s, Type given, const Value *inside) {
    given.optional = inside->type->optional;
    if (!types_compatible(&given, inside->type))
        reject(s, "the body takes %s, and is given %s", type_text(s->scratch, inside->type),
               type_text(s->scratch, &given));
}

static Type carried_type(Infer *s, const Value *first, const Value *inside, const Type *next) {
    if (!first) {
        reject(s, "a carried value is missing");
        return *next;
    }
    need_fit(s, *first->type, inside);
    Type t = common_type(s, first->type, next);
    t.optional = next->optional;
    return t;
}

static void set_piled_type(Infer *s, int output, const Type *each, int64_t axis, Dim trips) {
    Dim dims[MAX_RANK + 1];
    s->out[output].dtype = each->dtype;
    if (!REQUIRE(s, type_is_tensor(each), "only tensors can be stacked") || each->rank == UNKNOWN_RANK) return;
    axis = need_axis(s, axis, each->rank + 1);
    for (int i = 0; i <= each->rank; i++) dims[i] = i == axis ? trips : each->dims[i - (i > axis)];
    set_shape(s, output, each->rank + 1, dims);
}

typedef struct {
    Tensor first; /* for its dtype and sizes */
    uint8_t *bytes;
    int64_t capacity;
} Pile;

/* A trip reads from one of two arenas and writes to the other, so memory does not grow with their number. */
typedef struct {
    Eval *e;
    const Graph *body;
    int first_carried, carried; /* among the body's inputs; they are its first outputs */
    Tensor *in, *out;
    const Tensor **pointers; /* to `in` */
    Pile *piles;
    Arena arenas[2];
    int64_t done;
} Trips;

static Trips begin_trips(Eval *e, int first_carried, int carried) {
    const Graph *body = attr_graph(e->node, "body");
    Trips t = {.e = e,
               .body = body,
               .first_carried = first_carried,
               .carried = carried,
               .arenas = {{.cx = e->cx}, {.cx = e->cx}}};
    t.in = NEW(e->scratch, Tensor, body->in_count);
    t.pointers = NEW(e->scratch, const Tensor *, body->in_count);
    t.out = NEW(e->scratch, Tensor, body->results->in_count);
    t.piles = NEW(e->scratch, Pile, body->results->in_count);
    for (int i = 0; i < body->in_count; i++) t.pointers[i] = &t.in[i];
    return t;
}

/* Where the next trip's inputs may be put. */
static Arena *input_arena(Trips *t) { return &t->arenas[t->done % 2]; }

static void pile_up(Trips *t, Pile *p, const Tensor *each) {
    int64_t size = tensor_count(each) * (int64_t)dtype_size(each->dtype);
    if (!t->done) p->first = *each;
    if (each->form != FORM_ARRAY || each->dtype != p->first.dtype ||
        !ints_equal(tensor_sizes(each), tensor_sizes(&p->first))) {
        eval_fail(t->e, "a stacked output changes its shape in trip %" PRId64, t->done);
        return;
    }
    p->bytes = arena_grow(t->e->scratch, p->bytes, t->done, &p->capacity, (size_t)max_int(size, 1));
    tensor_read(t->e->scratch, each, each->dtype, p->bytes + t->done * size);
}

static void run_trip(Trips *t) {
    Arena *old = input_arena(t), *new = &t->arenas[(t->done + 1) % 2];
    t->e->runner->run_body(t->e->runner, t->body, t->pointers, t->out, new);
    for (int i = 0; i < t->body->results->in_count && !failed(t->e->cx); i++) {
        const Tensor *result = &t->out[i];
        if (i >= t->carried)
            pile_up(t, &t->piles[i], result);
        else
            t->in[t->first_carried + i] = result->home == old ? tensor_copy(new, result) : *result;
    }
    arena_free(old);
    t->done++;
}

/* Without a trip, the body's type says what it can about the shape. */
static Tensor piled(Trips *t, int result) {
    const Type *each = result_type(t->body, result);
    const Pile *p = &t->piles[result];
    int64_t rank = t->done ? p->first.rank : max_int(each->rank, 0), sizes[MAX_RANK] = {t->done};
    if (rank == MAX_RANK) fail(t->e->cx, UNSUPPORTED, "a stacked output has too many axes");
    if (failed(t->e->cx)) return tensor_over(F32, INTS(0), sizes);
    for (int i = 0; i < rank; i++)
        sizes[i + 1] = t->done ? p->first.sizes[i] : max_int(size_at(t->body->results->in[result], i), 0);
    return tensor_over(t->done ? p->first.dtype : each->dtype, (Ints){sizes, rank + 1}, p->bytes);
}

/* `skipped` of the body's results are not outputs. */
static void end_trips(Trips *t, int skipped, Tensor (*arrange)(Eval *e, Tensor pile, int index)) {
    for (int i = skipped; i < t->body->results->in_count && !failed(t->e->cx); i++) {
        Tensor result = i < t->carried ? t->in[t->first_carried + i] : piled(t, i);
        if (i >= t->carried && arrange) result = arrange(t->e, result, i - t->carried);
        t->e->out[i - skipped] = tensor_copy(t->e->keep, &result);
    }
    arena_free(&t->arenas[0]);
    arena_free(&t->arenas[1]);
}

/* Loop. Its body takes the trip's number, the condition and the carried values. */

static void loop_shape(Infer *s) {
    const Node *n = s->node;
    const Graph *body = attr_graph(n, "body");
    int carried = n->in_count - 2;
    if (!need_scalar(s, 0) || !need_scalar(s, 1) || !need_ports(s, body, n->in_count, n->out_count + 1)) return;
    if (!REQUIRE(s, n->out_count >= carried, "each carried value needs an output")) return;
    common_type(s, result_type(body, 0), &(Type){BOOL, UNKNOWN_RANK});
    for (int i = 0; i < carried; i++)
        s->out[i] = carried_type(s, s->in[i + 2], body->in[i + 2], result_type(body, i + 1));
    for (int i = carried; i < n->out_count; i++)
        set_piled_type(s, i, result_type(body, i + 1), 0, trip_count(s->scratch, n));
}

static bool goes_on(Trips *t) {
    const Tensor *condition = &t->in[1];
    if (condition->form != FORM_ARRAY || condition->dtype != BOOL || tensor_count(condition) != 1)
        return eval_fail(t->e, "the condition must be one bool");
    return *tensor_ints(input_arena(t), condition);
}

/* A number in the shape that the body expects of it. */
static Tensor number_for(Trips *t, int input, DType dtype, int64_t value) {
    return tensor_from_ints(input_arena(t), dtype, rank_of(t->body->in[input]) == 1 ? INTS(1) : (Ints){0}, &value);
}

static void loop_eval(Eval *e) {
    if (!need_runner(e)) return;
    int64_t limit = e->in[0] ? *in_ints(e, 0) : INT64_MAX;
    Trips t = begin_trips(e, 1, e->node->in_count - 1);
    t.in[1] = number_for(&t, 1, BOOL, !e->in[1] || *in_ints(e, 1));
    for (int i = 2; i < e->node->in_count; i++) t.in[i] = *e->in[i];
    while (t.done < limit && !failed(e->cx) && goes_on(&t)) {
        t.in[0] = number_for(&t, 0, I64, t.done);
        run_trip(&t);
    }
    end_trips(&t, 1, NULL);
}

DEFINE_OP(Loop, "(trips?: i64, cond?: bool, carried?...: value) {body: graph} -> value...", .shape = loop_shape,
          .eval = loop_eval, .flags = OP_ANY_RANK);

/* Scan. Its inputs are the states and then the tensors that it walks along. */

/* An element of a list attribute, all of whose elements are 0 by default. */
static int64_t listed(const Node *n, const char *name, int index) {
    return index < attr_ints(n, name).count ? attr_ints(n, name).at[index] : 0;
}

static int scan_states(const Node *n) { return n->in_count - (int)attr_int(n, "num_scan_inputs"); }

static void need_list(Infer *s, const char *name, int count) {
    if (has_attr(s->node, name) && attr_ints(s->node, name).count != count)
        reject(s, "%s needs %d elements", name, count);
}

static void scan_shape(Infer *s) {
    const Node *n = s->node;
    const Graph *body = attr_graph(n, "body");
    int64_t scanned = attr_int(n, "num_scan_inputs");
    if (!REQUIRE(s, scanned > 0 && scanned <= n->in_count, "num_scan_inputs is out of range")) return;
    int states = scan_states(n);
    Dim trips = dim_unknown();
    if (!need_ports(s, body, n->in_count, n->out_count) ||
        !REQUIRE(s, n->out_count >= states, "each state needs an output"))
        return;
    need_list(s, "scan_input_axes", (int)scanned);
    need_list(s, "scan_input_directions", (int)scanned);
    need_list(s, "scan_output_axes", n->out_count - states);
    need_list(s, "scan_output_directions", n->out_count - states);
    for (int i = states; i < n->in_count; i++) {
        const Value *x = s->in[i];
        if (!REQUIRE(s, type_is_tensor(x->type), "only tensors can be scanned") || rank_of(x) == UNKNOWN_RANK) continue;
        int axis = need_axis(s, listed(n, "scan_input_axes", i - states), rank_of(x));
        Dims row = {rank_of(x) - 1};
        for (int k = 0; k < row.rank; k++) row.at[k] = dim_at(x, k + (k >= axis));
        need_fit(s, tensor_type(dtype_of(x), row.rank, row.at), body->in[i]);
        trips = need_same(s, trips, dim_at(x, axis), "the lengths of the scanned inputs");
    }
    for (int i = 0; i < states; i++) s->out[i] = carried_type(s, s->in[i], body->in[i], result_type(body, i));
    for (int i = states; i < n->out_count; i++)
        set_piled_type(s, i, result_type(body, i), listed(n, "scan_output_axes", i - states), trips);
}

/* Between a scanned tensor and the view of it whose first axis runs in the order of the trips. */
static Tensor in_trip_order(Eval *e, Tensor t, int64_t axis, bool backward, bool back) {
    int64_t perm[MAX_RANK];
    if (!wrap_index(e, &axis, t.rank)) return t;
    for (int i = 0; i < t.rank; i++) perm[i] = i > axis ? i : back ? (i + 1) % (axis + 1) : (i + axis) % (axis + 1);
    int along = back ? 0 : (int)axis;
    if (backward) t = tensor_slice(e->scratch, &t, along, t.sizes[along] - 1, t.sizes[along], -1);
    return tensor_permute(&t, perm);
}

static Tensor arrange_scan_output(Eval *e, Tensor pile, int i) {
    return in_trip_order(e, pile, listed(e->node, "scan_output_axes", i), listed(e->node, "scan_output_directions", i),
                         true);
}

static void scan_eval(Eval *e) {
    const Node *n = e->node;
    if (!need_runner(e)) return;
    int states = scan_states(n), count = n->in_count - states;
    Trips t = begin_trips(e, 0, states);
    Tensor *scanned = NEW(e->scratch, Tensor, count);
    for (int i = 0; i < states; i++) t.in[i] = *e->in[i];
    for (int i = 0; i < count; i++)
        scanned[i] = in_trip_order(e, *e->in[states + i], listed(n, "scan_input_axes", i),
                                   listed(n, "scan_input_directions", i), false);
    while (t.done < scanned[0].sizes[0] && !failed(e->cx)) {
        for (int i = 0; i < count; i++) {
            Tensor row = tensor_slice(input_arena(&t), &scanned[i], 0, t.done, 1, 1);
            t.in[states + i] = tensor_reshape(input_arena(&t), &row, (Ints){row.sizes + 1, row.rank - 1});
        }
        run_trip(&t);
    }
    end_trips(&t, 0, arrange_scan_output);
}

/* A builder for the body of a Loop that runs all its trips. `results` has room for `count` more than the condition. */
static Builder counted_body(const Builder *b, int count, Value ***results) {
    Builder inner = builder_for_body(b);
    *results = NEW(b->arena, Value *, count + 1);
    graph_add_input(inner.graph, tensor_type(I64, 0, NULL), NULL);
    (*results)[0] = graph_add_input(inner.graph, tensor_type(BOOL, 0, NULL), NULL);
    return inner;
}

static Values counted_loop(Builder *b, const Node *n, Graph *body, Value **results, Value *trips, Values carried) {
    graph_set_outputs(body, (Values){results, n->out_count + 1});
    return OUTPUTS(b, n->out_count, Loop, trips, scalar_int(b, BOOL, 1), carried, ATTR("body", body));
}

static Value *decompose_scan(Builder *b, Node *n) {
    const Graph *body = attr_graph(n, "body");
    int states = scan_states(n);
    Value **results, **inputs = NEW(b->arena, Value *, n->in_count), *first = NULL;
    Builder inner = counted_body(b, n->out_count, &results);
    for (int i = 0; i < states; i++) inputs[i] = graph_add_input(inner.graph, *body->in[i]->type, body->in[i]->name);
    for (int i = states; i < n->in_count; i++) {
        int64_t axis = listed(n, "scan_input_axes", i - states);
        Value *trip = inner.graph->in[0];
        if (listed(n, "scan_input_directions", i - states))
            trip = Sub(&inner, Sub(&inner, size_value(&inner, n->in[i], axis), 1), trip);
        inputs[i] = OP(&inner, Gather, n->in[i], trip, ATTR("axis", axis));
    }
    Values inlined = build_inline(&inner, body, (Values){inputs, n->in_count}, (Attrs){0});
    if (failed(b->cx)) return NULL;
    for (int i = 0; i < n->out_count; i++) results[i + 1] = inlined.at[i];
    Value *trips = size_value(b, n->in[states], listed(n, "scan_input_axes", 0));
    Values loop = counted_loop(b, n, inner.graph, results, trips, (Values){n->in, states});
    for (int i = 0; i < n->out_count; i++) {
        Value *y = loop.at[i];
        if (i >= states && listed(n, "scan_output_directions", i - states)) y = slice_axis(b, y, 0, NULL, NULL, -1);
        if (i >= states && listed(n, "scan_output_axes", i - states))
            y = move_axis(b, y, 0, listed(n, "scan_output_axes", i - states));
        if (i)
            also_replace(b, n->out[i], y);
        else
            first = y;
    }
    return first;
}

DEFINE_OP(
    Scan,
    "(inputs...: value) {body: graph, num_scan_inputs: int, scan_input_axes?: ints, scan_input_directions?: ints, "
    "scan_output_axes?: ints, scan_output_directions?: ints} -> value...",
    .shape = scan_shape, .eval = scan_eval, .decompose = decompose_scan, .flags = OP_ANY_RANK);

/* SequenceMap. An input that is no sequence goes to every trip whole. */

static void map_shape(Infer *s) {
    const Graph *body = attr_graph(s->node, "body");
    if (!need_ports(s, body, s->node->in_count, s->node->out_count)) return;
    for (int i = 0; i < s->node->in_count; i++)
        if (!s->in[i]) reject(s, "an input is missing");
    for (int i = 0; i < s->node->out_count; i++) {
        s->out[i] = item_type(s, result_type(body, i));
        s->out[i].sequence = true;
    }
}

static void map_eval(Eval *e) {
    const Node *n = e->node;
    if (!need_runner(e)) return;
    int64_t count = e->in[0]->item_count;
    Trips t = begin_trips(e, 0, 0);
    Tensor **results = NEW(e->scratch, Tensor *, n->out_count);
    for (int i = 0; i < n->in_count; i++)
        if (e->in[i]->form == FORM_SEQUENCE && e->in[i]->item_count != count)
            eval_fail(e, "the sequences differ in length");
    for (int i = 0; i < n->out_count; i++) results[i] = out_items(e, i, count);
    for (int64_t k = 0; k < count && !failed(e->cx); k++) {
        for (int i = 0; i < n->in_count; i++)
            t.in[i] = e->in[i]->form == FORM_SEQUENCE ? e->in[i]->items[k] : *e->in[i];
        e->runner->run_body(e->runner, t.body, t.pointers, t.out, input_arena(&t));
        for (int i = 0; i < n->out_count && !failed(e->cx); i++) results[i][k] = tensor_copy(e->keep, &t.out[i]);
        arena_free(input_arena(&t));
    }
}

static Value *decompose_map(Builder *b, Node *n) {
    Value **results, **inputs = NEW(b->arena, Value *, n->in_count), **empty = NEW(b->arena, Value *, n->out_count);
    Builder inner = counted_body(b, n->out_count, &results);
    for (int i = 0; i < n->in_count; i++)
        inputs[i] = n->in[i]->type->sequence ? OP(&inner, SequenceAt, n->in[i], inner.graph->in[0]) : n->in[i];
    Values items = build_inline(&inner, attr_graph(n, "body"), (Values){inputs, n->in_count}, (Attrs){0});
    if (failed(b->cx)) return NULL;
    for (int i = 0; i < n->out_count; i++) {
        empty[i] = OP(b, SequenceEmpty, ATTR("dtype", dtype_of(items.at[i])));
        results[i + 1] = OP(&inner, SequenceInsert, graph_add_input(inner.graph, *empty[i]->type, NULL), items.at[i]);
    }
    Values loop =
        counted_loop(b, n, inner.graph, results, OP(b, SequenceLength, n->in[0]), (Values){empty, n->out_count});
    for (int i = 1; i < n->out_count; i++) also_replace(b, n->out[i], loop.at[i]);
    return loop.at[0];
}

DEFINE_OP(SequenceMap, "(sequence: seq any, others?...: value) {body: graph} -> value...", .shape = map_shape,
          .eval = map_eval, .decompose = decompose_map, .flags = OP_ANY_RANK);

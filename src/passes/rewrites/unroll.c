#include "passes/rewrites/unroll.h"

#include "ops/compose.h"
#include "ops/query/trips.h"

#include <inttypes.h>

enum { MOST_UNROLLED_NODES = 200000 };

static bool is_true(Builder *b, const Value *condition) {
    int64_t value;
    return !condition || (known_int(b->arena, condition, &value) && value);
}

static bool runs_all_trips(Builder *b, const Node *n, const Graph *body) {
    const Value *next = body->results->in[0];
    while (producer(next, &op_Identity)) next = next->producer->in[0];
    return !n->in[LOOP_CONDITION] || (is_true(b, n->in[LOOP_CONDITION]) && (next == body->in[1] || is_true(b, next)));
}

/* With the loops inside it unrolled too. */
static double unrolled_nodes(Builder *b, const Graph *g) {
    double count = 1;
    EACH_NODE (n, g) {
        int64_t trips;
        if (n->op != &op_Loop || !known_int(b->arena, n->in[LOOP_TRIPS], &trips) || trips < 1) trips = 1;
        for (int i = 0; i < n->body_count; i++) count += (double)trips * unrolled_nodes(b, n->bodies[i]);
        count++;
    }
    return count;
}

/* The body's first output is its condition. */
static Values loop_trip(Builder *b, const Node *n, int64_t index, Value *const *carried) {
    const Graph *body = attr_graph(n, "body");
    Value **in = NEW(b->arena, Value *, n->in_count);
    in[LOOP_TRIPS] = pad_rank_front(b, scalar_int(b, I64, index), rank_of(body->in[LOOP_TRIPS]));
    in[LOOP_CONDITION] = scalar_int(b, BOOL, 1);
    for (int i = LOOP_CARRIED; i < n->in_count; i++) in[i] = carried[i - LOOP_CARRIED];
    return build_inline(b, body, (Values){in, n->in_count}, (Attrs){0});
}

/* How often the loop runs; 0 where that is not known. One that keeps its own counter is followed for as long as its
 * condition folds, and its trips have no more than `most_nodes` in all. */
static int64_t count_trips(Builder *b, const Node *n, int64_t most_nodes) {
    const Graph *body = attr_graph(n, "body");
    int64_t limit = INT64_MAX, goes_on = 1, trips = 0;
    if (n->in[LOOP_TRIPS] && !known_int(b->arena, n->in[LOOP_TRIPS], &limit)) return 0;
    if (runs_all_trips(b, n, body)) return n->in[LOOP_TRIPS] ? max_int(limit, 0) : 0;
    if (!is_true(b, n->in[LOOP_CONDITION])) return 0;
    int64_t most = (int64_t)((double)most_nodes / unrolled_nodes(b, body));
    for (Value *const *carried = n->in + LOOP_CARRIED; goes_on && trips < limit; trips++) {
        Values out = trips < most ? loop_trip(b, n, trips, carried) : (Values){0};
        if (failed(b->cx) || !out.count || !known_int(b->arena, out.at[0], &goes_on)) return 0;
        carried = out.at + 1;
    }
    return trips;
}

bool unrolls_to_few(Builder *b, const Node *n, int64_t most_steps, int64_t most_nodes) {
    int64_t trips = count_trips(b, n, most_nodes);
    return trips > 0 && trips <= most_steps &&
           (double)trips * unrolled_nodes(b, attr_graph(n, "body")) <= (double)most_nodes;
}

Value *unroll_steps(Builder *b, Node *n, const Unrolling *loop) {
    int64_t steps = loop->steps;
    if ((double)steps * loop->step_nodes > MOST_UNROLLED_NODES)
        return refuse(b,
                      "the format has no loops, and %" PRId64
                      " steps are too many to unroll; export one step, and loop in the app",
                      steps);
    Values carried = loop->carried;
    Value **piles = NEW(b->arena, Value *, (n->out_count - carried.count) * steps);
    for (int64_t step = 0; step < steps; step++) {
        Values results = loop->step(b, n, step, carried);
        if (failed(b->cx)) return NULL;
        carried.at = results.at;
        for (int i = carried.count; i < n->out_count; i++) piles[(i - carried.count) * steps + step] = results.at[i];
    }
    for (int i = 0; i < carried.count; i++) also_replace(b, n->out[i], carried.at[i]);
    for (int i = carried.count; i < n->out_count; i++)
        also_replace(b, n->out[i], loop->pile(b, (Values){piles + (i - carried.count) * steps, (int)steps}));
    return NULL;
}

static Values loop_step(Builder *b, const Node *n, int64_t index, Values carried) {
    Values out = loop_trip(b, n, index, carried.at);
    return failed(b->cx) ? out : (Values){out.at + 1, out.count - 1};
}

static Value *stack_in_front(Builder *b, Values parts) { return stack(b, parts, 0); }

Value *unroll(Builder *b, Node *n) {
    const Graph *body = attr_graph(n, "body");
    int64_t trips = count_trips(b, n, MOST_UNROLLED_NODES);
    if (!trips)
        return refuse(b, "the format has no loops, and this one does not run a fixed number of times; fix its length "
                         "with --input-shape, or export one step and loop in the app");
    Unrolling loop = {
        .steps = trips,
        .step_nodes = unrolled_nodes(b, body),
        .carried = {n->in + LOOP_CARRIED, n->in_count - LOOP_CARRIED},
        .step = loop_step,
        .pile = stack_in_front,
    };
    return unroll_steps(b, n, &loop);
}

static Value *select_branch(Builder *b, Node *n) {
    Values yes = build_inline(b, attr_graph(n, "then_branch"), (Values){0}, (Attrs){0});
    Values no = build_inline(b, attr_graph(n, "else_branch"), (Values){0}, (Attrs){0});
    Value *condition = reshape_ints(b, n->in[0], (Ints){0});
    for (int i = 0; i < n->out_count && !failed(b->cx); i++) {
        if (!type_is_tensor(yes.at[i]->type) || !types_equal(yes.at[i]->type, no.at[i]->type))
            return refuse(b, "the format has no branches, and these two give results of different shapes; pad them to "
                             "one shape, or export a model for each branch");
        also_replace(b, n->out[i], Where(b, condition, yes.at[i], no.at[i]));
    }
    return NULL;
}

const Rule unroll_rules[] = {{.id = "unroll-loop", .op = &op_Loop, .apply = unroll},
                             {.id = "select-branch", .op = &op_If, .apply = select_branch},
                             {0}};

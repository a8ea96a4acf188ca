#include "passes/rewrites/unroll.h"

#include "ops/compose.h"

#include <inttypes.h>

enum { MOST_UNROLLED_NODES = 200000 };
enum { LOOP_TRIPS, LOOP_CONDITION, LOOP_CARRIED };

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

bool unrolls_to_few(Builder *b, const Node *n, int64_t most_steps, int64_t most_nodes) {
    const Graph *body = attr_graph(n, "body");
    int64_t trips;
    return known_int(b->arena, n->in[LOOP_TRIPS], &trips) && trips > 0 && trips <= most_steps &&
           runs_all_trips(b, n, body) && (double)trips * unrolled_nodes(b, body) <= (double)most_nodes;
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

/* The body's first output is its condition. */
static Values loop_step(Builder *b, const Node *n, int64_t index, Values carried) {
    Value **in = NEW(b->arena, Value *, n->in_count);
    in[LOOP_TRIPS] = scalar_int(b, I64, index);
    in[LOOP_CONDITION] = scalar_int(b, BOOL, 1);
    for (int i = 0; i < carried.count; i++) in[LOOP_CARRIED + i] = carried.at[i];
    Values out = build_inline(b, attr_graph(n, "body"), (Values){in, n->in_count}, (Attrs){0});
    return failed(b->cx) ? out : (Values){out.at + 1, out.count - 1};
}

static Value *stack_in_front(Builder *b, Values parts) { return stack(b, parts, 0); }

Value *unroll(Builder *b, Node *n) {
    const Graph *body = attr_graph(n, "body");
    int64_t trips;
    if (!n->in[LOOP_TRIPS] || !known_int(b->arena, n->in[LOOP_TRIPS], &trips) || !runs_all_trips(b, n, body) ||
        trips < 1)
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

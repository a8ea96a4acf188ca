/* PyTorch's control flow as straight code. */
#include "formats/pnnx/spelling.h"
#include "passes/rewrites/unroll.h"
#include "write/pnnx/rules.h"

typedef VEC(Value *) ValueList;

static void add_operands(Builder *b, const Node *n, const char *argument, ValueList *list) {
    const Attr *given = argument ? attr_of(n, argument) : &(Attr){0};
    for (int64_t i = 0; i < item_count(given); i++) {
        Attr item = item_of(given, i);
        if (item.kind != ATTR_INPUT && item.kind != ATTR_INT)
            refuse(b, "an operand is neither a tensor nor an integer");
        PUSH(b->arena, *list, item.kind == ATTR_INPUT ? n->in[item.i] : python_int(b, item.i));
    }
}

static Values inline_body(Builder *b, const Node *n, const char *argument, ValueList operands) {
    const Attr *body = attr_of(n, argument);
    if (body->kind != ATTR_GRAPH || body->graph->in_count != operands.count ||
        body->graph->results->in_count != n->out_count)
        refuse(b, "its body does not fit its operands and results");
    return failed(b->cx) ? (Values){0}
                         : build_inline(b, body->graph, (Values){operands.at, (int)operands.count}, (Attrs){0});
}

static Value *choose_branch(Builder *b, Node *n) {
    ValueList operands = {0};
    add_operands(b, n, "d", &operands);
    Values yes = inline_body(b, n, "b", operands), no = inline_body(b, n, "c", operands);
    Value *test = call_input(n, "a");
    if (test && holds_number(test)) test = CALL(b, "scalar_tensor", test, ATTR("dtype", BOOL));
    if (test && rank_of(test) > 0) test = CALL(b, "reshape", test, ((Ints){0}));
    if (test && dtype_of(call_input(n, "a")) != BOOL) test = CALL(b, "to.dtype", test, BOOL);
    for (int i = 0; i < n->out_count && !failed(b->cx); i++) {
        if (!is_used(n->out[i])) continue;
        if (test && (holds_number(yes.at[i]) || !types_equal(yes.at[i]->type, no.at[i]->type)))
            return refuse(
                b,
                "its branches give %s and %s, between which PNNX cannot select; give both branches one shape and dtype",
                type_text(b->arena, yes.at[i]->type), type_text(b->arena, no.at[i]->type));
        also_replace(b, n->out[i],
                     test ? CALL(b, "where.self", test, yes.at[i], no.at[i]) : (attr_int(n, "a") ? yes : no).at[i]);
    }
    return NULL;
}

static Value *step_of(Builder *b, Value *whole, int64_t step) {
    Value *part = CALL(b, "select.int", whole, 0, step);
    if (rank_of(whole) > 0)
        value_set_type(b->model, part, tensor_type(dtype_of(whole), rank_of(whole) - 1, whole->type->dims + 1));
    return part;
}

/* The names of a loop's lists: what is carried from step to step, what is walked along, and what every step gets. */
typedef struct {
    const char *carried, *walked, *fixed;
} LoopArguments;

static LoopArguments loop_arguments(const Node *n) {
    if (same_text(n->op->name, "scan")) return (LoopArguments){.carried = "b", .walked = "c", .fixed = "d"};
    return (LoopArguments){.walked = "b", .fixed = "c"};
}

static Values call_step(Builder *b, const Node *n, int64_t index, Values carried) {
    LoopArguments arguments = loop_arguments(n);
    ValueList operands = {0};
    for (int i = 0; i < carried.count; i++) PUSH(b->arena, operands, carried.at[i]);
    add_operands(b, n, arguments.walked, &operands);
    for (int64_t i = carried.count; i < operands.count; i++) operands.at[i] = step_of(b, operands.at[i], index);
    add_operands(b, n, arguments.fixed, &operands);
    return inline_body(b, n, "a", operands);
}

static Value *call_stack(Builder *b, Values parts) { return CALL(b, "stack", parts); }

static Value *unroll_call(Builder *b, Node *n) {
    LoopArguments arguments = loop_arguments(n);
    ValueList carried = {0}, rows = {0};
    add_operands(b, n, arguments.carried, &carried);
    add_operands(b, n, arguments.walked, &rows);
    int64_t length = rows.count ? size_at(rows.at[0], 0) : -1;
    if (length < 1 || carried.count > n->out_count)
        return refuse(b, "it is unrolled only where its length is fixed" FIX_SIZES);
    Unrolling loop = {
        .steps = length,
        .step_nodes = 1 + (n->body_count ? (double)count_nodes(n->bodies[0]) : 0),
        .carried = {carried.at, (int)carried.count},
        .step = call_step,
        .pile = call_stack,
    };
    return unroll_steps(b, n, &loop);
}

static Value *flatten_control(Builder *b, Node *n) {
    if (!is_foreign(n->op) || !same_text(n->op->domain, "higher_order")) return NULL;
    if (same_text(n->op->name, "cond")) return choose_branch(b, n);
    return same_text(n->op->name, "scan") || same_text(n->op->name, "map_impl") ? unroll_call(b, n) : NULL;
}

const Rule pnnx_control_rules[] = {{.id = "flatten-control", .apply = flatten_control}, {0}};

/* An `if` whose condition is known only when the model runs. Both sides are followed, each into a graph of its own, and
 * the variables in which they then differ are the results of a `cond`. */
#include "read/torchscript/script.h"

enum { DEEPEST_CONTAINER = 8 };

typedef struct {
    Script *script;
    Branch *branch;
    VEC(Value *) outputs[2];
    VEC(Tracked *) results; /* which have yet to get their values */
} Merge;

static Value *output_of(Merge *m, int side, Item x) {
    Script *s = m->script;
    s->branch = m->branch;
    m->branch->side = side;
    Builder b = builder_here(s, "if");
    Value *v = x.kind == ITEM_FLOAT   ? python_float(&b, x.f)
               : is_literal_number(x) ? scalar_int(&b, x.kind == ITEM_BOOL ? BOOL : I64, x.i)
                                      : value_here(s, newest(x));
    s->branch = m->branch->outer;
    return v;
}

static Item merge_values(Merge *m, Item a, Item b) {
    Arena *arena = m->script->arena;
    Value *sides[] = {output_of(m, 0, a), output_of(m, 1, b)};
    if (dtype_of(sides[0]) != dtype_of(sides[1]) || rank_of(sides[0]) != rank_of(sides[1]))
        return (Item){ITEM_UNDECIDED};
    for (int side = 0; side < 2; side++) PUSH(arena, m->outputs[side], sides[side]);
    PUSH(arena, m->results, NEW(arena, Tracked, 1));
    return (Item){.kind = a.kind == ITEM_TENSOR ? ITEM_TENSOR : ITEM_NUMBER,
                  .tracked = m->results.at[m->results.count - 1]};
}

static bool is_same(Script *s, Item a, Item b) {
    if (a.kind != b.kind) return false;
    return a.kind >= ITEM_NUMBER && a.kind != ITEM_GLOBAL ? a.tracked == b.tracked && a.text == b.text
                                                          : items_equal(s, a, b);
}

/* What the other side leaves unset is never read after it, so zeros will do. */
static Item stand_in(Merge *m, int side, Item like) {
    Script *s = m->script;
    if (like.kind == ITEM_NUMBER) return (Item){.kind = kind_for(dtype_of(like.tracked->value))};
    const Value *v = newest(like)->value;
    s->branch = m->branch;
    m->branch->side = side;
    Item sizes = new_container(s, ITEM_LIST), dtype = int_item(dtype_code(dtype_of(v)));
    for (int i = 0; i < rank_of(v); i++) append_item(s, sizes, int_item(size_at(v, i) < 0 ? 1 : size_at(v, i)));
    dtype.keyword = "dtype";
    Item zeros = call_operator(s, "aten.zeros", GIVEN(sizes, dtype));
    s->branch = m->branch->outer;
    return zeros;
}

static Item merge(Merge *m, Item a, Item b, int depth) {
    Script *s = m->script;
    if (!take_steps(s, 1) || is_same(s, a, b)) return a;
    if (!a.kind || !b.kind) {
        Item set = a.kind ? a : b;
        bool is_local = (set.kind == ITEM_TENSOR || set.kind == ITEM_NUMBER) && set.tracked->home == m->branch;
        if (!(a.kind ? b : a).text) return (Item){ITEM_UNDECIDED}; /* It is that side's own variable. */
        if (!is_local && !is_sequence(set)) return set;
        if (is_local) return merge(m, a.kind ? a : stand_in(m, 0, b), b.kind ? b : stand_in(m, 1, a), depth);
    }
    if ((a.kind == ITEM_TENSOR && b.kind == ITEM_TENSOR) || (is_number(a) && is_number(b)))
        return merge_values(m, a, b);
    const Items *items = is_container(a) ? a.items : is_container(b) ? b.items : NULL;
    bool are_alike = items && (!a.kind || !b.kind || (a.kind == b.kind && a.items->count == b.items->count));
    if (!are_alike || depth > DEEPEST_CONTAINER) return (Item){ITEM_UNDECIDED};
    Item both = new_container(s, a.kind ? a.kind : b.kind);
    both.items->class = items->class;
    for (int64_t i = 0; i < items->count; i++)
        append_item(s, both, merge(m, a.kind ? a.items->at[i] : a, b.kind ? b.items->at[i] : b, depth + 1));
    return both;
}

static Type merged_type(Arena *a, const Value *first, const Value *second) {
    Dim *dims = COPY(a, Dim, first->type->dims, rank_of(first));
    for (int i = 0; i < rank_of(first); i++)
        if (!dim_equal(dims[i], dim_at(second, i))) dims[i] = dim_unknown();
    return tensor_type(dtype_of(first), rank_of(first), dims);
}

static void add_cond(Merge *m, Item condition) {
    Script *s = m->script;
    const Branch *branch = m->branch;
    int count = (int)m->results.count, operand_count = (int)branch->operands.count;
    Value **inputs = NEW(s->arena, Value *, operand_count + 1);
    Attr *operands = NEW(s->arena, Attr, operand_count);
    inputs[0] = value_here(s, condition.tracked);
    for (int i = 0; i < operand_count; i++) {
        inputs[i + 1] = value_here(s, branch->operands.at[i]);
        operands[i] = input_attr(NULL, i + 1);
    }
    for (int side = 0; side < 2; side++) graph_set_outputs(branch->graphs[side], (Values){m->outputs[side].at, count});
    Attr attrs[] = {input_attr("a", 0), ATTR("b", branch->graphs[0]), ATTR("c", branch->graphs[1]),
                    list_attr("d", (Attrs){operands, operand_count})};
    Builder b = builder_here(s, "higher_order.cond");
    Node *n = node_new(b.graph, callee_named(s->model, "higher_order::cond"), (Values){inputs, operand_count + 1},
                       (Attrs){attrs, COUNT_OF(attrs)}, count, b.origin);
    for (int i = 0; i < count; i++) {
        const Value *first = m->outputs[0].at[i], *second = m->outputs[1].at[i];
        value_set_type(s->model, n->out[i], merged_type(s->arena, first, second));
        if (is_python_number(first) || is_python_number(second) || (is_constant(first) && !first->name))
            set_value_kind(n->out[i], PYTHON_NUMBER);
        *m->results.at[i] = *track(s, n->out[i], false).tracked;
    }
    node_append(n);
}

/* Returns whether it ran to its end. A side that raises an exception, or is invalid at these sizes, leaves no error. */
static bool try_side(Script *s, Branch *branch, int side, SideFn *run, void *state) {
    const Object *module = s->module;
    s->branch = branch;
    branch->side = side;
    run(s, state, !side);
    s->branch = branch->outer;
    if (!s->raised) return true;
    forgive(s->cx, STATUS_BIT(BAD_USAGE));
    s->raised = NULL;
    s->module = module;
    return false;
}

void branch_on(Script *s, Item condition, Item *variables, int64_t count, SideFn *run, void *state) {
    if (condition.kind != ITEM_NUMBER) {
        if (condition.kind == ITEM_BOOL || condition.kind == ITEM_INT)
            run(s, state, condition.i != 0);
        else
            damaged(s, "a condition is no bool");
        return;
    }
    if (!take_steps(s, count)) return;
    Branch *branch = NEW(s->arena, Branch, 1);
    *branch = (Branch){
        .outer = s->branch, .graphs = {graph_new(s->model), graph_new(s->model)}, .places = {.arena = s->arena}};
    Item *before = COPY(s->arena, Item, variables, count), *after[2] = {0};
    for (int side = 0; side < 2 && !failed(s->cx); side++) {
        bool has_run = try_side(s, branch, side, run, state);
        after[side] = COPY(s->arena, Item, variables, count);
        memcpy(variables, before, (size_t)count * sizeof *variables);
        if (has_run) continue;
        require_condition(s->inferrer, condition.tracked->lowered, side, !s->branch);
        run(s, state, side);
        return;
    }
    Merge m = {.script = s, .branch = branch};
    for (int64_t i = 0; i < count && !failed(s->cx); i++) variables[i] = merge(&m, after[0][i], after[1][i], 0);
    if (m.results.count && !failed(s->cx)) add_cond(&m, condition);
}

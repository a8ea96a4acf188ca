/* The statements of `forward`. A result that is used once may stand in the expression that uses it, and a variable is
 * used again once its tensor is dead, so that it is freed: `x = self.relu(x)`. */
#include "write/pnnx/code.h"

#include <inttypes.h>

/* How much one statement may hold. */
enum { TENSOR_COST = 4, NUMBER_COST = 1, MOST_COST = 14 };

typedef struct {
    Script *script;
    Arena *arena;
    Text *text;
    int *cost;          /* by value id: of its expression, where it has no variable */
    int *inner_cost;    /* by node id: of the expressions that stand in its own */
    int64_t *uses_left; /* by value id */
    bool *reusable;     /* by value id: its variable may take another value */
    Strings free;
    int64_t made;
} Body;

static int cost_of(const Body *b, const Node *n) {
    return b->inner_cost[n->id] + (n->out_count && holds_number(n->out[0]) ? NUMBER_COST : TENSOR_COST);
}

static bool gives_list(const Node *n) {
    const Schema *schema = schema_of(n->graph->model, n->op);
    return schema && schema->result_count && schema->results[schema->result_count - 1].list;
}

/* The bounds of a number that comes from data, where it has any. */
static bool has_bounds(const Value *v, Bounds *bounds) {
    if (!calls_one_of(v->producer, "item _local_scalar_dense") || !v->elements || !dim_is_symbol(*v->elements))
        return false;
    *bounds = dim_bounds(*v->elements);
    return bounds->min != INT64_MIN || bounds->max != INT64_MAX;
}

/* Modules get a line of their own. Nothing that reads memory may move past a write. */
static bool may_inline(const Body *b, const Node *n) {
    const Operator *operators = b->script->listing->operators;
    const Value *v = n->out_count == 1 ? n->out[0] : NULL;
    if (!has_one_use(v) || gives_list(n) || operators[n->id].member || has_bounds(v, &(Bounds){0})) return false;
    const Node *user = v->uses->node;
    if (is_results(user)) return user->in_count == 1;
    if (operators[user->id].member) return false;
    if (calls_one_of(n, "detach")) return true;
    if (calls_one_of(user, "copy_ detach")) return false;
    return cost_of(b, user) + cost_of(b, n) <= MOST_COST;
}

static void stand_in_user(Body *b, const Node *n) {
    const Value *v = n->out[0];
    b->cost[v->id] = cost_of(b, n);
    b->inner_cost[v->uses->node->id] += b->cost[v->id];
}

static void release_inputs(Body *b, const Node *n) {
    for (int i = n->in_count - 1; i >= 0; i--) {
        const Value *v = n->in[i];
        if (b->cost[v->id])
            release_inputs(b, v->producer);
        else if (!--b->uses_left[v->id] && b->reusable[v->id])
            PUSH(b->arena, b->free, b->script->variables[v->id]);
    }
}

static const char *new_variable(Body *b, const Value *v) {
    static const char *const letters[] = {"x", "y", "z"};
    Map *names = &b->script->names;
    if (holds_number(v)) return claim_name(names, dtype_of(v) == I64 ? "size" : "number");
    b->reusable[v->id] = true;
    if (b->free.count) return b->free.at[--b->free.count];
    for (;;) {
        int64_t index = b->made++, round = index / COUNT_OF(letters);
        const char *name = format(b->arena, round ? "%s%" PRId64 : "%s", letters[index % COUNT_OF(letters)], round);
        if (!map_get(names, bytes_of(name))) return claim_name(names, name);
    }
}

static void count_uses(Body *b, const Value *v) {
    EACH_USE (use, v) b->uses_left[v->id]++;
}

/* `a, b`; a list among several results has brackets, and `nn.LSTM` nests its states. */
static const char *assign_results(Body *b, const Operator *o) {
    const Node *n = o->node;
    const Schema *schema = schema_of(n->graph->model, n->op);
    int nested = n->out_count;
    if (gives_list(n) && schema->result_count > 1) nested = schema->result_count - 1;
    if (same_text(o->spelling->type, "nn.LSTM")) nested = 1;
    Strings outer = {0}, inner = {0};
    for (int i = 0; i < n->out_count; i++) {
        const char *name = b->script->variables[n->out[i]->id] = is_used(n->out[i]) ? new_variable(b, n->out[i]) : "_";
        count_uses(b, n->out[i]);
        if (i < nested)
            PUSH(b->arena, outer, name);
        else
            PUSH(b->arena, inner, name);
    }
    if (inner.count) PUSH(b->arena, outer, tuple_of(b->arena, inner));
    return outer.count == 1 && gives_list(n) ? tuple_of(b->arena, outer) : joined(b->arena, outer);
}

static void print_statement(Body *b, const Operator *o) {
    const Node *n = o->node;
    const char *code = call_code(b->script, o).text;
    Bounds bounds;
    release_inputs(b, n);
    if (!n->out_count || calls_one_of(n, "copy_")) {
        text_add(b->text, "        %s\n", code);
        return;
    }
    const char *results = assign_results(b, o);
    text_add(b->text, "        %s = %s\n", results, code);
    if (!has_bounds(n->out[0], &bounds)) return;
    if (bounds.min != INT64_MIN) text_add(b->text, "        torch._check(%s >= %" PRId64 ")\n", results, bounds.min);
    if (bounds.max != INT64_MAX) text_add(b->text, "        torch._check(%s <= %" PRId64 ")\n", results, bounds.max);
}

static bool has_field_names(Arena *a, const Tree *tree) {
    Map taken = python_names(a, "");
    for (const Tree *child = tree->children; child < tree->children + tree->count; child++)
        if (child->key.kind != ATTR_STRING || !same_text(claim_identifier(&taken, child->key.s, "field"), child->key.s))
            return false;
    return tree->count > 0;
}

/* A named tuple stands for any class of the source's. */
static const char *class_for(Script *s, const Tree *tree) {
    Strings fields = {0};
    for (int64_t i = 0; i < tree->count; i++) PUSH(s->arena, fields, quoted(s->arena, tree->children[i].key.s));
    const char *list = joined(s->arena, fields), *dot = strrchr(tree->type, '.');
    const char **name = (const char **)map_slot(&s->class_names, bytes_of(format(s->arena, "%s %s", tree->type, list)));
    if (*name) return *name;
    *name = claim_identifier(&s->names, dot ? dot + 1 : tree->type, "Output");
    text_add(&s->classes, "%s = collections.namedtuple(\"%s\", [%s])\n", *name, *name, list);
    return *name;
}

static const char *tree_code(Script *s, const Tree *tree) {
    if (tree->kind == TREE_PORT) return value_code(s, graph_outputs(s->listing->model->graph).at[tree->port]).text;
    if (tree->kind == TREE_LITERAL) return literal_code(s, &tree->literal).text;
    bool named = tree->kind == TREE_OBJECT && has_field_names(s->arena, tree);
    bool keyed = tree->kind == TREE_DICT ||
                 (tree->kind == TREE_OBJECT && tree->count && tree->children[0].key.kind == ATTR_STRING);
    Strings items = {0};
    for (const Tree *child = tree->children; child < tree->children + tree->count; child++) {
        const char *code = tree_code(s, child);
        PUSH(s->arena, items,
             named   ? format(s->arena, "%s=%s", child->key.s, code)
             : keyed ? format(s->arena, "%s: %s", literal_code(s, &child->key).text, code)
                     : code);
    }
    if (named) return format(s->arena, "%s(%s)", class_for(s, tree), joined(s->arena, items));
    return keyed || tree->kind == TREE_LIST ? format(s->arena, keyed ? "{%s}" : "[%s]", joined(s->arena, items))
                                            : tuple_of(s->arena, items);
}

static const char *result_code(Script *s) {
    const Listing *l = s->listing;
    if (l->output_tree) return tree_code(s, l->output_tree);
    Strings items = {0};
    for (int i = 0; i < l->output_count; i++)
        PUSH(s->arena, items, tree_code(s, &(Tree){.kind = TREE_PORT, .port = i}));
    return items.count ? joined(s->arena, items) : "()";
}

static bool is_written(const Value *input) {
    EACH_USE (use, input)
        if (use->index == 0 && calls_one_of(use->node, "copy_")) return true;
    return false;
}

static void bind_input(Body *b, const Value *v, const char *name) {
    b->script->variables[v->id] = name;
    b->reusable[v->id] = same_text(name, "x") && !is_python_number(v);
    count_uses(b, v);
    if (is_python_number(v))
        text_add(b->text, "        %s = %s.item() if torch.is_tensor(%s) else %s\n", name, name, name, name);
    if (dtype_of(v) != BF16) return;
    const char *narrow = is_written(v) ? claim_name(&b->script->names, name) : name;
    text_add(b->text, "        %s = %s.to(torch.bfloat16)\n", narrow, name);
    b->script->variables[v->id] = narrow;
}

void print_forward(Script *s, Text *t) {
    const Listing *l = s->listing;
    const Model *m = l->model;
    Body b = {.script = s,
              .arena = s->arena,
              .text = t,
              .cost = NEW(s->arena, int, m->value_ids),
              .inner_cost = NEW(s->arena, int, m->node_ids),
              .uses_left = NEW(s->arena, int64_t, m->value_ids),
              .reusable = NEW(s->arena, bool, m->value_ids)};
    for (int64_t i = 0; i < l->stored.count; i++)
        s->variables[l->stored.at[i]->value->id] = format(s->arena, "self.%s", l->stored.at[i]->member);
    for (int64_t i = 0; i < l->inputs.count; i++)
        bind_input(&b, m->graph->in[l->inputs.at[i]], s->arguments[l->inputs.at[i]]);
    EACH_NODE (n, m->graph) {
        if (may_inline(&b, n))
            stand_in_user(&b, n);
        else
            print_statement(&b, &l->operators[n->id]);
    }
    text_add(t, "        return %s\n", result_code(s));
}

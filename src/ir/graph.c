/* Questions about graphs. */
#include "ir/graph.h"
#include "base/printable.h"

#include "ir/op.h"

/* The first node of `owner`'s bodies from number `from` on. */
static Node *first_in_bodies(const Node *owner, int from) {
    for (int i = from; i < owner->body_count; i++)
        if (owner->bodies[i]->results->next != owner->bodies[i]->results) return owner->bodies[i]->results->next;
    return NULL;
}

Node *next_deep(const Graph *root, const Node *n) {
    Node *inner = n && n->state != NODE_ERASED ? first_in_bodies(n, 0) : NULL;
    if (inner) return inner;
    for (n = n ? n : root->results; is_results(n->next); n = n->graph->owner) {
        if (n->graph == root) return NULL;
        const Node *owner = n->graph->owner;
        int index = 0;
        while (owner->bodies[index] != n->graph) index++;
        if ((inner = first_in_bodies(owner, index + 1))) return inner;
    }
    return n->next;
}

int64_t count_nodes(const Graph *g) {
    int64_t count = 0;
    EACH_NODE_DEEP (n, g) count++;
    return count;
}

bool graph_is_within(const Graph *inner, const Graph *outer) {
    while (inner && inner != outer) inner = inner->owner ? inner->owner->graph : NULL;
    return inner != NULL;
}

typedef struct {
    Map seen;
    VEC(Value *) values;
} Captures;

static void find_captures(Captures *c, const Node *n, const Graph *outside) {
    for (int i = 0; i < n->body_count; i++) {
        Node *inner = n->bodies[i]->results;
        do {
            inner = inner->next;
            for (int k = 0; k < inner->in_count; k++) {
                Value *v = inner->in[k];
                if (!v || !graph_is_within(outside, v->graph) || map_get_int(&c->seen, (uint64_t)v->id)) continue;
                *map_slot_int(&c->seen, (uint64_t)v->id) = v;
                PUSH(c->seen.arena, c->values, v);
            }
            find_captures(c, inner, outside);
        } while (!is_results(inner));
    }
}

Values captures_of(Arena *a, const Node *n) {
    Captures c = {.seen = {.arena = a}};
    find_captures(&c, n, n->graph);
    return (Values){c.values.at, (int)c.values.count};
}

Dim dim_at(const Value *v, int64_t axis) {
    if (axis < 0) axis += max_int(rank_of(v), 0);
    return axis >= 0 && axis < rank_of(v) ? v->type->dims[axis] : dim_unknown();
}

int64_t size_at(const Value *v, int64_t axis) {
    Dim d = dim_at(v, axis);
    return dim_is_static(d) ? d.value : -1;
}

Dims dims_of(const Value *v) {
    Dims dims = {.rank = (int)max_int(rank_of(v), 0)};
    for (int i = 0; i < dims.rank; i++) dims.at[i] = v->type->dims[i];
    return dims;
}

static bool holds_integers(const Value *v) { return is_integer(dtype_of(v)) || dtype_of(v) == BOOL; }

bool known_dims(Arena *a, const Value *v, DimList *dims) {
    if (!v || !is_static(v) || !holds_integers(v) || !dim_is_static(count_of(v))) return false;
    *dims = (DimList){v->elements, count_of(v).value};
    if (v->elements) return true;
    if (!v->tensor && dims->count > MAX_ELEMENTS) return false;
    const int64_t *ints = v->tensor ? tensor_ints(a, v->tensor) : NULL;
    Dim *at = NEW(a, Dim, dims->count);
    for (int64_t i = 0; i < dims->count; i++) at[i] = ints ? dim_of(ints[i]) : dim_unknown();
    dims->at = at;
    return true;
}

bool known_ints(Arena *a, const Value *v, Ints *ints) {
    if (is_constant(v) && holds_integers(v)) {
        *ints = (Ints){tensor_ints(a, v->tensor), tensor_count(v->tensor)};
        return true;
    }
    DimList dims;
    if (!known_dims(a, v, &dims)) return false;
    int64_t *at = NEW(a, int64_t, dims.count);
    for (int64_t i = 0; i < dims.count; i++) {
        if (!dim_is_static(dims.at[i])) return false;
        at[i] = dims.at[i].value;
    }
    *ints = (Ints){at, dims.count};
    return true;
}

bool known_int(Arena *a, const Value *v, int64_t *value) {
    Ints ints;
    if (!v || !dim_is(count_of(v), 1) || !known_ints(a, v, &ints)) return false;
    *value = ints.at[0];
    return true;
}

bool known_float(Arena *a, const Value *v, double *value) {
    int64_t whole;
    if (is_constant(v)) return tensor_count(v->tensor) == 1 && tensor_is_uniform(a, v->tensor, value);
    if (!known_int(a, v, &whole)) return false;
    *value = (double)whole;
    return true;
}

static const Attr ABSENT = {.name = ""};

static const Attr *or_absent(const Attr *attr) { return attr && attr->kind != ATTR_NONE ? attr : &ABSENT; }

const Attr *attr_of(const Node *n, const char *name) {
    const Attr *attr = attr_find(n->attrs, name);
    if (!attr && !is_foreign(n->op))
        fail(n->graph->model->cx, INTERNAL, "%s was asked for '%s', which is not among its attributes", n->op->name,
             name);
    return or_absent(attr);
}

const Attr *attr_if_any(const Node *n, const char *name) { return or_absent(attr_find(n->attrs, name)); }

const char *attr_string(const Node *n, const char *name) {
    const Attr *attr = attr_of(n, name);
    return attr->kind == ATTR_STRING ? attr->s : "";
}

const char *describe_node(Arena *a, const Node *n) {
    const Origin *o = n->origin;
    Text t = {.arena = a};
    text_add(&t, "%s", o->op ? o->op : op_full_name(a, n->op));
    if (o->name && *o->name) text_add(&t, " '%s'", o->name);
    if (o->module && *o->module) text_add(&t, " in %s", o->module);
    if (o->location && *o->location) text_add(&t, " (%s)", o->location);
    return shown_name(a, text_of(&t));
}

bool is_ranked(const Node *n) {
    for (int i = 0; i < n->in_count; i++)
        if (n->in[i] && (!dtype_of(n->in[i]) || rank_of(n->in[i]) == UNKNOWN_RANK)) return false;
    return true;
}

bool are_static(Values values) {
    for (int i = 0; i < values.count; i++)
        if (!is_static(values.at[i])) return false;
    return true;
}

Dim product_between(const Value *v, int from, int to) {
    return dim_product(v->type->dims + from, max_int(to - from, 0));
}

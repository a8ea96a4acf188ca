#include "ops/query/size_table.h"

typedef struct Place Place;
struct Place {
    Value *value;
    int axis; /* -1 for the value itself */
    const Place *next;
};

static const Place *find_place(const SizeTable *t, const Graph *g, const Expr *e) {
    const Place *place = map_get_int(&t->places, (uintptr_t)e);
    while (place && !graph_is_within(g, place->value->graph)) place = place->next;
    return place;
}

bool can_read_size(const SizeTable *t, const Graph *g, Dim d) {
    const Expr *e = d.expr;
    if (!e || find_place(t, g, e)) return true;
    if (e->kind == EXPR_UNKNOWN || e->kind == EXPR_SYMBOL) return false;
    for (int i = 0; i < e->count; i++)
        if (!can_read_size(t, g, (Dim){e->terms[i].expr, 0})) return false;
    return e->count || (can_read_size(t, g, e->a) && can_read_size(t, g, e->b));
}

bool can_read_shape(const SizeTable *t, const Graph *g, const Value *v) {
    for (int i = 0; i < rank_of(v); i++)
        if (!can_read_size(t, g, dim_at(v, i))) return false;
    return type_is_tensor(v->type) && rank_of(v) != UNKNOWN_RANK;
}

void offer_sizes(SizeTable *t, Value *v) {
    for (int i = 0; type_is_tensor(v->type) && i < rank_of(v); i++) {
        if (can_read_size(t, v->graph, dim_at(v, i))) continue;
        void **first = map_slot_int(&t->places, (uintptr_t)dim_at(v, i).expr);
        *first = COPY(t->places.arena, Place, (&(Place){.value = v, .axis = i, .next = *first}), 1);
    }
}

void offer_number_or_sizes(SizeTable *t, Value *v) {
    offer_sizes(t, v);
    if (rank_of(v) == 0 && v->elements && dim_is_symbol(*v->elements))
        *map_slot_int(&t->places, (uintptr_t)v->elements->expr) = COPY(t->places.arena, Place, (&(Place){v, -1}), 1);
}

static Value *read_size(Builder *b, const SizeTable *t, Dim d);

static Value *read_parts(Builder *b, const SizeTable *t, const Expr *e) {
    static const Op *const JOINS[] = {
        [EXPR_SUM] = &op_Add, [EXPR_PRODUCT] = &op_Mul, [EXPR_FLOORDIV] = &op_FloorDiv,
        [EXPR_MIN] = &op_Min, [EXPR_MAX] = &op_Max,
    };
    if (!e->count) return APPLY(b, JOINS[e->kind], read_size(b, t, e->a), read_size(b, t, e->b));
    Value *result = NULL;
    for (int i = 0; i < e->count; i++) {
        Value *term = read_size(b, t, (Dim){e->terms[i].expr, 0});
        if (e->terms[i].coefficient != 1) term = Mul(b, term, e->terms[i].coefficient);
        result = result ? APPLY(b, JOINS[e->kind], result, term) : term;
    }
    return result;
}

/* A vector of one element. */
static Value *read_size(Builder *b, const SizeTable *t, Dim d) {
    if (dim_is_static(d)) return constant_ints(b, INTS(d.value));
    if (!can_read_size(t, b->graph, d))
        return refuse(b, "no tensor gives the size %s" FIX_SIZES, dim_text(b->arena, d));
    const Place *place = find_place(t, b->graph, d.expr);
    if (place && place->axis < 0) return Add(b, place->value, INTS(d.value));
    Value *size = place ? sizes_value(b, place->value, place->axis, place->axis + 1) : read_parts(b, t, d.expr);
    int64_t offset = d.value - (place ? dim_at(place->value, place->axis).value : 0);
    return offset ? Add(b, size, offset) : size;
}

Value *read_sizes(Builder *b, const SizeTable *t, const Dims *dims) {
    Value *sizes[MAX_RANK];
    for (int i = 0; i < dims->rank; i++) sizes[i] = read_size(b, t, dims->at[i]);
    return join_sizes(b, (Values){sizes, dims->rank});
}

bool fixed_shape(const Dims *dims, int64_t sizes[static MAX_RANK]) {
    int symbolic = 0;
    bool empty = false;
    for (int i = 0; i < dims->rank; i++) {
        sizes[i] = dim_is_static(dims->at[i]) ? dims->at[i].value : -1;
        symbolic += sizes[i] < 0;
        empty |= sizes[i] == 0;
    }
    return symbolic <= !empty;
}

Value *reshape_dims(Builder *b, const SizeTable *t, Value *x, const Dims *dims) {
    Type type = tensor_type(dtype_of(x), dims->rank, dims->at);
    int64_t sizes[MAX_RANK];
    if (failed(b->cx) || types_equal(x->type, &type)) return x;
    bool fixed = fixed_shape(dims, sizes);
    if (is_constant(x) && type_is_static(&type)) {
        Tensor view = tensor_reshape(b->arena, x->tensor, (Ints){sizes, dims->rank});
        return constant_new(b->model, &view, x->name);
    }
    SizeTable own = {{.arena = b->arena}};
    if (!fixed && !t) offer_sizes(&own, x);
    Value *y =
        reshape_to(b, x, fixed ? constant_ints(b, (Ints){sizes, dims->rank}) : read_sizes(b, t ? t : &own, dims));
    if (y != x && y->producer) value_set_type(b->model, y, type);
    return y;
}

Value *permute_view(Builder *b, Value *x, Ints perm) {
    if (!is_constant(x)) return permute(b, x, perm);
    Tensor view = tensor_permute(x->tensor, perm.at);
    return constant_new(b->model, &view, x->name);
}

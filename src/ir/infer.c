#include "ir/infer.h"

#include "ir/edit.h"

#include <inttypes.h>

bool reject(Infer *s, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    fail_list(s->model->cx, BAD_INPUT, pattern, arguments);
    va_end(arguments);
    return false;
}

static bool check_input(Infer *s, const Slot *slot, const Value *v, DType *bound) {
    if (!v) return REQUIRE(s, slot->optional, "input '%s' is missing", slot->name);
    DType dtype = dtype_of(v);
    if (slot->anything || !dtype) return true;
    s->model->lacking_dtypes += !(slot->dtypes & DTYPE_BIT(dtype));
    if (v->type->sequence != slot->sequence || v->type->optional || !(slot->dtypes & DTYPE_BIT(dtype)))
        return reject(s, "input '%s' cannot be %s", slot->name, type_text(s->scratch, v->type));
    if (slot->variable == NO_VARIABLE) return true;
    if (!bound[slot->variable]) bound[slot->variable] = dtype;
    return REQUIRE(s, bound[slot->variable] == dtype, "input '%s' is %s, where an earlier one is %s", slot->name,
                   dtype_name(dtype), dtype_name(bound[slot->variable]));
}

static bool apply_signature(Infer *s) {
    const Node *n = s->node;
    const Signature *signature = signature_of(s->model, n->op);
    DType bound[MAX_PARAMETERS] = {0};
    for (int i = 0; i < n->in_count; i++) {
        const Slot *slot = input_slot(signature, i);
        if (!REQUIRE(s, slot, "it takes at most %d inputs", signature->in_count)) return false;
        if (!check_input(s, slot, n->in[i], bound)) return false;
    }
    for (int i = 0; i < n->out_count; i++) {
        const Slot *slot = output_slot(signature, i);
        if (!REQUIRE(s, slot, "it has at most %d outputs", signature->out_count)) return false;
        DType dtype = slot->variable == NO_VARIABLE ? only_dtype(slot) : bound[slot->variable];
        s->out[i] = (Type){.dtype = dtype, .rank = UNKNOWN_RANK, .sequence = slot->sequence};
    }
    return !failed(s->model->cx);
}

bool infer_types(Model *m, const Node *n, Infer *s) {
    if (failed(m->cx)) return false;
    *s = (Infer){.model = m,
                 .scratch = &m->scratch,
                 .node = n,
                 .in = n->in,
                 .out = NEW(&m->scratch, Type, n->out_count),
                 .elements = NEW(&m->scratch, const Dim *, n->out_count)};
    bool fits_signature = apply_signature(s);
    if (fits_signature && n->op->shape && (n->op->flags & OP_ANY_RANK || is_ranked(n))) n->op->shape(s);
    if (!failed(m->cx)) return true;
    m->misfits += fits_signature;
    Text call = {.arena = &m->scratch};
    for (int i = 0; i < n->in_count; i++)
        if (n->in[i]) text_add(&call, "%s%s", call.size ? ", " : "", type_text(&m->scratch, n->in[i]->type));
    blame(m->cx, "%s(%s)", n->op->name, text_of(&call));
    return false;
}

static int count_known(const Dim *elements, int64_t count) {
    int known = 0;
    for (int64_t i = 0; elements && i < count; i++)
        known += 2 * dim_is_static(elements[i]) + !dim_is_unknown(elements[i]);
    return known;
}

bool infer_again(Model *m, Node *n) {
    ArenaMark mark = arena_mark(&m->scratch);
    Infer s;
    bool news = false, valid = !is_foreign(n->op) && infer_types(m, n, &s);
    for (int i = 0; valid && i < n->out_count; i++) {
        Value *v = n->out[i];
        if (!types_compatible(v->type, &s.out[i])) {
            fail(m->cx, BAD_INPUT, "%s gives %s, not %s", n->op->name, type_text(&m->scratch, &s.out[i]),
                 type_text(&m->scratch, v->type));
            break;
        }
        news |= value_refine_type(m, v, &s.out[i]);
        if (!s.elements[i] ||
            count_known(s.elements[i], count_of(v).value) <= count_known(v->elements, count_of(v).value))
            continue;
        value_set_elements(m, v, s.elements[i]);
        news = true;
    }
    arena_rewind(&m->scratch, mark);
    return news;
}

static bool check_rank(Infer *s, int64_t rank) {
    return rank <= MAX_RANK ||
           fail(s->model->cx, UNSUPPORTED, "the result has %" PRId64 " axes, and the limit is %d", rank, MAX_RANK);
}

void set_shape(Infer *s, int output, int64_t rank, const Dim *dims) {
    if (output >= s->node->out_count || rank < 0 || !check_rank(s, rank)) return;
    int64_t sizes[MAX_RANK];
    for (int64_t i = 0; i < rank; i++) {
        sizes[i] = dim_is_static(dims[i]) ? dims[i].value : 1;
        if (sizes[i] < 0) reject(s, "axis %" PRId64 " of the result would have size %" PRId64, i, sizes[i]);
    }
    if (checked_count((Ints){sizes, rank}) < 0) reject(s, "the result would have more than 2^56 elements");
    s->out[output].rank = (int)rank;
    s->out[output].dims = COPY(s->scratch, Dim, dims, rank);
}

void set_shape_like(Infer *s, int output, const Value *v) { set_shape(s, output, rank_of(v), v->type->dims); }

void set_rank(Infer *s, int output, int64_t rank) {
    Dim dims[MAX_RANK];
    for (int i = 0; i < MAX_RANK; i++) dims[i] = dim_unknown();
    set_shape(s, output, rank, dims);
}

/* Narrower integers would wrap where an expression does not. */
static bool fits(DType dtype, Dim d) {
    if (dtype == I64 || !dim_is_static(d)) return dtype == I64 || dtype == I32 || dtype == BOOL;
    return d.value >= dtype_min_int(dtype) && d.value <= dtype_max_int(dtype);
}

void set_elements(Infer *s, int output, const Dim *elements) {
    const Type *t = &s->out[output];
    Dim count = type_count(t);
    if (!elements || !type_is_static(t) || !dim_is_static(count) || count.value > MAX_ELEMENTS) return;
    if (!is_integer(t->dtype) && t->dtype != BOOL) return;
    Dim *kept = COPY(s->scratch, Dim, elements, count.value);
    for (int64_t i = 0; i < count.value; i++)
        if (!fits(t->dtype, kept[i])) kept[i] = dim_unknown();
    s->elements[output] = kept;
}

int need_axis(Infer *s, int64_t axis, int rank) {
    if (axis >= -rank && axis < rank) return (int)(axis < 0 ? axis + rank : axis);
    reject(s, "axis %" PRId64 " is out of range for %d axes", axis, rank);
    return 0;
}

Dim need_same(Infer *s, Dim a, Dim b, const char *what) {
    if (dim_differs(a, b)) reject(s, "%s differ: %s and %s", what, dim_text(s->scratch, a), dim_text(s->scratch, b));
    return dim_is_static(b) || dim_is_unknown(a) || (dim_is_anonymous(a) && !dim_is_anonymous(b)) ? b : a;
}

static DimList operands_of(const Model *m, const Dim *d) {
    const DimList *known = d->value ? NULL : map_get_int(&m->broadcast_operands, (uintptr_t)d->expr);
    return known ? *known : (DimList){d, 1};
}

static int compare_dims(Dim a, Dim b) {
    return a.expr != b.expr ? strcmp(a.expr->text, b.expr->text) : (a.value > b.value) - (a.value < b.value);
}

/* Either size may be 1, so the result is a symbol of its own. It is the same one for the same set of sizes, however
 * they were combined, which keeps equal shapes provably equal. */
static Dim undecided_broadcast(Infer *s, Dim a, Dim b) {
    Model *m = s->model;
    DimList left = operands_of(m, &a), right = operands_of(m, &b);
    if (dim_is_unknown(a) || dim_is_unknown(b) || left.count + right.count > MAX_ELEMENTS) return dim_unknown();
    Dim *all = NEW(s->scratch, Dim, left.count + right.count);
    int64_t count = 0;
    for (int64_t i = 0, k = 0; i < left.count || k < right.count;) {
        int order = i == left.count ? 1 : k == right.count ? -1 : compare_dims(left.at[i], right.at[k]);
        all[count++] = order <= 0 ? left.at[i] : right.at[k];
        i += order <= 0;
        k += order >= 0;
    }
    Bytes key = {(const uint8_t *)all, (size_t)count * sizeof(Dim)};
    const Expr *known = map_get(&m->broadcasts, key);
    if (known) return (Dim){known, 0};
    Bounds x = dim_bounds(a), y = dim_bounds(b);
    Dim result = dim_fresh(&m->symbols, (Bounds){max_int(min_int(x.min, y.min), 0), max_int(x.max, y.max)});
    DimList *kept = NEW(&m->cx->arena, DimList, 1);
    *kept = (DimList){COPY(&m->cx->arena, Dim, all, count), count};
    *map_slot(&m->broadcasts, (Bytes){(const uint8_t *)kept->at, key.size}) = (void *)result.expr;
    *map_slot_int(&m->broadcast_operands, (uintptr_t)result.expr) = kept;
    return result;
}

/* Whether `part` is `min(whole, c)` with c above 1, as after slicing a table. Then it is 1 only where `whole` is. */
static bool is_capped(Dim part, Dim whole) {
    const Expr *e = part.expr;
    if (!e || e->kind != EXPR_MIN || part.value) return false;
    return (dim_equal(e->a, whole) && dim_less(dim_of(1), e->b)) ||
           (dim_equal(e->b, whole) && dim_less(dim_of(1), e->a));
}

static Dim broadcast_dim(Infer *s, Dim a, Dim b) {
    Dim one = dim_of(1);
    if (dim_equal(a, b) || dim_is(b, 1)) return a;
    if (dim_is(a, 1)) return b;
    if (is_capped(b, a)) return a;
    if (is_capped(a, b)) return b;
    bool a_stays = dim_differs(a, one), b_stays = dim_differs(b, one);
    if (a_stays && b_stays) return need_same(s, a, b, "sizes that must broadcast");
    return a_stays ? a : b_stays ? b : undecided_broadcast(s, a, b);
}

void broadcast_into(Infer *s, Dims *dims, int rank, const Dim *more) {
    Dims old = *dims;
    dims->rank = (int)max_int(old.rank, rank);
    for (int i = 1; i <= dims->rank; i++) {
        Dim a = i <= old.rank ? old.at[old.rank - i] : dim_of(1), b = i <= rank ? more[rank - i] : dim_of(1);
        dims->at[dims->rank - i] = broadcast_dim(s, a, b);
    }
}

void same_shape(Infer *s) {
    for (int i = 0; i < s->node->out_count; i++) set_shape_like(s, i, s->in[0]);
}

void broadcast_shape(Infer *s) {
    Dims dims = {0};
    for (int i = 0; i < s->node->in_count; i++)
        if (s->in[i]) broadcast_into(s, &dims, rank_of(s->in[i]), s->in[i]->type->dims);
    set_dims(s, 0, &dims);
}

const char *input_name(const Infer *s, int input) {
    return input_slot(signature_of(s->model, s->node->op), input)->name;
}

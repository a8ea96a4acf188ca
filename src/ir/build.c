#include "ir/build.h"

#include "ir/infer.h"

#include <math.h>

/* Larger constants wait for the folding pass, which knows who else uses them and what the file would gain. */
enum { SMALL_CONSTANT = 256 };

Builder builder_in(Graph *g, const Origin *origin) {
    return (Builder){.model = g->model, .cx = g->model->cx, .arena = &g->model->arena, .graph = g, .origin = origin};
}

Builder builder_for_body(const Builder *outer) {
    Builder inner = builder_in(graph_new(outer->model), outer->origin);
    inner.job = outer->job;
    if (outer->folding == FOLD_NOTHING) inner.folding = FOLD_NOTHING;
    return inner;
}

void also_replace(Builder *b, Value *old, Value *with) {
    if (with) PUSH(b->arena, b->replacements, (Replacement){old, with});
}

Value *invalid_node(Builder *b, const char *what) {
    fail(b->cx, BAD_INPUT, "%s", what);
    return b->model->poison;
}

Value *refuse(Builder *b, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    fail_list(b->cx, UNSUPPORTED, pattern, arguments);
    va_end(arguments);
    return b->model->poison;
}

Value *constant(Builder *b, const Tensor *tensor) { return constant_new(b->model, tensor, NULL); }

static bool holds_numbers(Builder *b, DType dtype) {
    if (is_float(dtype) || is_integer(dtype) || dtype == BOOL) return true;
    refuse(b, "it needs a number of type %s", dtype_name(dtype));
    return false;
}

Value *constant_floats(Builder *b, DType dtype, Ints sizes, const double *values) {
    if (!holds_numbers(b, dtype)) return b->model->poison;
    Tensor t = tensor_from_floats(b->arena, dtype, sizes, values);
    return constant(b, &t);
}

static Value *typed_ints(Builder *b, DType dtype, Ints sizes, const int64_t *values) {
    if (!holds_numbers(b, dtype)) return b->model->poison;
    Tensor t = tensor_from_ints(b->arena, dtype, sizes, values);
    return constant(b, &t);
}

Value *scalar_float(Builder *b, DType dtype, double value) { return constant_floats(b, dtype, (Ints){0}, &value); }
Value *scalar_int(Builder *b, DType dtype, int64_t value) { return typed_ints(b, dtype, (Ints){0}, &value); }
Value *constant_ints(Builder *b, Ints values) { return typed_ints(b, I64, INTS(values.count), values.at); }

static bool bind_attrs(Builder *b, const Op *op, const Signature *signature, Attrs given, Attr *bound) {
    Attrs defaults = {signature->defaults, signature->attr_count};
    for (int i = 0; i < signature->attr_count; i++) bound[i] = defaults.at[i];
    for (int64_t k = 0; k < given.count; k++) {
        Attr attr = given.at[k];
        const Attr *known = attr_find(defaults, attr.name);
        if (!known && attr.kind == ATTR_NONE) continue;
        if (!known) return fail(b->cx, BAD_INPUT, "%s has no attribute '%s'", op->name, attr.name);
        int64_t i = known - defaults.at;
        if (attr.kind != ATTR_NONE && !attr_coerce(b->arena, &attr, signature->kinds[i]))
            return fail(b->cx, BAD_INPUT, "attribute '%s' of %s is %s, not %s", attr.name, op->name,
                        attr_kind_name(attr.kind), attr_kind_name(signature->kinds[i]));
        bound[i] = attr.kind == ATTR_NONE ? *known : attr;
        bound[i].name = known->name;
    }
    for (int i = 0; i < signature->attr_count; i++)
        if (signature->required[i] && bound[i].kind == ATTR_NONE)
            return fail(b->cx, BAD_INPUT, "%s needs attribute '%s'", op->name, bound[i].name);
    return true;
}

static Values pad_inputs(const Signature *signature, Values inputs, Value **room) {
    int needed = signature->in_count;
    if (needed && signature->in[needed - 1].variadic && signature->in[needed - 1].optional) needed--;
    while (inputs.count > needed && !inputs.at[inputs.count - 1]) inputs.count--;
    if (inputs.count >= needed) return inputs;
    for (int i = 0; i < needed; i++) room[i] = i < inputs.count ? inputs.at[i] : NULL;
    return (Values){room, needed};
}

Node *build_node(Builder *b, const Op *op, Values inputs, Attrs attrs, int out_count) {
    Model *m = b->model;
    const Signature *signature = signature_of(m, op);
    Attr bound[MAX_PARAMETERS];
    Value *padded[MAX_PARAMETERS];
    if (failed(b->cx) || !bind_attrs(b, op, signature, attrs, bound)) return NULL;
    if (!signature->out[signature->out_count - 1].variadic) out_count = (int)max_int(out_count, signature->out_count);
    Node *n = node_new(b->graph, op, pad_inputs(signature, inputs, padded), (Attrs){bound, signature->attr_count},
                       out_count, b->origin);
    infer_again(m, n);
    return failed(b->cx) ? NULL : n;
}

static bool is_small(const Value *v) { return is_static(v) && dim_at_most(count_of(v), dim_of(SMALL_CONSTANT)); }

static bool should_fold(const Builder *b, const Node *n) {
    bool always = b->folding == FOLD_EVERYTHING;
    for (int i = 0; i < n->in_count; i++)
        if (n->in[i] && (!is_constant(n->in[i]) || !(always || is_small(n->in[i])))) return false;
    if (always) return true;
    for (int i = 0; i < n->out_count; i++)
        if (!is_small(n->out[i])) return false;
    return is_pure(n) && !n->body_count && !(n->op->flags & OP_UNFOLDED);
}

/* An evaluation that fails may lie on a path that is never taken, so the node stays for the runtime to judge. */
static void fold_node(Builder *b, const Node *n, Value **results) {
    Arena temporary = {.cx = b->cx};
    const Tensor **in = NEW(&temporary, const Tensor *, n->in_count);
    Tensor *out = NEW(&temporary, Tensor, n->out_count);
    for (int i = 0; i < n->in_count; i++) in[i] = n->in[i] ? n->in[i]->tensor : NULL;
    if (evaluate_node(b->model, n, in, out, b->data ? b->data : &temporary, b->runner)) {
        for (int i = 0; i < n->out_count; i++) {
            if (!b->data) out[i] = tensor_copy(b->arena, &out[i]);
            results[i] = constant(b, &out[i]);
        }
    } else if (b->folding != FOLD_EVERYTHING) {
        forgive(b->cx, NODE_ERRORS);
    }
    arena_free(&temporary);
}

/* A value whose elements are all numbers is a constant, whatever made it: the shape of a static tensor, say. */
static Value *fold_elements(Builder *b, Value *v) {
    Ints elements;
    int64_t sizes[MAX_RANK];
    if (is_constant(v) || !v->elements || !known_ints(b->arena, v, &elements)) return v;
    for (int i = 0; i < rank_of(v); i++) sizes[i] = size_at(v, i);
    return typed_ints(b, dtype_of(v), (Ints){sizes, rank_of(v)}, elements.at);
}

static Values poisoned(const Builder *b, int count) {
    count = (int)max_int(count, MAX_PARAMETERS);
    Value **values = NEW(b->arena, Value *, count);
    for (int i = 0; i < count; i++) values[i] = b->model->poison;
    return (Values){values, count};
}

Values build_values(Builder *b, const Op *op, Values inputs, Attrs attrs, int out_count) {
    if (failed(b->cx)) return poisoned(b, out_count);
    out_count = (int)max_int(out_count, 1);
    if (is_foreign(op)) return outputs_of(node_new(b->graph, op, inputs, attrs, out_count, b->origin));
    Node *n = build_node(b, op, inputs, attrs, out_count);
    if (!n) return poisoned(b, out_count);
    if (b->folding == FOLD_NOTHING) return outputs_of(n);
    Value **results = COPY(b->arena, Value *, n->out, n->out_count);
    if (should_fold(b, n)) fold_node(b, n, results);
    for (int i = 0; i < n->out_count; i++) results[i] = fold_elements(b, results[i]);
    return failed(b->cx) ? poisoned(b, out_count) : (Values){results, n->out_count};
}

static DType dtype_for_number(const Signature *signature, Values inputs, int index, const Operand *number) {
    const Slot *slot = input_slot(signature, index);
    DType natural = number->kind == OPERAND_FLOAT ? F32 : I64;
    if (!slot) return natural;
    for (int i = 0; slot->variable != NO_VARIABLE && i < inputs.count; i++) {
        const Slot *other = input_slot(signature, i);
        if (inputs.at[i] && other && other->variable == slot->variable) return dtype_of(inputs.at[i]);
    }
    if (only_dtype(slot)) return only_dtype(slot);
    return slot->dtypes & DTYPE_BIT(natural) ? natural : F32;
}

static Value *number_value(Builder *b, DType dtype, const Operand *number) {
    if (number->kind == OPERAND_INTS) return typed_ints(b, dtype, INTS(number->ints.count), number->ints.at);
    if (number->kind == OPERAND_INT) return scalar_int(b, dtype, number->i);
    if (is_integer(dtype) && number->f != trunc(number->f))
        fail(b->cx, BAD_INPUT, "%g is not a value of type %s", number->f, dtype_name(dtype));
    return scalar_float(b, dtype, number->f);
}

Values build_operands(Builder *b, const Op *op, int out_count, const Operand *operands, int count) {
    Arena temporary = {.cx = b->cx};
    VEC(Value *) inputs = {0};
    VEC(Attr) attrs = {0};
    int *positions = NEW(&temporary, int, count);
    for (int i = 0; i < count; i++) {
        const Operand *o = &operands[i];
        positions[i] = (int)inputs.count;
        if (o->kind == OPERAND_ATTR)
            PUSH(&temporary, attrs, o->attr);
        else if (o->kind == OPERAND_ATTRS)
            for (int64_t k = 0; k < o->attrs.count; k++) PUSH(&temporary, attrs, o->attrs.at[k]);
        else if (o->kind == OPERAND_VALUES)
            for (int k = 0; k < o->values.count; k++) PUSH(&temporary, inputs, o->values.at[k]);
        else
            PUSH(&temporary, inputs, o->kind == OPERAND_VALUE ? o->value : NULL);
    }
    Values values = {inputs.at, (int)inputs.count};
    for (int i = 0; i < count && !failed(b->cx); i++) {
        const Operand *o = &operands[i];
        if (o->kind != OPERAND_INT && o->kind != OPERAND_FLOAT && o->kind != OPERAND_INTS) continue;
        DType natural = o->kind == OPERAND_FLOAT ? F32 : I64;
        DType dtype = is_foreign(op) ? natural : dtype_for_number(signature_of(b->model, op), values, positions[i], o);
        inputs.at[positions[i]] = number_value(b, dtype, o);
    }
    Values results = build_values(b, op, values, (Attrs){attrs.at, attrs.count}, out_count);
    arena_free(&temporary);
    return results;
}

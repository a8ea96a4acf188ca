/* The values of the graph: their types, what is known of their elements, and the writes that outdate that. */
#include "read/torchscript/script.h"

enum { STEPS_FOR_CALL = 20 };

Builder builder_here(Script *s, const char *op) {
    Origin *origin = NEW(&s->cx->arena, Origin, 1);
    bool is_inside = s->module && *s->module->path;
    *origin = (Origin){.op = intern(s->cx, bytes_of(op)),
                       .module = is_inside ? s->module->path : NULL,
                       .source = is_inside ? s->module->class_name : NULL};
    return builder_in(s->branch ? s->branch->graphs[s->branch->side] : s->model->graph, origin);
}

/* The model may write to a small buffer later, and then its elements differ in the next call. */
Item track(Script *s, Value *v, bool is_stored) {
    bool may_be_state = is_stored && (!is_static(v) || count_of(v).value <= MAX_ELEMENTS);
    Tracked t = {.value = v,
                 .lowered = inference_value(s->inferrer, v, !may_be_state),
                 .storage = NEW(s->arena, Storage, 1),
                 .home = s->branch};
    return (Item){.kind = is_python_number(v) ? ITEM_NUMBER : ITEM_TENSOR, .tracked = COPY(s->arena, Tracked, &t, 1)};
}

Tracked *newest(Item x) {
    Tracked *t = x.tracked;
    while (t->written) t = t->written;
    if (t != x.tracked) x.tracked->written = t;
    return t;
}

Value *value_here(Script *s, Tracked *t) {
    Branch *branch = s->branch;
    if (t->home == branch || !branch) return t->value;
    int64_t **place = (int64_t **)map_slot_int(&branch->places, (uintptr_t)t);
    if (!*place) {
        *place = COPY(s->arena, int64_t, &branch->operands.count, 1);
        PUSH(s->arena, branch->operands, t);
        for (int side = 0; side < 2; side++) {
            Value *input = graph_add_input(branch->graphs[side], *t->value->type, NULL);
            if (is_python_number(t->value)) set_value_kind(input, PYTHON_NUMBER);
        }
    }
    return branch->graphs[branch->side]->in[**place];
}

static Value *lowered_now(Script *s, Tracked *t) {
    if (t->writes != t->storage->writes) t->lowered = inference_value(s->inferrer, t->value, false);
    t->writes = t->storage->writes;
    return t->lowered;
}

/* `conv2d`, `conv2d_1`... as `torch.export` names them. */
static const char *name_for(Script *s, const Op *op) {
    const char *stem = intern(s->cx, (Bytes){(const uint8_t *)op->name, strcspn(op->name, ".")});
    int **count = (int **)map_slot(&s->names, bytes_of(stem));
    if (*count) return format(&s->cx->arena, "%s_%d", stem, ++**count);
    *count = NEW(s->arena, int, 1);
    return stem;
}

ItemKind kind_for(DType dtype) { return is_float(dtype) ? ITEM_FLOAT : dtype == BOOL ? ITEM_BOOL : ITEM_INT; }

/* Unset where it is not known yet. */
static Item known_number(Script *s, const Value *lowered) {
    Item x = {.kind = kind_for(dtype_of(lowered))};
    bool is_known = x.kind == ITEM_FLOAT ? known_float(s->arena, lowered, &x.f) : known_int(s->arena, lowered, &x.i);
    return is_known ? x : (Item){0};
}

/* The operand that the call writes to and gives back; null for a call that writes nothing. */
static Tracked *written_operand(const Node *n, const Schema *schema, Tracked *const *operands) {
    Tracked *first = NULL;
    for (int i = 0; schema && i < schema->argument_count; i++) {
        const Attr *given = attr_of(n, schema->arguments[i].name);
        if (!schema->arguments[i].written || given->kind != ATTR_INPUT) continue;
        operands[given->i]->storage->writes++;
        if (!first) first = operands[given->i];
    }
    return first;
}

/* What is not sure to be new memory may be that of the first operand. */
static bool may_share(const Node *n, const Schema *schema) {
    return n->in_count && schema &&
           (schema->results[0].aliased ||
            calls_one_of(n, "dropout feature_dropout alpha_dropout type_as unsafe_split unsafe_chunk _unsafe_view"));
}

static Item track_result(Script *s, Value *v, Value *lowered, Tracked *target, Storage *shared) {
    Type type = *lowered->type;
    if (target) type.dtype = dtype_of(target->value);
    bool is_like_target =
        target && types_equal(&type, target->value->type) && !calls_one_of(v->producer, "transpose_ t_");
    value_set_type(s->model, v,
                   is_like_target        ? *target->value->type
                   : is_python_number(v) ? type
                                         : with_strides(s->arena, v->producer, lowered, type));
    if (is_python_number(v) && lowered->elements && dtype_of(v) == I64 && !dim_is_unknown(*lowered->elements) &&
        !dim_is_anonymous(*lowered->elements))
        value_set_elements(s->model, v, lowered->elements);
    Item x = track(s, v, false);
    if (dtype_of(lowered) == dtype_of(v) && types_equal(lowered->type, v->type)) x.tracked->lowered = lowered;
    if (shared) x.tracked->storage = shared;
    x.tracked->writes = x.tracked->storage->writes;
    if (target && target->home == s->branch) target->written = x.tracked;
    return x;
}

/* A call that is invalid at these sizes would raise an exception in PyTorch. */
static Values infer(Script *s, const Node *n, Value *const *lowered) {
    Values results = infer_results(s->inferrer, n, lowered);
    if (s->cx->status == UNSUPPORTED) blame(s->cx, "%s", n->origin->op);
    if (forgive(s->cx, STATUS_BIT(BAD_INPUT)))
        raise_exception(s, format(s->arena, "%s: %s", n->origin->op, s->cx->message));
    return results;
}

Item add_call(Script *s, const Op *op, Attrs arguments, Tracked *const *operands, int count) {
    Builder b = builder_here(s, format(s->arena, "%s.%s", op->domain, op->name));
    const Schema *schema = schema_of(s->model, op);
    Value **values = NEW(s->arena, Value *, count), **lowered = NEW(s->arena, Value *, count);
    for (int i = 0; i < count; i++) {
        values[i] = value_here(s, operands[i]);
        lowered[i] = lowered_now(s, operands[i]);
    }
    Item tuple = new_container(s, ITEM_TUPLE);
    Node *n = take_steps(s, STEPS_FOR_CALL + count) ? build_call(&b, op, arguments, values, 1) : NULL;
    Values results = n ? infer(s, n, lowered) : (Values){0};
    if (!take_steps(s, STEPS_FOR_CALL * (int64_t)results.count) || !n) return tuple;
    Item known =
        results.count == 1 && results.at[0] && is_python_number(n->out[0]) ? known_number(s, results.at[0]) : (Item){0};
    if (known.kind) append_item(s, tuple, known);
    if (known.kind || !results.count) return tuple;
    if (results.count > n->out_count) n = build_call(&b, op, arguments, values, results.count);
    const char *name = ((Origin *)b.origin)->name = name_for(s, op);
    Tracked *target = written_operand(n, schema, operands);
    Storage *shared = target ? target->storage : may_share(n, schema) ? operands[0]->storage : NULL;
    for (int i = 0; i < n->out_count; i++) {
        value_set_name(s->model, n->out[i], n->out_count > 1 ? format(&s->cx->arena, "%s.%d", name, i) : name);
        bool is_given = i < results.count && results.at[i];
        append_item(s, tuple,
                    is_given ? track_result(s, n->out[i], results.at[i], i ? NULL : target, shared) : (Item){0});
    }
    node_append(n);
    s->model->source_nodes++;
    return tuple;
}

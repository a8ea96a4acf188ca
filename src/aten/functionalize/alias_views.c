/* Making a view again of a new value, and undoing one: putting the view's new value back into its parent. */
#include "aten/functionalize/alias.h"
#include "aten/schema.h"

#define CONJUGATES "conj _conj mH adjoint matrix_H _neg_view"

static View view_by(Value *result) { return (View){result->producer}; }

View simplest_view(Memory *m, View view, Dim *start) {
    const Node *call = view.call;
    bool split = calls_one_of(call, "split chunk split_with_sizes tensor_split.sections unsafe_split unsafe_chunk");
    if (!split && !calls_one_of(call, "unbind")) return view;
    Value *whole = call->in[0], *part = call->out[view.output];
    Attr self = input_attr("self", 0), axis = *call_argument(call, "dim");
    if (axis.kind != ATTR_INT) return view;
    if (!split)
        return view_by(
            new_call(m, "select.int", VALUES(whole), ARGUMENTS(self, axis, ATTR("index", view.output)), *part->type));
    Dim from = *start;
    *start = dim_add(from, dim_at(part, axis.i));
    if (!dim_is_static(*start) || !dim_is_static(from)) return view;
    return view_by(new_call(m, "slice.Tensor", VALUES(whole),
                            ARGUMENTS(self, axis, ATTR("start", from.value), ATTR("end", start->value)), *part->type));
}

static Type with_dtype(const Value *v, DType dtype) {
    Type type = *v->type;
    type.dtype = dtype;
    return type;
}

/* The view's inputs, with `v` for the tensor, and room for one more. */
static Value **inputs_with(Memory *m, View view, Value *v) {
    Value **inputs = NEW(m->arena, Value *, view.call->in_count + 1);
    for (int i = 0; i < view.call->in_count; i++) inputs[i] = i == view.input ? v : view.call->in[i];
    return inputs;
}

Value *apply_view(Memory *m, const Alias *alias, Value *parent, DType dtype) {
    const Node *call = alias->view.call;
    Node *copy = node_new(m->graph, call->op, (Values){inputs_with(m, alias->view, parent), call->in_count},
                          call->attrs, call->out_count, call->origin);
    for (int i = 0; i < call->out_count; i++)
        value_set_type(m->graph->model, copy->out[i], with_dtype(call->out[i], dtype));
    return copy->out[alias->view.output];
}

static Value *reshape_as(Memory *m, Value *v, Value *like) {
    return new_call(m, "reshape_as.default", VALUES(v, like), ARGUMENTS(input_attr("self", 0), input_attr("other", 1)),
                    with_dtype(like, dtype_of(v)));
}

/* These undo one view: they give the parent's next value, from its current one and from the view's. */
typedef Value *UndoFn(Memory *m, const Alias *alias, const char *name, Value *parent, Value *v);

static Value *undo_reshape(Memory *m, const Alias *alias, const char *name, Value *parent, Value *v) {
    (void)alias;
    (void)name;
    return reshape_as(m, v, parent);
}

static Value *undo_by_scatter(Memory *m, const Alias *alias, const char *name, Value *parent, Value *v) {
    const Node *call = alias->view.call;
    Value **inputs = inputs_with(m, alias->view, parent);
    Attr *arguments = NEW(m->arena, Attr, call->attrs.count + 1);
    inputs[call->in_count] = v;
    arguments[0] = input_attr("self", 0);
    arguments[1] = input_attr("src", call->in_count);
    for (int64_t i = 1; i < call->attrs.count; i++) arguments[i + 1] = call->attrs.at[i];
    return new_call(m, name, (Values){inputs, call->in_count + 1}, (Attrs){arguments, call->attrs.count + 1},
                    *parent->type);
}

/* The view's inverse, or the view itself, with the same arguments but those that say which way it goes. */
static Value *undo_by_inverse(Memory *m, const Alias *alias, const char *name, Value *parent, Value *v) {
    const Node *call = alias->view.call;
    Attr *arguments = COPY(m->arena, Attr, call->attrs.at, call->attrs.count);
    for (Attr *a = arguments; a < arguments + call->attrs.count; a++) {
        const char *key = a->name;
        if (same_text(key, "source")) *a = *attr_of(call, "destination");
        if (same_text(key, "destination")) *a = *attr_of(call, "source");
        if (same_text(key, "dtype")) a->i = dtype_of(parent);
        if (same_text(key, "dims") && a->kind == ATTR_INTS) {
            int64_t rank = a->ints.count, *inverse = NEW(m->arena, int64_t, rank);
            for (int64_t i = 0; i < rank; i++) inverse[(a->ints.at[i] % rank + rank) % rank] = i;
            a->ints.at = inverse;
        }
        a->name = key;
    }
    return new_call(m, name ? name : call->op->name, (Values){inputs_with(m, alias->view, v), call->in_count},
                    (Attrs){arguments, call->attrs.count}, *parent->type);
}

static Value *undo_part(Memory *m, const Alias *alias, const char *other_part, Value *parent, Value *v) {
    (void)alias;
    if (!is_complex(dtype_of(parent))) return v;
    Value *other = new_call(m, other_part, VALUES(parent), ARGUMENTS(input_attr("self", 0)), *v->type);
    return new_call(m, "complex.default", starts_with(other_part, "imag") ? VALUES(v, other) : VALUES(other, v),
                    ARGUMENTS(input_attr("real", 0), input_attr("imag", 1)), *parent->type);
}

static const struct {
    const char *calls;
    UndoFn *undo;
    const char *name;
} inverses[] = {
    {.calls = "slice", .undo = undo_by_scatter, .name = "slice_scatter.default"},
    {.calls = "select", .undo = undo_by_scatter, .name = "select_scatter.default"},
    {.calls = "diagonal", .undo = undo_by_scatter, .name = "diagonal_scatter.default"},
    {.calls = "view.default _unsafe_view view_as reshape reshape_as flatten unflatten ravel squeeze unsqueeze "
              "atleast_1d atleast_2d atleast_3d expand expand_as broadcast_to broadcast_tensors meshgrid",
     .undo = undo_reshape},
    {.calls = "permute transpose t mT numpy_T swapaxes swapdims movedim moveaxis view.dtype " CONJUGATES,
     .undo = undo_by_inverse},
    {.calls = "view_as_real", .undo = undo_by_inverse, .name = "view_as_complex.default"},
    {.calls = "view_as_complex", .undo = undo_by_inverse, .name = "view_as_real.default"},
    {.calls = "real", .undo = undo_part, .name = "imag.default"},
    {.calls = "imag", .undo = undo_part, .name = "real.default"},
};

/* Where each element of `alias` lies in `ancestor`: the same views, of a tensor that counts. Null unless they only move
 * elements. */
static Value *positions_in(Memory *m, const Alias *alias, const Alias *ancestor, const Type *flat) {
    VEC(const Alias *) path = {0};
    for (; alias != ancestor; alias = alias->parent) {
        if (dtype_of(alias->value) != dtype_of(ancestor->value) || calls_one_of(alias->view.call, CONJUGATES))
            return NULL;
        PUSH(m->arena, path, alias);
    }
    Value *count = new_call(m, "sym_numel.default", VALUES(ancestor->current), ARGUMENTS(input_attr("self", 0)),
                            tensor_type(I64, 0, NULL));
    set_value_kind(count, PYTHON_NUMBER);
    value_set_elements(m->graph->model, count, flat->dims);
    Value *counter =
        new_call(m, "arange.default", VALUES(count), ARGUMENTS(input_attr("end", 0)), tensor_type(I64, 1, flat->dims));
    Value *positions = reshape_as(m, counter, ancestor->current);
    while (path.count) positions = apply_view(m, path.at[--path.count], positions, I64);
    return positions;
}

static Value *scatter_by_position(Memory *m, const Alias *alias, const Alias *ancestor, Value *v) {
    Value *whole = ancestor->current;
    Dim count = count_of(whole);
    Type flat = tensor_type(dtype_of(whole), 1, &count);
    Value *positions = positions_in(m, alias, ancestor, &flat);
    if (!positions)
        return inexpressible(m, VALUES(whole, v), whole->type,
                             "a write goes through views that both reinterpret and regroup elements");
    Value *before = new_call(m, "flatten.using_ints", VALUES(whole), ARGUMENTS(input_attr("self", 0)), flat);
    Attrs arguments =
        ARGUMENTS(input_attr("self", 0), ATTR("indices", ARGUMENTS(input_attr(NULL, 1))), input_attr("values", 2));
    return reshape_as(m, new_call(m, "index_put.default", VALUES(before, positions, v), arguments, flat), whole);
}

Value *scatter_view(Memory *m, const Alias *alias, const Alias *ancestor, Value *v) {
    for (int i = 0; !alias->solid && i < COUNT_OF(inverses); i++)
        if (calls_one_of(alias->view.call, inverses[i].calls))
            return inverses[i].undo(m, alias, inverses[i].name, ancestor->current, v);
    return scatter_by_position(m, alias, ancestor, v);
}

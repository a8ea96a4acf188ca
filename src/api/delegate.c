/* Choosing a delegate, and what it may ask about a node. */
#include "api/api.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/history.h"
#include "ops/query/interval.h"

#include <math.h>

enum { OLDEST_PART_OPSET = 13 };

_Static_assert((int)NNFERRY_MAX_RANK == (int)MAX_RANK, "a value's sizes fit the public array");

static void check_delegate(Context *cx, void *state) {
    const nnferry_delegate *d = state;
    if (!d) return;
    if (!d->name || !*d->name || !d->ask || !d->compile || !d->run || !d->release)
        fail(cx, BAD_USAGE, "a delegate needs a name and all four functions");
    if (d->opset < OLDEST_PART_OPSET || d->opset > NEWEST_OPSET)
        fail(cx, BAD_USAGE, "a delegate's opset is from %d to %d, not %d", OLDEST_PART_OPSET, NEWEST_OPSET, d->opset);
}

nnferry_status nnferry_use_delegate(nnferry_context *context, const nnferry_delegate *delegate) {
    nnferry_status status = api_call(context, context->cx, check_delegate, (void *)delegate);
    if (!status) context->options.delegate = delegate;
    return status;
}

static const Node *node_of(const nnferry_node *node) { return (const Node *)node; }
static const Value *value_at(Values values, size_t index) {
    return index < (size_t)values.count ? values.at[index] : NULL;
}

typedef struct {
    const Value *v;
    double *numbers;
    size_t room;
} Question;

static void find_extremes(Context *cx, void *state) {
    const Question *q = state;
    Arena scratch = {.cx = cx};
    Interval range = interval_of(&scratch, q->v);
    q->numbers[0] = range.min;
    q->numbers[1] = range.max;
    arena_free(&scratch);
}

static void copy_elements(Context *cx, void *state) {
    const Question *q = state;
    Arena scratch = {.cx = cx};
    if (q->room) memcpy(q->numbers, tensor_floats(&scratch, q->v->tensor), q->room * sizeof *q->numbers);
    arena_free(&scratch);
}

static bool holds_numbers(const Value *v) {
    return is_float(dtype_of(v)) || is_integer(dtype_of(v)) || dtype_of(v) == BOOL;
}

static int describe_value(const Node *n, const Value *v, nnferry_value *value) {
    if (!v) return 0;
    double extremes[] = {-INFINITY, INFINITY};
    if (holds_numbers(v)) guard(n->graph->model->cx, find_extremes, &(Question){.v = v, .numbers = extremes});
    *value = (nnferry_value){.dtype = onnx_dtype_code(dtype_of(v)),
                             .rank = rank_of(v),
                             .constant = is_constant(v),
                             .min = extremes[0],
                             .max = extremes[1]};
    for (int i = 0; i < rank_of(v); i++) value->sizes[i] = size_at(v, i);
    return 1;
}

int nnferry_node_input_value(const nnferry_node *node, size_t index, nnferry_value *value) {
    return describe_value(node_of(node), value_at(inputs_of(node_of(node)), index), value);
}

int nnferry_node_output_value(const nnferry_node *node, size_t index, nnferry_value *value) {
    return describe_value(node_of(node), value_at(outputs_of(node_of(node)), index), value);
}

size_t nnferry_node_input_numbers(const nnferry_node *node, size_t index, double *numbers, size_t room) {
    const Value *v = value_at(inputs_of(node_of(node)), index);
    if (!is_constant(v) || !holds_numbers(v)) return 0;
    size_t count = (size_t)tensor_count(v->tensor);
    Question question = {.v = v, .numbers = numbers, .room = room < count ? room : count};
    return guard(node_of(node)->graph->model->cx, copy_elements, &question) ? 0 : count;
}

static Floats numbers_of(const Attr *attr, double *single) {
    switch (attr->kind) {
    case ATTR_FLOATS: return attr->floats;
    case ATTR_FLOAT: *single = attr->f; break;
    case ATTR_INT: *single = (double)attr->i; break;
    case ATTR_DTYPE: *single = onnx_dtype_code((DType)attr->i); break;
    default: return (Floats){0};
    }
    return (Floats){.at = single, .count = 1};
}

size_t nnferry_node_attribute_numbers(const nnferry_node *node, const char *name, double *numbers, size_t room) {
    const Attr *attr = attr_find(node_of(node)->attrs, name);
    if (!attr) return 0;
    double single;
    Floats floats = numbers_of(attr, &single);
    size_t count = (size_t)(attr->kind == ATTR_INTS ? attr->ints.count : floats.count);
    for (size_t i = 0; i < count && i < room; i++)
        numbers[i] = attr->kind == ATTR_INTS ? (double)attr->ints.at[i] : floats.at[i];
    return count;
}

const char *nnferry_node_attribute_text(const nnferry_node *node, const char *name) {
    const Attr *attr = attr_find(node_of(node)->attrs, name);
    return attr && attr->kind == ATTR_STRING ? attr->s : "";
}

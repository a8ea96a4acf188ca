/* Sequences and optionals. A sequence's type describes all its items, and each result owns copies of them. */
#include "ops/family.h"

static Type sequence_of(Type item) {
    return (Type){.dtype = item.dtype, .rank = item.rank, .dims = item.dims, .sequence = true};
}

static void empty_shape(Infer *s) {
    s->out[0].dtype = attr_dtype(s->node, "dtype") ? attr_dtype(s->node, "dtype") : F32;
}

static void construct_shape(Infer *s) {
    Type item = *s->in[0]->type;
    for (int i = 1; i < s->node->in_count; i++) item = common_type(s, &item, s->in[i]->type);
    s->out[0] = sequence_of(item);
}

static void insert_shape(Infer *s) {
    Type item = item_type(s, s->in[0]->type);
    if (!need_scalar(s, 2)) return;
    s->out[0] =
        sequence_of(producer(s->in[0], &op_SequenceEmpty) ? *s->in[1]->type : common_type(s, &item, s->in[1]->type));
}

static void item_shape(Infer *s) {
    Type item = item_type(s, s->in[0]->type);
    if (need_scalar(s, 1)) s->out[0] = s->node->op == &op_SequenceAt ? item : sequence_of(item);
}

static void scalar_shape(Infer *s) { set_rank(s, 0, 0); }

static void construct_eval(Eval *e) {
    Tensor *items = out_items(e, 0, e->node->in_count);
    for (int i = 0; i < e->node->in_count; i++) items[i] = tensor_copy(e->keep, e->in[i]);
}

static void insert_eval(Eval *e) {
    int64_t count = e->in[0]->item_count, at = e->in[2] ? *in_ints(e, 2) : count;
    if (at != count && !wrap_index(e, &at, count)) return;
    Tensor *items = out_items(e, 0, count + 1);
    for (int64_t i = 0; i <= count; i++)
        items[i] = tensor_copy(e->keep, i == at ? e->in[1] : &e->in[0]->items[i - (i > at)]);
}

static void erase_eval(Eval *e) {
    int64_t count = e->in[0]->item_count, at = e->in[1] ? *in_ints(e, 1) : -1;
    if (!wrap_index(e, &at, count)) return;
    Tensor *items = out_items(e, 0, count - 1);
    for (int64_t i = 0; i < count - 1; i++) items[i] = tensor_copy(e->keep, &e->in[0]->items[i + (i >= at)]);
}

static void at_eval(Eval *e) {
    int64_t at = *in_ints(e, 1);
    if (wrap_index(e, &at, e->in[0]->item_count)) e->out[0] = tensor_copy(e->keep, &e->in[0]->items[at]);
}

static void length_eval(Eval *e) { *out_ints(e, 0) = e->in[0]->item_count; }

/* Between one tensor and a sequence. */

static bool drops_axis(const Node *n) { return !n->in[1] && !attr_int(n, "keepdims"); }

static void split_shape(Infer *s) {
    if (!is_ranked(s->node) || !need_vector(s, 1)) return;
    int axis = need_node_axis(s);
    Dims dims = {0};
    for (int i = 0; i < rank_of(s->in[0]); i++)
        if (i != axis || !drops_axis(s->node))
            dims.at[dims.rank++] = i != axis ? dim_at(s->in[0], i) : s->in[1] ? dim_unknown() : dim_of(1);
    set_dims(s, 0, &dims);
}

/* False where they are not known, or do not add up. A scalar is the size of all parts but the last. */
static bool part_sizes(Arena *a, const Node *n, int64_t most, Ints *sizes) {
    int64_t whole = size_at(n->in[0], node_axis(n)), each = 1;
    if (n->in[1] && rank_of(n->in[1]) != 0) {
        if (!known_ints(a, n->in[1], sizes)) return false;
        int64_t left = whole < 0 ? INT64_MAX : whole;
        for (int64_t i = 0; i < sizes->count && left >= 0; i++) left = sizes->at[i] < 0 ? -1 : left - sizes->at[i];
        return whole < 0 ? left >= 0 : left == 0;
    }
    if (whole < 0 || (n->in[1] && !known_int(a, n->in[1], &each)) || each < 1 || ceil_div(whole, each) > most)
        return false;
    int64_t count = ceil_div(whole, each), *at = NEW(a, int64_t, count);
    for (int64_t i = 0; i < count; i++) at[i] = min_int(each, whole - i * each);
    *sizes = (Ints){at, count};
    return true;
}

static void split_eval(Eval *e) {
    int axis = node_axis(e->node);
    Tensor shape = e->out[0];
    Ints sizes;
    if (!part_sizes(e->scratch, e->node, INT64_MAX, &sizes)) {
        eval_fail(e, "the parts do not add up to the axis");
        return;
    }
    Tensor *items = out_items(e, 0, sizes.count);
    for (int64_t i = 0, start = 0; i < sizes.count; start += sizes.at[i++]) {
        Tensor part = tensor_slice(e->scratch, e->in[0], axis, start, sizes.at[i], 1);
        if (drops_axis(e->node)) part = tensor_reshape(e->scratch, &part, tensor_sizes(&shape));
        items[i] = tensor_copy(e->keep, &part);
    }
}

static void join_shape(Infer *s) {
    Type item = item_type(s, s->in[0]->type);
    if (item.rank == UNKNOWN_RANK) return;
    int added = attr_int(s->node, "new_axis") != 0, axis = need_axis(s, attr_int(s->node, "axis"), item.rank + added);
    Dim dims[MAX_RANK + 1];
    for (int i = 0; i < item.rank + added; i++)
        dims[i] = i == axis ? dim_unknown() : item.dims[i - (i > axis ? added : 0)];
    set_shape(s, 0, item.rank + added, dims);
}

static Value *joined(Builder *b, const Node *n, Values items) {
    if (attr_int(n, "new_axis")) return stack(b, items, attr_int(n, "axis"));
    return OP(b, Concat, items, *attr_of(n, "axis"));
}

/* Where a sequence is put together in the graph, its readers can do without it. */

typedef VEC(Value *) Items;
enum { MOST_ITEMS = 1024 };

static bool split_items(Builder *b, const Node *n, Items *items) {
    Ints sizes;
    if (!is_ranked(n) || !part_sizes(b->arena, n, MOST_ITEMS, &sizes)) return false;
    for (int64_t i = 0, start = 0; i < sizes.count; start += sizes.at[i++]) {
        Value *part = slice_ints(b, n->in[0], node_axis(n), start, start + sizes.at[i], 1);
        PUSH(b->arena, *items, drops_axis(n) ? Squeeze(b, part, INTS(node_axis(n))) : part);
    }
    return true;
}

static bool edit_items(Builder *b, const Node *n, Items *items) {
    bool inserts = n->op == &op_SequenceInsert;
    int64_t at = inserts ? items->count : -1;
    if (n->in[1 + inserts] && !known_int(b->arena, n->in[1 + inserts], &at)) return false;
    if (at < 0) at += items->count;
    if (at < 0 || at >= items->count + inserts) return false;
    if (inserts) PUSH(b->arena, *items, NULL);
    size_t behind = (size_t)(items->count - at - 1) * sizeof(Value *);
    memmove((void *)(items->at + at + inserts), (void *)(items->at + at + !inserts), behind);
    if (inserts)
        items->at[at] = n->in[1];
    else
        items->count--;
    return true;
}

static bool known_items(Builder *b, const Value *sequence, int depth, Items *items) {
    const Node *n = sequence->producer;
    for (int64_t i = 0; is_constant(sequence) && i < sequence->tensor->item_count; i++)
        PUSH(b->arena, *items, constant(b, &sequence->tensor->items[i]));
    if (!n || depth > MOST_ITEMS) return is_constant(sequence);
    if (n->op == &op_SplitToSequence) return split_items(b, n, items);
    if (n->op == &op_SequenceInsert || n->op == &op_SequenceErase)
        return known_items(b, n->in[0], depth + 1, items) && edit_items(b, n, items);
    for (int i = 0; i < n->in_count; i++) PUSH(b->arena, *items, n->in[i]);
    return n->op == &op_SequenceConstruct || n->op == &op_SequenceEmpty;
}

static Value *decompose_at(Builder *b, Node *n) {
    const Node *split = producer(n->in[0], &op_SplitToSequence);
    Items items = {0};
    int64_t at;
    if (split && !split->in[1])
        return OP(b, Gather, split->in[0], reshape_ints(b, n->in[1], drops_axis(split) ? (Ints){0} : INTS(1)),
                  *attr_of(split, "axis"));
    if (!known_int(b->arena, n->in[1], &at) || !known_items(b, n->in[0], 0, &items)) return NULL;
    return at >= -items.count && at < items.count ? items.at[at < 0 ? at + items.count : at] : NULL;
}

static Value *decompose_length(Builder *b, Node *n) {
    const Node *split = producer(n->in[0], &op_SplitToSequence);
    Items items = {0};
    if (split && !split->in[1]) return size_value(b, split->in[0], attr_int(split, "axis"));
    return known_items(b, n->in[0], 0, &items) ? scalar_int(b, I64, items.count) : NULL;
}

static Value *decompose_join(Builder *b, Node *n) {
    Items items = {0};
    if (!known_items(b, n->in[0], 0, &items)) return NULL;
    if (!items.count) fail(b->cx, BAD_INPUT, "the sequence is empty");
    return items.count ? joined(b, n, (Values){items.at, (int)items.count}) : NULL;
}

DEFINE_OP(SequenceEmpty, "() {dtype?: dtype} -> seq any", .shape = empty_shape, .eval = construct_eval);
DEFINE_OP(SequenceConstruct, "(items...: T) -> seq T", .shape = construct_shape, .eval = construct_eval,
          .flags = OP_ANY_RANK);
DEFINE_OP(SequenceInsert, "(sequence: seq T, item: T, position?: i32|i64) -> seq T", .shape = insert_shape,
          .eval = insert_eval, .flags = OP_ANY_RANK);
DEFINE_OP(SequenceErase, "(sequence: seq T, position?: i32|i64) -> seq T", .shape = item_shape, .eval = erase_eval,
          .flags = OP_ANY_RANK);
DEFINE_OP(SequenceAt, "(sequence: seq T, position: i32|i64) -> T", .shape = item_shape, .eval = at_eval,
          .decompose = decompose_at, .flags = OP_ANY_RANK);
DEFINE_OP(SequenceLength, "(sequence: seq T) -> i64", .shape = scalar_shape, .eval = length_eval,
          .decompose = decompose_length, .flags = OP_ANY_RANK);
DEFINE_OP(SplitToSequence, "(x: T, split?: i32|i64) {axis: int = 0, keepdims: int = 1} -> seq T", .shape = split_shape,
          .eval = split_eval);
DEFINE_OP(ConcatFromSequence, "(sequence: seq T) {axis: int, new_axis: int = 0} -> T", .shape = join_shape,
          .decompose = decompose_join, .flags = OP_ANY_RANK);

/* Optionals. One that is present is evaluated as the value that it holds. */

static void optional_shape(Infer *s) {
    const Type *held = s->in[0] ? s->in[0]->type : attr_if_any(s->node, "type")->type;
    if (!held) {
        reject(s, "it needs an input or a type");
        return;
    }
    s->out[0] = (Type){.dtype = held->dtype,
                       .rank = held->rank,
                       .dims = held->dims,
                       .sequence = held->sequence,
                       .optional = s->node->op == &op_Optional};
}

static bool is_present(const Tensor *t) { return t && t->form != FORM_NOTHING; }

static void optional_eval(Eval *e) {
    if (is_present(e->in[0]))
        e->out[0] = tensor_copy(e->keep, e->in[0]);
    else if (e->node->op == &op_Optional)
        e->out[0] = (Tensor){.dtype = e->out[0].dtype, .form = FORM_NOTHING};
    else
        eval_fail(e, "the optional is empty");
}

static void has_element_eval(Eval *e) { *out_ints(e, 0) = is_present(e->in[0]); }

/* What the optional holds, where it is plain to see that it holds something. */
static Value *decompose_get_element(Builder *b, Node *n) {
    (void)b;
    const Node *maker = producer(n->in[0], &op_Optional);
    if (maker) return maker->in[0];
    return dtype_of(n->in[0]) && !n->in[0]->type->optional ? n->in[0] : NULL;
}

static Value *decompose_has_element(Builder *b, Node *n) {
    if (n->in[0] && decompose_get_element(b, n)) return scalar_int(b, BOOL, 1);
    return !n->in[0] || producer(n->in[0], &op_Optional) ? scalar_int(b, BOOL, 0) : NULL;
}

DEFINE_OP(Optional, "(x?: value) {type?: type} -> value", .shape = optional_shape, .eval = optional_eval,
          .flags = OP_ANY_RANK);
DEFINE_OP(OptionalGetElement, "(x: value) -> value", .shape = optional_shape, .eval = optional_eval,
          .decompose = decompose_get_element, .flags = OP_ANY_RANK);
DEFINE_OP(OptionalHasElement, "(x?: value) -> bool", .shape = scalar_shape, .eval = has_element_eval,
          .decompose = decompose_has_element, .flags = OP_ANY_RANK);

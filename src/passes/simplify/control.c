/* Branches that are decided, and sequences and optionals whose contents are known. */
#include "ops/compose.h"
#include "ops/query/parameters.h"
#include "passes/simplify/tables.h"

enum { LONGEST_SEQUENCE = 1024 };

static Value *inline_decided_if(Builder *b, Node *n) {
    int64_t condition;
    if (!known_int(b->arena, n->in[0], &condition)) return NULL;
    Values results = build_inline(b, attr_graph(n, condition ? "then_branch" : "else_branch"), (Values){0}, (Attrs){0});
    for (int i = 0; i < n->out_count; i++) also_replace(b, n->out[i], results.at[i]);
    return NULL;
}

/* A loop that never starts gives what it was to carry. */
static Value *drop_idle_loop(Builder *b, Node *n) {
    int64_t trips, condition;
    int carried = n->in_count - 2;
    if (!(known_int(b->arena, n->in[0], &trips) && trips <= 0) &&
        !(known_int(b->arena, n->in[1], &condition) && !condition))
        return NULL;
    for (int i = 0; i < n->out_count; i++)
        if (i >= carried ? is_used(n->out[i])
                         : !n->in[2 + i] || n->in[2 + i]->type->optional != n->out[i]->type->optional)
            return NULL;
    for (int i = 0; i < carried; i++) also_replace(b, n->out[i], n->in[2 + i]);
    return NULL;
}

static bool items_of(const Value *sequence, Values *items) {
    *items = producer(sequence, &op_SequenceConstruct) ? inputs_of(sequence->producer) : (Values){0};
    return items->count || producer(sequence, &op_SequenceEmpty);
}

/* `*position` counted from the front, where it is known and at most `last`. An absent one is `last`. */
static bool position_in(Builder *b, const Value *v, int64_t count, int64_t last, int64_t *position) {
    *position = last;
    if (v && !known_int(b->arena, v, position)) return false;
    *position += v && *position < 0 ? count : 0;
    return *position >= 0 && *position <= last;
}

static Value *read_known_sequence(Builder *b, Node *n) {
    Values items;
    int64_t position;
    if (!items_of(n->in[0], &items)) return NULL;
    if (n->op == &op_SequenceLength) return scalar_int(b, I64, items.count);
    if (n->op == &op_SequenceAt)
        return position_in(b, n->in[1], items.count, items.count - 1, &position) ? items.at[position] : NULL;
    return items.count ? (attr_int(n, "new_axis") ? stack : concat)(b, items, attr_int(n, "axis")) : NULL;
}

static Value *edit_known_sequence(Builder *b, Node *n) {
    Values items;
    int64_t position;
    bool inserts = n->op == &op_SequenceInsert;
    if (!items_of(n->in[0], &items) || items.count > LONGEST_SEQUENCE || (!inserts && items.count < 2) ||
        !position_in(b, n->in[1 + inserts], items.count, items.count - !inserts, &position))
        return NULL;
    VEC(Value *) edited = {0};
    for (int i = 0; i <= items.count; i++) {
        if (inserts && i == position) PUSH(b->arena, edited, n->in[1]);
        if (i < items.count && (inserts || i != position)) PUSH(b->arena, edited, items.at[i]);
    }
    return OP(b, SequenceConstruct, ((Values){edited.at, (int)edited.count}));
}

static bool is_only_unpacked(const Value *sequence) {
    EACH_USE (use, sequence) {
        const Node *user = use->node;
        bool picks = user->op == &op_SequenceAt && is_constant(user->in[1]);
        if (!picks && user->op != &op_SequenceLength && user->op != &op_ConcatFromSequence) return false;
    }
    return true;
}

/* The sizes of the pieces, where their number is known. */
static Value *piece_sizes(Builder *b, const Node *n) {
    int64_t size = size_at(n->in[0], node_axis(n)), step = 1;
    if (n->in[1] && rank_of(n->in[1]) == 1) return size_at(n->in[1], 0) > 0 ? cast_to(b, n->in[1], I64) : NULL;
    if (size < 1 || (n->in[1] && !known_int(b->arena, n->in[1], &step)) || step < 1) return NULL;
    int64_t count = ceil_div(size, step), *sizes = count <= LONGEST_SEQUENCE ? NEW(b->arena, int64_t, count) : NULL;
    for (int64_t i = 0; sizes && i < count; i++) sizes[i] = min_int(step, size - i * step);
    return sizes ? constant_ints(b, (Ints){sizes, count}) : NULL;
}

static Value *split_to_known_sequence(Builder *b, Node *n) {
    Value *sizes = rank_of(n->in[0]) > 0 && is_only_unpacked(n->out[0]) ? piece_sizes(b, n) : NULL;
    if (!sizes || size_at(sizes, 0) > LONGEST_SEQUENCE) return NULL;
    int count = (int)size_at(sizes, 0), axis = node_axis(n);
    Value **pieces = COPY(b->arena, Value *, OUTPUTS(b, count, Split, n->in[0], sizes, ATTR("axis", axis)).at, count);
    for (int i = 0; !n->in[1] && !attr_int(n, "keepdims") && i < count; i++)
        pieces[i] = Squeeze(b, pieces[i], INTS(axis));
    return OP(b, SequenceConstruct, ((Values){pieces, count}));
}

static Value *read_known_optional(Builder *b, Node *n) {
    const Node *wrapper = producer(n->in[0], &op_Optional);
    Value *held = wrapper ? wrapper->in[0] : n->in[0];
    if (held && (!dtype_of(held) || held->type->optional)) return NULL;
    return n->op == &op_OptionalHasElement ? scalar_int(b, BOOL, held != NULL) : held;
}

const Rule control_rules[] = {
    {.id = "inline-decided-if", .op = &op_If, .apply = inline_decided_if, .level = 1},
    {.id = "drop-idle-loop", .op = &op_Loop, .apply = drop_idle_loop, .level = 1},
    {.id = "read-known-sequence", .op = &op_SequenceAt, .apply = read_known_sequence, .level = 1},
    {.id = "read-known-sequence", .op = &op_SequenceLength, .apply = read_known_sequence, .level = 1},
    {.id = "read-known-sequence", .op = &op_ConcatFromSequence, .apply = read_known_sequence, .level = 1},
    {.id = "edit-known-sequence", .op = &op_SequenceInsert, .apply = edit_known_sequence, .level = 1},
    {.id = "edit-known-sequence", .op = &op_SequenceErase, .apply = edit_known_sequence, .level = 1},
    {.id = "split-to-known-sequence", .op = &op_SplitToSequence, .apply = split_to_known_sequence, .level = 1},
    {.id = "read-known-optional", .op = &op_OptionalHasElement, .apply = read_known_optional, .level = 1},
    {.id = "read-known-optional", .op = &op_OptionalGetElement, .apply = read_known_optional, .level = 1},
    {0},
};

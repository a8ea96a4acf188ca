/* Sequences whose length is not known, as tensors: the pieces of a split, and a list that a loop appends to and that is
 * then joined. */
#include "ops/compose.h"
#include "ops/query/parameters.h"
#include "ops/query/trips.h"
#include "passes/simplify/tables.h"
#include "write/tflite/rules.h"

static bool are_ones(Builder *b, const Value *sizes) {
    double each = 0;
    const Node *fill = producer(sizes, &op_ConstantOfShape);
    if (fill && has_attr(fill, "value")) each = *tensor_floats(b->arena, attr_of(fill, "value")->tensor);
    return (fill || uniform_value(b, sizes, &each)) && each == 1;
}

static Value *read_split(Builder *b, Node *n) {
    const Node *split = producer(n->in[0], &op_SplitToSequence);
    if (!split || rank_of(split->in[0]) < 1) return NULL;
    Value *x = split->in[0], *sizes = split->in[1];
    int axis = node_axis(split);
    bool is_unit = !sizes || are_ones(b, sizes);
    if (!is_unit && rank_of(sizes) != 1) return NULL;
    if (n->op == &op_SequenceLength) return is_unit ? size_value(b, x, axis) : size_value(b, sizes, 0);
    Value *index = reshape_ints(b, n->in[1], sizes || attr_int(split, "keepdims") ? INTS(1) : (Ints){0});
    if (is_unit) return OP(b, Gather, x, index, ATTR("axis", axis));
    Value *end = OP(b, Gather, OP(b, CumSum, sizes, 0), index);
    return slice_axis(b, x, axis, Sub(b, end, OP(b, Gather, sizes, index)), end, 1);
}

/* The node that joins what the loop appends to that carried value, where nothing else sees the list. */
static const Node *join_of(const Node *loop, int carried) {
    const Graph *body = attr_graph(loop, "body");
    const Value *list = body->in[LOOP_CARRIED + carried], *longer = body->results->in[1 + carried];
    const Node *append = producer(longer, &op_SequenceInsert), *join = only_user(loop->out[carried]);
    bool fits = producer(loop->in[LOOP_CARRIED + carried], &op_SequenceEmpty) && append && !append->in[2] &&
                only_user(list) == append && only_user(longer) && rank_of(append->in[1]) >= 0;
    return fits && join && join->op == &op_ConcatFromSequence ? join : NULL;
}

enum { ROWS, SHAPE, PILE_PARTS };

/* The items' rows are carried flat, after one spare element, with the shape that they have together. */
static void grow_pile(Builder *b, Value *pile[static PILE_PARTS], Value *item) {
    Value *count = Add(b, slice_ints(b, pile[SHAPE], 0, 0, 1, 1), sizes_value(b, item, 0, 1));
    pile[ROWS] = concat(b, VALUES(pile[ROWS], reshape_ints(b, item, INTS(-1))), 0);
    pile[SHAPE] = SIZES(b, count, sizes_value(b, item, 1, INT64_MAX));
}

static Value *rows_of_item(Builder *b, const Node *join, Value *item) {
    return attr_int(join, "new_axis") ? Unsqueeze(b, item, INTS(0)) : move_axis(b, item, attr_int(join, "axis"), 0);
}

/* The pile takes the list's place among the carried values. `*rows` becomes what one trip adds. */
static Graph *piling_body(Builder *outer, const Node *loop, int carried, const Type *pile_types, Value **rows) {
    const Graph *body = attr_graph(loop, "body");
    Builder b = builder_for_body(outer);
    Value **in = NEW(b.arena, Value *, body->in_count), *pile[PILE_PARTS];
    VEC(Value *) out = {0};
    for (int i = 0; i < body->in_count; i++) {
        bool is_list = i == LOOP_CARRIED + carried;
        in[i] = is_list ? loop->in[i] : graph_add_input(b.graph, *body->in[i]->type, NULL);
        for (int k = 0; is_list && k < PILE_PARTS; k++) pile[k] = graph_add_input(b.graph, pile_types[k], NULL);
    }
    Values results = build_inline(&b, body, (Values){in, body->in_count}, (Attrs){0});
    if (failed(b.cx)) return NULL;
    *rows = rows_of_item(&b, join_of(loop, carried), results.at[1 + carried]->producer->in[1]);
    grow_pile(&b, pile, *rows);
    for (int i = 0; i < results.count; i++)
        for (int k = 0; k < (i == 1 + carried ? PILE_PARTS : 1); k++)
            PUSH(b.arena, out, i == 1 + carried ? pile[k] : results.at[i]);
    if (!failed(b.cx)) graph_set_outputs(b.graph, (Values){out.at, (int)out.count});
    return b.graph;
}

static void carry_pile(Builder *b, Node *n, int carried, const Node *join) {
    const Value *item = attr_graph(n, "body")->results->in[1 + carried]->producer->in[1];
    int rank = rank_of(item) + (attr_int(join, "new_axis") != 0);
    Value *first[] = {filled(b, dtype_of(item), SIZES(b, 1), 0), filled(b, I64, SIZES(b, rank), 0)}, *rows = NULL;
    Type types[] = {tensor_type(dtype_of(item), 1, (Dim[]){dim_unknown()}), *first[SHAPE]->type};
    Graph *body = piling_body(b, n, carried, types, &rows);
    if (failed(b->cx)) return;
    int at = LOOP_CARRIED + carried;
    Values out = OUTPUTS(b, n->out_count + 1, Loop, ((Values){n->in, at}), first[ROWS], first[SHAPE],
                         ((Values){n->in + at + 1, n->in_count - at - 1}), ATTR("body", body));
    Value *sizes[MAX_RANK + 1];
    for (int i = 0; i < rank && !failed(b->cx); i++)
        sizes[i] = i && size_at(rows, i) >= 0 ? scalar_int(b, I64, size_at(rows, i))
                                              : select_index(b, out.at[carried + SHAPE], 0, i);
    if (failed(b->cx)) return;
    Value *flat = slice_ints(b, out.at[carried + ROWS], 0, 1, INT64_MAX, 1);
    Value *joined = reshape_to(b, flat, join_sizes(b, (Values){sizes, rank}));
    also_replace(b, join->out[0], move_axis(b, joined, 0, attr_int(join, "axis")));
    for (int i = 0; i < n->out_count; i++)
        also_replace(b, n->out[i], i == carried ? n->in[at] : out.at[i + (i > carried)]);
}

static Value *pile_up(Builder *b, Node *n) {
    for (int i = 0; i < n->in_count - LOOP_CARRIED; i++) {
        if (!join_of(n, i)) continue;
        carry_pile(b, n, i, join_of(n, i));
        break;
    }
    return NULL;
}

const Rule list_rules[] = {
    {.id = "read-split", .op = &op_SequenceAt, .apply = read_split, .flags = RULE_REQUIRED},
    {.id = "read-split", .op = &op_SequenceLength, .apply = read_split, .flags = RULE_REQUIRED},
    {.id = "pile-up-list", .op = &op_Loop, .apply = pile_up, .flags = RULE_REQUIRED},
    {0},
};

/* A set grows from a layer's input or result, through every op that commutes with a positive factor for each channel.
 */
#include "passes/quant/calibration/channels.h"

#include "ops/query/axes.h"
#include "passes/quant/calibration/filters.h"

enum { NO_AXIS = -1 };

/* Which axis of its result a node makes of an axis of an input */

static bool is_gate(const Value *v) {
    const Node *n = before_moves(v)->producer;
    return n && AMONG(n->op, &op_Sigmoid, &op_HardSigmoid, &op_Clip, &op_Tanh, &op_Swish, &op_HardSwish, &op_Gelu);
}

/* Either factor of a product could pass its scale on. It is the larger one, or else the one that is no gate. */
static int through_product(Arena *a, const Node *n, int input, int axis) {
    (void)a;
    bool is_even = dim_equal(count_of(n->in[0]), count_of(n->in[1]));
    bool first_is_data = is_even ? !is_gate(n->in[0]) : dim_equal(count_of(n->in[0]), count_of(n->out[0]));
    if (is_constant(n->in[!input]) || input != !first_is_data) return NO_AXIS;
    return axis + rank_of(n->out[0]) - rank_of(n->in[input]);
}

static int through_sum(Arena *a, const Node *n, int input, int axis) {
    (void)a;
    int from_end = axis - rank_of(n->in[input]);
    const Value *other = n->in[!input];
    bool fits = is_constant(other) || dim_equal(dim_at(other, from_end), dim_at(n->in[input], axis));
    return fits ? from_end + rank_of(n->out[0]) : NO_AXIS;
}

static int through_pointwise(Arena *a, const Node *n, int input, int axis) {
    (void)a;
    (void)n;
    return input ? NO_AXIS : axis;
}

static int through_window(Arena *a, const Node *n, int input, int axis) {
    (void)a;
    bool crops = n->op == &op_Resize && attr_is(n, "coordinate_transformation_mode", "tf_crop_and_resize");
    return !input && axis == 1 && !crops ? axis : NO_AXIS;
}

static int through_pad(Arena *a, const Node *n, int input, int axis) {
    AxisPads pads[MAX_RANK];
    double fill = 0;
    if (input || !pad_amounts(a, n, pads) || (n->in[2] && !known_float(a, n->in[2], &fill))) return NO_AXIS;
    return fill == 0 && dim_is(pads[axis].before, 0) ? axis : NO_AXIS;
}

static int through_slice(Arena *a, const Node *n, int input, int axis) {
    AxisRange ranges[MAX_RANK];
    return !input && slice_ranges(a, n, ranges) && range_is_whole(ranges[axis], dim_at(n->in[0], axis)) ? axis
                                                                                                        : NO_AXIS;
}

static int through_reduction(Arena *a, const Node *n, int input, int axis) {
    Ints axes;
    if (input || !reduction_axes(a, n, &axes) || has_axis(axis_set(axes), axis)) return NO_AXIS;
    int place = axis;
    for (int64_t i = 0; i < axes.count && !attr_int(n, "keepdims"); i++) place -= axes.at[i] < axis;
    return place;
}

static int through_transpose(Arena *a, const Node *n, int input, int axis) {
    Ints perm = transpose_perm(a, n);
    int place = input;
    while (perm.at[place] != axis) place++;
    return place;
}

static int through_reshape(Arena *a, const Node *n, int input, int axis) {
    (void)a;
    const Value *x = n->in[0], *y = n->out[0];
    for (int place = 0; !input && place < rank_of(y); place++)
        if (dim_equal(dim_at(y, place), dim_at(x, axis)) &&
            dim_equal(product_between(y, place, rank_of(y)), product_between(x, axis, rank_of(x))))
            return place;
    return NO_AXIS;
}

static const struct {
    const Op *op;
    int (*through)(Arena *a, const Node *n, int input, int axis);
} PASSAGES[] = {
    {.op = &op_Mul, .through = through_product},
    {.op = &op_Add, .through = through_sum},
    {.op = &op_Sub, .through = through_sum},
    {.op = &op_Relu, .through = through_pointwise},
    {.op = &op_LeakyRelu, .through = through_pointwise},
    {.op = &op_PRelu, .through = through_pointwise},
    {.op = &op_Swish, .through = through_pointwise},
    {.op = &op_HardSwish, .through = through_pointwise},
    {.op = &op_MaxPool, .through = through_window},
    {.op = &op_AveragePool, .through = through_window},
    {.op = &op_GlobalMaxPool, .through = through_window},
    {.op = &op_GlobalAveragePool, .through = through_window},
    {.op = &op_Resize, .through = through_window},
    {.op = &op_Pad, .through = through_pad},
    {.op = &op_Slice, .through = through_slice},
    {.op = &op_ReduceMean, .through = through_reduction},
    {.op = &op_ReduceMax, .through = through_reduction},
    {.op = &op_Transpose, .through = through_transpose},
    {.op = &op_Reshape, .through = through_reshape},
    {.op = &op_Flatten, .through = through_reshape},
    {.op = &op_Squeeze, .through = through_reshape},
    {.op = &op_Unsqueeze, .through = through_reshape},
};

/* Growing a set */

typedef struct {
    const Calibration *c;
    Arena *arena;
    const bool *taken; /* by value: it is in an earlier set */
    Map places;        /* by value: its axis, in this set */
    ChannelSet set;
    bool crosses_sums; /* of two tensors; it may then cost no new node but for gates */
    bool is_stuck;
} Growth;

static bool is_gated(const Node *n) { return AMONG(n->op, &op_Swish, &op_HardSwish); }
static bool is_rounded(const Growth *g, const Node *n) { return role_of(g->c, n) && !g->c->quantizer->layers_only; }

static int axis_after(const Growth *g, const Node *n, int input, int axis) {
    if (is_results(n) || is_foreign(n->op) || !is_ranked(n) || outputs_are_used(n, 1)) return NO_AXIS;
    bool joins = AMONG(n->op, &op_Add, &op_Sub) && !is_constant(n->in[!input]);
    if ((joins && !g->crosses_sums) || (is_gated(n) && !is_rounded(g, n))) return NO_AXIS;
    for (int i = 0; i < COUNT_OF(PASSAGES); i++) {
        int place = PASSAGES[i].op == n->op ? PASSAGES[i].through(g->arena, n, input, axis) : NO_AXIS;
        if (place != NO_AXIS) return size_at(n->out[0], place) == g->set.channels ? place : NO_AXIS;
    }
    return NO_AXIS;
}

static void add_member(Growth *g, Value *v, int axis) {
    void **slot = map_slot_int(&g->places, (uint64_t)v->id);
    g->is_stuck |= g->taken[v->id] || (*slot && *(int *)*slot != axis);
    if (*slot) return;
    *slot = COPY(g->arena, int, &axis, 1);
    PUSH(g->arena, g->set.members, (Member){.value = v, .axis = axis});
}

static void add_edge(Growth *g, EdgeKind kind, Node *n, int input, Member m) {
    PUSH(g->arena, g->set.edges,
         (Edge){.kind = kind, .node = n, .input = input, .trailing = rank_of(m.value) - 1 - m.axis});
}

static bool absorbs(const Node *n, Member m) {
    return has_plain_weights(n) && has_one_use(n->in[1]) && m.axis == channel_axis(n, m.value);
}

/* A constant of a quantized product would lose its small elements. */
static bool is_float_scale(const Growth *g, const Node *n) {
    return n->op == &op_Mul && !is_rounded(g, n) && is_constant(n->in[0]) != is_constant(n->in[1]);
}

static bool has_affine_channels(const Node *n, Member m) {
    bool is_last = m.axis == rank_of(m.value) - 1;
    bool fits = AMONG(n->op, &op_LayerNormalization, &op_RMSNormalization)
                    ? is_last && node_axis(n) == m.axis
                    : AMONG(n->op, &op_BatchNormalization, &op_InstanceNormalization) && m.axis == 1;
    return fits && is_constant(n->in[1]) && (n->in_count < 3 || !n->in[2] || is_constant(n->in[2]));
}

/* Layers and norms have their scales and biases as vectors. */
static void divide_vectors(Growth *g, Node *n, int first) {
    for (int i = first; i < min_int(n->in_count, 3); i++)
        if (n->in[i]) PUSH(g->arena, g->set.edges, (Edge){.kind = DIVIDED, .node = n, .input = i});
}

static bool grow_through(Growth *g, Node *n, Member m) {
    bool passes = false;
    for (int i = 0; i < min_int(n->in_count, 2); i++) {
        for (int axis = 0; n->in[i] && !is_constant(n->in[i]) && axis < rank_of(n->in[i]); axis++) {
            if (size_at(n->in[i], axis) != g->set.channels || axis_after(g, n, i, axis) != m.axis) continue;
            add_member(g, n->in[i], axis);
            passes = true;
        }
    }
    for (int i = 0; passes && AMONG(n->op, &op_Add, &op_Sub) && i < 2; i++)
        if (is_constant(n->in[i])) add_edge(g, DIVIDED, n, i, m);
    if (passes && is_gated(n)) {
        add_edge(g, GATE, n, 0, m);
        g->set.new_nodes++;
    }
    return passes;
}

/* Whether the member's maker can give it divided. */
static bool grow_upward(Growth *g, Member m) {
    Node *n = m.value->producer;
    if (!n || m.value->index) return false;
    if (absorbs(n, m)) {
        add_edge(g, MAKING_LAYER, n, 1, m);
        divide_vectors(g, n, 2);
    } else if (has_affine_channels(n, m)) {
        divide_vectors(g, n, 1);
    } else if (is_float_scale(g, n)) {
        add_edge(g, DIVIDED, n, is_constant(n->in[1]), m);
    } else {
        return grow_through(g, n, m);
    }
    return true;
}

/* Whether the reader can take the member divided. */
static bool grow_downward(Growth *g, Member m, const Use *use) {
    Node *n = use->node;
    if (is_results(n) || n->graph != g->c->graph) return false;
    int axis = axis_after(g, n, use->index, m.axis);
    if (axis != NO_AXIS)
        add_member(g, n->out[0], axis);
    else if (!use->index && absorbs(n, m))
        add_edge(g, READING_LAYER, n, 1, m);
    else if (is_float_scale(g, n))
        add_edge(g, MULTIPLIED, n, !use->index, m);
    else
        return false;
    return true;
}

/* A new node is of use only where it works on floats. */
static void pay_for_node(Growth *g, bool is_in_float) {
    g->set.new_nodes++;
    g->is_stuck |= !is_in_float || g->crosses_sums || has_integer_ports(g->c->job);
}

static void grow_from(Growth *g, Member m) {
    bool is_divided = grow_upward(g, m), is_restored = false;
    if (!is_divided) pay_for_node(g, !is_made_on_grid(g->c, m.value) && !producer(m.value, &op_Cast));
    EACH_USE (use, m.value) {
        bool takes = grow_downward(g, m, use);
        if (takes != is_divided) add_edge(g, takes ? ENTRY : EXIT, use->node, use->index, m);
        if (takes || !is_divided) continue;
        bool is_captured = use->node->graph != g->c->graph;
        g->is_stuck |= is_captured || !(g->c->quantizer->layers_only || reads_floats(g->c, use->node));
        is_restored = true;
    }
    if (is_restored) pay_for_node(g, true);
}

static void add_set(const Calibration *c, Arena *a, ChannelSets *sets, bool *taken, Value *seed, int axis) {
    for (int narrow = 0; narrow < 2 && !taken[seed->id] && size_at(seed, axis) > 1; narrow++) {
        Growth g = {.c = c, .arena = a, .taken = taken, .places = {.arena = a}, .crosses_sums = !narrow};
        g.set.channels = size_at(seed, axis);
        add_member(&g, seed, axis);
        for (int64_t i = 0; i < g.set.members.count && !g.is_stuck; i++) grow_from(&g, g.set.members.at[i]);
        if (g.is_stuck) continue;
        for (int64_t i = 0; i < g.set.members.count; i++) taken[g.set.members.at[i].value->id] = true;
        PUSH(a, *sets, g.set);
    }
}

ChannelSets find_channel_sets(const Calibration *c, Arena *a) {
    ChannelSets sets = {0};
    bool *taken = NEW(a, bool, c->value_ids);
    EACH_NODE (n, c->graph) {
        if (role_of(c, n) != LAYER || !is_ranked(n)) continue;
        add_set(c, a, &sets, taken, n->in[0], channel_axis(n, n->in[0]));
        add_set(c, a, &sets, taken, n->out[0], channel_axis(n, n->out[0]));
    }
    return sets;
}

/* A free batch. The runtime runs a layer once for each sample of a batched blob, but is slow to move elements between
 * its batch and its other axes. So each node that treats the samples apart gets a *twin*, which is the same node for a
 * batch of 1, and the runtime repeats that. Two foreign ops mark where values enter and leave the twins. */
#include "ops/query/axes.h"
#include "ops/query/size_table.h"
#include "ops/recurrent.h"
#include "ops/resize.h"
#include "ops/rows.h"
#include "passes/simplify/simplify.h"
#include "write/ncnn/rules.h"

const Op op_enter_batch = {.name = "EnterBatch", .flags = OP_VIEW, .domain = "ncnn"};
const Op op_leave_batch = {.name = "LeaveBatch", .flags = OP_VIEW, .domain = "ncnn"};

/* The size of `axis` is `outer` times the batch times the rest, in that order. */
typedef struct {
    int axis;
    Dim outer;
} Position;

typedef struct {
    Value *value; /* for one sample */
    Position position;
} Twin;

typedef struct {
    Job *job;
    Arena arena;
    Dim batch;
    SizeTable sizes;
    Map twins; /* by the id of the value that they stand for */
} Batches;

/* Sizes. */

static Dim one_for_batch(void *batch, Dim symbol) { return dim_equal(symbol, *(Dim *)batch) ? dim_of(1) : symbol; }
static Dim for_one_sample(Batches *s, Dim d) { return dim_substitute(d, one_for_batch, &s->batch); }
static bool depends_on_batch(Batches *s, Dim d) { return !dim_equal(for_one_sample(s, d), d); }

static bool divides(Dim factor, Dim d) { return dim_equal(dim_mul(dim_floor_div(d, factor), factor), d); }

static Dims sample_dims(Batches *s, const Value *v) {
    Dims dims = dims_of(v);
    for (int i = 0; i < dims.rank; i++) dims.at[i] = for_one_sample(s, dims.at[i]);
    return dims;
}

enum { NO_BATCH = -1, TANGLED = -2 };

/* The one axis that is a multiple of the batch. */
static int batch_axis(Batches *s, const Value *v) {
    if (!v) return NO_BATCH;
    if (!fits_blob(v)) return TANGLED;
    int axis = NO_BATCH;
    for (int i = 0; i < rank_of(v); i++) {
        Dim d = dim_at(v, i);
        if (!depends_on_batch(s, d)) continue;
        if (axis != NO_BATCH || !dim_equal(dim_mul(for_one_sample(s, d), s->batch), d)) return TANGLED;
        axis = i;
    }
    return axis;
}

static const Twin *twin_of(const Batches *s, const Value *v) { return map_get_int(&s->twins, (uint64_t)v->id); }

/* The ops that treat the samples apart. Each function is told where the batch lies in the inputs, which is at one size
 * in all that have it. */

typedef bool Separates(Arena *a, const Node *n, const int *axes);

static bool only_first_has_it(const Node *n, const int *axes) {
    for (int i = 1; i < n->in_count; i++)
        if (axes[i] != NO_BATCH) return false;
    return true;
}

/* Counted from the end, the batch lies on one axis, and the inputs without it are broadcast along that. */
static int broadcast_axis(const Node *n, const int *axes) {
    int from_end = 0;
    for (int i = 0; i < n->in_count; i++) {
        if (axes[i] == NO_BATCH) continue;
        if (from_end && from_end != axes[i] - rank_of(n->in[i])) return 0;
        from_end = axes[i] - rank_of(n->in[i]);
    }
    for (int i = 0; i < n->in_count; i++)
        if (n->in[i] && axes[i] == NO_BATCH && rank_of(n->in[i]) >= -from_end && size_at(n->in[i], from_end) != 1)
            return 0;
    return from_end;
}

static bool pointwise(Arena *a, const Node *n, const int *axes) {
    (void)a;
    return broadcast_axis(n, axes) != 0;
}

static bool moves(Arena *a, const Node *n, const int *axes) {
    (void)a;
    return only_first_has_it(n, axes);
}

static bool slices(Arena *a, const Node *n, const int *axes) {
    AxisRange ranges[MAX_RANK];
    return only_first_has_it(n, axes) && slice_ranges(a, n, ranges) &&
           range_is_whole(ranges[axes[0]], dim_at(n->in[0], axes[0]));
}

static bool pads(Arena *a, const Node *n, const int *axes) {
    AxisPads amounts[MAX_RANK];
    return only_first_has_it(n, axes) && pad_amounts(a, n, amounts) && dim_is(amounts[axes[0]].before, 0);
}

static bool gathers(Arena *a, const Node *n, const int *axes) {
    (void)a;
    return only_first_has_it(n, axes) && axes[0] != node_axis(n);
}

static bool joins(Arena *a, const Node *n, const int *axes) {
    (void)a;
    for (int i = 0; i < n->in_count; i++)
        if (axes[i] != axes[0]) return false;
    return axes[0] != node_axis(n);
}

static bool normalizes(Arena *a, const Node *n, const int *axes) {
    (void)a;
    return only_first_has_it(n, axes) && axes[0] < node_axis(n);
}

static bool works_along_others(Arena *a, const Node *n, const int *axes) {
    Frame frame;
    return only_first_has_it(n, axes) && frame_of(a, n, &frame) && !has_axis(axis_set(frame.named), axes[0]);
}

/* A single row for each sample would read all the weights again for each. */
static bool multiplies(Arena *a, const Node *n, const int *axes) {
    (void)a;
    const Value *x = n->in[0];
    if (rank_of(x) < 2 || rank_of(n->in[1]) < 2) return false;
    if (rank_of(n->in[1]) > 2 || axes[1] != NO_BATCH) return n->op == &op_MatMul && broadcast_axis(n, axes) < -2;
    bool has_one_bias = n->op == &op_MatMul || (!attr_int(n, "transA") && (!n->in[2] || rank_of(n->in[2]) < 2));
    Dim batch = free_batch(n->graph->model);
    return only_first_has_it(n, axes) && has_one_bias && axes[0] < rank_of(x) - 1 &&
           !dim_equal(product_between(x, 0, rank_of(x) - 1), batch);
}

static bool takes_images(Arena *a, const Node *n, const int *axes) {
    (void)a;
    return only_first_has_it(n, axes) && axes[0] == 0 && !outputs_are_used(n, 1) && !attr_if_any(n, "training_mode")->i;
}

static bool samples_images(Arena *a, const Node *n, const int *axes) {
    (void)a;
    (void)n;
    return axes[0] == 0 && axes[1] == 0;
}

static bool attends(Arena *a, const Node *n, const int *axes) {
    (void)a;
    int mask = axes[ATTENTION_MASK];
    return is_plain_attention(n) && axes[0] == 0 && axes[1] == 0 && axes[2] == 0 &&
           (mask == NO_BATCH || (mask == 0 && rank_of(n->in[ATTENTION_MASK]) == 4));
}

static bool recurs(Arena *a, const Node *n, const int *axes) {
    (void)a;
    int axis = !attr_int(n, "layout");
    for (int i = 0; i < n->in_count; i++) {
        bool is_state = i == RNN_INITIAL_H || i == RNN_INITIAL_C;
        if (n->in[i] && axes[i] != (!i || is_state ? axis : NO_BATCH)) return false;
    }
    return !n->in[RNN_LENGTHS];
}

typedef struct {
    const Op *op;
    Separates *separates;
    bool is_looped; /* its layer works on one sample at a time in any case */
} Separation;

#define LAYER(name) {.op = &op_##name, .separates = takes_images, .is_looped = true}
#define RECURRENCE(name) {.op = &op_##name, .separates = recurs, .is_looped = true}

static const Separation SEPARATIONS[] = {
    {.op = &op_Reshape, .separates = moves},
    {.op = &op_Expand, .separates = moves},
    {.op = &op_Flatten, .separates = moves},
    {.op = &op_Squeeze, .separates = moves},
    {.op = &op_Unsqueeze, .separates = moves},
    {.op = &op_Transpose, .separates = moves},
    {.op = &op_Tile, .separates = moves},
    {.op = &op_Slice, .separates = slices},
    {.op = &op_Pad, .separates = pads},
    {.op = &op_Gather, .separates = gathers},
    {.op = &op_Concat, .separates = joins},
    {.op = &op_GatherElements, .separates = joins},
    {.op = &op_LayerNormalization, .separates = normalizes},
    {.op = &op_RMSNormalization, .separates = normalizes},
    {.op = &op_MatMul, .separates = multiplies},
    {.op = &op_Gemm, .separates = multiplies},
    {.op = &op_Attention, .separates = attends},
    {.op = &op_GridSample, .separates = samples_images, .is_looped = true},
    {.op = &op_Resize, .separates = takes_images, .is_looped = true},
    LAYER(Conv),
    LAYER(ConvTranspose),
    LAYER(MaxPool),
    LAYER(AveragePool),
    LAYER(LpPool),
    LAYER(GlobalAveragePool),
    LAYER(GlobalMaxPool),
    LAYER(AdaptiveAveragePool),
    LAYER(AdaptiveMaxPool),
    LAYER(Interpolate),
    LAYER(BatchNormalization),
    LAYER(InstanceNormalization),
    LAYER(GroupNormalization),
    LAYER(LRN),
    LAYER(DepthToSpace),
    LAYER(SpaceToDepth),
    RECURRENCE(LSTM),
    RECURRENCE(GRU),
    RECURRENCE(RNN),
    {0},
};

static const Separation *separation_of(const Node *n) {
    static const Separation POINTWISE = {.separates = pointwise}, OTHER = {.separates = works_along_others};
    static const void *const TABLES[] = {SEPARATIONS, NULL};
    const Separation *row = find_op_row(n, TABLES, sizeof *row);
    if (row) return row;
    return n->op->flags & OP_POINTWISE ? &POINTWISE : &OTHER;
}

/* Entering and leaving. Both ops hold the elements with the batch outermost. */

static Value *retyped(Builder *b, const Op *op, Value *x, const Dims *dims) {
    Value *y = APPLY(b, op, x);
    if (!failed(b->cx)) value_set_type(b->model, y, tensor_type(dtype_of(x), dims->rank, dims->at));
    return y;
}

/* The sizes before the batch, the batch, and the sizes after it, in the order of the elements. */
static Dims around_batch(Batches *s, const Value *v, Position position) {
    Dims dims = sample_dims(s, v);
    Dim before = dim_mul(dim_product(dims.at, position.axis), position.outer);
    Dim rest = dim_floor_div(dims.at[position.axis], position.outer);
    Dim after = dim_mul(rest, dim_product(dims.at + position.axis + 1, dims.rank - position.axis - 1));
    return (Dims){3, {before, s->batch, after}};
}

static Value *enter(Batches *s, Builder *b, Value *v, Position position) {
    Dims parts = around_batch(s, v, position), dims = sample_dims(s, v);
    if (!dim_is(parts.at[0], 1)) v = swap_axes(b, reshape_dims(b, &s->sizes, v, &parts), 0, 1);
    return retyped(b, &op_enter_batch, v, &dims);
}

static Value *leave(Batches *s, Builder *b, const Value *v, const Twin *twin) {
    Dims parts = around_batch(s, v, twin->position), dims = dims_of(v);
    if (dim_is(parts.at[0], 1)) return retyped(b, &op_leave_batch, twin->value, &dims);
    Value *all = retyped(b, &op_leave_batch, twin->value, &(Dims){3, {s->batch, parts.at[0], parts.at[2]}});
    Value *y = reshape_dims(b, &s->sizes, swap_axes(b, all, 0, 1), &dims);
    if (!failed(b->cx)) value_set_type(b->model, y, *v->type);
    return y;
}

/* Making twins. */

/* Finds each input's axis, and in `lead` an input that has the batch: one with a twin, if there is any. */
static bool find_axes(Batches *s, const Node *n, int *axes, int *lead) {
    *lead = -1;
    for (int i = 0; i < n->in_count; i++) {
        axes[i] = batch_axis(s, n->in[i]);
        if (axes[i] == TANGLED || (axes[i] >= 0 && !can_read_shape(&s->sizes, n->graph, n->in[i]))) return false;
        if (axes[i] >= 0 && (*lead < 0 || (twin_of(s, n->in[i]) && !twin_of(s, n->in[*lead])))) *lead = i;
    }
    for (int i = 0; *lead >= 0 && i < n->in_count; i++)
        if (axes[i] >= 0 && !dim_equal(dim_at(n->in[i], axes[i]), dim_at(n->in[*lead], axes[*lead]))) return false;
    return *lead >= 0;
}

/* Entering costs copies, which a vector for each sample does not repay. Integers are mostly ids and masks. */
static bool repays_entering(Batches *s, const Value *v) {
    Dims dims = sample_dims(s, v);
    return is_float(dtype_of(v)) && without_unit_axes(&dims).rank > 1;
}

static bool find_result_position(Batches *s, const Node *n, const Value *x, Position from, const Value *y,
                                 Position *to) {
    *to = (Position){.axis = batch_axis(s, y), .outer = from.outer};
    if (to->axis < 0 || !can_read_shape(&s->sizes, n->graph, y)) return false;
    if (!only_reshapes(n)) return dim_equal(dim_at(y, to->axis), dim_at(x, from.axis));
    Dim before = around_batch(s, x, from).at[0], on_other_axes = product_between(y, 0, to->axis);
    to->outer = dim_floor_div(before, on_other_axes);
    return divides(on_other_axes, before) && divides(to->outer, for_one_sample(s, dim_at(y, to->axis)));
}

/* Null where the sizes are not known. Other inputs may hold the batch as a number, which stays what it is. */
static Value *sample_sizes(Batches *s, Builder *b, const Value *sizes) {
    DimList list;
    if (!known_dims(b->arena, sizes, &list) || list.count > MAX_RANK) return NULL;
    Dims dims = {(int)list.count};
    for (int i = 0; i < dims.rank; i++) dims.at[i] = for_one_sample(s, list.at[i]);
    return read_sizes(b, &s->sizes, &dims);
}

static Value *input_for_twin(Batches *s, Builder *b, Value *v, Position position) {
    const Twin *twin = twin_of(s, v);
    return twin && dim_equal(twin->position.outer, position.outer) ? twin->value : enter(s, b, v, position);
}

static Values build_twin(Batches *s, Builder *b, const Node *n, const int *axes, Dim outer) {
    Value **in = COPY(b->arena, Value *, n->in, n->in_count);
    for (int i = 0; i < n->in_count; i++)
        if (axes[i] >= 0) in[i] = input_for_twin(s, b, n->in[i], (Position){.axis = axes[i], .outer = outer});
    Dims dims = sample_dims(s, n->out[0]);
    if (only_reshapes(n) || n->op == &op_Expand) {
        Value **y = NEW(b->arena, Value *, 1);
        *y = n->op == &op_Expand ? Expand(b, in[0], read_sizes(b, &s->sizes, &dims))
                                 : reshape_dims(b, &s->sizes, in[0], &dims);
        return (Values){y, 1};
    }
    if (n->op == &op_Resize && in[RESIZE_SIZES] && !(in[RESIZE_SIZES] = sample_sizes(s, b, in[RESIZE_SIZES])))
        return (Values){0};
    return build_values(b, n->op, (Values){in, n->in_count}, n->attrs, n->out_count);
}

static bool take_twin(Batches *s, Builder *b, const Value *v, Twin *twin, int64_t first_id) {
    Dims dims = sample_dims(s, v);
    Type type = tensor_type(dtype_of(v), dims.rank, dims.at);
    if (!types_compatible(twin->value->type, &type)) return false;
    if (twin->value->id < first_id) return types_equal(twin->value->type, &type);
    value_set_type(b->model, twin->value, type);
    if (v->name) value_set_name(b->model, twin->value, v->name);
    twin->value->looks |= v->looks;
    return true;
}

/* Each result is replaced by its twin's, after that has left the batch. The next twin looks past the leaving. */
static bool replace_by_twin(Batches *s, Builder *b, Node *n) {
    int *axes = NEW(b->arena, int, n->in_count);
    int lead;
    const Separation *row = separation_of(n);
    if (!find_axes(s, n, axes, &lead) || !row->separates(b->arena, n, axes)) return false;
    const Twin *known = twin_of(s, n->in[lead]);
    if (!known && !row->is_looped && !repays_entering(s, n->in[lead])) return false;
    Position from = {.axis = axes[lead], .outer = known ? known->position.outer : dim_of(1)};
    Twin *twins = NEW(&s->arena, Twin, n->out_count);
    for (int i = 0; i < n->out_count; i++)
        if (is_used(n->out[i]) && !find_result_position(s, n, n->in[lead], from, n->out[i], &twins[i].position))
            return false;
    int64_t first_id = b->model->value_ids;
    Values made = build_twin(s, b, n, axes, from.outer);
    Value **all = NEW(b->arena, Value *, n->out_count);
    for (int i = 0; i < n->out_count; i++) {
        if (!is_used(n->out[i])) continue;
        if (failed(b->cx) || !made.count) return false;
        twins[i].value = made.at[i];
        if (!take_twin(s, b, n->out[i], &twins[i], first_id)) return false;
        all[i] = leave(s, b, n->out[i], &twins[i]);
    }
    for (int i = 0; i < n->out_count && !failed(b->cx); i++) {
        if (!all[i]) continue;
        node_place(all[i]->producer, n);
        replace_uses(n->out[i], all[i]);
        *map_slot_int(&s->twins, (uint64_t)all[i]->id) = &twins[i];
    }
    return !failed(b->cx);
}

static void try_twin(Batches *s, Node *n) {
    Model *m = s->job->model;
    Builder b = job_builder(s->job, m->graph, n->origin);
    Mark mark = edit_begin(m);
    if (replace_by_twin(s, &b, n)) {
        node_erase(n);
        edit_commit(m, mark);
    } else {
        edit_rollback(m, mark);
        forgive(m->cx, STATUS_BIT(UNSUPPORTED));
    }
}

Dim free_batch(const Model *m) {
    for (int i = 0; i < m->graph->in_count; i++) {
        const Value *v = m->graph->in[i];
        if (rank_of(v) > 1 && dim_is_symbol(dim_at(v, 0))) return dim_at(v, 0);
    }
    return dim_of(1);
}

static bool has_free_batch(const Job *job) { return !dim_is_static(free_batch(job->model)); }

static void separate_samples(Job *job) {
    Model *m = job->model;
    Batches s = {.job = job, .arena = {.cx = job->cx}, .batch = free_batch(m)};
    s.twins.arena = s.sizes.places.arena = &s.arena;
    for (int i = 0; i < m->graph->in_count; i++) offer_sizes(&s.sizes, m->graph->in[i]);
    EACH_NODE (n, m->graph)
        if (!is_foreign(n->op) && !n->body_count && !failed(job->cx)) try_twin(&s, n);
    arena_free(&s.arena);
    clean_up(job);
}

const Pass separate_samples_pass = {
    .id = "ncnn-separate-samples",
    .level = 1,
    .applies = has_free_batch,
    .run = separate_samples,
};

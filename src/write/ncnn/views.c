/* Gives a blob's elements another shape.
 *
 * The runtime packs a blob along its first axis. A Reshape that changes the packing takes a hundred nanoseconds for
 * each element, if it also reads sizes from other blobs, or moves elements into or out of the batch. So those two jobs
 * get layers of their own, between blobs that are packed alike. One whose first axis is 1 is never packed. */
#include "write/ncnn/plan.h"

#include <inttypes.h>

enum { WIDEST_PACK = 16, FEW_ELEMENTS = 64, NO_AXIS = -1 };

void set_sizes(Layer *l, const Shape *shape) {
    static const int IDS[BLOB_AXES + 1][BLOB_AXES] = {{0}, {0}, {1, 0}, {2, 1, 0}, {2, 11, 1, 0}};
    for (int i = shape->rank - 1; i >= 0; i--)
        set_parameters(l, "%d=%" PRId64, IDS[shape->rank][i], dim_is_static(shape->at[i]) ? shape->at[i].value : -1);
}

/* How much it costs the layer to be told that size. */
static int cost_of_size(const Plan *p, const Layer *l, Dim d) {
    if (dim_is_static(d)) return 0;
    if (own_axis(l, d) >= 0) return 1;
    return is_readable(p, d) ? 2 : 3;
}

/* The dearest size is what the others leave. */
static void set_shape_expression(Plan *p, Layer *l, const Shape *shape) {
    Dim reversed[BLOB_AXES + 1];
    int left_out = -1, dearest = 0;
    for (int i = 0; i < shape->rank; i++) {
        reversed[i] = shape->at[shape->rank - 1 - i];
        int cost = cost_of_size(p, l, reversed[i]);
        if (cost <= dearest) continue;
        left_out = i;
        dearest = cost;
    }
    if (left_out >= 0) reversed[left_out] = dim_of(-1);
    set_expression(p, l, 6, reversed, shape->rank);
}

/* `sizes` has the batch at the axis `to`, and the layer takes that of `x` for its axis `from`. */
static Layer *reshape_layer(Plan *p, Blob *x, const Shape *sizes, int from, int to) {
    Layer *l = new_layer(p, "Reshape");
    int symbolic = 0;
    for (int i = 0; i < sizes->rank; i++) symbolic += !dim_is_static(sizes->at[i]);
    l->exact = x->layer->exact;
    l->sees_batch = from != NO_AXIS || to != NO_AXIS;
    add_input(p, l, x);
    if (symbolic > 1 || sizes->rank > BLOB_AXES)
        set_shape_expression(p, l, sizes);
    else
        set_sizes(l, sizes);
    if (from != NO_AXIS) set_parameters(l, "12=%d", from);
    if (to != NO_AXIS) set_parameters(l, "13=%d", to);
    return l;
}

static Blob *reshape_at_once(Plan *p, Blob *x, Shape shape) {
    return add_output(p, reshape_layer(p, x, &shape, x->shape.batched ? 0 : NO_AXIS, shape.batched ? 0 : NO_AXIS),
                      shape);
}

static Shape one_sample_of(Shape shape) {
    if (!shape.batched) return shape;
    shape.at[0] = dim_of(1);
    return per_sample(shape);
}

static Shape with_batch(Dim batch, Shape sample) {
    memmove(sample.at + 1, sample.at, (size_t)sample.rank++ * sizeof *sample.at);
    sample.at[0] = batch;
    sample.batched = true;
    return sample;
}

/* One layer, which the runtime repeats for each sample where `x` has a batch. */
static Blob *sample_step(Plan *p, Blob *x, Shape sample) {
    Shape shape = x->shape.batched ? with_batch(x->shape.at[0], sample) : sample;
    return shapes_equal(&x->shape, &shape) ? x : add_output(p, reshape_layer(p, x, &sample, NO_AXIS, NO_AXIS), shape);
}

/* An unpacked shape from which the next layer can read all the symbolic sizes but one. It may have too many axes. */
static Dims holding_sizes(const Shape *shape) {
    Dims held = {1, {dim_of(1)}};
    Dim rest = dim_of(1);
    for (int i = 0; i < shape->rank; i++) {
        if (dim_is_static(shape->at[i]) || dim_is_static(rest))
            rest = dim_mul(rest, shape->at[i]);
        else
            held.at[held.rank++] = shape->at[i];
    }
    held.at[held.rank++] = rest;
    return held;
}

/* The layer that reads sizes from other blobs is kept from packing or unpacking. */
static Blob *reshape_sample(Plan *p, Blob *x, Shape sample) {
    Blob *y = sample_step(p, x, sample);
    Dim first = sample.at[0], one = dim_of(1), count = dim_product(sample.at, sample.rank);
    if (y == x || y->layer->in.count == 1 || dim_equal(x->shape.at[x->shape.batched], first)) return y;
    if (dim_is_static(first))
        return sample_step(p, sample_step(p, x, SHAPE(first, dim_product(sample.at + 1, sample.rank - 1))), sample);
    Dims held = holding_sizes(&sample);
    if (held.rank > BLOB_AXES) return y;
    if (!dim_is(x->shape.at[x->shape.batched], 1)) x = sample_step(p, x, SHAPE(one, count));
    return sample_step(p, sample_step(p, x, merged_in_front(&held, BLOB_AXES)), sample);
}

static Blob *reshape_each_sample(Plan *p, Blob *x, Shape shape) {
    if (shapes_equal(&x->shape, &shape)) return x;
    if (dim_equal(x->shape.at[1], shape.at[1])) return reshape_at_once(p, x, shape);
    return reshape_sample(p, x, one_sample_of(shape));
}

static Dim sample_size(const Shape *batched) { return dim_product(batched->at + 1, batched->rank - 1); }

static Shape row_for_each(const Shape *batched) {
    return (Shape){.rank = 3, .at = {batched->at[0], dim_of(1), sample_size(batched)}, .batched = true};
}

static Shape one_channel(const Shape *batched) { return SHAPE(dim_of(1), batched->at[0], sample_size(batched)); }

static bool crosses_quickly(const Shape *batched, const Shape *plain) {
    if (dim_at_most(sample_size(batched), dim_of(FEW_ELEMENTS))) return true;
    bool quick = batched->rank == plain->rank + 1 && dim_is(dim_mod(batched->at[1], dim_of(WIDEST_PACK)), 0);
    for (int i = 1; quick && i < plain->rank; i++) quick = dim_equal(plain->at[i], batched->at[i + 1]);
    return quick;
}

static Blob *out_of_batch(Plan *p, Blob *x, Shape shape) {
    if (crosses_quickly(&x->shape, &shape)) return reshape_at_once(p, x, shape);
    Shape rows = one_channel(&x->shape);
    x = reshape_each_sample(p, x, row_for_each(&x->shape));
    return reshape_sample(p, add_output(p, reshape_layer(p, x, &rows, 1, NO_AXIS), rows), shape);
}

static Blob *into_batch(Plan *p, Blob *x, Shape shape) {
    if (crosses_quickly(&shape, &x->shape)) return reshape_at_once(p, x, shape);
    Shape rows = one_channel(&shape);
    x = add_output(p, reshape_layer(p, reshape_sample(p, x, rows), &rows, NO_AXIS, 1), row_for_each(&shape));
    return reshape_each_sample(p, x, shape);
}

/* The route of rows needs all but one of the sizes beforehand. */
static bool can_go_by_rows(const Plan *p, const Shape *shape) {
    return !shape->batched || is_readable(p, shape->at[0]);
}

static Blob *reshape(Plan *p, Blob *x, Shape shape) {
    if (!x->shape.batched && !shape.batched) return reshape_sample(p, x, shape);
    if (!can_go_by_rows(p, &shape)) return reshape_at_once(p, x, shape);
    if (!shape.batched) return out_of_batch(p, x, shape);
    if (!x->shape.batched) return into_batch(p, x, shape);
    if (dim_equal(x->shape.at[0], shape.at[0])) return reshape_each_sample(p, x, shape);
    return into_batch(p, out_of_batch(p, x, one_channel(&x->shape)), shape);
}

/* Blobs that are per sample. */

bool is_per_sample(const Blob *x) { return x->same ? x->per_sample : x->layer->per_sample; }

/* No layer is fused into what lies behind a label. */
static Blob *relabelled(Plan *p, Blob *x, Shape shape, bool per_sample) {
    Blob label = {
        .shape = shape, .layer = x->layer, .same = x->same ? x->same : x, .per_sample = per_sample, .shared = true};
    Blob *y = COPY(p->arena, Blob, &label, 1);
    return y->root = y;
}

static Shape with_all_samples(const Plan *p, Shape shape) {
    Dim batch = free_batch(p->job->model);
    return with_batch(shape.batched ? dim_mul(batch, shape.at[0]) : batch, one_sample_of(shape));
}

Blob *all_samples(Plan *p, Blob *x) { return relabelled(p, x, with_all_samples(p, x->shape), false); }

/* `x` holds all the samples, one after another. */
static Blob *as_samples(Plan *p, Blob *x, Shape shape) {
    bool was_per_sample = p->per_sample;
    p->per_sample = false;
    x = view(p, x, with_all_samples(p, shape));
    p->per_sample = was_per_sample;
    return relabelled(p, x, shape, true);
}

/* The runtime would share a blob between the samples, but not one that has a batch of its own, nor an output. */
static Blob *repeated_for_each_sample(Plan *p, Blob *x, Shape shape) {
    Dim batch = free_batch(p->job->model), count = dim_product(x->shape.at, x->shape.rank), one = dim_of(1);
    Blob *row = view(p, x, SHAPE(one, count));
    return as_samples(p, binary(p, BINARY_MUL, row, view(p, ones(p, batch), SHAPE(batch, one)), SHAPE(batch, count)),
                      shape);
}

Blob *view(Plan *p, Blob *x, Shape shape) {
    Blob *root = x->root;
    if (p->per_sample && shape.batched && !is_per_sample(root)) return repeated_for_each_sample(p, root, shape);
    for (Blob *known = root; known; known = known->next_view)
        if (shapes_equal(&known->shape, &shape)) return known;
    bool has_two_batches = is_per_sample(root) && (root->shape.batched || shape.batched);
    Blob *y = has_two_batches ? as_samples(p, all_samples(p, root), shape) : reshape(p, root, shape);
    if (p->problem) return y;
    y->root = root;
    y->next_view = root->next_view;
    return root->next_view = y;
}

static Blob *emit_enter(Plan *p, const Node *n) {
    Blob *x = whole(p, n->in[0]);
    Dims dims = dims_of(n->out[0]);
    bool lies_so = x->shape.batched && dim_equal(x->shape.at[0], free_batch(p->job->model));
    return as_samples(p, x, lies_so ? one_sample_of(x->shape) : compact_shape(&dims));
}

static Blob *emit_leave(Plan *p, const Node *n) {
    Blob *x = whole(p, n->in[0]);
    return all_samples(p, is_per_sample(x) ? x : repeated_for_each_sample(p, x, x->shape));
}

const Row enter_batch_layer = {.op = &op_enter_batch, .emit = emit_enter};
const Row leave_batch_layer = {.op = &op_leave_batch, .emit = emit_leave};

/* Layers for the ops that only give elements another shape or order. */
#include "ops/query/axes.h"
#include "passes/layout/shuffle.h"
#include "write/ncnn/rules.h"

/* A size that is new here can be read only once some blob has it. */
static Blob *emit_alias(Plan *p, const Node *n) {
    Dims dims = dims_of(n->out[0]);
    Blob *x = whole(p, n->in[0]);
    for (int i = 0; i < dims.rank; i++)
        if (!is_readable(p, dims.at[i])) return view(p, x, compact_shape(&dims));
    return x;
}

/* Transposes. */

/* Axes that stay neighbours are of one kind. */
static Grouping group_for_transpose(const Blob *x, const Dims *dims, const int64_t *perm) {
    int kinds[MAX_RANK], last = -2;
    for (int i = 0; i < dims->rank; i++) {
        int axis = (int)perm[i], before = axis - 1;
        while (before >= 0 && dim_is(dims->at[before], 1)) before--;
        kinds[axis] = dim_is(dims->at[axis], 1) ? IDLE : before == last ? kinds[last] : axis;
        if (kinds[axis] != IDLE) last = axis;
    }
    return group_by_kinds(x, dims, kinds, BLOB_AXES);
}

/* The blob's axes in their new order. Those that hold no axis of the tensor come first. */
static void grouped_order(const Grouping *f, const Dims *dims, const int64_t *perm, int *order) {
    AxisSet placed = 0;
    int left = f->rank;
    for (int i = dims->rank - 1; i >= 0; i--) {
        int place = f->of[perm[i]];
        if (dim_is(dims->at[perm[i]], 1) || has_axis(placed, place)) continue;
        order[--left] = place;
        placed |= axis_bit(place);
    }
    for (int place = f->rank - 1; place >= 0; place--)
        if (!has_axis(placed, place)) order[--left] = place;
}

/* Swapping two factors of an image's channels has a layer of its own, which keeps them packed. */
static Blob *shuffle_channels(Plan *p, Blob *x, const Shape *from, const int *order) {
    bool swaps = from->rank == 3 && order[0] == 1 && order[1] == 0 && dim_is_static(from->at[0]);
    if (!swaps || x->shape.rank != 3 || x->shape.batched ||
        !dim_equal(x->shape.at[0], dim_mul(from->at[0], from->at[1])))
        return NULL;
    Blob *y = apply(p, "ShuffleChannel", x, x->shape);
    set_parameters(y->layer, "0=%d", (int)from->at[0].value);
    return y;
}

/* The same Gemm once more, writing its result the other way round. */
static Blob *transposed_product(Plan *p, Blob *x, Shape shape) {
    Layer *l = new_layer(p, "Gemm");
    l->name = x->layer->name;
    l->exact = x->layer->exact;
    add_input(p, l, x->layer->in.at[0]);
    l->weights = x->layer->weights;
    text_add(&l->parameters, "%s 14=1", text_of(&x->layer->parameters));
    Blob *y = add_output(p, l, shape);
    y->turned = x;
    return y;
}

/* Permute numbers the orders lexicographically. */
static Blob *permute_in(Plan *p, Blob *x, const Grouping *f, const Dims *dims, const int64_t *perm) {
    Shape from = shape_in(f, dims), to = from;
    int order[BLOB_AXES] = {0}, code = 0;
    bool moves = false;
    grouped_order(f, dims, perm, order);
    for (int i = 0; i < f->rank; i++) {
        to.at[i] = from.at[order[i]];
        code *= f->rank - i;
        for (int later = i + 1; later < f->rank; later++) {
            code += order[later] < order[i];
            moves |= order[later] < order[i] && !dim_is(to.at[i], 1) && !dim_is(from.at[order[later]], 1);
        }
    }
    Blob *y = moves ? shuffle_channels(p, x, &from, order) : x;
    if (y) return y;
    bool turns = true;
    for (int i = 0; i < f->rank; i++) turns &= order[i] == (i + 1) % f->rank;
    if (f->rank == 2 && same_text(x->layer->type, "Gemm") && !x->shared && shapes_equal(&x->shape, &from) && !x->turned)
        return transposed_product(p, x, to);
    y = apply(p, "Permute", view(p, x, from), to);
    y->turned = turns ? y->layer->in.at[0] : NULL;
    set_parameters(y->layer, "0=%d", code);
    return y;
}

static Blob *transposed(Plan *p, Blob *x, const Dims *dims, const int64_t *perm) {
    Grouping f = group_for_transpose(x, dims, perm);
    if (f.rank <= BLOB_AXES) return permute_in(p, x, &f, dims, perm);
    int64_t move[MAX_RANK], rest[MAX_RANK];
    Dims moved = *dims;
    split_permutation((Ints){perm, dims->rank}, move, rest);
    for (int i = 0; i < dims->rank; i++) moved.at[i] = dims->at[move[i]];
    return transposed(p, transposed(p, x, dims, move), &moved, rest);
}

static Blob *emit_transpose(Plan *p, const Node *n) {
    Dims dims = dims_of(n->in[0]);
    return transposed(p, whole(p, n->in[0]), &dims, transpose_perm(p->arena, n).at);
}

static bool is_one_image(Arena *a, const Node *n) {
    (void)a;
    return size_at(n->in[0], 0) == 1;
}

static Blob *emit_pixel_shuffle(Plan *p, const Node *n) {
    Blob *y = apply(p, "PixelShuffle", blob_as(p, n->in[0], image_shape(n->in[0])), image_shape(n->out[0]));
    set_parameters(y->layer, "0=%d 1=%d", (int)attr_int(n, "blocksize"), attr_is(n, "mode", "DCR"));
    return y;
}

const Row reordering_layers[] = {
    {.op = &op_Reshape, .emit = emit_alias},
    {.op = &op_Flatten, .emit = emit_alias},
    {.op = &op_Squeeze, .emit = emit_alias},
    {.op = &op_Unsqueeze, .emit = emit_alias},
    {.op = &op_Identity, .emit = emit_alias},
    {.op = &op_Transpose, .emit = emit_transpose},
    {.op = &op_DepthToSpace,
     .emit = emit_pixel_shuffle,
     .fits = is_one_image,
     .otherwise = "ncnn's layer takes a batch of 1; fix the batch with --input-shape"},
    {0},
};

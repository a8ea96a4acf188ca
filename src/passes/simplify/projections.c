/* A convolution of single pixels mixes only channels, and a Resize only pixels, so they may change places. Where the
 * Resize enlarges, as in the head of a network that segments, the convolution then has fewer pixels to work on. */
#include "ops/compose.h"
#include "ops/query/parameters.h"
#include "ops/query/window.h"
#include "ops/resize.h"
#include "passes/simplify/tables.h"

/* With fewer channels, resizing and adding all of the results would cost what the convolution saves. */
enum { FEWEST_CHANNELS = 64, LEAST_GROWTH = 4, EXAMPLE_SIZE = 64 };

static bool mixes_only_channels(const Node *n) {
    if (rank_of(n->in[0]) != 4 || !is_constant(n->in[1]) || attr_int(n, "group") != 1 || dtype_of(n->in[0]) != F32)
        return false;
    Window w = window_of(n);
    for (const WindowAxis *a = w.at; a < w.at + 2; a++)
        if (!dim_is(a->kernel, 1) || a->stride != 1 || !dim_is(a->before, 0) || !dim_is(a->after, 0)) return false;
    return true;
}

static int64_t pixels_of(const Value *v) { return dim_example(dim_product(v->type->dims + 2, 2), EXAMPLE_SIZE).value; }

/* The Resize that makes `v`, where the convolution is better done before it. */
static const Node *enlarger_of(Arena *a, const Value *v) {
    const Node *n = has_one_use(v) ? producer(v, &op_Resize) : NULL;
    if (!n || size_at(v, 1) < FEWEST_CHANNELS || v->looks || has_attr(n, "axes")) return NULL;
    Resizing r = resizing_of(a, n);
    bool keeps_channels = !r.at[0].changes && !r.at[1].changes && r.aspect == ASPECT_STRETCH;
    bool grows = pixels_of(n->in[0]) > 0 && pixels_of(v) / LEAST_GROWTH >= pixels_of(n->in[0]);
    return keeps_channels && grows && r.coordinates != TF_CROP_AND_RESIZE ? n : NULL;
}

static Value *resized_like(Builder *b, const Node *resize, Value *x) {
    Value *sizes = resize->in[RESIZE_SIZES];
    if (sizes) sizes = SIZES(b, sizes_value(b, x, 0, 2), slice_ints(b, sizes, 0, 2, 4, 1));
    return OP(b, Resize, x, resize->in[RESIZE_ROI], resize->in[RESIZE_SCALES], sizes, resize->attrs);
}

static Value *project_part(Builder *b, const Node *conv, Value *part, int64_t first, Value *bias) {
    const Node *resize = enlarger_of(b->arena, part);
    Value *filters = slice_ints(b, conv->in[1], 1, first, first + size_at(part, 1), 1);
    Value *y = OP(b, Conv, resize ? resize->in[0] : part, filters, bias, conv->attrs);
    return resize ? resized_like(b, resize, y) : y;
}

/* Of joined images, each gets its own share of the filters, and the results are added. */
static Value *project_before_enlarging(Builder *b, Node *n) {
    if (!mixes_only_channels(n) || n->out[0]->looks) return NULL;
    const Node *join = has_one_use(n->in[0]) ? producer(n->in[0], &op_Concat) : NULL;
    Values parts = join && node_axis(join) == 1 ? inputs_of(join) : (Values){n->in, 1};
    int64_t moved = 0;
    for (int i = 0; i < parts.count; i++) {
        if (size_at(parts.at[i], 1) < 1) return NULL;
        if (enlarger_of(b->arena, parts.at[i])) moved += size_at(parts.at[i], 1);
    }
    if (moved < (int64_t)FEWEST_CHANNELS * max_int(parts.count - 1, 1)) return NULL;
    Value *sum = NULL;
    int64_t first = 0;
    for (int i = 0; i < parts.count; i++) {
        Value *term = project_part(b, n, parts.at[i], first, i ? NULL : n->in[2]);
        sum = sum ? Add(b, sum, term) : term;
        first += size_at(parts.at[i], 1);
    }
    return sum;
}

const Rule projection_rules[] = {
    {.id = "project-before-enlarging", .op = &op_Conv, .apply = project_before_enlarging, .level = 2},
    {0},
};

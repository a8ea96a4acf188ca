#include "passes/quant/weights.h"

#include "base/vectors.h"
#include "ops/compose.h"
#include "ops/query/parameters.h"

#include <float.h>
#include <math.h>

enum { CHUNK_BYTES = 1 << 16, SIGN_BIT = 0x80 };

bool quantized_constant(Arena *a, const Value *v, Quantized *q) {
    const Node *n = producer(v, &op_DequantizeLinear);
    if (!n || !is_constant(n->in[0]) || !is_constant(n->in[1]) || (n->in[2] && !is_constant(n->in[2]))) return false;
    QuantParameters p = quant_parameters(n);
    if (p.granularity == PER_BLOCK || !is_integer(p.dtype) || dtype_of(v) != F32) return false;
    int64_t count = tensor_count(p.scale->tensor);
    if (!count) return false;
    const int64_t *zeros = p.zero_point ? tensor_ints(a, p.zero_point->tensor) : NEW(a, int64_t, count);
    *q = (Quantized){*n->in[0]->tensor,
                     {tensor_floats(a, p.scale->tensor), count},
                     {zeros, count},
                     p.granularity == PER_AXIS ? p.axis : 0,
                     n->in[0]->name};
    return true;
}

Value *dequantized(Builder *b, const Quantized *q) {
    Ints sizes = {&q->scales.count, q->scales.count != 1};
    Tensor zeros = tensor_from_ints(b->arena, q->integers.dtype, sizes, q->zeros.at);
    return OP(b, DequantizeLinear, constant_new(b->model, &q->integers, q->name),
              constant_floats(b, F32, sizes, q->scales.at), constant(b, &zeros),
              ATTR("axis", sizes.count ? q->axis : 1));
}

bool has_zeros(const Quantized *q, int64_t zero) {
    for (int64_t i = 0; i < q->zeros.count; i++)
        if (q->zeros.at[i] != zero) return false;
    return true;
}

Quantized shifted_to(Arena *a, const Quantized *q, DType dtype) {
    Quantized shifted = *q;
    if (q->integers.dtype == dtype) return shifted;
    shifted.integers = tensor_copy(a, &q->integers);
    shifted.integers.dtype = shifted.integers.stored = dtype;
    uint8_t *bytes = tensor_buffer(&shifted.integers);
    for (int64_t i = 0, count = tensor_count(&q->integers); i < count; i++) bytes[i] ^= SIGN_BIT;
    int64_t *zeros = NEW(a, int64_t, q->zeros.count);
    for (int64_t i = 0; i < q->zeros.count; i++) zeros[i] = q->zeros.at[i] + (dtype == U8 ? SIGN_BIT : -SIGN_BIT);
    shifted.zeros.at = zeros;
    return shifted;
}

bool make_symmetric(Arena *a, Quantized *q) {
    if (q->integers.dtype == U8 && has_zeros(q, SIGN_BIT)) *q = shifted_to(a, q, I8);
    return q->integers.dtype == I8 && has_zeros(q, 0);
}

/* Magnitudes are compared by their bits, which order as they do, with the NaNs above infinity. */
typedef struct {
    int32_t *largest;
    int64_t channels, run, seen;
} Scan;

static int32_t magnitude_at(const uint8_t *floats, int64_t i) {
    int32_t bits;
    memcpy(&bits, floats + i * (int64_t)sizeof bits, sizeof bits);
    return bits & INT32_MAX;
}

static int32_t larger(int32_t a, int32_t b) { return a > b ? a : b; }

static void scan_chunk(Context *cx, void *state, Bytes chunk) {
    (void)cx;
    Scan *s = state;
    for (int64_t left = (int64_t)(chunk.size / sizeof(float)), count; left; left -= count, s->seen += count) {
        const uint8_t *floats = chunk.at + chunk.size - (size_t)left * sizeof(float);
        int64_t channel = s->seen / s->run % s->channels;
        int32_t *largest = s->largest + channel, top = *largest;
        count = min_int(left, s->run > 1 ? s->run - s->seen % s->run : s->channels - channel);
        if (s->run > 1) {
            for (int64_t i = 0; i < count; i++) top = larger(top, magnitude_at(floats, i));
            *largest = top;
        } else {
            for (int64_t i = 0; i < count; i++) largest[i] = larger(largest[i], magnitude_at(floats, i));
        }
    }
}

void stream_floats(Context *cx, const Tensor *t, SinkFn *read, void *state) {
    Arena a = {.cx = cx};
    Sink sink = {cx, read, state, arena_buffer(&a, CHUNK_BYTES, 1), .chunk_size = CHUNK_BYTES};
    Tensor floats = tensor_cast(&a, t, F32);
    tensor_stream(&sink, &floats);
    sink_flush(&sink);
    arena_free(&a);
}

/* The order of the axes does not matter to a scan, and that of the file is the fastest. */
static Tensor in_memory_order(const Tensor *t, int *axis) {
    int64_t perm[MAX_RANK];
    for (int i = 0; i < t->rank; i++) {
        int place = i;
        for (; place && t->strides[perm[place - 1]] < t->strides[i]; place--) perm[place] = perm[place - 1];
        perm[place] = i;
    }
    int place = 0;
    while (place < t->rank && perm[place] != *axis) place++;
    *axis = place;
    return tensor_permute(t, perm);
}

double *largest_magnitudes(Arena *a, const Tensor *t, int axis) {
    Tensor ordered = in_memory_order(t, &axis);
    int64_t channels = ordered.sizes[axis], run = checked_count((Ints){ordered.sizes + axis + 1, t->rank - axis - 1});
    Scan s = {NEW(a, int32_t, channels), channels, run};
    stream_floats(a->cx, &ordered, scan_chunk, &s);
    double *largest = NEW(a, double, channels);
    load_floats(F32, s.largest, 1, channels, largest);
    for (int64_t i = 0; i < channels; i++) largest[i] = isnan(largest[i]) ? INFINITY : largest[i];
    return largest;
}

double largest_magnitude(Context *cx, const Tensor *t) {
    Tensor ordered = in_memory_order(t, &(int){0});
    Scan s = {&(int32_t){0}, 1, INT64_MAX};
    double largest;
    stream_floats(cx, &ordered, scan_chunk, &s);
    load_floats(F32, s.largest, 1, 1, &largest);
    return isnan(largest) ? INFINITY : largest;
}

static void widen_by_chunk(Context *cx, void *bounds, Bytes chunk) {
    (void)cx;
    widen_range(bounds, (float *)bounds + 1, chunk.at, (int64_t)(chunk.size / sizeof(float)));
}

Interval finite_range(Arena *scratch, const Tensor *t) {
    Tensor distinct = tensor_unbroadcast(t), ordered = in_memory_order(&distinct, &(int){0});
    float bounds[] = {INFINITY, -INFINITY};
    ArenaMark mark = arena_mark(scratch);
    if (tensor_count(&ordered) > CHUNK_BYTES)
        stream_floats(scratch->cx, &ordered, widen_by_chunk, bounds);
    else
        widen_range(&bounds[0], &bounds[1], tensor_elements(scratch, &ordered, F32), tensor_count(&ordered));
    arena_rewind(scratch, mark);
    return bounds[0] <= bounds[1] ? (Interval){bounds[0], bounds[1]} : (Interval){0, 0};
}

static void find_overflow(Context *cx, void *found, Bytes chunk) {
    enum { FIRST_OVERFLOW = 0x477ff000, INFINITE = 0x7f800000 }; /* 65520 */
    (void)cx;
    int overflows = 0;
    for (int64_t i = 0; i < (int64_t)(chunk.size / sizeof(float)); i++)
        overflows |= (uint32_t)(magnitude_at(chunk.at, i) - FIRST_OVERFLOW) < INFINITE - FIRST_OVERFLOW;
    *(int *)found |= overflows;
}

bool fits_f16(Job *job, const Tensor *t) {
    int overflows = 0;
    Tensor ordered = in_memory_order(t, &(int){0});
    if (t->stored != F16 || t->scale) stream_floats(job->cx, &ordered, find_overflow, &overflows);
    if (overflows) note_once(job, "weights beyond the range of float16 are kept in float32");
    return !overflows;
}

typedef struct {
    Tensor source;
    int axis;
    Quantized result;
} Rounded;

const Quantized *int8_weights(Job *job, Map *known, const Value *w, int axis) {
    Arena *a = &job->cx->arena, work = {.cx = job->cx};
    const Tensor *t = w->tensor;
    uint64_t key = hash_mix(hash_mix((uintptr_t)t->data, (uint64_t)t->offset), (uint64_t)t->strides[axis]);
    Rounded *r = map_get_int(known, key);
    if (r && r->axis == axis && tensors_identical(&r->source, t)) return &r->result;
    int64_t channels = t->sizes[axis], count = job->options->per_tensor ? 1 : channels;
    double *factors = largest_magnitudes(&work, t, axis), *scales = NEW(a, double, count), top = 0;
    for (int64_t i = 0; i < channels; i++) top = fmax(top, factors[i]);
    for (int64_t i = 0; i < count; i++) scales[i] = (float)fmax((count > 1 ? factors[i] : top) / INT8_MAX, 0x1p-60);
    for (int64_t i = 0; i < channels; i++) factors[i] = 1 / scales[i % count];
    r = isfinite(top) ? NEW(a, Rounded, 1) : NULL;
    if (r) {
        Tensor floats = tensor_cast(a, t, F32), integers = tensor_scale_to_i8(a, &floats, axis, factors);
        *r = (Rounded){*t, axis, {integers, {scales, count}, {NEW(a, int64_t, count), count}, axis, w->name}};
        *map_slot_int(known, key) = r;
    }
    arena_free(&work);
    if (!r) note_once(job, "weights that are not finite are kept as floats");
    return r ? &r->result : NULL;
}

int weights_input(const Node *n, int *axis) {
    const Op *op = n->op;
    *axis = op == &op_ConvTranspose ? 1 : 0;
    if (op == &op_Gather) return node_axis(n) == 0 && rank_of(n->in[0]) == 2 ? 0 : -1;
    if (op == &op_Gemm) *axis = !attr_int(n, "transB");
    if (op == &op_MatMul) *axis = rank_of(n->in[1]) - 1;
    bool is_layer = op == &op_Conv || op == &op_ConvTranspose || op == &op_Gemm || op == &op_MatMul;
    return is_layer && rank_of(n->in[1]) >= 2 ? 1 : -1;
}

bool is_depthwise(const Node *n) {
    int64_t groups = n->op == &op_Conv ? attr_int(n, "group") : 1;
    return groups > 1 && size_at(n->in[1], 0) == groups && size_at(n->in[1], 1) == 1;
}

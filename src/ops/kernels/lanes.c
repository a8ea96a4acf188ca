#include "ops/kernels/lanes.h"

#include <math.h>

/* The view of `t` that has those axes last. */
static Tensor with_axes_last(const Tensor *t, AxisSet axes, int64_t perm[static MAX_RANK], Lanes *l) {
    int next = 0;
    *l = (Lanes){.dtype = t->dtype, .count = 1, .length = 1};
    for (int last = 0; last < 2; last++) {
        for (int i = 0; i < t->rank; i++) {
            if (has_axis(axes, i) != last) continue;
            perm[next++] = i;
            *(last ? &l->length : &l->count) *= t->sizes[i];
        }
    }
    return tensor_permute(t, perm);
}

Lanes lanes_of(Eval *e, AxisSet axes) {
    int64_t perm[MAX_RANK];
    Lanes l;
    Tensor t = with_axes_last(e->in[0], axes, perm, &l);
    l.data = tensor_elements(e->scratch, &t, t.dtype);
    l.buffer = arena_buffer(e->scratch, l.count ? l.length : 0, sizeof(double));
    return l;
}

static const uint8_t *lane_address(const Lanes *l, int64_t lane) {
    return l->data + lane * l->length * (int64_t)dtype_size(l->dtype);
}

static void *lane_as(const Lanes *l, int64_t lane, DType dtype) {
    convert_elements(dtype, l->buffer, l->dtype, lane_address(l, lane), 1, l->length);
    return l->buffer;
}

double *lane_floats(const Lanes *l, int64_t lane) { return lane_as(l, lane, F64); }
int64_t *lane_ints(const Lanes *l, int64_t lane) { return lane_as(l, lane, I64); }
float *lane_f32(const Lanes *l, int64_t lane) { return lane_as(l, lane, F32); }

/* The bits of a float's magnitude count up as it does. */
static int64_t key_of(double x) {
    double size = fabs(x);
    int64_t bits;
    memcpy(&bits, &size, sizeof bits);
    return isnan(x) ? INT64_MAX : x < 0 ? -bits : bits;
}

int64_t *lane_keys(const Lanes *l, int64_t lane) {
    uint8_t *at = lane_as(l, lane, is_float(l->dtype) ? F64 : I64);
    int64_t *keys = l->buffer;
    for (int64_t i = 0; is_float(l->dtype) && i < l->length; i++) {
        double x;
        memcpy(&x, at + i * (int64_t)sizeof x, sizeof x);
        keys[i] = key_of(x);
    }
    for (int64_t i = 0; l->dtype == U64 && i < l->length; i++) keys[i] ^= INT64_MIN;
    return keys;
}

Lanes out_lanes(Eval *e, int output, AxisSet axes) {
    int64_t perm[MAX_RANK], inverse[MAX_RANK];
    Lanes l;
    Tensor shape = with_axes_last(&e->out[output], axes, perm, &l);
    Tensor t = tensor_new(e->keep, shape.dtype, tensor_sizes(&shape));
    for (int i = 0; i < t.rank; i++) inverse[perm[i]] = i;
    e->out[output] = tensor_permute(&t, inverse);
    l.data = t.data;
    return l;
}

void store_lane(const Lanes *out, int64_t lane, DType dtype, const void *elements) {
    convert_elements(out->dtype, (void *)lane_address(out, lane), dtype, elements, 1, out->length);
}

static double add_real(double total, double x) { return total + x; }
static double multiply_real(double total, double x) { return total * x; }
static double larger_real(double total, double x) { return x > total || isnan(x) ? x : total; }
static double smaller_real(double total, double x) { return x < total || isnan(x) ? x : total; }
static int64_t add_integer(int64_t total, int64_t x) { return (int64_t)((uint64_t)total + (uint64_t)x); }
static int64_t multiply_integer(int64_t total, int64_t x) { return (int64_t)((uint64_t)total * (uint64_t)x); }

static double log_add_exp(double total, double x) {
    if (isinf(total) && total == x) return x;
    return (total > x ? total : x) + log1p(exp(-fabs(total - x)));
}

const Reducer SUM_REDUCER = {.real = add_real, .integer = add_integer, .start = 0};
const Reducer PRODUCT_REDUCER = {.real = multiply_real, .integer = multiply_integer, .start = 1};
const Reducer MAX_REDUCER = {.real = larger_real, .integer = max_int, .start = -INFINITY};
const Reducer MIN_REDUCER = {.real = smaller_real, .integer = min_int, .start = INFINITY};
const Reducer LOG_SUM_EXP_REDUCER = {.real = log_add_exp, .start = -INFINITY};

int64_t integer_start(const Reducer *r, DType dtype) {
    return !isinf(r->start) ? (int64_t)r->start : r->start < 0 ? dtype_min_int(dtype) : dtype_max_int(dtype);
}

int64_t order_flip(const Reducer *r, DType dtype) { return dtype == U64 && isinf(r->start) ? INT64_MIN : 0; }

/* The largest elements along the last axis, for a device that cannot sort. Of equal ones the earlier comes first. */
#include "write/tflite/devices.h"

#include <math.h>

static Value *flags(Builder *b, Value *condition) { return cast_to(b, condition, F32); }

static Value *first_set(Builder *b, Value *x, bool keep) {
    return cast_to(b, OP(b, ArgMax, x, ATTR("axis", -1), ATTR("keepdims", keep)), I32);
}

/* A matrix in which larger is better; null for integers that its floats could confuse. */
static Value *keys_of(Builder *b, const Node *n) {
    Value *x = n->in[0];
    if (node_axis(n) != rank_of(x) - 1) return NULL;
    if (!is_float(dtype_of(x)) && largest_of(b->arena, x) > device_of(job_of(b))->exact_floats) return NULL;
    x = reshape_ints(b, cast_to(b, x, F32), INTS(-1, size_at(x, -1)));
    return attr_int(n, "largest") ? x : Neg(b, x);
}

static Value *replace_outputs(Builder *b, const Node *n, Value *places) {
    places = reshape_to(b, places, shape_value(b, n->out[1]));
    also_replace(b, n->out[1], cast_to(b, places, I64));
    return OP(b, GatherElements, n->in[0], places, ATTR("axis", -1));
}

/* Each round finds the best key that is left. An earlier winner is told apart by a flag, since no key is below minus
 * infinity, and a maximum may not reach that. The memory is that of the input. */
Value *top_by_rounds(Builder *b, Node *n) {
    Value *keys = keys_of(b, n);
    if (!keys) return NULL;
    int64_t k = size_at(n->out[0], -1);
    Value **found = NEW(b->arena, Value *, k), *left = NULL;
    Value *places = weights_of(b, cast_to(b, iota(b, size_value(b, keys, 1)), I32));
    for (int64_t i = 0; i < k; i++) {
        Value *is_best = flags(b, GreaterOrEqual(b, keys, reduce_axes(b, &op_ReduceMax, keys, INTS(1), true)));
        found[i] = first_set(b, left ? Mul(b, Add(b, is_best, 1), left) : is_best, true);
        Value *is_taken = Equal(b, found[i], places), *others = Sub(b, 1, flags(b, is_taken));
        left = left ? Mul(b, left, others) : others;
        keys = Where(b, is_taken, -INFINITY, keys);
    }
    return replace_outputs(b, n, concat(b, (Values){found, (int)k}, 1));
}

static Value *counting(Builder *b, int64_t count) {
    return weights_of(b, cast_to(b, iota(b, scalar_int(b, I64, count)), F32));
}

/* A key's rank is the number of keys that come before it. That takes a few operators, on every pair of keys. */
Value *top_by_ranks(Builder *b, Node *n) {
    Value *keys = keys_of(b, n);
    if (!keys) return NULL;
    Value *own = Unsqueeze(b, keys, INTS(2)), *other = Unsqueeze(b, keys, INTS(1));
    Value *places = Add(b, Mul(b, flags(b, Greater(b, keys, 0)), 0), counting(b, size_at(keys, 1)));
    Value *is_earlier = flags(b, Greater(b, Unsqueeze(b, places, INTS(2)), Unsqueeze(b, places, INTS(1))));
    Value *is_before = Max(b, flags(b, Less(b, own, other)), Mul(b, flags(b, Equal(b, own, other)), is_earlier));
    Value *ranks = reduce_axes(b, &op_ReduceSum, is_before, INTS(2), false);
    Value *wanted = slice_ints(b, places, 1, 0, size_at(n->out[0], -1), 1);
    Value *has_rank = Equal(b, Unsqueeze(b, wanted, INTS(2)), Unsqueeze(b, ranks, INTS(1)));
    return replace_outputs(b, n, first_set(b, flags(b, has_rank), false));
}

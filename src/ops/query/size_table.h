/* Computes a symbolic size at run time, from the shapes of values that have it, or its parts, on some axis. */
#pragma once

#include "ops/compose.h"

/* `(SizeTable){{.arena = a}}` is empty. */
typedef struct {
    Map places;
} SizeTable;

/* From now on sizes may be read from `v`, in its graph and in the bodies within. */
void offer_sizes(SizeTable *t, Value *v);
/* The same, where an integer scalar that is a symbol gives that symbol. */
void offer_number_or_sizes(SizeTable *t, Value *v);
bool can_read_size(const SizeTable *t, const Graph *g, Dim d);
/* Whether the rank is known, and every size can be read. */
bool can_read_shape(const SizeTable *t, const Graph *g, const Value *v);

/* An i64 vector. Refuses a size that cannot be read. */
Value *read_sizes(Builder *b, const SizeTable *t, const Dims *dims);
/* `dims` as Reshape's numbers, with -1 for the one that is symbolic. False where that would be ambiguous. */
bool fixed_shape(const Dims *dims, int64_t sizes[static MAX_RANK]);
/* `x` in the shape `dims`; a constant stays one. Where `t` is null, sizes are read from `x`. */
Value *reshape_dims(Builder *b, const SizeTable *t, Value *x, const Dims *dims);
/* `permute`, where a constant stays one. */
Value *permute_view(Builder *b, Value *x, Ints perm);

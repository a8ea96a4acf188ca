/* What is known about a value before the model runs. Types are immutable. */
#pragma once

#include "base/dtype.h"
#include "ir/dim.h"

enum { UNKNOWN_RANK = -1 };

typedef struct {
    DType dtype; /* of a sequence or an optional: these three describe the tensors in it */
    int rank;
    const Dim *dims;
    bool sequence, optional;
    const Dim *strides; /* in elements, as the source recorded them, or null. They change no value; they decide */
    Dim offset;         /* which PyTorch calls alias */
    Bytes opaque;       /* a type that the IR cannot describe (a map, say), in the source's own encoding */
} Type;

/* Nothing is known, not even whether the value is a tensor. */
#define UNKNOWN_TYPE ((Type){.rank = UNKNOWN_RANK})

static inline Type tensor_type(DType dtype, int rank, const Dim *dims) {
    return (Type){.dtype = dtype, .rank = rank, .dims = dims};
}

static inline bool type_is_tensor(const Type *t) { return !t->sequence && !t->optional && !t->opaque.size; }
/* A tensor whose dtype and sizes are all known numbers. */
bool type_is_static(const Type *t);
/* Unknown where the rank is. */
Dim type_count(const Type *t);

/* Proved to be the same. */
bool types_equal(const Type *a, const Type *b);
/* Not proved to differ. */
bool types_compatible(const Type *a, const Type *b);
/* Combines two compatible descriptions of one value: numbers beat named sizes, which beat the rest; `known` wins
 * ties. `dims` is where the result's sizes go. Returns whether `more` added anything. */
bool type_refine(const Type *known, const Type *more, Type *result, Dims *dims);

/* A copy in `arena`, with a fresh symbol for each unknown size. */
const Type *type_keep(Arena *arena, Symbols *pool, Type t);

/* `f32[n,3]`, `f32[*]` for an unknown rank, `seq f32[?]`, `optional i64[]`, `?`. */
void type_print(Text *text, const Type *t);
const char *type_text(Arena *a, const Type *t);
/* The sizes go to `dims`. */
Type type_parse(Symbols *pool, Scanner *s, Dims *dims);

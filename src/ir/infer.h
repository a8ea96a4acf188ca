/* Shape rules: from what is known about a core node's inputs to what is known about its outputs.
 *
 * A rule is also the op's validation. It runs again, on actual sizes and values, before each evaluation, so an
 * evaluator may rely on whatever the rule checked. It rejects only what is proved wrong, and answers `dim_unknown()`,
 * or nothing at all, where it cannot tell. Unless the op has OP_ANY_RANK, every input's dtype and rank are known. */
#pragma once

#include "ir/op.h"

struct Infer {
    Model *model;
    Arena *scratch;
    const Node *node;
    Value *const *in;
    Type *out;            /* of unknown rank at first, with the dtypes that the signature gives */
    const Dim **elements; /* for each output; see `Value.elements` */
};

/* Checks the node against its signature and runs its shape rule. The answer lives in the model's scratch arena. */
bool infer_types(Model *m, const Node *n, Infer *result);
/* Sharpens the node's outputs with what its rule gives now. Returns whether that was news. */
bool infer_again(Model *m, Node *n);

/* Records that the node is invalid. Returns false. */
bool reject(Infer *s, const char *pattern, ...) PRINTF_LIKE(2, 3);
/* Returns `condition`, after rejecting the node unless it holds. */
#define REQUIRE(s, condition, ...) ((condition) || reject(s, __VA_ARGS__))

/* The sizes are copied. A rank above MAX_RANK, or a negative size, is an error. */
void set_shape(Infer *s, int output, int64_t rank, const Dim *dims);
static inline void set_dims(Infer *s, int output, const Dims *dims) { set_shape(s, output, dims->rank, dims->at); }
void set_shape_like(Infer *s, int output, const Value *v);
/* That many axes, of unknown sizes. */
void set_rank(Infer *s, int output, int64_t rank);
/* After the shape is set. Ignored unless the output is a small integer or bool tensor of static shape. */
void set_elements(Infer *s, int output, const Dim *elements);

/* `axis` counted from the front. Out of range, it rejects the node and gives 0. */
int need_axis(Infer *s, int64_t axis, int rank);
/* Two sizes that have to be equal: the sharper one, after rejecting the node if they differ. */
Dim need_same(Infer *s, Dim a, Dim b, const char *what);
/* Broadcasts `dims` with `rank` more sizes, by NumPy's rule. */
void broadcast_into(Infer *s, Dims *dims, int rank, const Dim *more);

/* Common rules: the first input's shape for each output, and the broadcast of all inputs. */
void same_shape(Infer *s);
void broadcast_shape(Infer *s);

/* As the signature calls it. */
const char *input_name(const Infer *s, int input);

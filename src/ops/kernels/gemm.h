/* The one tuned kernel: a batch of f32 matrix products. */
#pragma once

#include "ir/evaluate.h"

/* Weights are read where they lie in a file, which need not align them. */
typedef float LooseFloat __attribute__((aligned(1)));

typedef struct {
    const LooseFloat *left, *right;
    const float *bias; /* one for each row; may be null */
    float *out;        /* row-major */
} GemmItem;

/* Element (k, j) of a right factor lies at `right_rows[k] + right_columns[j]`. That describes any strided matrix, and
 * also the patches of an image, which so are never written out. Each table is evenly spaced, or else increasing. */
typedef struct {
    int64_t rows, columns, depth;
    int64_t left_row_step, left_depth_step;
    const int64_t *right_rows, *right_columns;
    const GemmItem *items;
    int64_t count;
} Gemm;

/* The result never depends on the number of threads. Without a runner it does not depend on the CPU either. */
void gemm_f32(const Gemm *g, const Runner *runner);

/* A block of the right factor is packed into panels, each two vectors wide. A tile of the result then stays in
 * registers while a few rows of the left factor, read in place, pass over one panel. */
#include "ops/kernels/gemm.h"

#include "base/parallel.h"

#if defined(__x86_64__)
#include <cpuid.h>
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

enum { TILE_ROWS = 6, WIDEST_TILE = 32, BLOCK_DEPTH = 256, BLOCK_COLUMNS = 64, RUN = 4 };

typedef struct {
    const LooseFloat *left[TILE_ROWS];
    int64_t left_step, depth;
    const float *panel;
    const float *start; /* a first value for each row; null to go on from what `out` holds */
    float *out;
    int64_t out_step;
} Tile;

typedef struct {
    void (*multiply)(const Tile *t);
    int width;
} Kernel;

// clang-format off
#define EACH_ROW(i) _Pragma("GCC unroll 6") for (int i = 0; i < TILE_ROWS; i++)

/* Subtracting a vector of zeros repeats a number in every lane, exactly. */
#define DEFINE_KERNEL(name, lanes, multiply_add, ...)                                                                  \
    __VA_ARGS__ static void multiply_##name(const Tile *t) {                                                           \
        typedef float Vector __attribute__((vector_size(4 * lanes), aligned(4), may_alias));                           \
        const Vector *panel = (const Vector *)t->panel, zero = {0};                                                    \
        Vector low[TILE_ROWS], high[TILE_ROWS];                                                                        \
        EACH_ROW(i) {                                                                                                  \
            const Vector *out = (const Vector *)(t->out + i * t->out_step);                                            \
            if (t->start) {                                                                                            \
                low[i] = high[i] = t->start[i] - zero;                                                                 \
            } else {                                                                                                   \
                low[i] = out[0];                                                                                       \
                high[i] = out[1];                                                                                      \
            }                                                                                                          \
        }                                                                                                              \
        for (int64_t k = 0, at = 0; k < t->depth; k++, at += t->left_step, panel += 2) {                               \
            Vector first = panel[0], second = panel[1];                                                                \
            EACH_ROW(i) {                                                                                              \
                Vector factor = t->left[i][at] - zero;                                                                 \
                low[i] = multiply_add(factor, first, low[i]);                                                          \
                high[i] = multiply_add(factor, second, high[i]);                                                       \
            }                                                                                                          \
        }                                                                                                              \
        EACH_ROW(i) {                                                                                                  \
            Vector *out = (Vector *)(t->out + i * t->out_step);                                                        \
            out[0] = low[i];                                                                                           \
            out[1] = high[i];                                                                                          \
        }                                                                                                              \
    }                                                                                                                  \
    static const Kernel name = {multiply_##name, 2 * lanes}
// clang-format on

#define MULTIPLY_THEN_ADD(a, b, c) ((a) * (b) + (c))
DEFINE_KERNEL(portable, 4, MULTIPLY_THEN_ADD, );

#if defined(__x86_64__)
DEFINE_KERNEL(avx2, 8, _mm256_fmadd_ps, __attribute__((target("avx2,fma"))));
DEFINE_KERNEL(avx512, 16, _mm512_fmadd_ps, __attribute__((target("avx512f"))));

/* The processor has to have the instructions, and the system has to save their registers. Not every compiler's run-time
 * library fills in what `__builtin_cpu_supports` reads. */
__attribute__((target("xsave"))) static const Kernel *ask_processor(void) {
    enum { YMM_STATE = 0x06, ZMM_STATE = 0xe6 };
    unsigned basic = 0, extended = 0, unused;
    __get_cpuid(1, &unused, &unused, &basic, &unused);
    __get_cpuid_count(7, 0, &unused, &extended, &unused, &unused);
    uint64_t saved = basic & bit_OSXSAVE ? (uint64_t)_xgetbv(0) : 0;
    if ((saved & ZMM_STATE) == ZMM_STATE && extended & bit_AVX512F) return &avx512;
    return (saved & YMM_STATE) == YMM_STATE && extended & bit_AVX2 && basic & bit_FMA ? &avx2 : &portable;
}

/* Asking takes microseconds in a virtual machine, and every thread gets the same answer. */
static Kernel fastest_kernel(void) {
    static const Kernel *_Atomic known;
    if (!known) known = ask_processor();
    return *known;
}
#elif defined(__aarch64__)
#define FUSED(a, b, c) vfmaq_f32(c, a, b)
DEFINE_KERNEL(neon, 4, FUSED, );

static Kernel fastest_kernel(void) { return neon; }
#else
static Kernel fastest_kernel(void) { return portable; }
#endif

typedef struct {
    const Gemm *g;
    Kernel kernel;
    int64_t column_blocks, row_blocks, block_rows;
} Plan;

/* One task's part of the right factor. Columns beyond the last repeat it, and their results are dropped. */
typedef struct {
    const LooseFloat *right;
    const int64_t *rows;
    int64_t depth, columns[BLOCK_COLUMNS];
    int count, width;
    _Alignas(64) float panels[BLOCK_DEPTH * BLOCK_COLUMNS];
} PackedBlock;

static float *packed_column(PackedBlock *p, int j) { return p->panels + (j - j % p->width) * p->depth + j % p->width; }

/* For a factor whose columns are contiguous, as a linear layer's weights are. */
static void pack_by_columns(PackedBlock *p) {
    typedef float Run __attribute__((vector_size(4 * RUN), may_alias));
    int64_t depth = p->depth, step = p->width / RUN;
    for (int j = 0; j < p->count; j += RUN) {
        const LooseFloat *from = p->right + p->rows[0];
        const LooseFloat *a = from + p->columns[j], *b = from + p->columns[j + 1];
        const LooseFloat *c = from + p->columns[j + 2], *d = from + p->columns[j + 3];
        Run *to = (Run *)packed_column(p, j);
        for (int64_t k = 0; k < depth; k++) to[k * step] = (Run){a[k], b[k], c[k], d[k]};
    }
}

static void pack_by_rows(PackedBlock *p) {
    float *targets[BLOCK_COLUMNS / RUN];
    bool adjacent[BLOCK_COLUMNS / RUN];
    int runs = p->count / RUN;
    for (int r = 0; r < runs; r++) {
        const int64_t *at = p->columns + r * RUN;
        targets[r] = packed_column(p, r * RUN);
        adjacent[r] = at[1] == at[0] + 1 && at[2] == at[0] + 2 && at[3] == at[0] + 3;
    }
    for (int64_t k = 0, shift = 0; k < p->depth; k++, shift += p->width) {
        const LooseFloat *from = p->right + p->rows[k];
        for (int r = 0; r < runs; r++) {
            const int64_t *at = p->columns + r * RUN;
            float *to = targets[r] + shift;
            if (adjacent[r]) {
                memcpy(to, (const void *)(from + at[0]), RUN * sizeof *to);
            } else {
                to[0] = from[at[0]];
                to[1] = from[at[1]];
                to[2] = from[at[2]];
                to[3] = from[at[3]];
            }
        }
    }
}

static void pack_block(PackedBlock *p) {
    if (p->depth > 1 && p->rows[p->depth - 1] - p->rows[0] == p->depth - 1)
        pack_by_columns(p);
    else
        pack_by_rows(p);
}

/* A tile that the result's edge cuts is computed whole, aside. */
static void multiply_partly(Kernel kernel, Tile t, int64_t rows, int64_t columns) {
    float whole[TILE_ROWS][WIDEST_TILE] = {0}, *out = t.out;
    int64_t step = t.out_step;
    size_t size = (size_t)columns * sizeof *out;
    for (int64_t i = 0; !t.start && i < rows; i++) memcpy(whole[i], out + i * step, size);
    t.out = &whole[0][0];
    t.out_step = WIDEST_TILE;
    kernel.multiply(&t);
    for (int64_t i = 0; i < rows; i++) memcpy(out + i * step, whole[i], size);
}

static void multiply_strip(const Plan *plan, const GemmItem *item, const PackedBlock *p, int64_t row, int64_t column,
                           int64_t k) {
    const Gemm *g = plan->g;
    float start[TILE_ROWS];
    Tile t = {.left_step = g->left_depth_step, .depth = p->depth, .start = k ? NULL : start, .out_step = g->columns};
    int64_t rows = min_int(TILE_ROWS, g->rows - row);
    for (int i = 0; i < TILE_ROWS; i++) {
        int64_t at = row + min_int(i, rows - 1);
        t.left[i] = item->left + at * g->left_row_step + k * g->left_depth_step;
        start[i] = item->bias ? item->bias[at] : 0;
    }
    for (int j = 0; j < p->count; j += p->width) {
        int64_t columns = min_int(p->width, g->columns - column - j);
        t.panel = p->panels + j * p->depth;
        t.out = item->out + row * g->columns + column + j;
        if (rows == TILE_ROWS && columns == p->width)
            plan->kernel.multiply(&t);
        else
            multiply_partly(plan->kernel, t, rows, columns);
    }
}

static void multiply_block(const void *state, int64_t task, int worker) {
    (void)worker;
    const Plan *plan = state;
    const Gemm *g = plan->g;
    const GemmItem *item = &g->items[task / plan->row_blocks / plan->column_blocks];
    int64_t column = task / plan->row_blocks % plan->column_blocks * BLOCK_COLUMNS;
    int64_t first = task % plan->row_blocks * plan->block_rows, end = min_int(first + plan->block_rows, g->rows);
    PackedBlock p;
    p.right = item->right;
    p.width = plan->kernel.width;
    p.count = (int)(ceil_div(min_int(BLOCK_COLUMNS, g->columns - column), p.width) * p.width);
    for (int j = 0; j < p.count; j++) p.columns[j] = g->right_columns[min_int(column + j, g->columns - 1)];
    for (int64_t k = 0; k == 0 || k < g->depth; k += BLOCK_DEPTH) {
        p.rows = g->right_rows + k;
        p.depth = min_int(BLOCK_DEPTH, g->depth - k);
        pack_block(&p);
        for (int64_t row = first; row < end; row += TILE_ROWS) multiply_strip(plan, item, &p, row, column, k);
    }
}

void gemm_f32(const Gemm *g, const Runner *runner) {
    if (!g->count || !g->rows || !g->columns) return;
    double packed = (double)g->count * (double)g->columns * (double)g->depth;
    int threads = threads_for(runner ? runner->threads : 1, packed * (0.5 + (double)g->rows / 32));
    Plan plan = {
        .g = g, .kernel = runner ? fastest_kernel() : portable, .column_blocks = ceil_div(g->columns, BLOCK_COLUMNS)};
    /* Tasks that share columns each pack them, so rows are shared out only where columns are too few. */
    int64_t parts = min_int(ceil_div(4 * threads, g->count * plan.column_blocks), threads);
    plan.block_rows = ceil_div(ceil_div(g->rows, parts), TILE_ROWS) * TILE_ROWS;
    plan.row_blocks = ceil_div(g->rows, plan.block_rows);
    parallel_for(threads, g->count * plan.column_blocks * plan.row_blocks, multiply_block, &plan);
}

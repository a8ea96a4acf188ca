/* Weights that are stored as f16, behind a DEQUANTIZE that the runtime does once. */
#include "write/tflite/rules.h"

#include <math.h>

enum { FEWEST_ELEMENTS = 64, CHUNK_BYTES = 1 << 16 };

/* Other constants may be masks, grids and small numbers, which f16 would spoil. */
static bool takes_weights(const Node *n, int input) {
    Builtin builtin = builtin_of(n->op);
    if (builtin == TFL_GATHER) return input == 0;
    if (builtin == TFL_BATCH_MATMUL) return true;
    return input == 1 && (builtin == TFL_CONV_2D || builtin == TFL_DEPTHWISE_CONV_2D || builtin == TFL_TRANSPOSE_CONV ||
                          builtin == TFL_FULLY_CONNECTED);
}

static void find_overflow(Context *cx, void *found, Bytes chunk) {
    (void)cx;
    bool overflows = false;
    for (size_t i = 0; i < chunk.size; i += sizeof(float)) {
        float x;
        memcpy(&x, chunk.at + i, sizeof x);
        overflows |= (fabsf(x) >= 65520.0F) & (fabsf(x) < INFINITY);
    }
    *(bool *)found |= overflows;
}

static bool goes_as_f16(Job *job, Sink *checker, const Tensor *t) {
    if (t->dtype != F32 || tensor_count(t) < FEWEST_ELEMENTS) return false;
    if (job->options->weights != F16) return !job->options->weights && t->stored == F16 && !t->scale;
    bool *overflows = checker->state;
    *overflows = false;
    tensor_stream(checker, t);
    sink_flush(checker);
    if (*overflows) note_once(job, "weights beyond the range of float16 are kept in float32");
    return !*overflows;
}

void store_weights(Job *job) {
    bool overflows;
    Sink *checker = sink_new(job->cx, find_overflow, &overflows, CHUNK_BYTES);
    EACH_NODE_DEEP (n, job->model->graph) {
        for (int i = 0; i < n->in_count; i++) {
            Value *w = n->in[i], *elements = made_by(w, TFL_STORED) ? w->producer->in[0] : w;
            if (!takes_weights(n, i) || !is_constant(elements) || !goes_as_f16(job, checker, elements->tensor))
                continue;
            Builder b = job_builder(job, n->graph, n->origin);
            node_set_input(n, i, TFL(&b, DEQUANTIZE, type_of(w), TFL(&b, STORED, with_dtype(w, F16), elements)));
        }
    }
}

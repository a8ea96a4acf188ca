/* `--weights`: a weight is stored in another dtype, and cast back where it is used. */
#include "passes/quant/weights.h"

#include "aten/build_call.h"
#include "write/pnnx/rules.h"

static void store_as(Job *job, Node *first_user, Value *v, DType dtype) {
    Builder b = job_builder(job, job->model->graph, NULL);
    Tensor cast = tensor_cast(b.arena, v->tensor, dtype);
    Value *stored = constant_new(b.model, &cast, v->name);
    set_value_kind(stored, value_kind(v));
    Value *restored = CALL(&b, "to.dtype", stored, dtype_of(v));
    value_set_type(b.model, restored, tensor_type(dtype_of(v), rank_of(v), v->type->dims));
    node_place(restored->producer, first_user);
    replace_uses(v, restored);
}

void store_weights_as_asked(Job *job) {
    DType wanted = job->options->weights;
    EACH_NODE (n, job->model->graph) {
        for (int i = 0; wanted && i < n->in_count; i++) {
            Value *v = n->in[i];
            if (!is_constant(v) || dtype_of(v) < F16 || dtype_of(v) > F64 || dtype_of(v) == wanted) continue;
            if (tensor_count(v->tensor) >= FEWEST_WEIGHTS && (wanted != F16 || fits_f16(job, v->tensor)))
                store_as(job, n, v, wanted);
        }
    }
}

/* Which nodes an opset can spell, and ONNX Runtime runs. */
#include "write/onnx/objections.h"

#include "formats/onnx/source.h"
#include "write/onnx/onnx.h"
#include "write/onnx/runtime.h"

#include <ctype.h>

enum { DEEPEST_CALL = 64 };

static DTypes slot_dtypes(const Job *job, const Node *n, const Schema *schema, char slot, Standard standard) {
    if (standard != BY_RUNTIME) return schema_dtypes(schema, slot);
    return runtime_dtypes(n, schema, slot) & ~late_dtypes(job, schema, slot);
}

DTypes onnx_kernels(const Job *job, const Node *n, int input, Standard standard) {
    const Schema *schema = schema_for(n->op, onnx_opset(job));
    bool moved = !schema || (n->op == &op_Resize && input && onnx_opset(job) < 11);
    char slot = moved ? 0 : schema_slot(schema->inputs, input);
    return slot ? slot_dtypes(job, n, schema, slot, standard) : ~(DTypes)0;
}

/* An output whose type no input shares gets it from an attribute, which casts around the node would not change. */
static const char *unmade_output(Job *job, const Node *n, const Schema *schema, Standard standard) {
    for (int i = 0; i < n->out_count; i++) {
        char slot = schema_slot(schema->outputs, i);
        DType dtype = dtype_of(n->out[i]);
        bool shared = false;
        for (int k = 0; k < n->in_count && k < MAX_PARAMETERS; k++)
            shared |= n->in[k] && tolower(schema_slot(schema->inputs, k)) == tolower(slot);
        if (is_used(n->out[i]) && dtype && !shared && !(slot_dtypes(job, n, schema, slot, standard) & DTYPE_BIT(dtype)))
            return format(&job->model->scratch, "%s makes no %s at opset %d; try a later --opset", schema->name,
                          dtype_name(dtype), onnx_opset(job));
    }
    return NULL;
}

static const char *core_objection(Job *job, const Node *n, Standard standard) {
    Arena *scratch = &job->model->scratch;
    ArenaMark mark = arena_mark(scratch);
    Spelling spelling;
    const char *why = spell_node(scratch, n, onnx_opset(job), &spelling);
    if (!why && standard == BY_RUNTIME) why = runtime_objection(scratch, n, spelling.schema);
    if (!why && standard == BY_RUNTIME) why = release_objection(job, n);
    if (!why) why = unmade_output(job, n, spelling.schema, standard);
    if (!why) arena_rewind(scratch, mark);
    return why;
}

/* A standard op that has no core form passes only where both opsets give it the same schema. */
static const char *changed_op(Job *job, const Op *op) {
    if (!*op->domain && op->version > NEWEST_OPSET)
        return "its opset is newer than any that is known; export the model at an older opset";
    if (same_text(op->domain, "ai.onnx.ml") && !is_listed_op(op))
        return "ai.onnx.ml has no such op; the file may be damaged, so export it again";
    if (*op->domain && !job->profile.domains)
        return "it is no standard operator, and the device has only those; export the model without it";
    if (*op->domain || op->version == onnx_opset(job)) return NULL;
    const Schema *schema = schema_at(op->name, op->version);
    if (schema && schema == schema_at(op->name, onnx_opset(job))) return NULL;
    return format(&job->model->scratch, "%s cannot be taken from opset %d to %d; give --opset %d", op->name,
                  op->version, onnx_opset(job), op->version);
}

static const char *changed_within(Job *job, const Op *op, Map *seen, int depth) {
    const Function *function = function_of(job->model, op);
    if (!function) return changed_op(job, op);
    if (map_get_int(seen, (uintptr_t)function) || depth > DEEPEST_CALL) return NULL;
    *map_slot_int(seen, (uintptr_t)function) = job;
    const char *why = NULL;
    EACH_NODE_DEEP (n, function->body)
        if (!why) why = changed_within(job, n->op, seen, depth + 1);
    return why;
}

const char *onnx_objection(Job *job, const Node *n, Standard standard) {
    if (!is_foreign(n->op)) return core_objection(job, n, standard);
    if (!is_from_onnx(job->model)) return "it has no translation to ONNX";
    return changed_within(job, n->op, &(Map){&job->model->scratch}, 0);
}

#include "write/onnx/runtime.h"

/* Holds from opset `since` until the op's next row. */
typedef struct {
    const char *name;
    int since;
    DTypes dtypes[5]; /* in the order of its schema's */
} Kernel;

#include "write/onnx/kernel_table.inc"

int newest_loaded_opset(void) { return NEWEST_LOADED; }

static const Kernel *kernel_for(const Schema *schema) {
    int low = 0, high = COUNT_OF(KERNELS);
    while (low < high) {
        int middle = (low + high) / 2, order = strcmp(KERNELS[middle].name, schema->name);
        if (order < 0 || (order == 0 && KERNELS[middle].since <= schema->since))
            low = middle + 1;
        else
            high = middle;
    }
    return low && same_text(KERNELS[low - 1].name, schema->name) ? &KERNELS[low - 1] : NULL;
}

DTypes runtime_dtypes(const Node *n, const Schema *schema, char slot) {
    (void)n;
    const Kernel *kernel = kernel_for(schema);
    DTypes listed = kernel && slot ? kernel->dtypes[schema_type(slot)] : 0;
    if (schema->since > NEWEST_LOADED && !listed) listed = ~(DTypes)0;
    return listed & schema_dtypes(schema, slot);
}

const char *runtime_objection(Arena *a, const Node *n, const Schema *schema) {
    if (!runtime_dtypes(n, schema, 'a'))
        return format(a, "ONNX Runtime has no kernel for the %s of opset %d", schema->name, schema->since);
    return NULL;
}

const Rule onnx_tensor_rules[] = {{0}}, onnx_layer_rules[] = {{0}};

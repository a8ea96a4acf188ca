#include "formats/onnx/history.h"

#include "formats/onnx/history_table.inc"

/* The first row that comes after the op's form at that opset. */
static const Schema *row_after(const char *name, int opset) {
    int low = 0, high = COUNT_OF(SCHEMAS);
    while (low < high) {
        int middle = (low + high) / 2, order = compare_texts(SCHEMAS[middle].name, name);
        if (order < 0 || (order == 0 && SCHEMAS[middle].since <= opset))
            low = middle + 1;
        else
            high = middle;
    }
    return SCHEMAS + low;
}

const Schema *schema_at(const char *name, int opset) {
    const Schema *next = row_after(name, opset);
    return next != SCHEMAS && same_text(next[-1].name, name) && next[-1].outputs ? next - 1 : NULL;
}

bool schema_has_attribute(const Schema *s, const char *name) {
    size_t size = strlen(name);
    for (const char *space = strchr(s->attributes, ' '); space && space[1]; space = strchr(space + 1, ' '))
        if (starts_with(space + 1, name) && space[1 + size] == ' ') return true;
    return false;
}

char schema_slot(const char *slots, int index) {
    for (int i = 0; slots[i]; i++) {
        if (slots[i] == '*') return slots[i - 1];
        if (i == index) return slots[i];
    }
    return 0;
}

DTypes schema_dtypes(const Schema *s, char slot) { return slot ? s->dtypes[schema_type(slot)] : 0; }

int ir_version_for_opset(int opset) {
    int version = 3;
    for (int i = 0; i < COUNT_OF(IR_VERSIONS); i++)
        if (IR_VERSIONS[i].opset <= opset) version = IR_VERSIONS[i].version;
    return version;
}

/* What each opset of the default domain holds. `tools/onnx_tables.py` writes the table from onnx's own schemas. */
#pragma once

#include "base/dtype.h"

enum { OLDEST_OPSET = 7, NEWEST_OPSET = 29 };

/* An op's form, from opset `since` until its next schema. */
typedef struct {
    const char *name;
    int since;
    /* A letter for each, which names its type: `a` is the first of `dtypes`. A capital must be present. A final `*`
     * repeats the last one. `outputs` is null where the op was withdrawn. */
    const char *inputs, *outputs;
    const char *attributes; /* their names, with a space around each */
    DTypes dtypes[5];       /* of tensors, also within sequences and optionals */
} Schema;

/* The op's form at that opset. Null where it did not exist yet, or no longer did. */
const Schema *schema_at(const char *name, int opset);

bool schema_has_attribute(const Schema *s, const char *name);
/* `slots` is a schema's `inputs` or `outputs`. The letter at that index; 0 beyond the last. */
char schema_slot(const char *slots, int index);
static inline bool slot_is_required(char slot) { return slot >= 'A' && slot <= 'Z'; }
/* A letter's index among a schema's `dtypes`. */
static inline int schema_type(char slot) { return slot - (slot_is_required(slot) ? 'A' : 'a'); }
/* What the slot with that letter may hold; nothing for 0. */
DTypes schema_dtypes(const Schema *s, char slot);

/* The lowest IR version that goes with an opset. */
int ir_version_for_opset(int opset);

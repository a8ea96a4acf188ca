/* A core node as one ONNX node of a given opset. The graph stays as it is: axes that became an attribute, a renamed
 * mode and the like exist only in the spelling. What needs several nodes is left to the target's rules. */
#pragma once

#include "formats/onnx/history.h"
#include "ops/ops.h"

typedef struct {
    const Schema *schema;
    VEC(Value *) inputs; /* null where absent. A constant among them may be one that only this spelling has */
    VEC(Attr) attrs;     /* without those that have their default */
    int needed_outputs;  /* how many have to be named even where nobody uses them */
} Spelling;

/* The form that the op takes at that opset, perhaps under an older name. Null where there is none. */
const Schema *schema_for(const Op *op, int opset);

/* Returns why that opset has no node that means exactly the same, dtypes aside; else null. Allocates in `a`. */
const char *spell_node(Arena *a, const Node *n, int opset, Spelling *spelling);

/* The first opset whose Identity takes a value of this type. */
int identity_opset(const Type *type);

/* Whether a ceil-mode pool could have a last window that starts in the end padding, which opset 22 began to drop. */
bool may_drop_window(const Node *n);

/* One of a list attribute's items, or `otherwise` where the list is absent. */
static inline int64_t attr_item(const Node *n, const char *name, int64_t index, int64_t otherwise) {
    Ints items = attr_ints(n, name);
    return index < items.count ? items.at[index] : otherwise;
}

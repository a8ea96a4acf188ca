#include "ops/ops.h"

#define LIST_OP(name) &op_##name,
const Op *const core_ops[] = {CORE_OPS(LIST_OP) NULL};

const Op *find_op(const char *name) {
    for (const Op *const *op = core_ops; *op; op++)
        if ((*op)->name[0] == name[0] && same_text((*op)->name, name)) return *op;
    return NULL;
}

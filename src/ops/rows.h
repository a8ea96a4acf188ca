/* Finding an op's row in tables, in constant time. */
#pragma once

#include "ops/ops.h"

/* A row starts with its `const Op *`, and each table ends with a row that has none. The list of tables ends with null,
 * and has to be static: the model keeps an index under its address. Gives the first row for the node's op, or null. */
const void *find_op_row(const Node *n, const void *const *tables, size_t row_size);

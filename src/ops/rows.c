#include "ops/rows.h"

static const Op *op_of_row(const char *row) { return *(const Op *const *)row; }

/* Entry 0 stays empty, for the foreign ops. */
static const void **index_rows(Arena *a, const void *const *tables, size_t row_size) {
    const void **index = NEW(a, const void *, OP_ID_COUNT);
    for (; *tables; tables++) {
        for (const char *row = *tables; op_of_row(row); row += row_size) {
            int id = op_of_row(row)->id;
            if (id && !index[id]) index[id] = row;
        }
    }
    return index;
}

const void *find_op_row(const Node *n, const void *const *tables, size_t row_size) {
    Model *m = n->graph->model;
    const void **index = (const void **)map_get_int(&m->row_indexes, (uintptr_t)tables);
    if (!index) {
        index = index_rows(&m->cx->arena, tables, row_size);
        *map_slot_int(&m->row_indexes, (uintptr_t)tables) = (void *)index;
    }
    return index[n->op->id];
}

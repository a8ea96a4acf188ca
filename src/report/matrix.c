#include "report/matrix.h"

#include "aten/aten.h"
#include "ops/ops.h"

#include <stdlib.h>

static int by_name(const void *a, const void *b) {
    return strcmp((*(const Op *const *)a)->name, (*(const Op *const *)b)->name);
}

static void add_cell(Description *d, const char *column, bool native, const Op *op) {
    const char *support = native ? "native" : op->decompose ? "decomposed" : "no";
    text_add(&d->text, "  %-10s", support);
    json_put_text(&d->json, column, support);
}

static void end_line(Text *t) {
    while (t->size && t->at[t->size - 1] == ' ') t->size--;
    text_add(t, "\n");
}

static void add_core_ops(Description *d) {
    VEC(const Op *) ops = {0};
    for (const Op *const *op = core_ops; *op; op++) PUSH(d->text.arena, ops, *op);
    qsort((void *)ops.at, (size_t)ops.count, sizeof *ops.at, by_name);
    text_add(&d->text, "%-28s  %-10s", "op", "run");
    for (const Target *const *t = targets; *t; t++) text_add(&d->text, "  %-10s", (*t)->name);
    end_line(&d->text);
    json_open_object(&d->json, "ops");
    for (int64_t i = 0; i < ops.count; i++) {
        const Op *op = ops.at[i];
        text_add(&d->text, "%-28s", op->name);
        json_open_object(&d->json, op->name);
        add_cell(d, "run", op->eval != NULL, op);
        for (const Target *const *t = targets; *t; t++) add_cell(d, (*t)->name, (*t)->knows(op), op);
        end_line(&d->text);
        json_close(&d->json);
    }
    json_close(&d->json);
}

static void add_calls(Description *d) {
    Strings calls = lowered_calls(d->text.arena);
    text_add(&d->text, "\nPyTorch operators that are lowered to these:\n");
    for (int64_t i = 0; i < calls.count; i++) text_add(&d->text, "%s\n", calls.at[i]);
    put_strings(&d->json, "pytorch", calls);
}

Description support_matrix(Context *cx) {
    Description d = description_in(&cx->arena);
    add_core_ops(&d);
    add_calls(&d);
    return d;
}

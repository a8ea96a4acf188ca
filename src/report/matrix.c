#include "report/matrix.h"

#include "aten/aten.h"
#include "ops/ops.h"
#include "passes/evaluate/target.h"
#include "report/support.h"

#include <stdlib.h>

static int by_name(const void *a, const void *b) {
    return strcmp((*(const Op *const *)a)->name, (*(const Op *const *)b)->name);
}

static void end_line(Text *t) {
    while (t->size && t->at[t->size - 1] == ' ') t->size--;
    text_add(t, "\n");
}

typedef VEC(const Target *) Columns;

static void add_row(Context *cx, Description *d, Trials *trials, const Op *op, Columns columns) {
    static const char *const words[] = {
        [SUPPORT_NONE] = "no", [SUPPORT_DECOMPOSED] = "decomposed", [SUPPORT_NATIVE] = "native"};
    text_add(&d->text, "%-28s", op->name);
    json_open_object(&d->json, op->name);
    for (int64_t i = 0; i < columns.count; i++) {
        const char *word = words[measure_support(cx, trials, op, columns.at[i])];
        text_add(&d->text, "  %-10s", word);
        json_put_text(&d->json, columns.at[i]->name, word);
    }
    end_line(&d->text);
    json_close(&d->json);
}

static void add_core_ops(Context *cx, Description *d) {
    VEC(const Op *) ops = {0};
    for (const Op *const *op = core_ops; *op; op++)
        if (!((*op)->flags & OP_INTERNAL)) PUSH(&cx->arena, ops, *op);
    qsort((void *)ops.at, (size_t)ops.count, sizeof *ops.at, by_name);
    Columns columns = {0};
    PUSH(&cx->arena, columns, &eval_target);
    for (const Target *const *t = targets; *t; t++) PUSH(&cx->arena, columns, *t);

    text_add(&d->text, "%-28s", "op");
    for (int64_t i = 0; i < columns.count; i++) text_add(&d->text, "  %-10s", columns.at[i]->name);
    end_line(&d->text);
    Trials *trials = begin_trials(cx);
    json_open_object(&d->json, "ops");
    for (int64_t i = 0; i < ops.count && !failed(cx); i++) add_row(cx, d, trials, ops.at[i], columns);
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
    add_core_ops(cx, &d);
    add_calls(&d);
    return d;
}

/* What the tests of the core ops share: small graphs in the text form, each in a context of its own. */
#pragma once

#include "eval/executor.h"
#include "ir/text_form.h"
#include "ops/ops.h"

#include <cmocka.h>
#include <math.h>
#include <stdio.h>

/* `nodes` define `y`. An input's default is what the graph runs on. Null after an error. */
static inline Model *parse_case(Context *cx, const char *inputs, const char *nodes) {
    const char *text = format(&cx->arena, "symbol p in 1..8 graph(%s) { %s return y }", inputs, nodes);
    Model *m = model_new(cx);
    return parse_model(m, &(Scanner){.cx = cx, .start = text, .at = text}, find_op) ? m : NULL;
}

static inline const Tensor *run_case(Model *m) {
    Arena *a = &m->cx->arena;
    return execute(executor_new(m, 1, 0), NEW(a, const Tensor *, m->graph->in_count), a);
}

typedef struct {
    const char *inputs, *nodes, *expected;
} Case;

#define CASE(in, body, result) {.inputs = in, .nodes = body, .expected = result}
/* For a check that works out the expected result by itself. */
#define GRAPH(in, body) {.inputs = in, .nodes = body}

/* Returns what is wrong, or null. */
typedef const char *CheckCase(Context *cx, const Case *c);

typedef struct {
    CheckCase *check;
    const Case *c;
    const char *fault;
} Trial;

static inline void run_trial(Context *cx, void *state) {
    Trial *t = state;
    t->fault = t->check(cx, t->c);
}

/* Reports every case that fails, not only the first. */
static inline void check_cases(CheckCase *check, const Case *cases, int count) {
    int faults = 0;
    for (int i = 0; i < count; i++) {
        Context *cx = context_new();
        Trial t = {.check = check, .c = &cases[i], .fault = "out of memory"};
        guard(cx, run_trial, &t);
        if (t.fault) {
            print_error("(%s) %s\n    %s\n", cases[i].inputs, cases[i].nodes, t.fault);
            faults++;
        }
        context_free(cx);
    }
    assert_int_equal(faults, 0);
}

#define TABLE_TEST(name, check, ...)                                                                                   \
    static const Case name##_cases[] = {__VA_ARGS__};                                                                  \
    static void name(void **state) {                                                                                   \
        (void)state;                                                                                                   \
        check_cases(check, name##_cases, COUNT_OF(name##_cases));                                                      \
    }

/* Integers are exact. A float may be off by `relative` of itself, plus `absolute`. */
static inline const char *tensors_differ(Arena *a, const Tensor *got, const Tensor *want, double relative,
                                         double absolute) {
    if (got->dtype != want->dtype || !ints_equal(tensor_sizes(got), tensor_sizes(want)))
        return format(a, "the result is %s", type_text(a, (Type[]){tensor_type_of(got, &(Dims){0})}));
    const double *x = tensor_floats(a, got), *y = tensor_floats(a, want);
    for (int64_t i = 0; i < tensor_count(want); i++) {
        bool close = isfinite(y[i]) && fabs(x[i] - y[i]) <= relative * fabs(y[i]) + absolute;
        bool same = x[i] == y[i] || (isnan(x[i]) && isnan(y[i]));
        if (is_float(want->dtype) ? !close && !same : tensor_ints(a, got)[i] != tensor_ints(a, want)[i])
            return format(a, "element %d is %.9g, not %.9g", (int)i, x[i], y[i]);
    }
    return NULL;
}

/* The error has to hold the expected words, and blame the input. */
static inline const char *unless_failed_with(Context *cx, const char *words) {
    if (cx->status == BAD_INPUT && strstr(cx->message, words)) return NULL;
    return failed(cx) ? cx->message : "it is accepted";
}

/* Runs the simplifier on the cases in a file, and prints the file as it should be:
 *
 *     fires merge-transposes     (or `spares`: a comment may follow)
 *     graph(...) { ... }
 *     expect
 *     graph(...) { ... }
 *
 * The named rule must apply, or must not. For each case the text has to round-trip, the evaluator has to agree before
 * and after, and a rollback has to restore the graph. With `--rules` it lists the rules' ids instead. */
#include "eval/executor.h"
#include "ir/bindings.h"
#include "ir/text_form.h"
#include "ops/ops.h"
#include "passes/simplify/simplify.h"

#include <math.h>
#include <stdio.h>

enum { SYMBOL_SIZE = 3 };

static const char *printed(Model *m) {
    Text t = {.arena = &m->cx->arena};
    print_model(&t, m);
    return text_of(&t);
}

static Model *parsed(Context *cx, const char *text) {
    Model *m = model_new(cx);
    parse_model(m, &(Scanner){.cx = cx, .start = text, .at = text}, find_op);
    return m;
}

/* Each symbol gets another size. */
static Dim example_size(void *state, Dim symbol) {
    const Symbols *symbols = state;
    int64_t i = 0;
    while (i < symbols->named.count && symbols->named.at[i] != symbol.expr) i++;
    return dim_of(SYMBOL_SIZE + 2 * i);
}

static const Tensor *const *random_inputs(Model *m) {
    Arena *a = &m->cx->arena;
    const Tensor **in = NEW(a, const Tensor *, m->graph->in_count);
    for (int i = 0; i < m->graph->in_count; i++) {
        const Value *v = m->graph->in[i];
        int64_t sizes[MAX_RANK];
        for (int k = 0; k < rank_of(v); k++) sizes[k] = dim_substitute(dim_at(v, k), example_size, &m->symbols).value;
        int64_t count = checked_count((Ints){sizes, rank_of(v)});
        double *values = NEW(a, double, count);
        for (int64_t k = 0; k < count; k++) {
            double unit = (double)(hash_mix((uint64_t)i, (uint64_t)k) >> 11) * 0x1p-53;
            values[k] = is_float(dtype_of(v)) ? 8 * unit - 4 : floor(2 * unit);
        }
        Tensor t = tensor_from_floats(a, dtype_of(v), (Ints){sizes, rank_of(v)}, values);
        in[i] = COPY(a, Tensor, &t, 1);
    }
    return in;
}

static void compare(Context *cx, const Tensor *before, const Tensor *after) {
    if (before->dtype != after->dtype || !ints_equal(tensor_sizes(before), tensor_sizes(after))) {
        fail(cx, MISMATCH, "an output's type has changed");
        return;
    }
    const double *x = tensor_floats(&cx->arena, before), *y = tensor_floats(&cx->arena, after);
    for (int64_t i = 0; i < tensor_count(before); i++)
        if (x[i] != y[i] && !(fabs(x[i] - y[i]) <= 1e-4 * (1 + fabs(x[i]))))
            fail(cx, MISMATCH, "%g became %g", x[i], y[i]);
}

static void fail_on_note(void *state, const char *message) { fail(state, MISMATCH, "%s", message); }

static Job *simplified(Model *m) {
    Job *job = job_new(m, COPY(&m->cx->arena, Options, &DEFAULT_OPTIONS, 1), NULL);
    run_passes(job, PASSES(&simplify_pass));
    return job;
}

static const char *run_case(Context *cx, const char *text, const char *rule, bool fires) {
    Model *m = parsed(cx, text);
    if (failed(cx)) return "";
    const Tensor *const *in = random_inputs(m), *before = execute(executor_new(m, 1, 0), in, &cx->arena);
    const char *original = printed(m);
    Mark mark = edit_begin(m);
    simplified(m);
    edit_rollback(m, mark);
    if (!same_text(printed(m), original)) fail(cx, MISMATCH, "a rollback did not restore the graph");
    if ((counters_for(simplified(m), rule)->changes > 0) != fires)
        fail(cx, MISMATCH, fires ? "it did not apply" : "it applied");
    if (failed(cx)) return "";
    const Tensor *after = execute(executor_new(m, 1, 0), in, &cx->arena);
    for (int i = 0; i < m->graph->results->in_count && !failed(cx); i++) compare(cx, &before[i], &after[i]);
    const char *result = printed(m);
    Model *again = parsed(cx, result);
    if (!failed(cx) && !same_text(printed(again), result)) fail(cx, MISMATCH, "its text does not round-trip");
    return result;
}

static const char *next_case(const char *text) {
    const char *fires = strstr(text, "\nfires "), *spares = strstr(text, "\nspares ");
    return !fires || (spares && spares < fires) ? spares : fires;
}

static void run_file(Context *cx, void *path) {
    const Mapping *file = map_file(cx, path);
    const char *text = file ? arena_text(&cx->arena, file->bytes) : "", *at = next_case(text);
    cx->listener = (Listener){.note = fail_on_note, .state = cx};
    printf("%.*s", at ? (int)(at - text) : 0, text);
    for (; at && !failed(cx); at = next_case(at + 1)) {
        const char *next = next_case(at + 1), *end = strstr(at, "\nexpect\n");
        if (!end || (next && next < end)) end = next ? next - 1 : at + strlen(at) - 1;
        const char *id = strchr(at, ' ') + 1, *rule = format(&cx->arena, "%.*s", (int)strcspn(id, " \n"), id);
        const char *result = run_case(cx, strchr(at + 1, '\n'), rule, at[1] == 'f');
        printf("%.*s\nexpect\n%s", (int)(end - at), at, result);
        blame(cx, "%.*s", (int)(end - at), at);
    }
}

static void list_rules(Context *cx, void *state) {
    (void)state;
    const Job *job = simplified(parsed(cx, "graph(x: f32[]) { return x }"));
    for (int64_t i = 0; i < job->counters.count; i++)
        if (job->counters.at[i]->is_rule) puts(job->counters.at[i]->id);
}

int main(int count, char **words) {
    Context *cx = count == 2 ? context_new() : NULL;
    if (!cx) return BAD_USAGE;
    Status status = guard(cx, same_text(words[1], "--rules") ? list_rules : run_file, words[1]);
    if (status) (void)fprintf(stderr, "%s\n", cx->message);
    context_free(cx);
    return (int)status;
}

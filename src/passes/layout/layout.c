#include "passes/layout/layout.h"

#include "passes/layout/problem.h"
#include "passes/simplify/simplify.h"

static int64_t count_transposes(const Graph *g) {
    int64_t count = 0;
    EACH_NODE_DEEP (n, g) count += n->op == &op_Transpose;
    return count;
}

static bool has_work(const Job *job) { return job->options->layout_seed || count_transposes(job->model->graph); }

/* The source's order is always right, so a size that cannot be computed only takes the pass back. */
static void solve(Job *job, bool only_removes) {
    Model *m = job->model;
    uint64_t seed = job->options->layout_seed;
    int64_t before = count_transposes(m->graph);
    Layout l = {.job = job, .arena = {.cx = job->cx}, .only_removes = only_removes};
    Mark mark = edit_begin(m);
    state_problem(&l);
    if (seed)
        choose_random_labels(&l, seed);
    else
        choose_labels(&l);
    apply_labels(&l);
    arena_free(&l.arena);
    if (failed(job->cx) || (only_removes && !seed && count_transposes(m->graph) >= before)) {
        edit_rollback(m, mark);
        forgive(job->cx, STATUS_BIT(UNSUPPORTED));
        return;
    }
    edit_commit(m, mark);
    clean_up(job);
}

static void move_fewest_bytes(Job *job) { solve(job, false); }
static void remove_transposes(Job *job) { solve(job, true); }

const Pass layout_pass = {.id = "layout", .level = 1, .applies = has_work, .run = move_fewest_bytes};
const Pass remove_transposes_pass = {
    .id = "remove-transposes", .level = 1, .applies = has_work, .run = remove_transposes};

#include "passes/exact/forms.h"

#include "passes/target.h"

unsigned unmet_looks(const Builder *b, const Node *n) {
    const Job *job = job_of(b);
    unsigned looks = 0;
    for (int i = 0; !is_foreign(n->op) && i < n->out_count; i++) looks |= n->out[i]->looks;
    return looks ? looks & job->target->short_cuts(job, n->op) : 0;
}

static bool has_looks(const Graph *g, unsigned looks) {
    EACH_NODE_DEEP (n, g)
        if (n->out_count && n->out[0]->looks & looks) return true;
    return false;
}

/* The second kind of form also serves the parts of the first. */
static void use_exact_forms(Job *job) {
    Model *m = job->model;
    find_looks(m);
    if (has_looks(m->graph, ALL_LOOKS) && run_rules(job, RULE_TABLES(digit_rules))) find_looks(m);
    if (has_looks(m->graph, LOOK_NON_FINITE)) run_rules(job, RULE_TABLES(non_finite_rules));
}

const Pass exact_forms_pass = {
    .id = "use-exact-forms", .run = use_exact_forms, .rules = RULE_TABLES(digit_rules, non_finite_rules)};

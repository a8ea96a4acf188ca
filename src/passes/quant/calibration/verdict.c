#include "passes/quant/calibration/verdict.h"

#include <math.h>

enum { MOST_NAMED = 6 };

static const double DEFAULT_GOAL = 0.99;

double accuracy_goal(const Job *job) { return job->options->accuracy ? *job->options->accuracy : DEFAULT_GOAL; }

int64_t worst_part(const References *r, const double *losses) {
    int64_t worst = r->parts.count - 1;
    for (int64_t i = 0; i < r->parts.count; i++)
        if (losses[i] > losses[worst]) worst = i;
    return worst;
}

/* Rounded down, so that `--accuracy` with this figure accepts the result. */
static double shown_cosine(double loss) { return floor((1 - loss) * 1e4) / 1e4; }

static const char *plural(int64_t count) { return count == 1 ? "" : "s"; }

static int64_t samples_aside(const Calibration *c) { return c->samples.count - c->learning.count; }

static const char *samples_text(const Calibration *c) {
    int64_t count = c->checking.count;
    return format(&c->job->cx->arena, "%d sample%s%s", (int)count, plural(count),
                  samples_aside(c) ? " set aside" : " (too few to set any aside)");
}

/* Each of the source's nodes is named once. */
static Strings kept_nodes(const Calibration *c, const Role *first_roles) {
    Arena *a = &c->job->cx->arena;
    Strings names = {0};
    const Origin *last = NULL;
    EACH_NODE (n, c->graph) {
        if (n->id >= c->node_ids || !c->kept[n->id] || !first_roles[n->id] || n->origin == last) continue;
        last = n->origin;
        const char *name = last->name && *last->name ? last->name : n->op->name;
        PUSH(a, names,
             last->module && *last->module ? format(a, "%s in %s", name, last->module) : format(a, "%s", name));
    }
    return names;
}

static void remark_on_kept(Job *job, const Calibrated *result) {
    Text list = {.arena = &job->cx->arena};
    int64_t count = result->kept.count;
    for (int64_t i = 0; i < min_int(count, MOST_NAMED); i++) text_add(&list, "%s%s", i ? ", " : "", result->kept.at[i]);
    if (count > MOST_NAMED) text_add(&list, " and %d more", (int)(count - MOST_NAMED));
    if (count) remark(job, "kept in float, to reach a cosine of %g: %s", result->goal, text_of(&list));
}

void tell_result(Calibration *c, const References *r, const double *losses, const Role *first_roles) {
    int64_t layers = count_layers(c);
    Job *job = c->job;
    Calibrated *result = NEW(&job->cx->arena, Calibrated, 1);
    *result = (Calibrated){.goal = accuracy_goal(job),
                           .layers = layers,
                           .samples_aside = samples_aside(c),
                           .kept = kept_nodes(c, first_roles)};
    job->calibrated = result;
    remark(job, "%d layer%s quantized", (int)layers, plural(layers));
    remark_on_kept(job, result);
    int64_t worst = worst_part(r, losses);
    for (int64_t i = 0; i < r->parts.count; i++) {
        Closeness m = {.name = r->parts.at[i].name, .cosine = shown_cosine(losses[i])};
        PUSH(&job->cx->arena, result->measures, m);
        if (r->parts.count <= MOST_NAMED || i == worst)
            remark(job, "cosine to float on %s: %.4f for %s%s", samples_text(c), m.cosine, m.name,
                   r->parts.count > MOST_NAMED ? ", and no less for any other" : "");
    }
}

/* What the port's own grid does to a part of the float model's output. */
static double loss_on_port(Calibration *c, const Part *part) {
    Grid g = c->grids[part->probe->node->in[part->probe->input]->id];
    Tally tally = {0};
    for (int64_t turn = 0; turn < c->checking.count && g.dtype; turn++) {
        Arena a = {.cx = c->job->cx};
        Quantized q = quantized_on(&a, &part->probe->wanted[turn], g);
        Tensor rounded = tensor_new(&a, F32, tensor_sizes(&q.integers));
        float *at = tensor_buffer(&rounded);
        tensor_read(&a, &q.integers, F32, at);
        for (int64_t i = 0, count = tensor_count(&rounded); i < count; i++) at[i] = (at[i] - (float)g.zero) * g.scale;
        tally_part(a.cx, part, turn, &rounded, &tally);
        arena_free(&a);
    }
    return loss_of(&tally);
}

/* The option that puts the inputs of the output's concatenation in its place. Null where they have no names. */
static const char *splitting_option(Calibration *c, int output) {
    Text names = {.arena = &c->job->cx->arena};
    Values outputs = graph_outputs(c->graph);
    const Node *join = producer(before_moves(outputs.at[output]), &op_Concat);
    for (int i = 0; join && i < outputs.count; i++) {
        Values ends = i == output ? inputs_of(join) : (Values){&outputs.at[i], 1};
        for (int k = 0; k < ends.count; k++) {
            if (!ends.at[k]->name) return NULL;
            text_add(&names, "%s%s", names.size ? "," : "--cut-outputs ", ends.at[k]->name);
        }
    }
    return join ? text_of(&names) : NULL;
}

static bool refuse_uneven_port(Calibration *c, const Part *part) {
    double loss = part->indices && is_results(part->probe->node) ? loss_on_port(c, part) : 0;
    if (loss <= 1 - accuracy_goal(c->job)) return false;
    const char *option = splitting_option(c, part->probe->input);
    refuse_model(c->job,
                 "the parts of an output cannot share the one scale of a quantized port, which leaves a cosine of %.4f "
                 "for %s; make each part an output, with %s, or leave the ports in float",
                 shown_cosine(loss), part->name, option ? option : "--cut-outputs or in the model");
    return true;
}

void refuse_result(Calibration *c, const References *r, const double *losses) {
    bool has_ports = has_integer_ports(c->job), is_uneven = false;
    for (int64_t i = 0; i < r->parts.count && has_ports; i++) is_uneven |= refuse_uneven_port(c, &r->parts.at[i]);
    int64_t worst = worst_part(r, losses);
    if (!is_uneven)
        refuse_model(c->job,
                     "%s, the cosine to float on %s is %.4f for %s, and the goal is %g; give --accuracy %.4f to accept "
                     "that, or %s",
                     has_ports ? "with quantized ports, which allow no float" : "with any layer quantized",
                     samples_text(c), shown_cosine(losses[worst]), r->parts.at[worst].name, accuracy_goal(c->job),
                     shown_cosine(losses[worst]),
                     has_ports ? "leave the ports in float, so that sensitive layers can be too"
                               : "give --weights int8 in place of --quantize");
    fail_on_refusals(c->job);
}

#include "report/inspect.h"

#include "bundle/target.h"
#include "ir/bindings.h"
#include "report/describe_bundle.h"

#include <inttypes.h>
#include <stdlib.h>

enum { LISTED_REFUSALS = 5 };

typedef struct {
    const Options *options;
    const char *path;
    Description d, placement;
} Inspection;

typedef struct {
    const char *name;
    int64_t count;
} Tally;

static int by_count(const void *a, const void *b) {
    const Tally *x = *(const Tally *const *)a, *y = *(const Tally *const *)b;
    return x->count != y->count ? (x->count < y->count ? 1 : -1) : strcmp(x->name, y->name);
}

static void describe_ops(Description *d, const Model *source) {
    Arena *a = d->text.arena;
    Map by_name = {.arena = a};
    VEC(Tally *) tallies = {0};
    EACH_NODE_DEEP (n, source->graph) {
        const char *name = op_full_name(a, n->op);
        Tally **tally = (Tally **)map_slot(&by_name, bytes_of(name));
        if (!*tally) PUSH(a, tallies, *tally = COPY(a, Tally, &(Tally){name}, 1));
        (*tally)->count++;
    }
    if (tallies.count) qsort((void *)tallies.at, (size_t)tallies.count, sizeof *tallies.at, by_count);
    text_add(&d->text, "%" PRId64 " nodes\n", count_nodes(source->graph));
    text_add(&d->json, ", \"nodes\": %" PRId64 ", \"ops\": {", count_nodes(source->graph));
    for (int64_t i = 0; i < tallies.count; i++) {
        text_add(&d->text, "  %6" PRId64 "  %s\n", tallies.at[i]->count, shown_name(a, tallies.at[i]->name));
        text_add(&d->json, "%s%s: %" PRId64, i ? ", " : "", quoted(a, tallies.at[i]->name), tallies.at[i]->count);
    }
    text_add(&d->json, "}");
}

/* Of the tensors that have a name in the file, each once. */
static void describe_parameters(Description *d, const Model *source) {
    Arena *a = d->text.arena;
    Map seen = {.arena = a};
    double count = 0, bytes = 0;
    EACH_NODE_DEEP (n, source->graph) {
        for (int i = 0; i < n->in_count; i++) {
            const Value *v = n->in[i];
            if (!is_constant(v) || !v->name || map_get_int(&seen, (uint64_t)v->id)) continue;
            *map_slot_int(&seen, (uint64_t)v->id) = d;
            count += (double)tensor_count(v->tensor), bytes += (double)tensor_file_size(v->tensor);
        }
    }
    text_add(&d->text, "parameters  %s (%s)\n", amount_text(a, count, ""), amount_text(a, bytes, "B"));
    text_add(&d->json, ", \"parameters\": %.0f, \"parameter_bytes\": %.0f", count, bytes);
}

/* Bodies are left out, since how often they run is not known. */
static void describe_flops(Description *d, const Model *m) {
    Arena *a = d->text.arena;
    Dim total = dim_of(0);
    EACH_NODE (n, m->graph) {
        if (n->op->flops)
            total = dim_add(total, n->op->flops(n));
        else if (n->op->flags & OP_POINTWISE && is_float(dtype_of(n->out[0])))
            total = dim_add(total, count_of(n->out[0]));
    }
    bool known = !dim_is_anonymous(total) && !dim_is_unknown(total);
    const char *text = dim_text(a, total);
    text_add(&d->text, "FLOPs       %s\n",
             dim_is_static(total) ? amount_text(a, (double)total.value, "")
             : known              ? text
                                  : "depend on sizes");
    text_add(&d->json, ", \"flops\": %s", dim_is_static(total) ? text : known ? quoted(a, text) : "null");
}

typedef struct {
    const Inspection *inspection;
    const Target *target;
    Description placement; /* of a bundle's nodes */
} Trial;

static void try_target(Context *cx, void *state) {
    Trial *t = state;
    Job *job = prepare_model(cx, t->inspection->path, t->inspection->options, t->target);
    if (!check_legal(job) || t->target != &nnf_target) return;
    const Bundle *bundle = plan_bundle(job);
    t->placement = description_in(&cx->arena);
    if (!failed(cx)) describe_bundle(&t->placement, bundle);
}

static void free_context(void *state) { context_free(*(Context **)state); }

static void add_first_lines(Text *t, const char *lines) {
    for (int shown = 0; *lines; shown++) {
        size_t size = strcspn(lines + 1, "\n") + 1;
        text_add(t, "\n  %.*s", shown < LISTED_REFUSALS ? (int)size - 1 : 5,
                 shown < LISTED_REFUSALS ? lines + 1 : "  ...");
        lines = shown < LISTED_REFUSALS ? lines + size : "";
    }
}

/* Each target is tried on a context of its own, whose notes nobody hears. */
static void describe_target(Context *cx, Inspection *in, const Target *target) {
    Context **trial = (Context **)on_free(cx, sizeof *trial, free_context);
    if (!(*trial = context_new())) out_of_memory(cx);
    Trial t = {in, target};
    (*trial)->interrupted = cx->interrupted;
    bool takes = guard(*trial, try_target, &t) == STATUS_OK;
    leave_if_interrupted(cx);
    if (target == &nnf_target && (*trial)->status == BAD_USAGE) fail(cx, BAD_USAGE, "%s", (*trial)->message);
    const char *details = !takes && (*trial)->details ? (*trial)->details : "";
    const char *reason = format(&cx->arena, "%s%s", (*trial)->message, details);
    text_add(&in->d.text, "  %-7s %s%s", target->name,
             takes ? "yes" : "no: ", takes ? "" : shown_name(&cx->arena, (*trial)->message));
    add_first_lines(&in->d.text, details);
    text_add(&in->d.text, "\n");
    text_add(&in->d.json, "%s\"%s\": {\"supported\": %s, \"reason\": %s}", target == targets[0] ? "" : ", ",
             target->name, takes ? "true" : "false", takes ? "null" : quoted(&cx->arena, reason));
    if (takes && t.placement.json.size) {
        text_add(&in->placement.text, "as a bundle: %s", text_of(&t.placement.text));
        text_add(&in->placement.json, ", %s", text_of(&t.placement.json));
    }
    context_free(*trial);
    *trial = NULL;
}

static void describe_stored_bundle(Context *cx, Inspection *in, const Mapping *file) {
    const Bundle *bundle = read_bundle(cx, file);
    if (!bundle) return;
    Description *d = &in->d;
    text_add(&d->text, "%s: nnf, version %d.%d\n", in->path, BUNDLE_MAJOR_VERSION, bundle->minor_version);
    text_add(&d->json, "{\"format\": \"nnf\", \"version\": [%d, %d], ", BUNDLE_MAJOR_VERSION, bundle->minor_version);
    describe_ports(d, bundle->model);
    describe_sizes(d, bundle->model);
    text_add(&d->json, ", ");
    describe_bundle(d, bundle);
    text_add(&d->json, "}");
}

static void describe_source(Context *cx, Inspection *in) {
    Description *d = &in->d, source_facts = description_in(&cx->arena);
    Model *m = read_model(cx, in->path, in->options);
    if (!m) return;
    describe_ops(&source_facts, m);
    describe_parameters(&source_facts, m);
    Options options = *in->options;
    options.level = (int)min_int(options.level, 1);
    start_job(m, &options, NULL);
    if (failed(cx)) return;
    text_add(&d->text, m->opset ? "%s: %s, opset %d\n" : "%s: %s\n", in->path, m->format, m->opset);
    text_add(&d->json, m->opset ? "{\"format\": \"%s\", \"opset\": %d, " : "{\"format\": \"%s\", ", m->format,
             m->opset);
    describe_ports(d, m);
    describe_sizes(d, m);
    text_add(&d->text, "%s", text_of(&source_facts.text));
    text_add(&d->json, "%s", text_of(&source_facts.json));
    describe_flops(d, m);
    text_add(&d->text, "targets\n");
    text_add(&d->json, ", \"targets\": {");
    for (const Target *const *target = targets; *target; target++) describe_target(cx, in, *target);
    text_add(&d->text, "%s", text_of(&in->placement.text));
    text_add(&d->json, "}%s}", text_of(&in->placement.json));
}

Description inspect_model(Context *cx, const char *path, const Options *options) {
    Description empty = description_in(&cx->arena);
    Inspection in = {.options = options, .path = path, .d = empty, .placement = empty};
    const Mapping *file = map_file(cx, path);
    if (!file) return empty;
    if (is_bundle(file))
        describe_stored_bundle(cx, &in, file);
    else
        describe_source(cx, &in);
    return in.d;
}

/* Editing the ports, and the steps that are only that: names, state, written inputs and bf16. */
#include "passes/ports/ports.h"

#include "ops/compose.h"
#include "passes/target.h"

#include <inttypes.h>

static PortItems load_side(Arena *a, const Port *ports, Values values) {
    PortItems items = {0};
    for (int i = 0; i < values.count; i++)
        PUSH(a, items, (PortItem){.port = ports[i], .value = values.at[i], .old_index = i});
    return items;
}

Ports load_ports(Job *job) {
    Model *m = job->model;
    return (Ports){.job = job,
                   .builder = job_builder(job, m->graph, NULL),
                   .inputs = load_side(&m->arena, m->inputs, graph_inputs(m->graph)),
                   .outputs = load_side(&m->arena, m->outputs, graph_outputs(m->graph))};
}

/* `moved` takes each item's new index, plus one, by its old one. */
static Values store_side(Arena *a, PortItems items, Port *ports, int *moved) {
    Value **values = NEW(a, Value *, items.count);
    int count = 0;
    for (int plain = 1; plain >= 0; plain--) {
        for (int64_t i = 0; i < items.count; i++) {
            const PortItem *item = &items.at[i];
            if (!item->value || (item->port.role == PORT_PLAIN) != plain) continue;
            ports[count] = item->port;
            values[count++] = item->value;
            if (moved && item->old_index >= 0) moved[item->old_index] = count;
        }
    }
    return (Values){values, count};
}

void store_ports(Ports *p) {
    Model *m = p->job->model;
    if (failed(m->cx)) return;
    Port *inputs = NEW(&m->arena, Port, p->inputs.count), *outputs = NEW(&m->arena, Port, p->outputs.count);
    int *moved = NEW(&m->arena, int, m->graph->in_count);
    Values in = store_side(&m->arena, p->inputs, inputs, moved);
    for (int64_t i = 0; i < p->outputs.count; i++) {
        PortItem *item = &p->outputs.at[i];
        if (item->port.role != PORT_PLAIN && (item->port.input = moved[item->port.input] - 1) < 0) item->value = NULL;
    }
    graph_set_outputs(m->graph, store_side(&m->arena, p->outputs, outputs, NULL));
    graph_set_inputs(m->graph, in);
    model_set_ports(m, inputs, outputs);
}

Value *swap_input(Ports *p, PortItem *item, Type type) {
    return item->value = graph_add_input(p->builder.graph, type, item->value->name);
}

void redefine(Ports *p, Value *old, Value *with) {
    if (failed(p->job->cx)) return;
    node_place(with->producer, p->builder.graph->results->next);
    replace_uses(old, with);
    for (int64_t i = 0; i < p->outputs.count; i++)
        if (p->outputs.at[i].value == old) p->outputs.at[i].value = with;
}

void unknown_name(Job *job, const char *option, const char *kind, const char *typed, Strings names) {
    const char *nearest = nearest_names(&job->cx->arena, typed, names.at, names.count);
    fail(job->cx, BAD_USAGE, "%s: the model has no %s '%s'%s%s", option, kind, typed,
         *nearest ? "; the nearest are " : "", nearest);
}

/* The length of `name` where `typed` starts with it and a separator; else 0. */
static size_t match_name(const char *typed, const char *name) {
    size_t size = name ? strlen(name) : 0;
    if (!size || !starts_with(typed, name)) return 0;
    size += strspn(typed + size, " ");
    return typed[size] == '=' || (typed[size] == ':' && !strchr(typed + size, '=')) ? size + 1 : 0;
}

const char *value_for_port(const char *typed, const char *name) {
    size_t size = match_name(typed, name);
    return size ? typed + size : NULL;
}

PortItem *named_input(Ports *p, const char *option, const char *typed, const char **value) {
    Arena *a = &p->job->cx->arena;
    PortItem *best = NULL, *only = NULL;
    size_t longest = 0, plain = 0;
    Strings names = {0};
    for (int64_t i = 0; i < 2 * p->inputs.count; i++) {
        PortItem *item = &p->inputs.at[i % p->inputs.count];
        if (!item->value) continue;
        size_t size = match_name(typed, i < p->inputs.count ? item->port.name : item->value->name);
        if (size > longest) {
            best = item;
            longest = size;
        }
        if (i < p->inputs.count) PUSH(a, names, item->port.name);
        if (i < p->inputs.count && item->port.role == PORT_PLAIN) {
            only = item;
            plain++;
        }
    }
    const char *equals = strrchr(typed, '=');
    *value = typed + longest + strspn(typed + longest, " ");
    if (best || (!equals && plain == 1)) return best ? best : only;
    if (equals)
        unknown_name(p->job, option, "input", arena_text(a, (Bytes){(const uint8_t *)typed, equals - typed}), names);
    fail(p->job->cx, BAD_USAGE, "%s: '%s' names no input; write NAME=VALUE, with a name such as %s", option, typed,
         nearest_names(a, typed, names.at, names.count));
    return NULL;
}

static void rename_side(Job *job, const char *side, PortItems items, Strings names) {
    if (names.count > items.count)
        fail(job->cx, BAD_USAGE, "--%s-names has %" PRId64 " names, but the model has %" PRId64 " %ss", side,
             names.count, items.count, side);
    for (int64_t i = 0; i < min_int(names.count, items.count); i++) items.at[i].port.name = names.at[i];
}

static void check_new_names(Ports *p, PortItems items, Strings names) {
    for (int64_t i = 0; i < min_int(names.count, items.count); i++) {
        for (int64_t k = 0; k < p->inputs.count + p->outputs.count; k++) {
            const PortItem *other = k < p->inputs.count ? &p->inputs.at[k] : &p->outputs.at[k - p->inputs.count];
            if (other != &items.at[i] && same_text(other->port.name, names.at[i]))
                fail(p->job->cx, BAD_USAGE, "two ports would be named '%s'", names.at[i]);
        }
    }
}

static void rename_ports(Job *job) {
    Ports p = load_ports(job);
    rename_side(job, "input", p.inputs, job->options->input_names);
    rename_side(job, "output", p.outputs, job->options->output_names);
    check_new_names(&p, p.inputs, job->options->input_names);
    check_new_names(&p, p.outputs, job->options->output_names);
    store_ports(&p);
}

/* Another input whose elements, and not only its sizes, reach `written`; else -1. */
static int other_source(Job *job, const Value *written, int own) {
    Model *m = job->model;
    bool *needed = NEW(&m->arena, bool, m->value_ids);
    needed[written->id] = true;
    for (const Node *n = m->graph->results->prev; !is_results(n); n = n->prev)
        if (n->op != &op_Shape) pass_need_on(&m->arena, n, needed);
    for (int i = 0; i < m->graph->in_count; i++)
        if (i != own && needed[m->graph->in[i]->id] && m->inputs[i].role == PORT_PLAIN) return i;
    return -1;
}

/* What comes from another input is put there to be read in the next call, as in a cache. */
static void drop_written_inputs(Ports *p) {
    for (int64_t i = 0; i < p->outputs.count; i++) {
        PortItem *item = &p->outputs.at[i];
        if (item->port.role != PORT_WRITTEN) continue;
        const char *name = p->inputs.at[item->port.input].port.name;
        int other = other_source(p->job, item->value, item->port.input);
        if (other >= 0)
            refuse_model(p->job,
                         "the model writes what it gets from '%s' to its input '%s', which %s cannot hand back; "
                         "--state io adds an output for it",
                         p->inputs.at[other].port.name, name, p->job->target->name);
        else
            note(p->job->cx,
                 "the model writes to its input '%s'; the outputs are right, but the caller's array stays as it was",
                 name);
        item->value = NULL;
    }
}

static void expose_state(Ports *p) {
    for (int64_t i = 0; i < p->outputs.count; i++) {
        Port *port = &p->outputs.at[i].port;
        if (port->role == PORT_PLAIN) continue;
        port->was_written = port->role == PORT_WRITTEN;
        port->role = PORT_PLAIN;
        if (same_text(port->name, p->inputs.at[port->input].port.name))
            port->name = format(&p->job->cx->arena, "%s_next", port->name);
    }
    for (int64_t i = 0; i < p->inputs.count; i++) {
        Port *port = &p->inputs.at[i].port;
        if (port->role != PORT_STATE) continue;
        port->role = PORT_PLAIN;
        port->first_value = port->initial;
        port->initial = NULL;
    }
}

static void settle_writes(Job *job) {
    Ports p = load_ports(job);
    if (job->options->state_io) expose_state(&p);
    if (job->target && !job->target->writes_inputs) drop_written_inputs(&p);
    store_ports(&p);
}

/* Exporters that list every weight as an input mean them as constants, so one note serves for all. */
static void freeze_defaults(Job *job) {
    Ports p = load_ports(job);
    const char *first = NULL;
    for (int64_t i = 0; i < p.inputs.count; i++) {
        PortItem *item = &p.inputs.at[i];
        if (item->port.role != PORT_PLAIN || !item->port.initial) continue;
        redefine(&p, item->value, constant_new(job->model, item->port.initial, item->port.name));
        item->value = NULL;
        if (!first) first = item->port.name;
    }
    if (!first) return;
    note(job->cx, "inputs that have a default, such as '%s', become constants", first);
    store_ports(&p);
    infer_everything(job, job->model->graph);
}

/* Ports of one dtype that the runtime or the device has only in another. */
typedef struct {
    DType from, to;
    const char *from_name, *to_name;
} Retyping;

static bool retypes(Ports *p, PortItem *item, Retyping how) {
    if (dtype_of(item->value) != how.from || !type_is_tensor(item->value->type)) return false;
    note_once(p->job, "the %s port '%s' becomes %s", how.from_name, item->port.name, how.to_name);
    item->port.source_dtype = how.from;
    return true;
}

static const Tensor *retyped(Arena *a, const Tensor *t, DType dtype) {
    Tensor *view = t ? NEW(a, Tensor, 1) : NULL;
    if (view) *view = tensor_cast(a, t, dtype);
    return view;
}

static void retype_ports(Job *job, Retyping how) {
    Ports p = load_ports(job);
    for (PortItem *item = p.inputs.at; item < p.inputs.at + p.inputs.count; item++) {
        Value *old = item->value;
        if (!retypes(&p, item, how)) continue;
        Value *input = swap_input(&p, item, tensor_type(how.to, rank_of(old), old->type->dims));
        if (old->elements) value_set_elements(job->model, input, old->elements);
        redefine(&p, old, cast_to(&p.builder, input, how.from));
        item->port.initial = retyped(p.builder.arena, item->port.initial, how.to);
        item->port.first_value = retyped(p.builder.arena, item->port.first_value, how.to);
    }
    for (PortItem *item = p.outputs.at; item < p.outputs.at + p.outputs.count; item++)
        if (retypes(&p, item, how)) item->value = cast_to(&p.builder, item->value, how.to);
    store_ports(&p);
}

static void widen_bf16_ports(Job *job) {
    retype_ports(job, (Retyping){.from = BF16, .to = F32, .from_name = "bf16", .to_name = "float32"});
}

static void narrow_int64_ports(Job *job) {
    retype_ports(job, (Retyping){.from = I64, .to = I32, .from_name = "int64", .to_name = "int32"});
}

static bool cuts(const Job *job) { return job->options->cut_inputs.count || job->options->cut_outputs.count; }
static bool renames(const Job *job) { return job->options->input_names.count || job->options->output_names.count; }
static bool fixes_shapes(const Job *job) { return job->options->input_shapes.count; }
static bool overwrites_sizes(const Job *job) { return job->options->overwrites_sizes; }
static bool fixes_inputs(const Job *job) { return job->options->fixed_inputs.count; }
static bool lacks_defaults(const Job *job) { return job->target && !job->target->keeps_defaults; }
static bool lacks_bf16(const Job *job) { return job->target && !job->target->takes_bf16; }
static bool lacks_int64(const Job *job) { return job->profile.lacks_int64; }
static bool takes_images(const Job *job) { return job->options->images.count; }
static bool moves_channels(const Job *job) { return job->options->channels_last.count; }
static bool moves_channels_to_front(const Job *job) { return job->options->channels_first.count; }

const Pass overwrite_sizes_pass = {
    .id = "overwrite-sizes", .applies = overwrites_sizes, .run = overwrite_declared_sizes};
const Pass cut_pass = {.id = "cut", .applies = cuts, .run = cut_graph};

static const Pass *const passes[] = {
    &(const Pass){.id = "settle-writes", .run = settle_writes},
    &(const Pass){.id = "rename-ports", .applies = renames, .run = rename_ports},
    &(const Pass){.id = "fix-input-shapes", .applies = fixes_shapes, .run = fix_input_shapes},
    &(const Pass){.id = "widen-bf16-ports", .applies = lacks_bf16, .run = widen_bf16_ports},
    &(const Pass){.id = "fix-inputs", .applies = fixes_inputs, .run = fix_inputs},
    &(const Pass){.id = "freeze-defaults", .applies = lacks_defaults, .run = freeze_defaults},
    &(const Pass){.id = "narrow-int64-ports", .applies = lacks_int64, .run = narrow_int64_ports},
    &(const Pass){.id = "take-images", .applies = takes_images, .run = take_images},
    &(const Pass){.id = "move-channels-last", .applies = moves_channels, .run = move_channels_last},
    &(const Pass){.id = "move-channels-first", .applies = moves_channels_to_front, .run = move_channels_first},
    NULL,
};

const Pass ports_pass = {.group = passes};

/* `--lists sequence`: each list of tensors becomes one port. */
#include "ops/compose.h"
#include "read/pt2/reader.h"

/* The inputs, or the outputs: as they were, and as they become. */
typedef struct {
    Builder b;
    bool are_inputs;
    Values old;
    const Port *old_ports;
    Node *first; /* where what unpacks the inputs goes */
    ValueList values;
    VEC(Port) ports;
    int *moved; /* for each old port: its new index, or -1 where it went into a sequence */
    int taken;
} Side;

static void add(Side *s, Value *v, Port port) {
    PUSH(s->b.arena, s->values, v);
    PUSH(s->b.arena, s->ports, port);
}

static void keep_next(Side *s) {
    s->moved[s->taken] = (int)s->ports.count;
    add(s, s->old.at[s->taken], s->old_ports[s->taken]);
    s->taken++;
}

static bool is_list_of_tensors(const Side *s, const Tree *tree) {
    if (tree->kind != TREE_LIST) return false;
    for (int64_t i = 0; i < tree->count; i++)
        if (tree->children[i].kind != TREE_PORT) return false;
    for (int64_t i = 1; i < tree->count; i++) {
        if (dtype_of(s->old.at[s->taken + i]) == dtype_of(s->old.at[s->taken])) continue;
        note(s->b.cx, "'%s' stays unrolled, because its tensors differ in dtype", tree->name);
        return false;
    }
    return true;
}

/* What all the items have in common. An empty list counts as one of floats. */
static Type sequence_type(Values items, Dims *dims) {
    Type type = {
        .dtype = items.count ? dtype_of(items.at[0]) : F32, .rank = UNKNOWN_RANK, .dims = dims->at, .sequence = true};
    if (!items.count) return type;
    *dims = dims_of(items.at[0]);
    for (int i = 1; i < items.count; i++) {
        if (rank_of(items.at[i]) != dims->rank) return type;
        for (int axis = 0; axis < dims->rank; axis++)
            if (!dim_equal(dims->at[axis], dim_at(items.at[i], axis))) dims->at[axis] = dim_unknown();
    }
    type.rank = dims->rank;
    return type;
}

static Value *unpack(Side *s, Values items, const char *name) {
    Builder *b = &s->b;
    Dims dims;
    Value *sequence = graph_add_input(b->graph, sequence_type(items, &dims), name);
    for (int i = 0; i < items.count && !failed(b->cx); i++) {
        if (!is_used(items.at[i])) continue;
        Value *item = OP(b, SequenceAt, sequence, scalar_int(b, I64, i));
        if (failed(b->cx)) break;
        value_set_type(b->model, item, *items.at[i]->type);
        value_set_name(b->model, item, items.at[i]->name);
        node_place(item->producer, s->first);
        replace_uses(items.at[i], item);
    }
    return sequence;
}

static Value *pack(Builder *b, Values items) {
    return items.count ? OP(b, SequenceConstruct, items) : OP(b, SequenceEmpty, ATTR("dtype", F32));
}

static void group(Side *s, const Tree *tree) {
    if (tree->kind == TREE_PORT) {
        keep_next(s);
    } else if (is_list_of_tensors(s, tree)) {
        Values items = {s->old.at + s->taken, (int)tree->count};
        add(s, s->are_inputs ? unpack(s, items, tree->name) : pack(&s->b, items), (Port){tree->name});
        for (int i = 0; i < items.count; i++) s->moved[s->taken++] = -1;
    } else {
        for (int64_t i = 0; i < tree->count; i++) group(s, &tree->children[i]);
    }
}

static Side regroup(Job *job, const Tree *tree, bool are_inputs) {
    Model *m = job->model;
    Values old = are_inputs ? graph_inputs(m->graph) : graph_outputs(m->graph);
    Side s = {.b = job_builder(job, m->graph, NULL),
              .are_inputs = are_inputs,
              .old = {COPY(&m->arena, Value *, old.at, old.count), old.count},
              .old_ports = are_inputs ? m->inputs : m->outputs,
              .first = m->graph->results->next,
              .moved = NEW(&m->arena, int, old.count)};
    group(&s, tree);
    while (s.taken < old.count) keep_next(&s);
    return s;
}

static void make_sequences(Job *job) {
    Model *m = job->model;
    const Program *program = program_of(m);
    Side inputs = regroup(job, &program->inputs, true), outputs = regroup(job, &program->outputs, false);
    int kept = 0;
    for (int i = 0; i < outputs.ports.count; i++) {
        Port port = outputs.ports.at[i];
        if (port.role != PORT_PLAIN && (port.input = inputs.moved[port.input]) < 0) {
            refuse_model(job,
                         "the model writes to its input '%s', which a sequence cannot hand back; leave out --lists",
                         port.name);
            continue;
        }
        outputs.values.at[kept] = outputs.values.at[i];
        outputs.ports.at[kept++] = port;
    }
    if (failed(job->cx)) return;
    graph_set_outputs(m->graph, (Values){outputs.values.at, kept});
    graph_set_inputs(m->graph, (Values){inputs.values.at, (int)inputs.values.count});
    model_set_ports(m, inputs.ports.at, outputs.ports.at);
}

static bool wants_sequences(const Job *job) { return job->options->lists_as_sequences; }

const Pass sequences_pass = {.id = "lists-to-sequences", .applies = wants_sequences, .run = make_sequences};

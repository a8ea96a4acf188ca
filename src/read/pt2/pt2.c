/* A program's signature: which of its graph's inputs and outputs are ports, stored tensors or writes. */
#include "ir/edit.h"
#include "passes/exact/precision.h"
#include "passes/ports/ports.h"
#include "read/pt2/reader.h"

#include <inttypes.h>

enum { SCHEMA_MAJOR = 8, NEWEST_MINOR = 20 };

/* The inputs, or the outputs. */
typedef struct {
    Leaves leaves;
    int64_t taken;
    VEC(Port) ports;
    ValueList values;
} Side;

typedef struct {
    Reader *r;
    Scope scope;
    Side inputs, outputs;
    Map stored;     /* the values of stored tensors, by qualified name */
    Map port_names; /* how often each was asked for */
} Main;

static Tree *next_leaf(Main *m, Side *side) {
    if (side->taken < side->leaves.count) return side->leaves.at[side->taken++];
    fail(m->r->cx, BAD_INPUT, "the signature has more entries than its pytree has leaves");
    return NEW(m->r->temporary, Tree, 1);
}

static void add_port(Main *m, Side *side, Tree *leaf, Value *v) {
    leaf->name = take_name(&m->r->cx->arena, &m->port_names, leaf->name ? leaf->name : "");
    leaf->port = (int)side->ports.count;
    PUSH(m->r->temporary, side->ports, (Port){leaf->name});
    PUSH(m->r->temporary, side->values, v);
}

static void add_literal(Main *m, Tree *leaf, const Json *argument) {
    leaf->kind = TREE_LITERAL;
    leaf->literal = attr_keep(&m->r->cx->arena, read_argument(m->r, &m->scope, argument, &(ValueList){0}));
}

static void read_user_input(Main *m, const Json *argument) {
    Tree *leaf = next_leaf(m, &m->inputs);
    if (!name_in(m->r, argument).size) {
        add_literal(m, leaf, argument);
        return;
    }
    Value *v = read_placeholder(m->r, &m->scope, argument);
    leaf->name = v->name;
    add_port(m, &m->inputs, leaf, v);
}

static void read_stored_input(Main *m, const Json *spec, const char *name_key, ValueKind kind) {
    Reader *r = m->r;
    const Json *argument = json_get(spec, "arg");
    const char *name = json_text(r->temporary, json_need(r->cx, spec, name_key, JSON_STRING));
    Type type = recorded_type(r, &m->scope, argument);
    Value *v = stored_value(r, name, kind, &type);
    bind_name(r, &m->scope, argument, v);
    *map_slot(&m->stored, bytes_of(name)) = v;
}

/* A token only orders side effects, so any value will do. */
static void read_token(Main *m, const Json *argument) {
    static const float nothing = 0;
    Tensor empty = tensor_over(F32, INTS(0), &nothing);
    bind_name(m->r, &m->scope, argument, constant_new(m->r->model, &empty, NULL));
}

static void read_input_spec(Main *m, const Json *spec) {
    if (json_key_is(spec, "user_input"))
        read_user_input(m, json_get(spec, "arg"));
    else if (json_key_is(spec, "constant_input"))
        read_user_input(m, json_get(spec, "value"));
    else if (json_key_is(spec, "parameter"))
        read_stored_input(m, spec, "parameter_name", STORED_PARAMETER);
    else if (json_key_is(spec, "buffer"))
        read_stored_input(m, spec, "buffer_name", STORED_BUFFER);
    else if (json_key_is(spec, "tensor_constant"))
        read_stored_input(m, spec, "tensor_constant_name", STORED_CONSTANT);
    else if (json_key_is(spec, "token"))
        read_token(m, json_get(spec, "arg"));
    else
        fail(m->r->cx, UNSUPPORTED, "an input of the kind '%.*s' cannot be converted", (int)spec->key_size, spec->key);
}

static void read_user_output(Main *m, const Json *argument) {
    Tree *leaf = next_leaf(m, &m->outputs);
    Value *v = name_in(m->r, argument).size ? read_operand(m->r, &m->scope, argument) : NULL;
    if (v)
        add_port(m, &m->outputs, leaf, v);
    else
        add_literal(m, leaf, argument);
}

/* A floating call of `self`, or of `self` and `src`, whose result is like `self`. */
static Node *new_tensor_call(Main *m, const char *name, Values inputs, const Origin *origin) {
    const Attr arguments[] = {input_attr("self", 0), input_attr("src", 1)};
    Model *model = m->r->model;
    Node *n =
        node_new(model->graph, foreign_op(model, "aten", name, 0), inputs, (Attrs){arguments, inputs.count}, 1, origin);
    value_set_type(model, n->out[0], *inputs.at[0]->type);
    return n;
}

/* A decomposed program returns the new values of what it writes. They become the `copy_` calls that the other
 * vocabulary has. */
static void read_mutation(Main *m, const Json *spec, const char *name_key, const Map *targets) {
    Reader *r = m->r;
    Value *target = map_get(targets, json_string(r->temporary, json_need(r->cx, spec, name_key, JSON_STRING)));
    Value *source = map_get(&m->scope.values, name_in(r, json_get(spec, "arg")));
    if (!target || !source) {
        fail(r->cx, BAD_INPUT, "the signature lists a write to, or of, something undefined");
        return;
    }
    node_append(new_tensor_call(m, "copy_.default", VALUES(target, source),
                                source->producer ? source->producer->origin : NULL));
}

static void read_output_spec(Main *m, const Json *spec) {
    if (json_key_is(spec, "user_output"))
        read_user_output(m, json_get(spec, "arg"));
    else if (json_key_is(spec, "buffer_mutation"))
        read_mutation(m, spec, "buffer_name", &m->stored);
    else if (json_key_is(spec, "parameter_mutation"))
        read_mutation(m, spec, "parameter_name", &m->stored);
    else if (json_key_is(spec, "user_input_mutation"))
        read_mutation(m, spec, "user_input_name", &m->scope.values);
    else if (!json_key_is(spec, "token"))
        fail(m->r->cx, UNSUPPORTED, "an output of the kind '%.*s' cannot be converted", (int)spec->key_size, spec->key);
}

static void read_specs(Main *m, const Json *specs, Side *side, Tree *tree, void (*read)(Main *m, const Json *spec)) {
    Context *cx = m->r->cx;
    find_leaves(m->r->temporary, tree, &side->leaves);
    EACH_JSON (spec, specs)
        if (!failed(cx)) read(m, json_expect(cx, json_item(spec, 0), JSON_OBJECT));
    if (side->taken < side->leaves.count)
        fail(cx, BAD_INPUT, "the signature has fewer entries than its pytree has leaves");
}

/* For `self.buffer = new`, PyTorch appends a `copy_` under this name. Unlike the assignment, it would change an output
 * that is the old tensor. */
static bool is_assignment(const Node *n) {
    return n && n->origin->name && starts_with(n->origin->name, "copy__default");
}

static void copy_outputs_before_assignments(Main *m) {
    Graph *g = m->scope.graph;
    Node *first = g->results;
    while (is_assignment(first->prev)) first = first->prev;
    for (int64_t i = 0; first != g->results && i < m->outputs.values.count; i++) {
        Value **output = &m->outputs.values.at[i];
        if (is_python_number(*output) || is_assignment((*output)->producer)) continue;
        Node *clone = new_tensor_call(m, "clone.default", VALUES(*output), first->origin);
        node_place(clone, first);
        *output = clone->out[0];
    }
}

/* PyTorch stores each member at a multiple of 64 bytes, and other tools that write a ZIP archive do not. */
static bool is_aligned(const Archive *archive) {
    enum { ALIGNMENT = 64 };
    for (const ZipMember *member = archive->zip->members; member < archive->zip->members + archive->zip->count;
         member++)
        if (member->bytes.size && (!member->file || (member->bytes.at - member->file->bytes.at) % ALIGNMENT))
            return false;
    return true;
}

static void read_program(Reader *r, const Json *exported) {
    const Json *module = json_need(r->cx, exported, "graph_module", JSON_OBJECT);
    const Json *graph = json_need(r->cx, module, "graph", JSON_OBJECT), *signature = json_get(module, "signature");
    Main m = {
        .r = r, .scope = open_scope(r, r->model->graph, graph), .stored = {r->temporary}, .port_names = {r->temporary}};
    Program *program = read_trees(r, module);
    program->source = r->archive;
    program->has_trees = true;
    program->is_as_saved = r->outside || is_aligned(r->archive);
    r->model->record = (Record){.kind = PROGRAM_RECORD, .at = program};
    index_ranges(r, json_get(exported, "range_constraints"));
    read_specs(&m, json_need(r->cx, signature, "input_specs", JSON_ARRAY), &m.inputs, &program->inputs,
               read_input_spec);
    read_guards(r, exported, &m.scope);
    read_calls(r, &m.scope, graph);
    read_specs(&m, json_need(r->cx, signature, "output_specs", JSON_ARRAY), &m.outputs, &program->outputs,
               read_output_spec);
    if (failed(r->cx)) return;
    copy_outputs_before_assignments(&m);
    graph_set_outputs(r->model->graph, (Values){m.outputs.values.at, (int)m.outputs.values.count});
    model_set_ports(r->model, m.inputs.ports.at, m.outputs.ports.at);
    check_subclasses(r);
}

static void read_versioned(Reader *r, const Json *exported) {
    const Json *version = json_get(exported, "schema_version");
    int64_t major = version->kind == JSON_INT ? version->i : json_need(r->cx, version, "major", JSON_INT)->i;
    int64_t minor = json_get(version, "minor")->i;
    if (major != SCHEMA_MAJOR)
        fail(r->cx, BAD_INPUT, "the program has schema version %" PRId64 ", and only version %d can be read. %s", major,
             SCHEMA_MAJOR,
             major < SCHEMA_MAJOR ? "Export it again with PyTorch 2.6 or later" : "It needs a newer nnferry");
    if (failed(r->cx)) return;
    read_program(r, exported);
    if (minor > NEWEST_MINOR)
        blame(r->cx, "schema %d.%" PRId64 " (the newest that is known is %d.%d)", SCHEMA_MAJOR, minor, SCHEMA_MAJOR,
              NEWEST_MINOR);
}

Model *read_archived(Archive *archive, const Outside *outside) {
    Context *cx = archive->zip->cx;
    Arena temporary = {.cx = cx};
    Map empty = {.arena = &temporary};
    Reader r = {.cx = cx,
                .model = model_new(cx),
                .temporary = &temporary,
                .archive = archive,
                .stored = empty,
                .constants = empty,
                .ranges = empty,
                .expressions = empty,
                .guards = empty,
                .ops = empty,
                .outside = outside};
    read_stored_tensors(&r); /* first, so that their checksums are computed while the graph is read */
    Bytes text = zip_read(archive->zip, archive->graph);
    read_versioned(&r, json_parse(&temporary, text));
    if (!failed(cx)) mapping_release(archive->graph->file, text);
    arena_free(&temporary);
    return failed(cx) ? NULL : r.model;
}

static Model *read_pt2(Context *cx, Mapping *file, const Options *options) {
    Archives archives = find_programs(zip_open(cx, file), options);
    Model *first = NULL, **next = &first;
    for (Archive *archive = archives.at; archive < archives.at + archives.count; archive++) {
        *next = read_archived(archive, NULL);
        if (archives.count > 1) blame(cx, "the program '%s'", archive->name);
        if (!*next) return NULL;
        if (archives.count > 1) (*next)->entry = archive->name;
        next = &(*next)->next_entry;
    }
    if (archives.count > 1) share_state(first, options);
    return first;
}

static bool looks_like_zip(Bytes bytes) { return bytes_start_with(bytes, "PK"); }

/* Calls have their types, and lose names when they are lowered, so the cut comes first. */
const Pass *const pt2_passes[] = {&vmap_pass,     &observer_pass, &functionalize_pass, &masked_update_pass, &cut_pass,
                                  &training_pass, &doubles_pass,  &lower_pass,         &sequences_pass,     NULL};

const Source pt2_source = {
    .name = "pt2",
    .description = "a torch.export archive (.pt2)",
    .options = "program lists",
    .sniff = looks_like_zip,
    .read = read_pt2,
    .passes = pt2_passes,
    .samples = pt2_samples,
};

#include "write/pnnx/listing.h"

#include "formats/pnnx/fields.h"

#include <ctype.h>

enum { LONGEST_NAME = 500 };

/* What `nn.Module` has already. */
#define MODULE_MEMBERS                                                                                                 \
    "T_destination add_module apply bfloat16 buffers call_super_init children compile cpu cuda double dump_patches "   \
    "eval extra_repr float forward get_buffer get_extra_state get_parameter get_submodule half ipu load_state_dict "   \
    "modules mtia named_buffers named_children named_modules named_parameters parameters register_buffer "             \
    "register_forward_hook register_module register_parameter set_extra_state set_submodule share_memory state_dict "  \
    "to to_empty train training type xpu zero_grad"

static const char *operator_name(Listing *l, const char *name) {
    return claim_name(&l->names, escaped(l->arena, format(l->arena, "%.*s", LONGEST_NAME, *name ? name : "_")));
}

static void add_stored(Listing *l, Map *members, const Value *v, const Tensor *tensor, const char *name) {
    if (l->stored_as[v->id]) return;
    name = name ? name : "constant";
    Stored stored = {.value = v,
                     .tensor = tensor,
                     .name = operator_name(l, name),
                     .member = claim_identifier(members, name, "constant"),
                     .is_parameter = is_constant(v) && value_kind(v) == STORED_PARAMETER &&
                                     (is_float(tensor->dtype) || is_complex(tensor->dtype))};
    l->stored_as[v->id] = COPY(l->arena, Stored, &stored, 1);
    PUSH(l->arena, l->stored, l->stored_as[v->id]);
}

static void add_constant(Listing *l, Map *members, const Value *v) {
    if (is_constant(v) && !is_python_number(v)) add_stored(l, members, v, v->tensor, v->name);
}

static void add_constants_in(Listing *l, Map *members, const Node *n, const Attr *value) {
    if (value->kind == ATTR_INPUT) add_constant(l, members, n->in[value->i]);
    for (int64_t i = 0; value->kind == ATTR_LIST && i < value->list.count; i++)
        add_constants_in(l, members, n, &value->list.at[i]);
}

/* The path that its first weight was stored under, else the source's module, else its type in lower case. */
static const char *module_path(Listing *l, const Operator *o) {
    const Node *n = o->node;
    const char *suffix = o->weights.count ? format(l->arena, ".%s", o->weights.at[0].name) : NULL;
    for (int i = 0; suffix && i < n->in_count; i++) {
        const char *name = is_constant(n->in[i]) ? n->in[i]->name : NULL;
        if (name && ends_with(name, suffix))
            return format(l->arena, "%.*s", (int)(strlen(name) - strlen(suffix)), name);
    }
    if (n->origin->module && *n->origin->module) return n->origin->module;
    char *name = arena_text(l->arena, bytes_of(o->spelling->type + strlen("nn.")));
    for (char *c = name; *c; c++) *c = (char)tolower(*c);
    return name;
}

static void add_operator(Listing *l, Vocabulary *vocabulary, Map *members, const Node *n) {
    Operator *o = &l->operators[n->id];
    *o = spell_call(vocabulary, l->arena, n);
    for (int64_t i = 0; i < o->fields.count; i++) add_constants_in(l, members, n, &o->fields.at[i].value);
    if (!is_module(o->spelling)) return;
    const char *path = module_path(l, o);
    o->name = operator_name(l, path);
    o->member = claim_identifier(members, path, "layer");
}

static int64_t count_ports(const Tree *tree) {
    int64_t count = tree->kind == TREE_PORT;
    for (int64_t i = 0; i < tree->count; i++) count += count_ports(&tree->children[i]);
    return count;
}

static void find_trees(Listing *l) {
    const Options *o = l->job->options;
    const Program *program = l->program = program_of(l->model);
    if (!program) return;
    if (!o->cut_inputs.count && program->inputs.kind != TREE_PORT && count_ports(&program->inputs) == l->inputs.count)
        l->input_tree = &program->inputs;
    if (!o->cut_outputs.count && count_ports(&program->outputs) == l->output_count) l->output_tree = &program->outputs;
}

static void add_ports(Listing *l, Map *members) {
    const Model *m = l->model;
    Values inputs = graph_inputs(m->graph), outputs = graph_outputs(m->graph);
    l->input_names = NEW(l->arena, const char *, inputs.count);
    l->output_names = NEW(l->arena, const char *, outputs.count);
    for (int i = 0; i < inputs.count; i++) {
        if (m->inputs[i].initial) continue;
        l->input_names[i] = operator_name(l, m->inputs[i].name);
        PUSH(l->arena, l->inputs, i);
    }
    for (int i = 0; i < outputs.count && m->outputs[i].role == PORT_PLAIN; i++)
        l->output_names[l->output_count++] = operator_name(l, m->outputs[i].name);
    for (int i = 0; i < inputs.count; i++)
        if (m->inputs[i].initial) add_stored(l, members, inputs.at[i], m->inputs[i].initial, m->inputs[i].name);
    for (int i = 0; i < l->output_count; i++) add_constant(l, members, outputs.at[i]);
}

Listing list_operators(Job *job, const char *path) {
    Model *m = job->model;
    Arena *a = &job->cx->arena;
    Listing l = {.job = job,
                 .model = m,
                 .arena = a,
                 .files = file_set(job, path),
                 .program = NULL,
                 .operators = NEW(a, Operator, m->node_ids),
                 .stored_as = NEW(a, Stored *, m->value_ids),
                 .names = {a}};
    Map members = python_names(a, MODULE_MEMBERS);
    Vocabulary *vocabulary = vocabulary_new(m);
    add_ports(&l, &members);
    find_trees(&l);
    EACH_NODE (n, m->graph)
        if (!failed(job->cx)) add_operator(&l, vocabulary, &members, n);
    EACH_NODE (n, m->graph) /* Modules have had the first choice. */
        if (!l.operators[n->id].name)
            l.operators[n->id].name = operator_name(&l, n->origin->name ? n->origin->name : n->op->name);
    return l;
}

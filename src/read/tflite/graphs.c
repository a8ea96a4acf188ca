/* Subgraphs, operators and variables. */
#include "read/tflite/reader.h"

#include <inttypes.h>

enum { DEEPEST_NESTING = 32, CUSTOM_CODE = 32, BIDIRECTIONAL_OPTIONS = 69, ABSENT = -1 };

typedef struct {
    Port port;
    Value *input, *current;
} Variable;

typedef struct {
    File *file;
    Model *model;
    Map first_values, by_name; /* of resource variables */
    VEC(Variable *) variables;
    int depth;
} Entry;

typedef struct {
    Entry *entry;
    Graph *graph;
    FlatTable table;
    FlatList tensors;
    Value **values;       /* these three by tensor */
    const char **handles; /* the name of the variable that it stands for */
    Variable **variables; /* where the tensor is one itself */
} Scope;

static const char *name_of(const Scope *s, int64_t index) {
    const char *name = flat_text(&s->entry->file->cx->arena, flat_item(s->tensors, index), TENSOR_NAME);
    spend(s->entry->file, (int64_t)strlen(name) / 16);
    return *name ? name : format(&s->entry->file->cx->arena, "tensor_%" PRId64, index);
}

static bool has_tensor(const Scope *s, int64_t index) { return flat_item(s->tensors, index).at != 0; }

static Type declared_type(Arena *a, const TensorFacts *facts) {
    Dim *dims = NEW(a, Dim, facts->sizes.count);
    for (int64_t i = 0; i < facts->sizes.count; i++)
        dims[i] = facts->declared.at[i] < 0 ? dim_unknown() : dim_of(facts->sizes.at[i]);
    return tensor_type(facts->dtype, (int)facts->sizes.count, dims);
}

static void define(Scope *s, int64_t index, Value *v) {
    Model *m = s->entry->model;
    const TensorFacts *facts = read_facts(s->entry->file, s->tensors, index);
    if (failed(m->cx)) return;
    v->source = facts;
    value_set_name(m, v, name_of(s, index));
    value_set_type(m, v, declared_type(&m->arena, facts));
    s->values[index] = v;
}

static Variable *new_variable(Entry *e, const char *name, const Tensor *first) {
    Arena *a = &e->file->cx->arena;
    Dims dims;
    Variable *v = NEW(a, Variable, 1);
    v->port = (Port){.name = name, .role = PORT_STATE, .initial = COPY(a, Tensor, first, 1)};
    v->input = v->current = graph_add_input(e->model->graph, tensor_type_of(first, &dims), name);
    PUSH(a, e->variables, v);
    return v;
}

/* It starts as what stands for 0. */
static Value *variable_tensor(Scope *s, int64_t index, const TensorFacts *facts) {
    Arena *a = &s->entry->file->cx->arena;
    if (s->entry->depth > 1 || !(is_float(facts->dtype) || is_integer(facts->dtype))) {
        fail(a->cx, UNSUPPORTED,
             "a variable tensor is inside a loop or a branch, or holds no numbers; export the model without it");
        return s->entry->model->poison;
    }
    Tensor zero =
        tensor_from_ints(a, facts->dtype, (Ints){0}, facts->zeros.dtype ? tensor_ints(a, &facts->zeros) : INTS(0).at);
    zero = tensor_broadcast(a, &zero, facts->sizes);
    s->variables[index] = new_variable(s->entry, name_of(s, index), &zero);
    s->variables[index]->input->source = facts;
    return s->variables[index]->input;
}

/* Null for an absent input. */
static Value *value_at(Scope *s, int64_t index) {
    File *f = s->entry->file;
    if (index == ABSENT || !has_tensor(s, index)) return NULL;
    if (s->values[index]) return s->values[index];
    const TensorFacts *facts = read_facts(f, s->tensors, index);
    Tensor t;
    if (facts->is_variable) {
        s->values[index] = variable_tensor(s, index, facts);
    } else if (s->handles[index]) {
        fail(f->cx, UNSUPPORTED,
             "it passes a variable to a loop or a branch; export the model with its state as inputs and outputs");
    } else if (read_elements(f, flat_item(s->tensors, index), facts, &t)) {
        s->values[index] = constant_new(s->entry->model, &t, name_of(s, index));
        s->values[index]->source = facts;
    } else if (!failed(f->cx)) {
        fail(f->cx, BAD_INPUT, "nothing computes the tensor '%s'", name_of(s, index));
    }
    return s->values[index];
}

static Scope open_scope(Entry *e, Graph *g, int64_t index) {
    Arena *a = &e->file->cx->arena;
    FlatTable table = flat_item(e->file->subgraphs, index);
    FlatList tensors = flat_tables(table, SUB_GRAPH_TENSORS);
    if (!spend(e->file, 1 + tensors.count)) tensors.count = 0;
    return (Scope){.entry = e,
                   .graph = g,
                   .table = table,
                   .tensors = tensors,
                   .values = NEW(a, Value *, tensors.count),
                   .handles = NEW(a, const char *, tensors.count),
                   .variables = NEW(a, Variable *, tensors.count)};
}

static Ints indices_in(const Scope *s, FlatTable t, int slot) {
    Ints list = flat_int_list(&s->entry->file->cx->arena, t, slot);
    return spend(s->entry->file, list.count) ? list : (Ints){0};
}

/* Operators. */

#define NAME_ROW(name, code) [code] = #name,

static const char *operator_name(const File *f, FlatTable op) {
    static const char *const NAMES[] = {TFLITE_NAMES(NAME_ROW)};
    FlatTable code = flat_item(f->codes, flat_int(op, OPERATOR_OPCODE_INDEX, 4));
    int64_t number = max_int(flat_int(code, OPERATOR_CODE_DEPRECATED_BUILTIN_CODE, 1),
                             flat_int(code, OPERATOR_CODE_BUILTIN_CODE, 4));
    if (number == CUSTOM_CODE) return intern(f->cx, flat_elements(code, OPERATOR_CODE_CUSTOM_CODE, 1));
    bool is_known = number >= 0 && number < COUNT_OF(NAMES) && NAMES[number];
    return is_known ? NAMES[number] : format(&f->cx->arena, "BUILTIN_%" PRId64, number);
}

typedef VEC(Attr) AttrList;
typedef enum { BYTE = 1, INT = 4, LONG = 8, FLOAT, TEXT, INT_LIST, FLOAT_LIST } FieldKind;
#define FIELD_ROW(table, field, place, how) {.options = table, .name = field, .slot = place, .kind = how},

static Graph *read_body(Entry *e, int64_t index);

static Attr read_field(Entry *e, FlatTable t, const char *name, int slot, FieldKind kind) {
    Arena *a = &t.cx->arena;
    if (kind > FLOAT) spend(e->file, (int64_t)flat_elements(t, slot, 1).size);
    if (ends_with(name, "subgraph_index")) return ATTR(name, read_body(e, flat_int(t, slot, INT)));
    if (kind == FLOAT) return ATTR(name, flat_real(t, slot));
    if (kind == TEXT) return ATTR(name, flat_text(a, t, slot));
    if (kind == INT_LIST) return ATTR(name, flat_int_list(a, t, slot));
    return kind == FLOAT_LIST ? ATTR(name, flat_real_list(a, t, slot)) : ATTR(name, flat_int(t, slot, (int)kind));
}

static Attrs read_options(Entry *e, FlatTable op) {
    static const struct {
        const char *name;
        int options, slot;
        FieldKind kind;
    } FIELDS[] = {TFLITE_OPTIONS(FIELD_ROW)};
    int later = (uint8_t)flat_int(op, OPERATOR_BUILTIN_OPTIONS2_TYPE, 1);
    int code = later ? LATER_OPTIONS + later : (uint8_t)flat_int(op, OPERATOR_BUILTIN_OPTIONS_TYPE, 1);
    FlatTable table = flat_child(op, later ? OPERATOR_BUILTIN_OPTIONS2 : OPERATOR_BUILTIN_OPTIONS);
    Bytes custom = flat_elements(op, OPERATOR_CUSTOM_OPTIONS, 1);
    AttrList attrs = {0};
    for (int i = 0; i < COUNT_OF(FIELDS); i++) {
        if (FIELDS[i].options != code) continue;
        Attr attr = read_field(e, table, FIELDS[i].name, FIELDS[i].slot, FIELDS[i].kind);
        /* The one flag that the schema has on by default. */
        if (code == BIDIRECTIONAL_OPTIONS && same_text(attr.name, "time_major"))
            attr.i |= !flat_has(table, FIELDS[i].slot);
        PUSH(&op.cx->arena, attrs, attr);
    }
    if (custom.size && spend(e->file, (int64_t)custom.size / 16))
        PUSH(&op.cx->arena, attrs,
             ((Attr){.name = "custom_options",
                     .kind = ATTR_STRING,
                     .s = arena_text(&op.cx->arena, custom),
                     .size = custom.size}));
    return (Attrs){attrs.at, attrs.count};
}

static void add_node(Scope *s, const char *name, Values inputs, Ints outputs, Attrs attrs, Ints updated) {
    Model *m = s->entry->model;
    if (failed(m->cx)) return;
    Origin *origin = NEW(&m->cx->arena, Origin, 1);
    *origin = (Origin){.op = name, .name = outputs.count ? name_of(s, outputs.at[0]) : NULL};
    Node *n = node_new(s->graph, foreign_op(m, "tflite", name, 0), inputs, attrs, (int)(outputs.count + updated.count),
                       origin);
    for (int64_t i = 0; i < outputs.count; i++) define(s, outputs.at[i], n->out[i]);
    for (int64_t i = 0; i < updated.count; i++) {
        define(s, updated.at[i], n->out[outputs.count + i]);
        s->variables[updated.at[i]]->current = n->out[outputs.count + i];
    }
    node_append(n);
    m->source_nodes++;
}

static const char *handle_name(FlatTable op) {
    FlatTable options = flat_child(op, OPERATOR_BUILTIN_OPTIONS);
    const char *container = flat_text(&op.cx->arena, options, 0), *name = flat_text(&op.cx->arena, options, 1);
    return *container ? format(&op.cx->arena, "%s/%s", container, name) : name;
}

static const char *handle_at(const Scope *s, Ints inputs) {
    const char *name = inputs.count && has_tensor(s, inputs.at[0]) ? s->handles[inputs.at[0]] : NULL;
    if (!name)
        fail(s->table.cx, UNSUPPORTED,
             "a variable is passed in from outside; export the model with its state as inputs and outputs");
    return name ? name : "";
}

static Variable *variable_named(Entry *e, const char *name) {
    Variable *v = map_get(&e->by_name, bytes_of(name));
    const Tensor *first = map_get(&e->first_values, bytes_of(name));
    if (!v && !first)
        fail(e->file->cx, UNSUPPORTED,
             "the variable '%s' has no constant as its first value; export the model with one", name);
    if (v || failed(e->file->cx)) return v;
    v = new_variable(e, name, first);
    *map_slot(&e->by_name, bytes_of(name)) = v;
    return v;
}

/* Returns whether the operator is one of those on variables. In an initializer, which has no graph, it notes their
 * values. */
static bool follow_variables(Scope *s, const char *name, FlatTable op, Ints inputs, Ints outputs) {
    Entry *e = s->entry;
    if (same_text(name, "VAR_HANDLE") && outputs.count && has_tensor(s, outputs.at[0])) {
        s->handles[outputs.at[0]] = handle_name(op);
    } else if (same_text(name, "ASSIGN_VARIABLE") && inputs.count == 2) {
        const char *handle = handle_at(s, inputs);
        Value *next = value_at(s, inputs.at[1]);
        Variable *v = s->graph ? variable_named(e, handle) : NULL;
        if (e->depth > 1)
            fail(op.cx, UNSUPPORTED,
                 "a loop or a branch writes to '%s'; export the model with its state as inputs and outputs", handle);
        if (v && next) v->current = next;
        if (!s->graph && is_constant(next)) *map_slot(&e->first_values, bytes_of(handle)) = (void *)next->tensor;
    } else if (same_text(name, "READ_VARIABLE") && s->graph) {
        const Variable *v = variable_named(e, handle_at(s, inputs));
        if (v) add_node(s, name, VALUES(v->current), outputs, (Attrs){0}, (Ints){0});
    } else if (!s->graph) {
        fail(op.cx, UNSUPPORTED,
             "its initializer runs %s; export the model with constants as its variables' first values", name);
    } else {
        return same_text(name, "CALL_ONCE");
    }
    return true;
}

static void read_operators(Scope *s) {
    File *f = s->entry->file;
    FlatList operators = flat_tables(s->table, SUB_GRAPH_OPERATORS);
    for (int64_t i = 0; i < operators.count && !failed(f->cx) && spend(f, 1); i++) {
        FlatTable op = flat_item(operators, i);
        const char *name = operator_name(f, op);
        Ints inputs = indices_in(s, op, OPERATOR_INPUTS), outputs = indices_in(s, op, OPERATOR_OUTPUTS);
        if (failed(f->cx) || follow_variables(s, name, op, inputs, outputs)) continue;
        Value **values = NEW(&f->cx->arena, Value *, inputs.count);
        VEC(int64_t) updated = {0};
        for (int64_t k = 0; k < inputs.count && !failed(f->cx); k++) {
            values[k] = value_at(s, inputs.at[k]);
            if (values[k] && s->variables[inputs.at[k]]) PUSH(&f->cx->arena, updated, inputs.at[k]);
        }
        add_node(s, name, (Values){values, (int)inputs.count}, outputs, read_options(s->entry, op),
                 (Ints){updated.at, updated.count});
    }
}

/* Reads the subgraph's inputs and operators, and gives its outputs. */
static Values read_subgraph(Scope *s) {
    Entry *e = s->entry;
    Context *cx = e->file->cx;
    Ints inputs = indices_in(s, s->table, SUB_GRAPH_INPUTS), outputs = indices_in(s, s->table, SUB_GRAPH_OUTPUTS);
    if (++e->depth > DEEPEST_NESTING)
        fail(cx, BAD_INPUT, "a subgraph calls itself, or subgraphs are nested too deeply");
    for (int64_t i = 0; i < inputs.count && !failed(cx); i++)
        define(s, inputs.at[i], graph_add_input(s->graph, UNKNOWN_TYPE, NULL));
    read_operators(s);
    Value **results = NEW(&cx->arena, Value *, outputs.count);
    for (int64_t i = 0; i < outputs.count && !failed(cx); i++)
        results[i] = has_tensor(s, outputs.at[i]) ? value_at(s, outputs.at[i]) : NULL;
    e->depth--;
    return (Values){results, failed(cx) ? 0 : (int)outputs.count};
}

static Graph *read_body(Entry *e, int64_t index) {
    Scope s = open_scope(e, graph_new(e->model), index);
    graph_set_outputs(s.graph, read_subgraph(&s));
    return s.graph;
}

/* Any signature may be the one that calls an initializer. */
static void read_initializers(Entry *e) {
    File *f = e->file;
    for (int64_t i = 0; i < f->subgraphs.count && !failed(f->cx); i++) {
        FlatList operators = flat_tables(flat_item(f->subgraphs, i), SUB_GRAPH_OPERATORS);
        for (int64_t k = 0; k < operators.count && !failed(f->cx) && spend(f, k % 16 == 0); k++) {
            FlatTable op = flat_item(operators, k);
            if (!same_text(operator_name(f, op), "CALL_ONCE")) continue;
            Scope s = open_scope(e, NULL, flat_int(flat_child(op, OPERATOR_BUILTIN_OPTIONS), 0, INT));
            read_operators(&s);
        }
    }
}

/* Ports. */

/* With room for the states' ports after them. */
static Port *plain_ports(const Scope *s, Ints indices, FlatList named, Map *taken) {
    Arena *a = taken->arena;
    Port *ports = NEW(a, Port, indices.count + s->entry->variables.count);
    bool *is_taken = NEW(a, bool, named.count);
    for (int64_t i = 0; i < indices.count && spend(s->entry->file, named.count / 64); i++) {
        int64_t k = 0;
        while (k < named.count &&
               (is_taken[k] || flat_int(flat_item(named, k), TENSOR_MAP_TENSOR_INDEX, 4) != indices.at[i]))
            k++;
        if (k < named.count) is_taken[k] = true;
        ports[i].name = take_name(
            a, taken, k < named.count ? flat_text(a, flat_item(named, k), TENSOR_MAP_NAME) : name_of(s, indices.at[i]));
    }
    return ports;
}

/* Each size that may change gets a symbol of its own. */
static void name_sizes(Model *m, Value *input) {
    Dims dims = dims_of(input);
    for (int axis = 0; axis < dims.rank; axis++) {
        if (dim_is_static(dims.at[axis])) continue;
        dims.at[axis] = dim_symbol(&m->symbols, format(&m->cx->arena, "s%" PRId64, m->symbols.named.count));
        if (facts_of(input)->sizes.at[axis] > 1) symbol_set_example(dims.at[axis], facts_of(input)->sizes.at[axis]);
    }
    value_set_type(m, input, tensor_type(dtype_of(input), dims.rank, dims.at));
}

Model *read_entry_point(File *f, int64_t subgraph, FlatTable signature) {
    Arena *a = &f->cx->arena;
    Entry e = {.file = f, .model = model_new(f->cx), .first_values = {.arena = a}, .by_name = {.arena = a}};
    read_initializers(&e);
    Scope s = open_scope(&e, e.model->graph, subgraph);
    Values plain = read_subgraph(&s);
    if (failed(f->cx)) return NULL;
    Map taken = {.arena = a};
    Ints inputs = indices_in(&s, s.table, SUB_GRAPH_INPUTS), outputs = indices_in(&s, s.table, SUB_GRAPH_OUTPUTS);
    Port *in = plain_ports(&s, inputs, flat_tables(signature, SIGNATURE_DEF_INPUTS), &taken);
    Port *out = plain_ports(&s, outputs, flat_tables(signature, SIGNATURE_DEF_OUTPUTS), &taken);
    if (failed(f->cx)) return NULL;
    Value **results = NEW(a, Value *, plain.count + e.variables.count);
    for (int i = 0; i < plain.count; i++) results[i] = plain.at[i];
    for (int64_t i = 0; i < inputs.count; i++) name_sizes(e.model, s.graph->in[i]);
    for (int64_t i = 0; i < e.variables.count; i++) {
        Port *state = &in[inputs.count + i];
        *state = e.variables.at[i]->port;
        state->name = take_name(a, &taken, state->name);
        out[plain.count + i] = (Port){.name = state->name, .role = PORT_STATE, .input = (int)(inputs.count + i)};
        results[plain.count + i] = e.variables.at[i]->current;
    }
    graph_set_outputs(s.graph, (Values){results, plain.count + (int)e.variables.count});
    model_set_ports(e.model, in, out);
    return e.model;
}

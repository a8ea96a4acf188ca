/* `X.pnnx.param`, a line for each operator, and `X.pnnx.bin`, a ZIP member for each weight. */
#include "codec/zip_write.h"
#include "formats/pnnx/fields.h"
#include "ir/bindings.h"
#include "write/pnnx/listing.h"

#include <inttypes.h>

typedef struct {
    Listing *listing;
    Arena *arena;
    Text lines;
    int64_t line_count, operand_count;
    const char **operands; /* by value id */
    Map taken;
} Printer;

/* An operand of the file. The lists that expressions make have no value. */
typedef struct {
    const char *name;
    const Value *value;
} Blob;

typedef struct {
    VEC(Blob) inputs, outputs;
    Text fields, keys;
} Line;

static Line empty_line(Printer *p) { return (Line){.fields = {p->arena}, .keys = {p->arena}}; }

static void add_field(Line *line, const char *key, Attr value) {
    text_add(&line->fields, " %s=", key);
    print_field(&line->fields, &value, false);
}

static void add_weight(Line *line, const char *key, const Tensor *t) {
    Dims dims;
    Type type = tensor_type_of(t, &dims);
    text_add(&line->fields, " @%s=", key);
    print_shape(&line->fields, &type);
}

static const char *add_output(Printer *p, Line *line, const Value *v, const char *hint) {
    hint = v && v->name && *v->name ? escaped(p->arena, v->name) : hint;
    const char *name = claim_name(&p->taken, hint);
    if (v) p->operands[v->id] = name;
    PUSH(p->arena, line->outputs, (Blob){name, v});
    p->operand_count++;
    return name;
}

static void print_line(Printer *p, const char *type, const char *name, const Line *line) {
    int64_t count = line->inputs.count + line->outputs.count;
    text_add(&p->lines, "%-24s %-24s %" PRId64 " %" PRId64, type, name, line->inputs.count, line->outputs.count);
    for (int64_t i = 0; i < count; i++)
        text_add(&p->lines, " %s",
                 i < line->inputs.count ? line->inputs.at[i].name : line->outputs.at[i - line->inputs.count].name);
    text_add(&p->lines, "%s%s", text_of(&line->fields), text_of(&line->keys));
    for (int64_t i = 0; i < count; i++) {
        Blob o = i < line->inputs.count ? line->inputs.at[i] : line->outputs.at[i - line->inputs.count];
        if (!o.value || !torch_dtype_name(dtype_of(o.value)) || rank_of(o.value) == UNKNOWN_RANK ||
            holds_number(o.value))
            continue;
        text_add(&p->lines, " #%s=", o.name);
        print_shape(&p->lines, o.value->type);
    }
    text_add(&p->lines, "\n");
    p->line_count++;
}

static const char *add_input(Printer *p, Line *line, const Value *v) {
    PUSH(p->arena, line->inputs, (Blob){p->operands[v->id], v});
    return p->operands[v->id];
}

/* The value, with its inputs counted among the line's. */
static Attr in_line(Printer *p, Line *line, const Node *n, Attr value) {
    if (value.kind == ATTR_INPUT) {
        add_input(p, line, n->in[value.i]);
        return input_attr(NULL, (int)line->inputs.count - 1);
    }
    if (value.kind != ATTR_LIST) return value;
    Attr *items = NEW(p->arena, Attr, value.list.count);
    for (int64_t i = 0; i < value.list.count; i++) items[i] = in_line(p, line, n, value.list.at[i]);
    return list_attr(NULL, (Attrs){items, value.list.count});
}

/* An operand that is this list or literal. */
static Blob print_gathering(Printer *p, const Node *n, Attr value) {
    Line line = empty_line(p);
    const char *name = claim_name(&p->listing->names, "pnnx_expr");
    value = in_line(p, &line, n, value);
    text_add(&line.fields, " expr=");
    print_field(&line.fields, &value, true);
    add_output(p, &line, NULL, name);
    print_line(p, "pnnx.Expression", name, &line);
    return line.outputs.at[0];
}

static int64_t count_inputs(const Attr *value) {
    int64_t count = value->kind == ATTR_INPUT;
    for (int64_t i = 0; value->kind == ATTR_LIST && i < value->list.count; i++)
        count += count_inputs(&value->list.at[i]);
    return count;
}

/* pnnx says what PyTorch leaves open. */
static Attr literal_for(const Operator *o, const Field *f) {
    const char *key = f->key->name;
    if (same_text(key, "stride") && item_count(&f->value) == 0 && has_attr(o->node, "kernel_size") &&
        !count_inputs(attr_of(o->node, "kernel_size")))
        return *attr_of(o->node, "kernel_size");
    if (!same_text(o->spelling->type, "Tensor.slice")) return f->value;
    if (same_text(key, "end") && (f->value.kind == ATTR_NONE || f->value.i == INT64_MAX))
        return int_attr(NULL, OPEN_END);
    return f->value.kind == ATTR_NONE ? int_attr(NULL, 0) : f->value;
}

/* A module's operands, and the tensors that `torch.cat` joins, have no keys. */
static void add_argument(Printer *p, Line *line, const Operator *o, const Field *f) {
    int64_t count = count_inputs(&f->value);
    bool joined =
        same_text(f->key->name, "tensors") && count == item_count(&f->value) && !(o->spelling->flags & SPELT_BY_SCHEMA);
    if (!count) {
        add_field(line, f->key->name, literal_for(o, f));
    } else if ((o->member && !f->key->parameter->keyword_only) || joined) {
        in_line(p, line, o->node, f->value);
    } else if (f->value.kind == ATTR_INPUT) {
        text_add(&line->keys, " $%s=%s", f->key->name, add_input(p, line, o->node->in[f->value.i]));
    } else {
        Blob list = print_gathering(p, o->node, f->value);
        PUSH(p->arena, line->inputs, list);
        text_add(&line->keys, " $%s=%s", f->key->name, list.name);
    }
}

/* Null where pnnx has no such function in its expressions. */
static const char *expression_function(const Operator *o) {
    if (o->number) return o->number->pnnx;
    if (same_text(o->spelling->type, "Tensor.size")) return "size";
    return o->spelling->flags & SPELT_AS_EXPRESSION ? strchr(o->spelling->type, '.') + 1 : NULL;
}

static void print_operator(Printer *p, const Operator *o) {
    Line line = empty_line(p);
    const char *function = expression_function(o);
    for (int64_t i = 0; function && i < o->fields.count; i++) {
        Attr value = in_line(p, &line, o->node, o->fields.at[i].value);
        if (i)
            text_add(&line.fields, ",");
        else
            text_add(&line.fields, " expr=%s(", function);
        print_field(&line.fields, &value, true);
    }
    if (function) text_add(&line.fields, ")");
    for (int64_t i = 0; !function && i < o->fields.count; i++) add_argument(p, &line, o, &o->fields.at[i]);
    for (int64_t i = 0; i < o->weights.count; i++) add_weight(&line, o->weights.at[i].name, o->weights.at[i].tensor);
    for (int i = 0; i < o->node->out_count; i++) add_output(p, &line, o->node->out[i], o->name);
    print_line(p, function ? "pnnx.Expression" : o->spelling->type, o->name, &line);
}

static Attr bound_or_none(int64_t bound) {
    return bound == INT64_MIN || bound == INT64_MAX ? (Attr){0} : int_attr(NULL, bound);
}

/* What the first input says about all of them. */
static void add_contract(Printer *p, Line *line) {
    const Model *m = p->listing->model;
    VEC(Attr) ranges = {0}, guards = {0};
    for (int64_t i = 0; i < m->symbols.named.count; i++) {
        const Expr *symbol = m->symbols.named.at[i];
        const Attr items[] = {
            string_attr(NULL, symbol->text), bound_or_none(declared_minimum(p->listing->program, (Dim){symbol, 0})),
            bound_or_none(symbol->bounds.max), symbol->has_example ? int_attr(NULL, symbol->example) : (Attr){0}};
        for (int k = 0; k < COUNT_OF(items); k++) PUSH(p->arena, ranges, items[k]);
    }
    for (int64_t i = 0; i < m->guards.count; i++)
        if (!dim_is_anonymous(m->guards.at[i].difference))
            PUSH(p->arena, guards, string_attr(NULL, guard_text(p->arena, &m->guards.at[i])));
    if (ranges.count) add_field(line, "ranges", list_attr(NULL, (Attrs){ranges.at, ranges.count}));
    if (guards.count) add_field(line, "guards", list_attr(NULL, (Attrs){guards.at, guards.count}));
    if (p->listing->input_tree) add_field(line, "nesting", tree_field(p->arena, p->listing->input_tree));
}

static void print_input(Printer *p, int port, bool first) {
    const Value *v = p->listing->model->graph->in[port];
    Line line = empty_line(p);
    if (is_python_number(v)) add_field(&line, "number", (Attr){.kind = ATTR_DTYPE, .i = dtype_of(v)});
    if (is_python_number(v) && v->elements)
        add_field(&line, "size", string_attr(NULL, dim_text(p->arena, *v->elements)));
    if (first) add_contract(p, &line);
    add_output(p, &line, v, p->listing->input_names[port]);
    print_line(p, "pnnx.Input", p->listing->input_names[port], &line);
}

static void print_stored(Printer *p, const Stored *s) {
    Line line = empty_line(p);
    if (!s->is_parameter) add_field(&line, "buffer", (Attr){.kind = ATTR_BOOL, .i = 1});
    add_weight(&line, "data", s->tensor);
    add_output(p, &line, s->value, s->name);
    print_line(p, "pnnx.Attribute", s->name, &line);
}

static void print_output(Printer *p, int port) {
    const Listing *l = p->listing;
    const Value *v = graph_outputs(l->model->graph).at[port];
    Line line = empty_line(p);
    Blob result =
        is_constant_number(v) ? print_gathering(p, NULL, literal_of(p->arena, v)) : (Blob){p->operands[v->id], v};
    PUSH(p->arena, line.inputs, result);
    if (!port && l->output_tree && l->output_tree->kind != TREE_PORT)
        add_field(&line, "nesting", tree_field(p->arena, l->output_tree));
    print_line(p, "pnnx.Output", l->output_names[port], &line);
}

void write_graph_file(Listing *l, Sink *sink) {
    Arena arena = {.cx = l->job->cx};
    Printer p = {.listing = l,
                 .arena = &arena,
                 .lines = {&arena},
                 .operands = NEW(&arena, const char *, l->model->value_ids),
                 .taken = {&arena}};
    for (int64_t i = 0; i < l->inputs.count; i++) print_input(&p, l->inputs.at[i], i == 0);
    for (int64_t i = 0; i < l->stored.count; i++) print_stored(&p, l->stored.at[i]);
    EACH_NODE (n, l->model->graph) print_operator(&p, &l->operators[n->id]);
    for (int i = 0; i < l->output_count; i++) print_output(&p, i);
    const char *head = format(&arena, PNNX_MAGIC "\n%" PRId64 " %" PRId64 "\n", p.line_count, p.operand_count);
    sink_write(sink, head, strlen(head));
    sink_write(sink, text_of(&p.lines), p.lines.size);
    arena_free(&arena);
}

static void write_tensor(Sink *sink, const void *tensor) { tensor_stream(sink, tensor); }

void write_weights_file(const Listing *l, Sink *sink) {
    ZipWriter zip = {sink};
    VEC(Weight) members = {0};
    for (int64_t i = 0; i < l->stored.count; i++)
        PUSH(l->arena, members, (Weight){format(l->arena, "%s.data", l->stored.at[i]->name), l->stored.at[i]->tensor});
    EACH_NODE (n, l->model->graph) {
        const Operator *o = &l->operators[n->id];
        for (int64_t i = 0; i < o->weights.count; i++)
            PUSH(l->arena, members,
                 (Weight){format(l->arena, "%s.%s", o->name, o->weights.at[i].name), o->weights.at[i].tensor});
    }
    for (int64_t i = 0; i < members.count; i++) zip.sink->expected += tensor_file_size(members.at[i].tensor);
    for (int64_t i = 0; i < members.count; i++) zip_add(&zip, members.at[i].name, write_tensor, members.at[i].tensor);
    zip_finish(&zip);
}

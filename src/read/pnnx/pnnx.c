/* The file's frame, and the operators that make ports, stored tensors and lists. */
#include "read/pnnx/pnnx.h"

#include "base/path.h"
#include "passes/exact/precision.h"
#include "passes/ports/ports.h"
#include "read/pnnx/reader.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

enum { MOST_ITEMS = 1 << 18, DEEPEST_LIST = 100 };

static bool looks_like_pnnx(Bytes bytes) {
    return bytes_start_with(bytes, PNNX_MAGIC) && bytes.size >= sizeof PNNX_MAGIC &&
           isspace(bytes.at[strlen(PNNX_MAGIC)]);
}

static Type recorded_type(Reader *r, const Line *line, int64_t output, Dims *dims) {
    const char *shape = map_get(&line->shapes, bytes_of(line->outputs.at[output]));
    return shape ? parse_shape(r->model, bytes_of(shape), dims) : UNKNOWN_TYPE;
}

/* pnnx's own scripts call its ports `in0` and `out0`. */
static const char *port_name(Reader *r, const Line *line, const char *generated, const char *stem) {
    if (starts_with(line->name, generated)) return format(&r->cx->arena, "%s%s", stem, line->name + strlen(generated));
    return unescaped(&r->cx->arena, bytes_of(line->name));
}

/* `(SYMBOL,MIN,MAX,EXAMPLE,...)` */
static void read_ranges(Reader *r, Attr ranges) {
    for (int64_t i = 0; ranges.kind == ATTR_LIST && i + 4 <= ranges.list.count; i += 4) {
        const Attr *at = &ranges.list.at[i];
        Dim symbol = at[0].kind == ATTR_STRING ? parse_extent(r->model, at[0].s) : dim_unknown();
        Bounds bounds = {at[1].kind == ATTR_INT ? at[1].i : INT64_MIN, at[2].kind == ATTR_INT ? at[2].i : INT64_MAX};
        if (!dim_is_symbol(symbol) || bounds.min > bounds.max) fail(r->cx, BAD_INPUT, "its ranges are malformed");
        if (failed(r->cx)) return;
        declare_minimum(r->program, symbol, bounds.min);
        symbol_set_bounds(symbol, (Bounds){bounds.min == 1 || bounds.min == 2 ? 0 : bounds.min, bounds.max});
        if (at[3].kind == ATTR_INT) symbol_set_example(symbol, at[3].i);
    }
}

/* Each is `SIZE == 0`, `SIZE != 0` or `SIZE >= 0`. */
static void read_guards(Reader *r, Attr guards) {
    for (int64_t i = 0; guards.kind == ATTR_LIST && i < guards.list.count; i++) {
        const char *text = guards.list.at[i].kind == ATTR_STRING ? guards.list.at[i].s : "";
        Scanner s = {.cx = r->cx, .start = text, .at = text};
        Guard guard = {dim_parse(&r->model->symbols, &s)};
        guard.holds = scan_accept(&s, "==") ? GUARD_ZERO : scan_accept(&s, "!=") ? GUARD_NONZERO : GUARD_NOT_NEGATIVE;
        if (guard.holds == GUARD_NOT_NEGATIVE) scan_expect(&s, ">=");
        if (scan_expect(&s, "0")) PUSH(&r->cx->arena, r->model->guards, guard);
    }
}

static Attr read_input(Reader *r, Line *line) {
    const char *name = port_name(r, line, "pnnx_input_", "in");
    Attr number = peek(&line->arguments, "number"), size = peek(&line->arguments, "size");
    read_ranges(r, peek(&line->arguments, "ranges"));
    read_guards(r, peek(&line->arguments, "guards"));
    if (!r->inputs.count) r->input_nesting = peek(&line->arguments, "nesting");
    Dims dims = {0};
    Type type = number.kind == ATTR_DTYPE ? tensor_type((DType)number.i, 0, NULL) : recorded_type(r, line, 0, &dims);
    if (!type.dtype) fail(r->cx, UNSUPPORTED, "its shape is not recorded; give pnnx an inputshape");
    for (int i = 0; i < dims.rank; i++)
        if (dim_is_unknown(dims.at[i]))
            dims.at[i] = dim_namesake(&r->model->symbols, format(r->arena, "%s_%d", name, i));
    Value *v = graph_add_input(r->model->graph, type, name);
    if (number.kind == ATTR_DTYPE) set_value_kind(v, PYTHON_NUMBER);
    if (number.kind == ATTR_DTYPE && size.kind == ATTR_STRING)
        value_set_elements(r->model, v, (Dim[]){parse_extent(r->model, size.s)});
    PUSH(r->arena, r->inputs, (Port){name});
    return operand_of(r, v);
}

static Tree read_result(Reader *r, const Attr *operand, const char *name) {
    if (r->outputs.count > MOST_ITEMS) fail(r->cx, BAD_INPUT, "it has too many outputs");
    if (operand->kind == ATTR_LIST && !failed(r->cx)) {
        Tree tuple = {.kind = TREE_TUPLE,
                      .type = "builtins.tuple",
                      .children = NEW(&r->cx->arena, Tree, operand->list.count),
                      .count = operand->list.count};
        for (int64_t i = 0; i < tuple.count && !failed(r->cx); i++) {
            tuple.children[i] = read_result(r, &operand->list.at[i], format(&r->cx->arena, "%s_%" PRId64, name, i));
            tuple.children[i].key = int_attr(NULL, i);
        }
        return tuple;
    }
    Value *v = operand->kind == ATTR_INT ? python_int(&r->builder, operand->i) : value_of(r, operand);
    if (!v) return (Tree){.kind = TREE_LITERAL, .literal = attr_keep(&r->cx->arena, *operand)};
    PUSH(r->arena, r->results, v);
    PUSH(r->arena, r->outputs, (Port){name});
    return (Tree){.kind = TREE_PORT, .name = name, .port = (int)r->outputs.count - 1};
}

static void read_output(Reader *r, const Line *line) {
    if (!r->output_trees.count) r->output_nesting = peek(&line->arguments, "nesting");
    Attr result = line->operands.count == 1 ? line->operands.at[0]
                                            : list_attr(NULL, (Attrs){line->operands.at, line->operands.count});
    Tree tree = read_result(r, &result, port_name(r, line, "pnnx_output_", "out"));
    tree.key = int_attr(NULL, r->output_trees.count);
    PUSH(&r->cx->arena, r->output_trees, tree);
}

/* Lists may hold lists, so each line could double what an operand stands for. */
static void check_size(Reader *r, const Attr *operand, int depth, int64_t *items) {
    if (++*items > MOST_ITEMS || depth > DEEPEST_LIST) fail(r->cx, BAD_INPUT, "its list is too large");
    for (int64_t i = 0; operand->kind == ATTR_LIST && i < operand->list.count && !failed(r->cx); i++)
        check_size(r, &operand->list.at[i], depth + 1, items);
}

/* The operators that make one operand and no call of their own. False for any other. */
static bool read_operand(Reader *r, Line *line, Attr *made) {
    Attr text = peek(&line->arguments, same_text(line->type, "pnnx.SliceIndexes") ? "indexes" : "expr");
    if (line->outputs.count != 1) return false;
    if (same_text(line->type, "pnnx.Input"))
        *made = read_input(r, line);
    else if (same_text(line->type, "pnnx.Attribute") && line->weights.count == 1)
        *made = line->weights.at[0];
    else if (starts_with(line->type, "pnnx.") && text.kind == ATTR_STRING)
        *made = read_expression(r, line, text.s);
    else if (same_text(line->type, "prim::TupleConstruct") || same_text(line->type, "prim::ListConstruct"))
        *made = list_attr(NULL, (Attrs){line->operands.at, line->operands.count});
    else
        return false;
    check_size(r, made, 0, &(int64_t){0});
    return true;
}

static void define(Reader *r, const Line *line, int64_t output, Attr operand, int64_t first_new_id) {
    const char *name = line->outputs.at[output];
    Value *v = value_of(r, &operand);
    Dims dims;
    if (v && v->producer && v->id >= first_new_id) {
        node_append(v->producer);
        value_set_name(r->model, v, unescaped(&r->cx->arena, bytes_of(name)));
        if (!holds_number(v)) value_set_type(r->model, v, recorded_type(r, line, output, &dims));
    }
    operand.name = NULL;
    *map_slot(&r->operands, bytes_of(name)) = COPY(r->arena, Attr, &operand, 1);
}

static const Origin *origin_of(Reader *r, const Line *line) {
    Arena *a = &r->cx->arena;
    Origin origin = {unescaped(a, bytes_of(line->name)), intern(r->cx, bytes_of(line->type))};
    if (starts_with(line->type, "nn.")) {
        origin.module = origin.name;
        origin.source = format(a, "torch.%s", line->type);
    }
    return COPY(a, Origin, &origin, 1);
}

static void read_line(Reader *r, Line *line) {
    int64_t first_new_id = r->model->value_ids;
    Attr made;
    r->builder.origin = origin_of(r, line);
    if (same_text(line->type, "pnnx.Output")) {
        read_output(r, line);
    } else if (read_operand(r, line, &made)) {
        define(r, line, 0, made, first_new_id);
    } else {
        Values results = read_operator(r, line);
        if (results.count < line->outputs.count) fail(r->cx, BAD_INPUT, "it has too many outputs");
        for (int64_t i = 0; i < line->outputs.count && !failed(r->cx); i++)
            define(r, line, i, operand_of(r, results.at[i]), first_new_id);
    }
}

/* Cuts the next line off the text. */
static char *next_line(char **text) {
    char *line = *text, *end = line + strcspn(line, "\n");
    *text = end + (*end != 0);
    *end = 0;
    return line;
}

static void read_lines(Reader *r, char *text) {
    next_line(&text);
    int64_t count = strtoll(next_line(&text), NULL, 10), number = 2;
    if (starts_with(text, "Input ") || starts_with(text, "MemoryData "))
        fail(r->cx, BAD_INPUT, "it is an ncnn model, which nnferry writes but does not read");
    while (*text && !failed(r->cx)) {
        char *words = next_line(&text);
        number++;
        if (!words[strspn(words, " \t\r")]) continue;
        Line line = parse_line(r, words);
        if (!failed(r->cx)) read_line(r, &line);
        blame(r->cx, "line %" PRId64 ", %.80s '%.80s'", number, line.type, line.name);
        r->model->source_nodes++;
    }
    if (r->model->source_nodes != count || !r->output_trees.count)
        fail(r->cx, BAD_INPUT, "it counts %" PRId64 " operators, but has %" PRId64 "%s", count, r->model->source_nodes,
             r->output_trees.count ? "" : ", and no output");
}

/* `otherwise`, unless the file gives a nesting of that many ports. */
static Tree nesting_of(Reader *r, const Attr *field, int64_t ports, Tree otherwise) {
    int found = 0;
    if (field->kind == ATTR_NONE) return otherwise;
    Tree tree = parse_tree(&r->cx->arena, field, &found);
    return found == ports ? tree : otherwise;
}

static void finish_model(Reader *r) {
    Model *m = r->model;
    Program *program = r->program;
    Tree all = {
        .kind = TREE_TUPLE, .type = "builtins.tuple", .children = r->output_trees.at, .count = r->output_trees.count};
    program->inputs = nesting_of(r, &r->input_nesting, r->inputs.count, (Tree){TREE_PORT});
    program->outputs = nesting_of(r, &r->output_nesting, r->outputs.count, all.count == 1 ? all.children[0] : all);
    m->record = (Record){.kind = PROGRAM_RECORD, .at = program};
    graph_set_outputs(m->graph, (Values){r->results.at, (int)r->results.count});
    model_set_ports(m, r->inputs.at, r->outputs.at);
    if (r->weights) zip_check_views(r->weights);
}

static Model *read_pnnx(Context *cx, Mapping *file, const Options *options) {
    (void)options;
    Arena arena = {.cx = cx};
    Model *m = model_new(cx);
    const char *dot = strrchr(last_part(file->path), '.');
    int stem = (int)(dot ? (size_t)(dot - file->path) : strlen(file->path));
    Reader r = {.cx = cx,
                .model = m,
                .arena = &arena,
                .builder = builder_in(m->graph, NULL),
                .program = NEW(&cx->arena, Program, 1),
                .vocabulary = vocabulary_new(m),
                .weights_path = format(&cx->arena, "%.*s.bin", stem, file->path),
                .operands = {&arena}};
    read_lines(&r, arena_text(&arena, file->bytes));
    if (!failed(cx)) finish_model(&r);
    blame(cx, "'%s'", file->path);
    arena_free(&arena);
    return failed(cx) ? NULL : m;
}

const Source pnnx_source = {
    .name = "pnnx",
    .description = "a PNNX graph (.pnnx.param)",
    .sniff = looks_like_pnnx,
    .read = read_pnnx,
    .passes = PASSES(&functionalize_pass, &doubles_pass, &lower_pass, &cut_pass),
};

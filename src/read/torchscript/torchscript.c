/* A file's `forward`: its inputs and its outputs. */
#include "read/torchscript/torchscript.h"

#include "aten/program.h"
#include "ir/arrays.h"
#include "passes/exact/precision.h"
#include "passes/ports/ports.h"
#include "read/torchscript/script.h"

#include <inttypes.h>
#include <stdlib.h>

enum { LEAST_STEPS = 2000000, STEPS_FOR_BYTE = 4, DEEPEST_NESTING = 16 };

typedef struct {
    Script *script;
    const Options *options;
    Saved traced;
    VEC(Port) inputs, outputs;
    VEC(Value *) results;
    Map names;
} Interface;

static const char *port_name(Interface *g, const char *name) {
    Context *cx = g->script->cx;
    return take_name(&cx->arena, &g->names, intern(cx, bytes_of(name)));
}

static const Pickled *untagged(const Pickled *p) {
    bool is_tagged = p->kind == PICKLED_OBJECT && p->callee->kind == PICKLED_GLOBAL &&
                     bytes_start_with(p->callee->text, "torch.jit._pickle.");
    return is_tagged ? pickled_item(p->arguments, 0) : p;
}

/* What the options give as that input's sizes; else null. Without a name, they are the first input's. */
static const char *typed_shape(const Interface *g, const char *name) {
    const Options *o = g->options;
    const char *found = g->inputs.count < o->shapes_in_order.count ? o->shapes_in_order.at[g->inputs.count] : NULL;
    const char *renamed = g->inputs.count < o->input_names.count ? o->input_names.at[g->inputs.count] : name;
    for (int64_t i = 0; i < o->input_shapes.count; i++) {
        const char *typed = o->input_shapes.at[i], *value = value_for_port(typed, name);
        if (!value) value = value_for_port(typed, renamed);
        if (value || (!g->inputs.count && !strpbrk(typed, "=:"))) found = value ? value : typed;
    }
    return found;
}

/* A free size is taken to be at least 1, which decides the tests for empty inputs. */
static Type input_type(Interface *g, const char *name, const Tensor *traced, Dims *dims) {
    Script *s = g->script;
    const char *typed = typed_shape(g, name);
    TypedShape shape = {.rank = -1};
    if (typed) shape = parse_typed_shape(typed);
    if (!typed && traced) return tensor_type_of(traced, dims);
    if (!typed)
        fail(s->cx, BAD_USAGE,
             "it does not record the sizes of its input '%s'; give them as in --input-shape %s=1,3,224,224, or "
             "%s=[1,77]i64 for another dtype than float32",
             name, name, name);
    else if (shape.rank < 0)
        fail(s->cx, BAD_USAGE, "--input-shape: '%s' is not a list of sizes, such as 1,3,224,224 or [1,?]i64", typed);
    dims->rank = (int)max_int(shape.rank, 0);
    for (int i = 0; i < dims->rank; i++) {
        dims->at[i] = dim_of(shape.sizes[i]);
        if (shape.sizes[i] >= 0) continue;
        dims->at[i] = dim_symbol(&s->model->symbols, format(s->arena, "s%" PRId64, s->model->symbols.named.count));
        symbol_set_bounds(dims->at[i], (Bounds){1, INT64_MAX});
        if (traced && i < traced->rank) symbol_set_example(dims->at[i], max_int(traced->sizes[i], 1));
    }
    if (!shape.dtype && g->inputs.count < g->options->shapes_in_order.count)
        shape.dtype = parse_typed_shape(g->options->shapes_in_order.at[g->inputs.count]).dtype;
    return tensor_type(shape.dtype ? shape.dtype : traced ? traced->dtype : F32, dims->rank, dims->at);
}

static Item add_input(Interface *g, Tree *tree, Type type, bool is_number) {
    Script *s = g->script;
    if (failed(s->cx)) return (Item){0};
    Value *v = graph_add_input(s->model->graph, is_number ? type : contiguous_type(s->arena, type), tree->name);
    if (is_number) set_value_kind(v, PYTHON_NUMBER);
    tree->kind = TREE_PORT;
    tree->port = (int)g->inputs.count;
    PUSH(s->arena, g->inputs, (Port){tree->name});
    return track(s, v, false);
}

/* One that `--fix-input` gives is known already, and so decides branches and sizes. */
static Item number_input(Interface *g, Tree *tree, DType dtype) {
    Script *s = g->script;
    Item x = add_input(g, tree, tensor_type(dtype, 0, NULL), true);
    for (int64_t i = 0; i < g->options->fixed_inputs.count && !failed(s->cx); i++) {
        const char *path = value_for_port(g->options->fixed_inputs.at[i], tree->name);
        Arrays arrays = path ? read_arrays(s->cx, path) : (Arrays){0};
        if (arrays.count != 1 || tensor_count(&arrays.at->tensor) != 1) continue;
        x = dtype == F64
                ? (Item){.kind = ITEM_FLOAT, .f = *tensor_floats(s->arena, &arrays.at->tensor)}
                : (Item){.kind = dtype == BOOL ? ITEM_BOOL : ITEM_INT, .i = *tensor_ints(s->arena, &arrays.at->tensor)};
    }
    return x;
}

static void open_tree(Interface *g, Tree *tree, ItemKind kind, int64_t count) {
    tree->kind = kind == ITEM_TUPLE ? TREE_TUPLE : kind == ITEM_LIST ? TREE_LIST : TREE_DICT;
    tree->type = kind == ITEM_TUPLE ? "builtins.tuple" : kind == ITEM_LIST ? "builtins.list" : "builtins.dict";
    tree->count = take_steps(g->script, count) ? count : 0;
    tree->children = NEW(&g->script->cx->arena, Tree, tree->count);
    for (int64_t i = 0; i < tree->count; i++)
        tree->children[i] =
            (Tree){.key = ATTR(NULL, i), .name = format(&g->script->cx->arena, "%s_%" PRId64, tree->name, i)};
}

static void name_child(Interface *g, const Tree *tree, int64_t i, const char *key, bool has_prefix) {
    Context *cx = g->script->cx;
    tree->children[i].key = ATTR(NULL, intern(cx, bytes_of(key)));
    tree->children[i].name = has_prefix ? format(&cx->arena, "%s_%s", tree->name, key) : tree->children[i].key.s;
}

static const char *type_name(const Syntax *type) {
    while (type && type->kind == SYNTAX_SUBSCRIPT) type = type->parts.at[0];
    return type && type->text ? type->text : "Tensor";
}

static const Syntax *type_part(const Syntax *type, int64_t i) {
    return type && type->kind == SYNTAX_SUBSCRIPT && type->parts.count > 1
               ? type->parts.at[min_int(i + 1, type->parts.count - 1)]
               : NULL;
}

/* `traced` is null where the file has no example. */
static Item make_input(Interface *g, Tree *tree, const Syntax *type, const Pickled *traced, int depth) {
    Script *s = g->script;
    const char *kind = type_name(type);
    Tensor example;
    Dims dims;
    traced = traced ? untagged(traced) : NULL;
    if (depth > DEEPEST_NESTING) return damaged(s, "its inputs are nested too deeply");
    if (same_text(kind, "Optional") && (traced || typed_shape(g, tree->name)))
        return make_input(g, tree, type_part(type, 0), traced, depth + 1);
    if (same_text(kind, "Optional")) {
        tree->kind = TREE_LITERAL;
        return (Item){.kind = ITEM_NONE};
    }
    ItemKind container = same_text(kind, "Tuple")  ? ITEM_TUPLE
                         : same_text(kind, "List") ? ITEM_LIST
                         : same_text(kind, "Dict") ? ITEM_DICT
                                                   : ITEM_UNSET;
    if (!container) tree->name = port_name(g, tree->name);
    if (same_text(kind, "Tensor"))
        return add_input(
            g, tree,
            input_type(g, tree->name, traced && saved_tensor(&g->traced, traced, &example) ? &example : NULL, &dims),
            false);
    DType number = same_text(kind, "int")     ? I64
                   : same_text(kind, "float") ? F64
                   : same_text(kind, "bool")  ? BOOL
                                              : NO_DTYPE;
    if (number) return number_input(g, tree, number);
    if (!container || (!traced && (container != ITEM_TUPLE || !type_part(type, 0))))
        return unsupported(
            s,
            "its input '%s' is a %s, whose contents the file does not tell; wrap the model in one that takes tensors",
            tree->name, kind);
    Item x = new_container(s, container);
    bool is_dict = container == ITEM_DICT;
    open_tree(g, tree, container, traced ? traced->items.count / (1 + is_dict) : type->parts.count - 1);
    for (int64_t i = 0; i < tree->count && !failed(s->cx); i++) {
        const Pickled *key = is_dict ? pickled_item(traced, 2 * i) : NULL;
        if (key) append_item(s, x, unpickled(s, &g->traced, key, "", STORED_CONSTANT));
        if (key && key->kind == PICKLED_STRING) name_child(g, tree, i, arena_text(s->arena, key->text), true);
        append_item(s, x,
                    make_input(g, &tree->children[i], type_part(type, is_dict ? 1 : i),
                               traced ? pickled_item(traced, is_dict ? 2 * i + 1 : i) : NULL, depth + 1));
    }
    return x;
}

/* Arguments with a default keep it, from the first that has no example and no sizes. */
static Arguments make_arguments(Interface *g, const Definition *forward, Tree *inputs) {
    Script *s = g->script;
    const Pickled *by_method = untagged(g->traced.value), *examples = NULL;
    for (int64_t i = 0; by_method->kind == PICKLED_DICT && i < by_method->items.count; i += 2)
        if (pickled_is(by_method->items.at[i], forward->name)) examples = untagged(pickled_item(by_method, i + 1));
    int64_t count = 0;
    Item *arguments = NEW(s->arena, Item, forward->formals.count);
    *inputs = (Tree){.name = "inputs"};
    open_tree(g, inputs, ITEM_TUPLE, 2);
    if (failed(s->cx)) return (Arguments){0};
    Tree *positional = &inputs->children[0];
    open_tree(g, positional, ITEM_TUPLE, max_int(forward->formals.count - 1, 0));
    open_tree(g, &inputs->children[1], ITEM_DICT, 0);
    for (; count < positional->count && !failed(s->cx); count++) {
        const Formal *formal = &forward->formals.at[count + 1];
        const Pickled *example = examples && count < examples->items.count ? pickled_item(examples, count) : NULL;
        if (formal->preset && !example && !typed_shape(g, formal->name->text)) break;
        name_child(g, positional, count, formal->name->text, false);
        arguments[count] = make_input(g, &positional->children[count], formal->type, example, 0);
    }
    positional->count = count;
    return (Arguments){arguments, count};
}

static void add_outputs(Interface *g, Tree *tree, Item x, int depth) {
    Script *s = g->script;
    if (x.kind == ITEM_TENSOR || x.kind == ITEM_NUMBER) {
        tree->port = (int)g->outputs.count;
        tree->name = port_name(g, tree->name);
        PUSH(s->arena, g->outputs, (Port){tree->name});
        PUSH(s->arena, g->results, newest(x)->value);
    } else if (is_container(x) && depth < DEEPEST_NESTING) {
        bool is_dict = x.kind == ITEM_DICT;
        open_tree(g, tree, x.kind, x.items->count / (1 + is_dict));
        for (int64_t i = 0; i < tree->count && !failed(s->cx); i++) {
            if (is_dict && x.items->at[2 * i].kind == ITEM_TEXT)
                name_child(g, tree, i, x.items->at[2 * i].text, depth > 0);
            add_outputs(g, &tree->children[i], x.items->at[is_dict ? 2 * i + 1 : i], depth + 1);
        }
    } else if (x.kind >= ITEM_NONE && x.kind <= ITEM_TEXT) {
        tree->kind = TREE_LITERAL;
        tree->literal = x.kind == ITEM_TEXT    ? ATTR(NULL, intern(s->cx, bytes_of(x.text)))
                        : x.kind == ITEM_FLOAT ? ATTR(NULL, x.f)
                                               : ATTR(NULL, x.i);
        if (x.kind < ITEM_INT) tree->literal.kind = x.kind == ITEM_BOOL ? ATTR_BOOL : ATTR_NONE;
    } else {
        unsupported(s, "it returns an object, or things of two kinds; have it return tensors");
    }
}

static void read_forward(Script *s, const Options *options, Settled *settled) {
    Interface g = {.script = s,
                   .options = options,
                   .traced = open_pickle(s->arena, s->data.zip, "traced_inputs"),
                   .names = {.arena = s->arena}};
    g.traced.has_no_elements = true;
    Item module = unpickled(s, &s->data, s->data.value, "", STORED_BUFFER);
    const char *method = options->programs.count ? options->programs.at[0] : "forward";
    const Definition *forward =
        module.kind == ITEM_OBJECT ? map_get(&module.object->class->members, bytes_of(method)) : NULL;
    if (options->programs.count > 1)
        fail(s->cx, BAD_USAGE, "--program: one method of a TorchScript file is converted at a time");
    if (!forward)
        fail(s->cx, module.kind == ITEM_OBJECT ? BAD_USAGE : BAD_INPUT,
             "it holds no module with a method '%s'; name one with --program", method);
    if (!forward || failed(s->cx)) return;
    Program *program = NEW(&s->cx->arena, Program, 1);
    s->model->record = (Record){.kind = PROGRAM_RECORD, .at = program};
    Arguments arguments = make_arguments(&g, forward, &program->inputs);
    Item result = settled->count ? call_in_stream(s, settled, forward, module.object, arguments)
                                 : call_function(s, forward, module.object, arguments);
    program->has_trees = true;
    program->outputs.name = "output";
    add_outputs(&g, &program->outputs, result, 0);
    store_attributes(s, settled, g.results.at, g.results.count);
    if (s->module && *s->module->path) blame(s->cx, "in %s", s->module->path);
    if (failed(s->cx)) return;
    graph_set_outputs(s->model->graph, (Values){g.results.at, (int)g.results.count});
    model_set_ports(s->model, g.inputs.at, g.outputs.at);
}

static int64_t version_of(Arena *a, Zip *zip) {
    ZipMember *member = zip_find(zip, format(a, "%s.data/version", saved_root(a, zip)));
    if (!member) member = zip_find(zip, format(a, "%sversion", saved_root(a, zip)));
    return member ? strtol(arena_text(a, zip_read(zip, member)), NULL, 10) : 0;
}

static int64_t size_of_code(const Zip *zip) {
    int64_t size = 0;
    for (int64_t i = 0; i < zip->count; i++)
        if (ends_with(zip->members[i].name, ".py")) size += (int64_t)(zip->members[i].stored_size & INT32_MAX);
    return size;
}

static Model *read_method(Arena *a, Zip *zip, const Options *options, Settled *settled) {
    Map empty = {.arena = a};
    Model *m = model_new(a->cx);
    Script s = {.cx = a->cx,
                .arena = a,
                .model = m,
                .inferrer = inferrer_new(a, m, options),
                .version = version_of(a, zip),
                .files = empty,
                .made = empty,
                .overloads = empty,
                .names = empty,
                .steps_left = LEAST_STEPS + STEPS_FOR_BYTE * size_of_code(zip)};
    s.data = open_pickle(a, zip, "data");
    s.constants = open_pickle(a, zip, "constants");
    if (!failed(a->cx)) read_forward(&s, options, settled);
    return m;
}

static Model *read_torchscript(Context *cx, Mapping *file, const Options *options) {
    Arena arena = {.cx = cx};
    Zip *zip = zip_open(cx, file);
    Settled settled = {0};
    Model *m = read_method(&arena, zip, options, &settled);
    if (settled.count && !failed(cx)) m = read_method(&arena, zip, options, &settled);
    if (!failed(cx)) zip_check_views(zip);
    blame(cx, "'%s'", file->path);
    arena_free(&arena);
    return failed(cx) ? NULL : m;
}

/* Its directory, which ends it, names the pickle of constants last or nearly so. */
static bool looks_like_torchscript(Bytes bytes) {
    enum { TAIL = 1 << 16 };
    size_t start = bytes.size > TAIL ? bytes.size - TAIL : 0;
    return is_zip(bytes) && bytes_contain((Bytes){bytes.at + start, bytes.size - start}, "/constants.pkl");
}

const Source torchscript_source = {
    .name = "torchscript",
    .description = "a TorchScript file",
    .options = "program",
    .sniff = looks_like_torchscript,
    .read = read_torchscript,
    .passes = PASSES(&observer_pass, &functionalize_pass, &masked_update_pass, &cut_pass, &training_pass, &doubles_pass,
                     &lower_pass),
};

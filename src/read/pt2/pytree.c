/* The nesting of a program's inputs and outputs, and the names that show it. */
#include "read/pt2/reader.h"

#include <inttypes.h>

typedef struct {
    Reader *r;
    const Json *namedtuples;
} Trees;

static TreeKind kind_of(const char *type) {
    if (same_text(type, "builtins.tuple")) return TREE_TUPLE;
    if (same_text(type, "builtins.list") || ends_with(type, ".immutable_list")) return TREE_LIST;
    return ends_with(type, "dict") || same_text(type, "collections.OrderedDict") ? TREE_DICT : TREE_OBJECT;
}

/* A container's keys or field names, where it has a list of them. A context is JSON once more, in a string, unless its
 * type has a form of its own. */
static const Json *keys_of(const Trees *t, const char *type, const Json *context) {
    Reader *r = t->r;
    Bytes text = json_string(r->temporary, context);
    if (same_text(type, "collections.namedtuple"))
        return json_get(json_get(t->namedtuples, arena_text(r->temporary, text)), "field_names");
    if (same_text(type, "collections.defaultdict")) return json_get(context, "dict_context");
    if (failed(r->cx) || !bytes_start_with(text, "[")) return context;
    const Json *keys = json_parse(r->temporary, text);
    forgive(r->cx, STATUS_BIT(BAD_INPUT));
    /* A dataclass lists its fields, and then those that are None. */
    return json_item(keys, 0)->kind == JSON_ARRAY && kind_of(type) == TREE_OBJECT ? json_item(keys, 0) : keys;
}

static Attr key_attr(Reader *r, const Json *key, int64_t index) {
    if (key && key->kind == JSON_STRING) return string_attr(NULL, json_text(&r->cx->arena, key));
    return int_attr(NULL, key && key->kind == JSON_INT ? key->i : index);
}

static Tree read_tree(const Trees *t, const Json *spec) {
    Reader *r = t->r;
    if (json_get(spec, "type")->kind == JSON_NULL) return (Tree){TREE_PORT};
    const char *type = intern(r->cx, json_string(r->temporary, json_need(r->cx, spec, "type", JSON_STRING)));
    const Json *children = json_need(r->cx, spec, "children_spec", JSON_ARRAY), *context = json_get(spec, "context");
    Tree tree = {.kind = kind_of(type), .type = type, .children = NEW(&r->cx->arena, Tree, json_count(children))};
    const Json *keys = keys_of(t, type, context);
    const Json *key = json_count(keys) == json_count(children) ? json_first(keys) : NULL;
    if (same_text(type, "collections.namedtuple")) tree.type = json_text(&r->cx->arena, context);
    EACH_JSON (child, children) {
        tree.children[tree.count] = read_tree(t, child);
        tree.children[tree.count].key = key_attr(r, key, tree.count);
        tree.count++;
        key = key ? key->next : NULL;
    }
    return tree;
}

/* A spec is a protocol number and the tree. */
static Tree read_spec(const Trees *t, const char *text) {
    const Json *spec = json_parse(t->r->temporary, bytes_of(text));
    return read_tree(t, json_expect(t->r->cx, json_item(spec, 1), JSON_OBJECT));
}

static void name_tree(Arena *a, Tree *tree, const char *name);

/* At the top a string names its child by itself: `logits`, not `output_logits`. */
static void name_children(Arena *a, Tree *tree, bool top) {
    enum { LONGEST_PATH = 500 };
    for (Tree *child = tree->children; child < tree->children + tree->count; child++) {
        const Attr *key = &child->key;
        const char *part = key->kind == ATTR_STRING ? key->s : format(a, "%" PRId64, key->i);
        bool alone = top && key->kind == ATTR_STRING && *part;
        name_tree(a, child, alone ? part : format(a, "%.*s_%s", LONGEST_PATH, tree->name, part));
    }
}

static void name_tree(Arena *a, Tree *tree, const char *name) {
    tree->name = name;
    name_children(a, tree, false);
}

static void name_inputs(Reader *r, Tree *inputs, const Json *names) {
    if (inputs->count != 2) {
        fail(r->cx, BAD_INPUT, "the inputs are not a pair of arguments and keywords");
        return;
    }
    Tree *positional = &inputs->children[0];
    const Json *name = json_first(names);
    for (int64_t i = 0; name && i < positional->count; i++, name = name->next)
        positional->children[i].key = key_attr(r, name, i);
    inputs->name = "input";
    for (int i = 0; i < 2; i++) {
        inputs->children[i].name = inputs->name;
        name_children(&r->cx->arena, &inputs->children[i], true);
    }
}

Program *read_trees(Reader *r, const Json *graph_module) {
    Arena *a = &r->cx->arena;
    Trees t = {r, json_get(graph_module, "treespec_namedtuple_fields")};
    const Json *root = json_item(json_need(r->cx, graph_module, "module_call_graph", JSON_ARRAY), 0);
    const Json *signature = json_need(r->cx, root, "signature", JSON_OBJECT);
    Program *program = NEW(a, Program, 1);
    program->in_spec = json_text(a, json_need(r->cx, signature, "in_spec", JSON_STRING));
    program->out_spec = json_text(a, json_need(r->cx, signature, "out_spec", JSON_STRING));
    program->inputs = read_spec(&t, program->in_spec);
    program->outputs = read_spec(&t, program->out_spec);
    name_inputs(r, &program->inputs, json_get(signature, "forward_arg_names"));
    program->outputs.name = "output";
    name_children(a, &program->outputs, true);
    return program;
}

void find_leaves(Arena *a, Tree *tree, Leaves *leaves) {
    if (tree->kind == TREE_PORT || tree->kind == TREE_LITERAL) PUSH(a, *leaves, tree);
    for (int64_t i = 0; i < tree->count; i++) find_leaves(a, &tree->children[i], leaves);
}

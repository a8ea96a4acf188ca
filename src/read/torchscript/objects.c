/* Python's containers and objects, and those that the file has pickled. */
#include "read/torchscript/script.h"

enum { DEEPEST_PICKLE = 300 }; /* with the calls that lead to it */

Item damaged(Script *s, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    fail_list(s->cx, BAD_INPUT, pattern, arguments);
    va_end(arguments);
    return (Item){0};
}

Item unsupported(Script *s, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    fail_list(s->cx, UNSUPPORTED, pattern, arguments);
    va_end(arguments);
    return (Item){0};
}

Item raise_exception(Script *s, const char *message) {
    if (!failed(s->cx)) s->raised = message;
    fail(s->cx, BAD_USAGE, "the model fails on inputs of these sizes: %s; give others with --input-shape", message);
    return (Item){0};
}

bool take_steps(Script *s, int64_t count) {
    s->steps_left -= count;
    if (s->steps_left < 0)
        unsupported(s, "its loops or calls run too long to be unrolled; export one step, and loop in the app");
    return !failed(s->cx);
}

Item new_container(Script *s, ItemKind kind) {
    return (Item){.kind = kind, .items = COPY(s->arena, Items, &(Items){.home = s->branch}, 1)};
}

void append_item(Script *s, Item to, Item x) {
    x.keyword = NULL;
    if (take_steps(s, 1)) PUSH(s->arena, *to.items, x);
}

bool may_change(Script *s, const Branch *home) {
    if (home != s->branch)
        unsupported(s, "a branch that the data decides changes a list or an attribute; have it assign a variable "
                       "instead, or give a number that decides it with --fix-input");
    return !failed(s->cx);
}

const Definition *find_definition(Script *s, const char *name) {
    const char *dot = strrchr(name, '.');
    if (!dot || failed(s->cx)) return NULL;
    char *folders = arena_text(s->arena, (Bytes){(const uint8_t *)name, (size_t)(dot - name)});
    for (char *c = folders; (c = strchr(c, '.'));) *c = '/';
    ZipMember *member = zip_find(s->data.zip, format(s->arena, "%scode/%s.py", s->data.root, folders));
    if (!member) return NULL;
    Map *definitions = map_get(&s->files, bytes_of(member->name));
    if (!definitions) {
        Map parsed = parse_code(s->arena, zip_read(s->data.zip, member));
        blame(s->cx, "'%s'", member->name);
        *map_slot(&s->files, bytes_of(member->name)) = definitions = COPY(s->arena, Map, &parsed, 1);
    }
    return failed(s->cx) ? NULL : map_get(definitions, bytes_of(dot + 1));
}

/* Without the parts that TorchScript adds to tell one trace of a class from another. */
static const char *plain_class_name(Script *s, const char *name) {
    const char *mangled = strstr(name += strlen("__torch__."), "___torch_mangle_"),
               *rest = mangled ? strchr(mangled, '.') : NULL;
    return intern(s->cx, bytes_of(rest ? format(s->arena, "%.*s%s", (int)(mangled - name), name, rest + 1) : name));
}

Item new_object(Script *s, const char *class_name) {
    const Definition *class = starts_with(class_name, "__torch__.") ? find_definition(s, class_name) : NULL;
    if (!class || class->body)
        return unsupported(
            s, "it holds a %s, whose code is not in the file, as in a quantized or a custom layer" EXPORT_INSTEAD,
            class_name);
    Object object = {.class = class,
                     .class_name = plain_class_name(s, class_name),
                     .attributes = {.arena = s->arena},
                     .home = s->branch};
    return (Item){.kind = ITEM_OBJECT, .object = COPY(s->arena, Object, &object, 1)};
}

Item stored_tensor(Script *s, const Tensor *t, const char *path, ValueKind kind) {
    Value *v = constant_new(s->model, t, intern(s->cx, bytes_of(path)));
    Type type = *v->type;
    Dim strides[MAX_RANK];
    for (int i = 0; i < t->rank; i++) strides[i] = dim_of(t->strides[i]);
    type.strides = strides;
    type.offset = dim_of(t->offset);
    value_set_type(s->model, v, type);
    set_value_kind(v, kind);
    Item x = track(s, v, kind != STORED_CONSTANT);
    x.tracked->home = NULL;
    x.tracked->was_number =
        kind == STORED_CONSTANT && !t->rank && (t->dtype == F64 || t->dtype == I64 || t->dtype == BOOL);
    return x;
}

const char *path_to(Script *s, const char *path, const char *name) {
    return *path ? format(s->arena, "%s.%s", path, name) : name;
}

static Item unpickled_items(Script *s, const Saved *saved, const Pickled *p, const char *path, ValueKind kind) {
    Item x = new_container(s, p->kind == PICKLED_TUPLE ? ITEM_TUPLE : p->kind == PICKLED_LIST ? ITEM_LIST : ITEM_DICT);
    x.items->home = NULL;
    for (int64_t i = 0; i < p->items.count && !failed(s->cx); i++)
        append_item(s, x, unpickled(s, saved, p->items.at[i], path_to(s, path, format(s->arena, "%d", (int)i)), kind));
    return x;
}

/* Lists and dicts are pickled inside a call that tells their type. */
static Item unpickled_call(Script *s, const Saved *saved, const Pickled *p, const char *path, ValueKind kind) {
    const char *callee = p->callee->kind == PICKLED_GLOBAL ? arena_text(s->arena, p->callee->text) : "";
    Tensor t;
    if (saved_tensor(saved, p, &t)) return stored_tensor(s, &t, path, kind);
    if (starts_with(callee, "torch.jit._pickle.") || same_text(callee, "torch.device"))
        return unpickled(s, saved, pickled_item(p->arguments, 0), path, kind);
    Item x = new_object(s, callee);
    if (x.kind && p->state->kind != PICKLED_DICT)
        return unsupported(s, "'%s' is restored by code of its own" EXPORT_INSTEAD, path);
    if (!x.kind) return x;
    x.object->path = intern(s->cx, bytes_of(path));
    x.object->state = p->state;
    x.object->home = NULL;
    return x;
}

Item unpickled(Script *s, const Saved *saved, const Pickled *p, const char *path, ValueKind kind) {
    if (p->kind == PICKLED_NONE) return none_item();
    if (p->kind == PICKLED_BOOL || p->kind == PICKLED_INT)
        return (Item){.kind = p->kind == PICKLED_INT ? ITEM_INT : ITEM_BOOL, .i = p->i};
    if (p->kind == PICKLED_FLOAT) return (Item){.kind = ITEM_FLOAT, .f = p->f};
    const Item *made = map_get_int(&s->made, (uintptr_t)p);
    if (made) return *made;
    Item x;
    if (++s->depth > DEEPEST_PICKLE)
        x = damaged(s, "its attributes are nested too deeply");
    else if (p->kind == PICKLED_STRING)
        x = text_item(arena_text(s->arena, p->text));
    else if (p->kind == PICKLED_OBJECT)
        x = unpickled_call(s, saved, p, path, kind);
    else if (p->kind == PICKLED_TUPLE || p->kind == PICKLED_LIST || p->kind == PICKLED_DICT)
        x = unpickled_items(s, saved, p, path, kind);
    else
        x = damaged(s, "'%s' is no value that TorchScript has", path);
    s->depth--;
    if (!failed(s->cx)) *map_slot_int(&s->made, (uintptr_t)p) = COPY(s->arena, Item, &x, 1);
    return x;
}

static bool is_parameter(const Object *object, const char *name) {
    const Syntax *names = map_get(&object->class->constants, bytes_of("__parameters__"));
    for (int64_t i = 0; names && i < names->parts.count; i++)
        if (names->parts.at[i]->kind == SYNTAX_TEXT && same_text(names->parts.at[i]->text, name)) return true;
    return false;
}

static Attribute *attribute_of(Script *s, Object *object, const char *name) {
    Attribute **slot = (Attribute **)map_slot(&object->attributes, bytes_of(name));
    if (!*slot) *slot = COPY(s->arena, Attribute, (&(Attribute){.object = object, .name = name}), 1);
    return *slot;
}

Item get_attribute(Script *s, Object *object, const char *name) {
    if (map_get(&object->class->members, bytes_of(name)))
        return (Item){.kind = ITEM_METHOD, .text = name, .object = object};
    Attribute *a = attribute_of(s, object, name);
    const Pickled *state = object->state;
    for (int64_t i = 0; state && !a->current.kind && i + 1 < state->items.count && take_steps(s, i % 128 == 0);
         i += 2) {
        if (!pickled_is(state->items.at[i], name)) continue;
        ValueKind kind = is_parameter(object, name) ? STORED_PARAMETER : STORED_BUFFER;
        a->first = a->current = unpickled(s, &s->data, state->items.at[i + 1], path_to(s, object->path, name), kind);
    }
    if (a->current.kind) return a->current;
    const Syntax *constant = map_get(&object->class->constants, bytes_of(name));
    return constant ? constant_value_of(s, constant)
                    : damaged(s, "a %s has no attribute '%s'", object->class_name, name);
}

void set_attribute(Script *s, Object *object, const char *name, Item x) {
    if (!may_change(s, object->state ? s->whole_call : object->home)) return;
    Attribute *a = attribute_of(s, object, name);
    bool is_listed = !object->state;
    for (int64_t i = 0; !is_listed && i < s->assigned.count && take_steps(s, 1); i++)
        is_listed = s->assigned.at[i] == a;
    if (!is_listed) PUSH(s->arena, s->assigned, a);
    a->current = x;
}

/* `TYPE NAME INPUTS OUTPUTS operand... key=value... @weight=SHAPE... $key=operand... #operand=SHAPE...` */
#include "read/pnnx/reader.h"

#include <stdlib.h>

Attr operand_of(Reader *r, Value *v) {
    PUSH(r->arena, r->values, v);
    return input_attr(NULL, (int)r->values.count - 1);
}

Value *value_of(const Reader *r, const Attr *operand) {
    return operand->kind == ATTR_INPUT ? r->values.at[operand->i] : NULL;
}

Attr peek(const AttrList *list, const char *name) {
    const Attr *found = attr_find((Attrs){list->at, list->count}, name);
    return found ? *found : (Attr){0};
}

Attr take(AttrList *list, const char *name) {
    Attr taken = peek(list, name);
    int64_t kept = 0;
    for (int64_t i = 0; i < list->count; i++)
        if (!same_text(list->at[i].name, name)) list->at[kept++] = list->at[i];
    list->count = kept;
    return taken;
}

/* Empty at the end of the line. */
static char *next_word(char **at) {
    char *word = *at + strspn(*at, " \t\r"), *end = word + strcspn(word, " \t\r");
    *at = end + (*end != 0);
    *end = 0;
    return word;
}

static Strings next_words(Reader *r, char **at, const char *count) {
    Strings words = {0};
    char *end;
    long left = strtol(count, &end, 10);
    for (const char *word; left > 0 && *(word = next_word(at)); left--) PUSH(r->arena, words, word);
    if (left || *end || !*count) fail(r->cx, BAD_INPUT, "it does not have the operands that it counts");
    return words;
}

static Value *read_weight(Reader *r, const Line *line, const char *key, const char *shape) {
    Dims dims;
    Type type = parse_shape(r->model, bytes_of(shape), &dims);
    int64_t sizes[MAX_RANK];
    for (int i = 0; i < type.rank; i++) sizes[i] = dim_is_static(type.dims[i]) ? type.dims[i].value : -1;
    if (type.rank == UNKNOWN_RANK || checked_count((Ints){sizes, type.rank}) < 0)
        fail(r->cx, BAD_INPUT, "the weight '%s' has no fixed shape", key);
    const Mapping *file = r->weights || failed(r->cx) ? NULL : map_file(r->cx, r->weights_path);
    if (file) r->weights = zip_open(r->cx, file);
    if (failed(r->cx)) return r->model->poison;
    const char *name = format(r->arena, "%s.%s", line->name, key);
    ZipMember *member = zip_find(r->weights, name);
    Bytes bytes = member ? zip_view(r->weights, member) : bytes_of("");
    Tensor t = tensor_over(type.dtype, (Ints){sizes, type.rank}, bytes.at);
    t.file = member ? member->file : NULL;
    if (tensor_file_size(&t) != bytes.size) {
        fail(r->cx, BAD_INPUT, "'%s' has %zu bytes for '%s', which is %s", r->weights_path, bytes.size, name, shape);
        return r->model->poison;
    }
    bool is_attribute = same_text(line->type, "pnnx.Attribute");
    Value *v = constant_new(r->model, &t, unescaped(&r->cx->arena, bytes_of(is_attribute ? line->name : name)));
    set_value_kind(v, starts_with(key, "running_") || peek(&line->arguments, "buffer").i ? STORED_BUFFER
                                                                                         : STORED_PARAMETER);
    return v;
}

static Attr operand_named(Reader *r, const char *name) {
    const Attr *operand = map_get(&r->operands, bytes_of(name));
    if (!operand) fail(r->cx, BAD_INPUT, "the operand '%s' is used before it is defined", name);
    return operand ? *operand : (Attr){0};
}

static void add_named(Reader *r, AttrList *list, const char *name, Attr value) {
    enum { MOST_KEYS = 4096 };
    if (list->count > MOST_KEYS) fail(r->cx, BAD_INPUT, "it has more than %d keys", MOST_KEYS);
    value.name = intern(r->cx, bytes_of(name));
    PUSH(r->arena, *list, value);
}

/* A key takes the first occurrence of its operand that has none yet. */
static void add_field(Reader *r, Line *line, Strings inputs, char *key, const char *value) {
    for (int64_t i = 0; *key == '$' && i < inputs.count; i++) {
        if (!inputs.at[i] || !same_text(inputs.at[i], value)) continue;
        inputs.at[i] = NULL;
        break;
    }
    if (*key == '#')
        *map_slot(&line->shapes, bytes_of(key + 1)) = (void *)value;
    else if (*key == '@')
        add_named(r, &line->weights, key + 1, operand_of(r, read_weight(r, line, key + 1, value)));
    else if (*key == '$')
        add_named(r, &line->arguments, key + 1, operand_named(r, value));
    else if (same_text(key, "expr") || same_text(key, "indexes"))
        add_named(r, &line->arguments, key, string_attr(NULL, value));
    else
        add_named(r, &line->arguments, key, parse_field(r->arena, bytes_of(value)));
}

Line parse_line(Reader *r, char *text) {
    Line line = {.shapes = {r->arena}};
    line.type = next_word(&text);
    line.name = next_word(&text);
    const char *in_count = next_word(&text), *out_count = next_word(&text);
    Strings inputs = next_words(r, &text, in_count);
    line.outputs = next_words(r, &text, out_count);
    for (char *field; !failed(r->cx) && *(field = next_word(&text));) {
        char *equals = strchr(field, '=');
        if (equals) {
            *equals = 0;
            add_field(r, &line, inputs, field, equals + 1);
        } else {
            fail(r->cx, BAD_INPUT, "'%.40s' is not KEY=VALUE", field);
        }
    }
    for (int64_t i = 0; i < inputs.count; i++)
        if (inputs.at[i]) PUSH(r->arena, line.operands, operand_named(r, inputs.at[i]));
    return line;
}

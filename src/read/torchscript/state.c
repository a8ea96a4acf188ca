/* What a method leaves in the module's attributes for its next call.
 *
 * A tensor that keeps its type is plain state. But streaming models start with empty tensors and counts of 0, which
 * their first call replaces. Such a method is followed twice: from the saved attributes, and from those that the first
 * call leaves, which later calls must leave alike. One more state says which of the two a call is. */
#include "read/torchscript/script.h"

/* All that a state may be set to is copied first, since that may be another's old value, and so are the outputs. */
static void store(Script *s, const Item *states, const Item *next, int64_t count, Value **outputs,
                  int64_t output_count) {
    for (int64_t i = 0; count && i < output_count && !failed(s->cx); i++) {
        if (is_python_number(outputs[i])) continue;
        Item copy = call_operator(s, "aten.clone", GIVEN(track(s, outputs[i], false)));
        if (copy.kind == ITEM_TENSOR) outputs[i] = copy.tracked->value;
    }
    Item *copies = NEW(s->arena, Item, count);
    for (int64_t i = 0; i < count && !failed(s->cx); i++)
        if (states[i].kind == ITEM_TENSOR) copies[i] = call_operator(s, "aten.clone", GIVEN(next[i]));
    for (int64_t i = 0; i < count && !failed(s->cx); i++)
        if (copies[i].kind) call_operator(s, "aten.copy_", GIVEN(states[i], copies[i]));
}

static bool are_alike(Script *s, Item a, Item b) {
    if (a.kind == ITEM_TENSOR && b.kind == ITEM_TENSOR)
        return types_equal(newest(a)->value->type, newest(b)->value->type);
    return a.kind == b.kind && a.kind != ITEM_NUMBER && items_equal(s, a, b);
}

static void refuse_attribute(Script *s, const Attribute *a) {
    s->module = a->object;
    unsupported(s,
                "it keeps '%s' between calls, which does not settle as a number, or a tensor of fixed sizes; give "
                "--input-shape, or wrap the model in one that takes and returns its state",
                a->name);
}

static void note_settled(Script *s, Settled *settled) {
    for (int64_t i = 0; i < s->assigned.count; i++) {
        const Attribute *a = s->assigned.at[i];
        Setting setting = {.path = a->object->path, .name = a->name, .value = a->current};
        if (a->current.kind == ITEM_TENSOR) setting.type = newest(a->current)->value->type;
        if (setting.type ? !type_is_static(setting.type) : !a->current.kind || a->current.kind > ITEM_TEXT)
            refuse_attribute(s, a);
        PUSH(s->arena, *settled, setting);
    }
}

void store_attributes(Script *s, Settled *settled, Value **outputs, int64_t output_count) {
    for (int64_t i = 0; i < s->assigned.count && !failed(s->cx); i++) {
        const Attribute *a = s->assigned.at[i];
        if (!a->first.kind || items_equal(s, a->first, a->current)) continue;
        if (!are_alike(s, a->first, a->current)) {
            note_settled(s, settled);
            return;
        }
        PUSH(s->arena, s->states, a->first);
        PUSH(s->arena, s->next_states, a->current);
    }
    store(s, s->states.at, s->next_states.at, s->states.count, outputs, output_count);
}

typedef struct {
    const Definition *method;
    Object *module;
    Arguments arguments;
    Attribute **attributes; /* one for each of `Script.states` but the last, which says whether a call has been made */
    Item *variables;        /* their next values, and then the result */
} Stream;

static void follow_call(Script *s, void *state, bool is_later) {
    const Stream *stream = state;
    int64_t count = s->states.count - 1;
    for (int64_t i = 0; is_later && i < count; i++) stream->attributes[i]->current = s->states.at[i];
    s->whole_call = s->branch;
    stream->variables[count] = call_function(s, stream->method, stream->module, stream->arguments);
    for (int64_t i = 0; i < count && !failed(s->cx); i++) {
        Attribute *a = stream->attributes[i];
        if (!are_alike(s, a->current, s->states.at[i])) refuse_attribute(s, a);
        stream->variables[i] = a->current;
        a->current = a->first;
    }
    for (int64_t i = 0; i < s->assigned.count && !failed(s->cx); i++)
        if (!items_equal(s, s->assigned.at[i]->first, s->assigned.at[i]->current))
            refuse_attribute(s, s->assigned.at[i]);
    s->assigned.count = 0;
    s->raised = NULL; /* Both calls have to run. */
}

static Item zeros_to_keep(Script *s, const Type *type, const char *name) {
    int64_t sizes[MAX_RANK];
    for (int i = 0; i < type->rank; i++) sizes[i] = type->dims[i].value;
    Tensor zeros = tensor_new(&s->cx->arena, type->dtype, (Ints){sizes, type->rank});
    if (failed(s->cx)) return (Item){0};
    memset(tensor_buffer(&zeros), 0, (size_t)ceil_div(tensor_count(&zeros) * dtype_bits(type->dtype), 8));
    return stored_tensor(s, &zeros, name, STORED_BUFFER);
}

static Attribute *find_attribute(Script *s, Object *object, const Setting *setting) {
    for (const char *part = setting->path; *part; part += *part == '.') {
        size_t size = strcspn(part, ".");
        Item child = get_attribute(s, object, format(s->arena, "%.*s", (int)size, part));
        if (child.kind != ITEM_OBJECT) return NULL;
        object = child.object;
        part += size;
    }
    get_attribute(s, object, setting->name);
    return map_get(&object->attributes, bytes_of(setting->name));
}

Item call_in_stream(Script *s, const Settled *settled, const Definition *method, Object *module, Arguments arguments) {
    int64_t count = settled->count;
    Stream stream = {method, module, arguments, NEW(s->arena, Attribute *, count), NEW(s->arena, Item, count + 1)};
    for (int64_t i = 0; i < count && !failed(s->cx); i++) {
        const Setting *setting = &settled->at[i];
        const char *name = path_to(s, setting->path, setting->name);
        stream.attributes[i] = find_attribute(s, module, setting);
        if (!stream.attributes[i]) unsupported(s, "it keeps '%s' between calls, in what is no module", name);
        PUSH(s->arena, s->states, setting->type ? zeros_to_keep(s, setting->type, name) : setting->value);
    }
    Type flag = tensor_type(F32, 1, (Dim[]){dim_of(1)});
    Item started = zeros_to_keep(s, &flag, "has_started");
    if (failed(s->cx)) return (Item){0};
    PUSH(s->arena, s->states, started);
    branch_on(s, call_global(s, "bool", GIVEN(started)), stream.variables, count + 1, follow_call, &stream);
    if (failed(s->cx)) return (Item){0};
    for (int64_t i = 0; i < count; i++) PUSH(s->arena, s->next_states, stream.variables[i]);
    PUSH(s->arena, s->next_states, call_operator(s, "aten.ones_like", GIVEN(started)));
    return stream.variables[count];
}

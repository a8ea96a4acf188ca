#include "aten/aten.h"

/* Only their addresses matter, so no other reader's record can be taken for one. */
static const char kinds[STORED_CONSTANT + 1] = {0};

ValueKind value_kind(const Value *v) {
    for (ValueKind kind = PYTHON_NUMBER; v && kind <= STORED_CONSTANT; kind++)
        if (v->source == &kinds[kind]) return kind;
    return PLAIN_TENSOR;
}

void set_value_kind(Value *v, ValueKind kind) { v->source = &kinds[kind]; }

bool calls_one_of(const Node *n, const char *names) {
    if (!is_foreign(n->op) || !same_text(n->op->domain, "aten")) return false;
    const char *name = n->op->name;
    while (*names) {
        size_t size = strcspn(names, " ");
        if (*names == *name && strncmp(names, name, size) == 0 && (!name[size] || name[size] == '.')) return true;
        names += size + (names[size] == ' ');
    }
    return false;
}

Value *call_input(const Node *call, const char *name) {
    const Attr *given = attr_find(call->attrs, name);
    return given && given->kind == ATTR_INPUT ? call->in[given->i] : NULL;
}

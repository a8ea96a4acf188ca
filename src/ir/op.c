#include "ir/op.h"

#include <ctype.h>

const Op *foreign_op(Model *m, const char *domain, const char *name, int version) {
    ArenaMark mark = arena_mark(&m->scratch);
    const char *key =
        intern(m->cx, bytes_of(format(&m->scratch, "%d %zu %s%s", version, strlen(domain), domain, name)));
    arena_rewind(&m->scratch, mark);
    Op *op = map_get(&m->foreign_ops, bytes_of(key));
    if (op) return op;
    op = NEW(&m->cx->arena, Op, 1);
    *op = (Op){.name = intern(m->cx, bytes_of(name)), .domain = intern(m->cx, bytes_of(domain)), .version = version};
    *map_slot(&m->foreign_ops, bytes_of(key)) = op;
    return op;
}

const char *op_full_name(Arena *a, const Op *op) {
    return is_foreign(op) && *op->domain ? format(a, "%s.%s", op->domain, op->name) : op->name;
}

const Function *function_of(const Model *m, const Op *op) {
    for (int64_t i = 0; is_foreign(op) && i < m->functions.count; i++)
        if (m->functions.at[i].op == op) return &m->functions.at[i];
    return NULL;
}

bool is_pure(const Node *n) {
    for (int i = 0; i < n->body_count; i++)
        EACH_NODE (inner, n->bodies[i])
            if (!is_pure(inner)) return false;
    return is_foreign(n->op) ? n->op->flags & OP_PURE : !(n->op->flags & OP_RANDOM);
}

typedef struct {
    Scanner s;
    Signature *signature;
    Bytes variables[MAX_PARAMETERS];
    int variable_count;
} Parser;

static int variable_named(Parser *p, Bytes name) {
    int i = 0;
    while (i < p->variable_count && !bytes_equal(p->variables[i], name)) i++;
    if (i == p->variable_count) p->variables[p->variable_count++] = name;
    return i;
}

static DTypes parse_dtypes(Scanner *s) {
    DTypes set = 0;
    do {
        DTypes more = dtypes_named(scan_word(s));
        if (!more) scan_fail(s, "expected dtypes");
        set |= more;
    } while (scan_accept(s, "|"));
    return set;
}

static void parse_type(Parser *p, Slot *slot) {
    slot->variable = NO_VARIABLE;
    slot->dtypes = ~(DTypes)0;
    slot->sequence = scan_accept(&p->s, "seq");
    slot->anything = scan_accept(&p->s, "value");
    if (isupper((uint8_t)scan_peek(&p->s)) && !slot->anything)
        slot->variable = variable_named(p, scan_word(&p->s));
    else if (!slot->anything)
        slot->dtypes = parse_dtypes(&p->s);
}

static void parse_arity(Scanner *s, Slot *slot) {
    slot->optional = scan_accept(s, "?");
    slot->variadic = scan_accept(s, "...");
}

static void parse_input(Parser *p, Slot *slot) {
    slot->name = scan_name(&p->s);
    parse_arity(&p->s, slot);
    scan_expect(&p->s, ":");
    parse_type(p, slot);
}

static void parse_attribute(Scanner *s, Signature *signature, int i) {
    const char *name = scan_name(s);
    bool optional = scan_accept(s, "?");
    scan_expect(s, ":");
    AttrKind kind = ATTR_INT;
    while (kind < ATTR_KIND_COUNT && !scan_accept(s, attr_kind_name(kind))) kind++;
    if (kind == ATTR_KIND_COUNT) scan_fail(s, "expected an attribute's kind");
    Attr *value = &signature->defaults[i];
    if (scan_accept(s, "=")) *value = attr_parse(&s->cx->arena, s, NULL, NULL);
    if (value->kind && !attr_coerce(&s->cx->arena, value, kind)) scan_fail(s, "the default is of another kind");
    value->name = name;
    signature->kinds[i] = kind;
    signature->required[i] = !optional && !value->kind;
}

static void parse_constraint(Parser *p) {
    int variable = variable_named(p, scan_word(&p->s));
    scan_expect(&p->s, ":");
    DTypes dtypes = parse_dtypes(&p->s);
    for (int i = 0; i < MAX_PARAMETERS; i++) {
        if (p->signature->in[i].variable == variable) p->signature->in[i].dtypes = dtypes;
        if (p->signature->out[i].variable == variable) p->signature->out[i].dtypes = dtypes;
    }
}

static void parse_signature(Parser *p) {
    Signature *to = p->signature;
    Scanner *s = &p->s;
    scan_expect(s, "(");
    while (scan_item(s, to->in_count, ")")) parse_input(p, &to->in[to->in_count++]);
    if (scan_accept(s, "{"))
        while (scan_item(s, to->attr_count, "}")) parse_attribute(s, to, to->attr_count++);
    scan_expect(s, "->");
    do {
        parse_type(p, &to->out[to->out_count]);
        parse_arity(s, &to->out[to->out_count++]);
    } while (scan_accept(s, ","));
    for (bool more = scan_accept(s, ";"); more; more = scan_accept(s, ",")) parse_constraint(p);
    if (scan_peek(s)) scan_fail(s, "expected the end");
}

const Signature *signature_of(Model *m, const Op *op) {
    Signature *signature = map_get_int(&m->signatures, (uintptr_t)op);
    if (signature) return signature;
    signature = NEW(&m->cx->arena, Signature, 1);
    if (failed(m->cx)) return signature;
    parse_signature(&(Parser){.s = {.cx = m->cx, .start = op->signature, .at = op->signature}, .signature = signature});
    blame(m->cx, "the signature of %s", op->name);
    if (!failed(m->cx)) *map_slot_int(&m->signatures, (uintptr_t)op) = signature;
    return signature;
}

static const Slot *slot_at(const Slot *slots, int count, int index) {
    if (index < count) return &slots[index];
    return count && slots[count - 1].variadic ? &slots[count - 1] : NULL;
}

const Slot *input_slot(const Signature *s, int index) { return slot_at(s->in, s->in_count, index); }
const Slot *output_slot(const Signature *s, int index) { return slot_at(s->out, s->out_count, index); }

DType only_dtype(const Slot *slot) {
    return slot->dtypes & (slot->dtypes - 1) ? NO_DTYPE : (DType)__builtin_ctzll(slot->dtypes);
}

bool is_among(const Op *op, const Op *const *ops) {
    while (*ops && *ops != op) ops++;
    return *ops != NULL;
}

/* `pnnx.Expression`: `add(@0,mul(size(@1,2),0.5))`, or a list such as `[size(@0,0),-1]`. */
#include "read/pnnx/reader.h"

#include <stdlib.h>

enum { DEEPEST_CALL = 1000 };

typedef struct {
    Reader *reader;
    const Line *line;
    const char *at;
} Parser;

static bool holds_tensor(const Reader *r, Attrs items) {
    for (int64_t i = 0; i < items.count; i++) {
        const Value *v = value_of(r, &items.at[i]);
        if ((v && !holds_number(v)) || (items.at[i].kind == ATTR_LIST && holds_tensor(r, items.at[i].list)))
            return true;
    }
    return false;
}

static Value *call_on_numbers(Reader *r, const char *name, AttrList arguments) {
    static const char *const names[] = {"a", "b", "c"};
    const NumberFunction *f = number_functions;
    while (f->call && !same_text(f->pnnx, name)) f++;
    if (!f->call || !arguments.count || arguments.count > COUNT_OF(names)) return NULL;
    for (int64_t i = 0; i < arguments.count; i++) arguments.at[i].name = names[i];
    return build_call(&r->builder, callee_named(r->model, f->call), (Attrs){arguments.at, arguments.count},
                      r->values.at, 1)
        ->out[0];
}

static Value *call_on_tensors(Reader *r, const char *name, AttrList arguments) {
    static const char *const others[][2] = {
        {"size", "Tensor.size"},
        {"int", "Tensor.item"},
        {"tanh", "F.tanh"},
        {"and", "torch.bitwise_and"},
        {"or", "torch.bitwise_or"},
        {"xor", "torch.bitwise_xor"},
        {"lshift", "torch.bitwise_left_shift"},
        {"rshift", "torch.bitwise_right_shift"},
    };
    Line line = {.type = format(r->arena, "torch.%s", name), .operands = arguments};
    for (int i = 0; i < COUNT_OF(others); i++)
        if (same_text(others[i][0], name)) line.type = others[i][1];
    Values results = read_call(r, &line);
    if (!results.count) return NULL;
    return same_text(name, "int") ? CALL(&r->builder, "torch::sym_int", results.at[0]) : results.at[0];
}

static Attr parse_term(Parser *p, int depth);

static AttrList parse_terms(Parser *p, char close, int depth) {
    Reader *r = p->reader;
    AttrList terms = {0};
    if (depth > DEEPEST_CALL) fail(r->cx, BAD_INPUT, "its expression is nested too deeply");
    for (p->at++; *p->at != close && !failed(r->cx); p->at += *p->at == ',') {
        Attr term = parse_term(p, depth + 1);
        PUSH(r->arena, terms, term);
        if (*p->at != ',' && *p->at != close) fail(r->cx, BAD_INPUT, "its expression lacks a '%c'", close);
    }
    p->at += !failed(r->cx);
    return terms;
}

static Attr parse_term(Parser *p, int depth) {
    Reader *r = p->reader;
    const char *word = arena_text(r->arena, (Bytes){(const uint8_t *)p->at, strcspn(p->at, "()[],")});
    p->at += strlen(word);
    if (*word == '@') {
        long index = strtol(word + 1, NULL, 10);
        if (index >= 0 && index < p->line->operands.count) return p->line->operands.at[index];
        fail(r->cx, BAD_INPUT, "its expression names '%s', which it does not have", word);
    }
    if (*p->at != '(' && *p->at != '[') return parse_field(r->arena, bytes_of(word));
    AttrList terms = parse_terms(p, *p->at == '(' ? ')' : ']', depth);
    Attrs items = {terms.at, terms.count};
    if (!*word || failed(r->cx)) return list_attr(NULL, items);
    Value *result = holds_tensor(r, items) ? call_on_tensors(r, word, terms) : call_on_numbers(r, word, terms);
    if (!result) fail(r->cx, UNSUPPORTED, "'%s' is not supported on these arguments", word);
    if (result) node_append(result->producer);
    return result ? operand_of(r, result) : (Attr){0};
}

Attr read_expression(Reader *r, const Line *line, const char *text) {
    Parser p = {.reader = r, .line = line, .at = text};
    Attr result = parse_term(&p, 0);
    if (*p.at) fail(r->cx, BAD_INPUT, "its expression is followed by '%.20s'", p.at);
    return result;
}

#include "read/torchscript/syntax.h"

#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>

enum { DEEPEST = 100 };

typedef struct {
    Arena *arena;
    const char *start, *at;
    int brackets, depth;
    Map slots; /* of the function at hand: each is a Syntax of that name */
} Parser;

static bool has_failed(const Parser *p) { return failed(p->arena->cx); }

static void complain(Parser *p, const char *expected) {
    int line = 1;
    for (const char *c = p->start; c < p->at && !has_failed(p); c++) line += *c == '\n';
    fail(p->arena->cx, BAD_INPUT, "line %d: expected %s", line, expected);
}

/* Within brackets, a line goes on. */
static void skip_blanks(Parser *p) {
    for (;;) {
        p->at += strspn(p->at, p->brackets ? " \r\n" : " \r");
        if (*p->at != '#') return;
        p->at += strcspn(p->at, "\n");
    }
}

static bool is_letter(char c) { return isalnum((uint8_t)c) || c == '_' || (uint8_t)c >= 0x80; }

static bool take(Parser *p, const char *token) {
    skip_blanks(p);
    size_t size = strlen(token);
    if (has_failed(p) || !starts_with(p->at, token) || (is_letter(*token) && is_letter(p->at[size]))) return false;
    p->at += size;
    p->brackets += (strchr("([{", *token) != NULL) - (strchr(")]}", *token) != NULL);
    return true;
}

static void expect(Parser *p, const char *token) {
    if (!take(p, token)) complain(p, format(p->arena, "'%s'", token));
}

static const char *word(Parser *p) {
    skip_blanks(p);
    const char *start = p->at;
    while (is_letter(*p->at)) p->at++;
    if (p->at == start) complain(p, "a name");
    return arena_text(p->arena, (Bytes){(const uint8_t *)start, (size_t)(p->at - start)});
}

static Syntax *node(Parser *p, SyntaxKind kind, Syntax *first) {
    Syntax *s = NEW(p->arena, Syntax, 1);
    s->kind = kind;
    if (first) PUSH(p->arena, s->parts, first);
    return s;
}

static void add(Parser *p, Syntax *to, Syntax *part) { PUSH(p->arena, to->parts, part); }

static Syntax *name(Parser *p) {
    Syntax *s = node(p, SYNTAX_NAME, NULL);
    s->text = word(p);
    Syntax **first = (Syntax **)map_slot(&p->slots, bytes_of(s->text));
    s->i = *first ? (*first)->i : p->slots.count - 1;
    if (!*first) *first = s;
    return s;
}

static Syntax *number(Parser *p) {
    Syntax *s = node(p, SYNTAX_INT, NULL);
    char *whole_end, *end;
    s->i = strtoll(p->at, &whole_end, 10);
    s->f = strtod(p->at, &end);
    if (end == p->at) complain(p, "a number");
    if (end > whole_end) s->kind = SYNTAX_FLOAT;
    if (*end == 'j')
        fail(p->arena->cx, UNSUPPORTED, "it has a complex number as a literal; export the model with torch.export");
    p->at = end;
    return s;
}

/* Escapes are those of C, with bytes in octal. */
static Syntax *text(Parser *p) {
    static const char LETTERS[] = "abfnrtv", CODES[] = "\a\b\f\n\r\t\v";
    Text t = {.arena = p->arena};
    char quote = *p->at++;
    for (; *p->at && *p->at != quote && *p->at != '\n'; p->at++) {
        char c = *p->at;
        if (c == '\\' && p->at[1]) {
            c = *++p->at;
            if (strchr(LETTERS, c)) c = CODES[strchr(LETTERS, c) - LETTERS];
            if (isdigit((uint8_t)p->at[0]) && isdigit((uint8_t)p->at[1]) && isdigit((uint8_t)p->at[2])) {
                c = (char)((p->at[0] - '0') * 64 + (p->at[1] - '0') * 8 + p->at[2] - '0');
                p->at += 2;
            }
        }
        text_add_bytes(&t, (Bytes){(const uint8_t *)&c, 1});
    }
    expect(p, quote == '"' ? "\"" : "'");
    Syntax *s = node(p, SYNTAX_TEXT, NULL);
    s->text = text_of(&t);
    return s;
}

static Syntax *expression(Parser *p);

/* Up to the closing bracket. Returns whether there was a comma. */
static bool items(Parser *p, Syntax *to, const char *closing) {
    bool has_comma = false;
    while (!has_failed(p) && !take(p, closing)) {
        Syntax *item = expression(p);
        if (to->kind == SYNTAX_CALL && item->kind == SYNTAX_NAME && take(p, "=")) {
            const char *keyword = item->text;
            item = expression(p);
            item->keyword = keyword;
        }
        add(p, to, item);
        if (to->kind == SYNTAX_DICT) {
            expect(p, ":");
            add(p, to, expression(p));
        }
        if (take(p, ","))
            has_comma = true;
        else if (!starts_with(p->at, closing))
            complain(p, "',' or the closing bracket");
    }
    return has_comma;
}

static Syntax *atom(Parser *p) {
    skip_blanks(p);
    if (*p->at == '"' || *p->at == '\'') return text(p);
    if (isdigit((uint8_t)*p->at) || *p->at == '-') return number(p);
    SyntaxKind kind = take(p, "(")   ? SYNTAX_TUPLE
                      : take(p, "[") ? SYNTAX_LIST
                      : take(p, "{") ? SYNTAX_DICT
                                     : SYNTAX_NAME;
    if (kind == SYNTAX_NAME) return name(p);
    Syntax *s = node(p, kind, NULL);
    bool has_comma = items(p, s, kind == SYNTAX_TUPLE ? ")" : kind == SYNTAX_LIST ? "]" : "}");
    return kind == SYNTAX_TUPLE && s->parts.count == 1 && !has_comma ? s->parts.at[0] : s;
}

static bool descend(Parser *p) {
    if (++p->depth > DEEPEST) complain(p, "less nesting");
    return !has_failed(p);
}

static Syntax *expression(Parser *p) {
    int depth = p->depth;
    Syntax *s = descend(p) ? atom(p) : node(p, SYNTAX_INT, NULL);
    for (bool goes_on = true; goes_on && descend(p);) {
        if (take(p, ".")) {
            s = node(p, SYNTAX_MEMBER, s);
            s->text = word(p);
        } else if (take(p, "(")) {
            items(p, s = node(p, SYNTAX_CALL, s), ")");
        } else if (take(p, "[")) {
            items(p, s = node(p, SYNTAX_SUBSCRIPT, s), "]");
        } else {
            goes_on = false;
        }
    }
    p->depth = depth;
    return s;
}

/* Statements. Between them, the parser stands at the end of a line. */

/* The next line that is not blank, and its indent; -1 at the end. */
static int next_indent(const Parser *p, const char **line) {
    for (const char *at = p->at; *at == '\n'; at += strcspn(at, "\n")) {
        size_t indent = strspn(++at, " ");
        *line = at + indent;
        if (!strchr("#\r\n", **line)) return has_failed(p) ? -1 : (int)min_int((int64_t)indent, INT32_MAX);
    }
    return -1;
}

/* Moves to the next line, if that is indented by more than `outer`, and gives its indent. */
static bool next_line(Parser *p, int outer, int *indent) {
    const char *line = NULL;
    skip_blanks(p);
    if (*p->at && *p->at != '\n') complain(p, "the end of the line");
    *indent = next_indent(p, &line);
    if (*indent > outer && line) p->at = line;
    return *indent > outer;
}

static Syntax *statement(Parser *p, int indent);

static Syntax *block(Parser *p, int outer) {
    Syntax *s = node(p, SYNTAX_BLOCK, NULL);
    int depth = p->depth;
    expect(p, ":");
    descend(p);
    for (int indent; next_line(p, outer, &indent);) add(p, s, statement(p, indent));
    p->depth = depth;
    return s;
}

static Syntax *branch(Parser *p, int indent) {
    Syntax *s = node(p, SYNTAX_IF, expression(p));
    const char *line = "";
    add(p, s, block(p, indent));
    if (next_indent(p, &line) != indent || !starts_with(line, "else:")) return s;
    p->at = line + strlen("else");
    add(p, s, block(p, indent));
    return s;
}

/* One expression, or a tuple without brackets. */
static Syntax *expressions(Parser *p) {
    Syntax *first = expression(p);
    if (!take(p, ",")) return first;
    Syntax *tuple = node(p, SYNTAX_TUPLE, first);
    for (skip_blanks(p); !strchr("=\n", *p->at) && !has_failed(p); skip_blanks(p)) {
        add(p, tuple, expression(p));
        take(p, ",");
    }
    return tuple;
}

/* An assignment, a call, or a declaration, which does nothing. */
static Syntax *simple_statement(Parser *p) {
    Syntax *target = expressions(p);
    bool is_declared = take(p, ":");
    if (is_declared) expression(p);
    if (!take(p, "=")) return is_declared ? node(p, SYNTAX_BLOCK, target) : target;
    Syntax *s = node(p, SYNTAX_ASSIGN, target);
    add(p, s, expressions(p));
    return s;
}

/* What `with` enters only says whether gradients are kept, or records a profile. */
static Syntax *statement(Parser *p, int indent) {
    if (take(p, "pass")) return node(p, SYNTAX_BLOCK, NULL);
    if (take(p, "return")) return node(p, SYNTAX_RETURN, expressions(p));
    if (take(p, "if")) return branch(p, indent);
    if (take(p, "with")) {
        expression(p);
        if (take(p, "as")) name(p);
        return block(p, indent);
    }
    SyntaxKind kind = take(p, "for") ? SYNTAX_FOR : take(p, "while") ? SYNTAX_WHILE : SYNTAX_ASSIGN;
    if (kind == SYNTAX_ASSIGN) return simple_statement(p);
    Syntax *s = node(p, kind, kind == SYNTAX_FOR ? name(p) : NULL);
    if (kind == SYNTAX_FOR) expect(p, "in");
    add(p, s, expression(p));
    add(p, s, block(p, indent));
    return s;
}

static Definition *function(Parser *p, int indent) {
    Definition *d = NEW(p->arena, Definition, 1);
    p->slots = (Map){.arena = p->arena};
    d->name = word(p);
    expect(p, "(");
    while (!has_failed(p) && !take(p, ")")) {
        if (take(p, "*")) expect(p, ",");
        Formal formal = {.name = name(p)};
        formal.type = take(p, ":") ? expression(p) : NULL;
        formal.preset = take(p, "=") ? expression(p) : NULL;
        PUSH(p->arena, d->formals, formal);
        take(p, ",");
    }
    if (take(p, "->")) expression(p);
    d->body = block(p, indent);
    d->slot_count = p->slots.count;
    return d;
}

static void add_member(Parser *p, Definition *class, int indent) {
    if (take(p, "def")) {
        Definition *method = function(p, indent);
        *map_slot(&class->members, bytes_of(method->name)) = method;
        return;
    }
    Syntax *s = statement(p, indent);
    if (!s->parts.count || s->parts.at[0]->kind != SYNTAX_NAME) return;
    PUSH(p->arena, class->formals, ((Formal){.name = s->parts.at[0]}));
    if (s->kind == SYNTAX_ASSIGN) *map_slot(&class->constants, bytes_of(s->parts.at[0]->text)) = s->parts.at[1];
}

static Definition *class_of(Parser *p) {
    Definition *d = NEW(p->arena, Definition, 1);
    *d = (Definition){.name = word(p), .members = {.arena = p->arena}, .constants = {.arena = p->arena}};
    if (take(p, "(")) {
        word(p); /* the base class */
        expect(p, ")");
    }
    expect(p, ":");
    for (int indent; next_line(p, 0, &indent);) add_member(p, d, indent);
    return d;
}

Map parse_code(Arena *a, Bytes code) {
    Map definitions = {.arena = a};
    const char *start = format(a, "\n%s", arena_text(a, code));
    Parser p = {.arena = a, .start = start + 1, .at = start, .slots = {.arena = a}};
    for (int indent; next_line(&p, -1, &indent);) {
        Definition *d = take(&p, "class") ? class_of(&p) : take(&p, "def") ? function(&p, 0) : NULL;
        if (d)
            *map_slot(&definitions, bytes_of(d->name)) = d;
        else
            p.at += strcspn(p.at, "\n"); /* an import, or a version */
    }
    return definitions;
}

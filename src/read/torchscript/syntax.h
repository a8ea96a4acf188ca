/* The part of Python in which PyTorch prints TorchScript. It has no operators: those are printed as calls. */
#pragma once

#include "base/context.h"
#include "base/map.h"

typedef enum {
    /* Expressions. Their parts follow. */
    SYNTAX_INT,
    SYNTAX_FLOAT,
    SYNTAX_TEXT,
    SYNTAX_NAME,
    SYNTAX_MEMBER,    /* the object */
    SYNTAX_CALL,      /* the callee, and the arguments, which may have a `keyword` */
    SYNTAX_SUBSCRIPT, /* the object, and the indices */
    SYNTAX_TUPLE,
    SYNTAX_LIST,
    SYNTAX_DICT, /* keys and values in turn */

    /* Statements. */
    SYNTAX_ASSIGN, /* the target, and the value */
    SYNTAX_RETURN,
    SYNTAX_IF,    /* the condition, a block, and perhaps another */
    SYNTAX_FOR,   /* the counter, `range(count)`, and a block */
    SYNTAX_WHILE, /* the condition, and a block */
    SYNTAX_BLOCK,
} SyntaxKind;

typedef struct Syntax Syntax;
struct Syntax {
    SyntaxKind kind;
    int64_t i; /* of a name: its slot among the function's variables */
    double f;
    const char *text, *keyword;
    VEC(Syntax *) parts;
};

typedef struct {
    const Syntax *name;
    const Syntax *type, *preset; /* may be null */
} Formal;

/* A function, or a class. */
typedef struct {
    const char *name;
    VEC(Formal) formals; /* of a class: its fields, with the values of its constants */
    const Syntax *body;  /* null for a class */
    int64_t slot_count;
    Map members;   /* of a class: the `Definition` of each method */
    Map constants; /* and the `Syntax` of each constant, `__parameters__` among them */
} Definition;

/* The file's definitions, by name. All of it lives in `a`. */
Map parse_code(Arena *a, Bytes code);

/* What the files of the PNNX reader share. */
#pragma once

#include "codec/zip.h"
#include "formats/pnnx/fields.h"
#include "formats/pnnx/spelling.h"

typedef VEC(Attr) AttrList;

/* An operand is an attribute: a literal, a list, or ATTR_INPUT, which counts in `values`. */
typedef struct {
    Context *cx;
    Model *model;
    Arena *arena; /* until the file is read */
    Builder builder;
    Program *program;
    Vocabulary *vocabulary;
    const char *weights_path;
    Zip *weights; /* opened when it is first needed */
    Map operands; /* by name */
    VEC(Value *) values, results;
    VEC(Port) inputs, outputs;
    VEC(Tree) output_trees; /* one for each `pnnx.Output` */
    Attr input_nesting, output_nesting;
} Reader;

/* An operator, as its line has it. */
typedef struct {
    const char *type, *name;
    AttrList operands;  /* those that no key names */
    AttrList arguments; /* its parameters, and the operands that keys name */
    AttrList weights;
    Strings outputs;
    Map shapes; /* their text, by operand */
} Line;

Attr operand_of(Reader *r, Value *v);
/* Null unless the operand is a tensor or a symbolic number. */
Value *value_of(const Reader *r, const Attr *operand);
/* ATTR_NONE where there is none of that name. `take` also removes it. */
Attr peek(const AttrList *list, const char *name);
Attr take(AttrList *list, const char *name);

/* The tensor under that key, else the next operand; null where it is neither. */
Value *take_tensor(Reader *r, Line *line, const char *key);

/* line.c: the operator on that line of the file. */
Line parse_line(Reader *r, char *text);
/* calls.c: the results of the call that the line spells. No values where it spells none. */
Values read_call(Reader *r, Line *line);
/* formulas.c: the same for the functions of one tensor that PyTorch writes in Python. */
bool is_formula(const char *type);
Values read_formula(Reader *r, Line *line);
/* expression.c */
Attr read_expression(Reader *r, const Line *line, const char *text);
/* composites.c: the results of any operator that computes. What is not known becomes a node that no target takes. */
Values read_operator(Reader *r, Line *line);

/* The fields of a line in a `.pnnx.param` file. pnnx has no quoting, so text that would break a line is written with
 * `%20` and its like, which pnnx takes for plain text. */
#pragma once

#include "aten/program.h"

#define PNNX_MAGIC "7767517"

/* pnnx's integers have 32 bits, and this is the open end of a slice. */
enum { OPEN_END = INT32_MAX };

const char *escaped(Arena *a, const char *text);
const char *unescaped(Arena *a, Bytes text);

/* `None`, `True`, `3`, `0.5`, `1.0+2.0j`, `torch.float`, `zeros`, `(1,2)`. In an expression, a list has square
 * brackets, and ATTR_INPUT is `@0`. */
void print_field(Text *t, const Attr *value, bool in_expression);
Attr parse_field(Arena *a, Bytes text);

/* `(1,%n,?)f32`. The sizes are expressions of named symbols. */
void print_shape(Text *t, const Type *type);
Type parse_shape(Model *m, Bytes text, Dims *dims);
/* One size, without its `%`. */
Dim parse_extent(Model *m, const char *text);

/* A pytree as a field: a port is its index, a literal `(VALUE)`, and a container `(KIND,TYPE,KEY,CHILD,KEY,CHILD...)`.
 */
Attr tree_field(Arena *a, const Tree *tree);
/* Counts the ports in `*ports`. They have to come in order. */
Tree parse_tree(Arena *a, const Attr *field, int *ports);

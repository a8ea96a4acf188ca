/* The IR as text, for `--dump-ir`, tests and patterns. Printing what was parsed from a print gives the same text.
 *
 *     symbol n in 1..8
 *     guard n - 2*(n//2) == 0
 *     function "my::twice"@1 {gain=2} graph(x: ?) { ... }
 *     graph(x: f32[n,3], state total: f32[3] = f32[3]{0,0,0}) {
 *       a: f32[3,n] = Transpose(x, perm=[1,0])
 *       b: f32[3], c: ? = "aten::max.dim"(a, _, i64[]{1}, keepdim=false)
 *       return a as y, b as total updates total
 *     }
 *
 * A core op's types and default attributes may be left out. `_` is an absent input, and a foreign op is quoted. A large
 * constant prints as `f32[64,3]{...}`, which parses as noise. Origins, strides and readers' records are not kept. */
#pragma once

#include "ir/graph.h"

void print_model(Text *t, Model *m);

/* Gives the core op of that name, or null. */
typedef const Op *FindOp(const char *name);
/* Fills an empty model, and stops after the main graph. */
bool parse_model(Model *m, Scanner *s, FindOp *find_op);

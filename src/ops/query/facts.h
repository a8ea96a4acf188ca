/* What holds for all of a tensor's elements, as far as the few nodes before it tell. False means "not known". */
#pragma once

#include "ops/query/interval.h"

bool is_positive(Arena *scratch, const Value *v);
bool holds_whole_numbers(Arena *scratch, const Value *v);
/* Whether the way in which `v` is made keeps it from infinities and NaN. What a product or a norm gives counts as
 * finite; an input does only with `trust_inputs`; and nothing does of which the model asks whether it is a number. */
bool stays_finite(Arena *scratch, const Value *v, bool trust_inputs);

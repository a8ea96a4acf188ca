/* Bounds on a tensor's elements, from the few nodes before it. */
#pragma once

#include "ops/ops.h"

/* What a tensor's elements lie between, as far as the core nodes that make it tell. */
typedef struct {
    double min, max;
} Interval;
Interval interval_of(Arena *scratch, const Value *v);
/* How far from 0 its elements can be. */
double largest_of(Arena *scratch, const Value *v);
/* Whether it is one known number, and that is a power of two or its negative. */
bool is_known_power_of_two(Arena *scratch, const Value *v);

/* The least interval that holds both; and the one that holds their products. */
Interval interval_hull(Interval a, Interval b);
Interval interval_product(Interval a, Interval b);

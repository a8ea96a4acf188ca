/* Computing in f32 what the source computes in other floats. */
#pragma once

#include "ir/build.h"

/* The float other than f32 that the node computes on, where it would mean the same in f32; else NO_DTYPE. */
DType other_float_of(const Node *n);
/* As a rule: the node in f32, with casts around it that cancel those of its neighbours. */
Value *rebuild_in_f32(Builder *b, const Node *n);

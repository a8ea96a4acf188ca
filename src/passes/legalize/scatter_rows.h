/* A ScatterND that overwrites, for runtimes that can only gather. */
#pragma once

#include "ir/build.h"

/* Each row is taken from the last update that reaches it, or else from the original. */
Value *scatter_rows_by_gather(Builder *b, Node *n);

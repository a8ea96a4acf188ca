/* The evaluator as a target: it takes every core op, and writes nothing. */
#pragma once

#include "passes/target.h"

extern const Target eval_target;

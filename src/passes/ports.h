/* The passes that change a model's inputs and outputs: as the options ask, and as the target needs. */
#pragma once

#include "passes/pass.h"

extern const Pass *const port_passes[];

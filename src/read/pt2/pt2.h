/* Reads an archive that `torch.export.save` wrote, as the graph of calls that `aten/aten.h` describes. */
#pragma once

#include "passes/source.h"

/* It takes any ZIP archive. One that holds no exported program gets an error that says what it is. */
extern const Source pt2_source;

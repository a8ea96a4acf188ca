/* The support matrix: what each target makes of each core op. */
#pragma once

#include "report/describe.h"

Description support_matrix(Context *cx);

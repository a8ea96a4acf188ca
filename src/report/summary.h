/* What a command says when it has done its work. */
#pragma once

#include "report/describe.h"

Description summarize_conversion(const Conversion *c, double seconds);

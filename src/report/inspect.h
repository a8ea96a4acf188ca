/* What a model holds, and which targets take it. */
#pragma once

#include "report/describe.h"

Description inspect_model(Context *cx, const char *path, const Options *options);

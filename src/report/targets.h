#pragma once

#include "report/describe.h"

/* What a program that runs the targets' files has to know of each. It is JSON only. */
Description describe_targets(Context *cx);

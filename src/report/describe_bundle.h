/* Where a bundle's nodes run, and why. */
#pragma once

#include "bundle/bundle.h"
#include "report/describe.h"

/* Adds lines for the dim orders and the steps, and the member `"bundle": {...}`, which lists every node. */
void describe_bundle(Description *d, const Bundle *bundle);
/* The same member, but a single line. */
void summarize_bundle(Description *d, const Bundle *bundle);

/* Where a bundle's nodes run, and why. */
#pragma once

#include "bundle/bundle.h"
#include "report/describe.h"

/* One line, without its end: how many nodes run where. */
const char *bundle_totals(Arena *a, const Bundle *bundle);
/* That line, and lines for the dim orders and the steps. */
const char *bundle_text(Arena *a, const Bundle *bundle);
/* An object that lists every node. */
void put_bundle(JsonWriter *json, const char *key, const Bundle *bundle);

/* Adds that text, and the member `bundle`. */
void describe_bundle(Description *d, const Bundle *bundle);

/* Descriptions of a model for people and for programs, shared by the summary, `inspect` and the reports. */
#pragma once

#include "base/printable.h"
#include "driver/driver.h"

/* One result in both of its forms. */
typedef struct {
    Text text, json;
} Description;

static inline Description description_in(Arena *a) { return (Description){{.arena = a}, {.arena = a}}; }

/* `1.5 MB`, in powers of 1000. */
const char *amount_text(Arena *a, double amount, const char *unit);
/* `null` where the text is null or empty. */
const char *quoted_or_null(Arena *a, const char *text);
static inline const char *json_bool(bool b) { return b ? "true" : "false"; }
/* Adds a comma, unless the array or the object has just been opened. */
void next_item(Text *json);

/* NumPy's name. */
const char *long_dtype_name(Arena *a, DType dtype);
/* Adds a JSON array in which a size is a number, an expression, or null. */
void add_shape(Text *json, const Type *t);

/* Adds a line for each port, and the members `"inputs": [...], "outputs": [...]`. */
void describe_ports(Description *d, const Model *m);
/* Adds a line for each range and guard, and the members `, "symbols": {...}, "guards": [...]`. */
void describe_sizes(Description *d, const Model *m);

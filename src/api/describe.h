/* Descriptions of a model for people and for programs, shared by the summary, `inspect` and the reports. */
#pragma once

#include "api/api.h"

/* One result in both of its forms. */
typedef struct {
    Text text, json;
} Description;

static inline Description description_in(Arena *a) { return (Description){{.arena = a}, {.arena = a}}; }

/* `1.5 MB`, in powers of 1000. */
const char *amount_text(Arena *a, double amount, const char *unit);
/* A JSON string. */
const char *quoted(Arena *a, const char *text);

/* Adds a line for each port, and the members `"inputs": [...], "outputs": [...]`. */
void describe_ports(Description *d, const Model *m);

/* Text for people. Names come from models that anyone may have written, and must not steer a terminal. */
#pragma once

#include "base/text.h"

/* Which line breaks are the text's own. */
typedef enum {
    NO_BREAKS,       /* a name */
    INDENTED_BREAKS, /* a message, whose further lines are indented */
    ALL_BREAKS,      /* a listing, whose names are printable already; or JSON, which keeps its meaning */
} Breaks;

/* Control characters, and those that turn the direction of writing, become `\u001b` and the like. Bytes that are not
 * UTF-8 become `\ufffd`. */
const char *printable(Arena *a, const char *text, Breaks breaks);
static inline const char *shown_name(Arena *a, const char *name) { return printable(a, name, NO_BREAKS); }

/* What a source's doc strings and metadata tell about the machine that exported it. */
#pragma once

#include "base/text.h"

/* Whether the text holds a frame of a Python stack trace. */
bool has_stack_trace(Bytes text);
/* The text, with only the last part of each absolute path in it. The rest stays, since apps read their labels and
 * settings from it. */
Bytes without_folders(Arena *a, Bytes text);
/* Whether an entry of metadata is a stack trace, and so is left out. */
bool is_trace_entry(Arena *a, Bytes key, Bytes value);

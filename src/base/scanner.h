/* Reads the project's own small languages. Blanks and `#` comments between tokens are skipped. */
#pragma once

#include "base/context.h"

/* `(Scanner){cx, text, text}`. After an error in the context, nothing matches. */
typedef struct {
    Context *cx;
    const char *start, *at;
} Scanner;

/* The next character, or 0 at the end. */
char scan_peek(Scanner *s);
/* Takes `token` if it comes next. A word does not match the start of a longer one. */
bool scan_accept(Scanner *s, const char *token);
bool scan_expect(Scanner *s, const char *token);
/* Drives a loop over `item, item... CLOSE`: true when another item follows. `index` counts the items so far. */
bool scan_item(Scanner *s, int64_t index, const char *close);

/* Letters, digits and underscores, not starting with a digit; empty where none comes next. */
Bytes scan_word(Scanner *s);
bool is_word(const char *text);
/* A word or a JSON string, interned. "" after an error. */
const char *scan_name(Scanner *s);

bool scan_at_number(Scanner *s);
/* Whether the number that comes next is written as an integer. */
bool scan_at_integer(Scanner *s);
int64_t scan_int(Scanner *s);
double scan_float(Scanner *s);

/* Records "line N: ..." as bad input. Returns false. */
bool scan_fail(Scanner *s, const char *pattern, ...) PRINTF_LIKE(2, 3);

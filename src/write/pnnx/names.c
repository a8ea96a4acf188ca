/* Names from a model are any text. These make distinct names, and harmless identifiers, of them. */
#include "write/pnnx/listing.h"

#include <ctype.h>

enum { LONGEST_IDENTIFIER = 120 };

#define KEYWORDS                                                                                                       \
    "False None True and as assert async await break class continue def del elif else except finally for from global " \
    "if import in is lambda nonlocal not or pass raise return try while with yield"

const char *claim_name(Map *taken, const char *name) {
    const char *chosen = name;
    for (int *count = map_get(taken, bytes_of(name)); map_get(taken, bytes_of(chosen));)
        chosen = format(taken->arena, "%s_%d", name, ++*count);
    *map_slot(taken, bytes_of(chosen)) = NEW(taken->arena, int, 1);
    return chosen;
}

Map python_names(Arena *a, const char *reserved) {
    Map taken = {.arena = a};
    for (const char *at = format(a, "%s %s", KEYWORDS, reserved); *at; at += strcspn(at, " "), at += *at == ' ')
        *map_slot(&taken, (Bytes){(const uint8_t *)at, strcspn(at, " ")}) = NEW(a, int, 1);
    return taken;
}

const char *claim_identifier(Map *taken, const char *name, const char *kind) {
    char word[LONGEST_IDENTIFIER + 1] = {0};
    size_t size = 0;
    for (bool gap = false; *name && size < LONGEST_IDENTIFIER - 1; gap = !isalnum((uint8_t)*name++)) {
        if (!isalnum((uint8_t)*name)) continue;
        if (gap && size) word[size++] = '_';
        word[size++] = *name;
    }
    bool plain = isalpha((uint8_t)*word);
    return claim_name(taken, format(taken->arena, "%s%s%s", plain ? "" : kind, plain || !size ? "" : "_", word));
}

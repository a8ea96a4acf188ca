/* Reads Python's pickles, protocols 2 to 5, as data. Nothing is imported or called: a call is only recorded. */
#pragma once

#include "base/context.h"

typedef enum {
    PICKLED_NONE,
    PICKLED_BOOL,
    PICKLED_INT, /* one beyond 64 bits is a FLOAT */
    PICKLED_FLOAT,
    PICKLED_STRING,
    PICKLED_BYTES,
    PICKLED_TUPLE,
    PICKLED_LIST, /* or a set */
    PICKLED_DICT,
    PICKLED_GLOBAL,    /* `text` is `module.name` */
    PICKLED_OBJECT,    /* what `callee(*arguments)` would make */
    PICKLED_PERSISTENT /* `arguments` names something outside the pickle */
} PickledKind;

/* Values may be shared, and may hold themselves, so a walk has to bound its depth and its work. */
typedef struct Pickled Pickled;
struct Pickled {
    PickledKind kind;
    union {
        int64_t i;
        double f;
        Bytes text;
        struct {
            const Pickled *callee, *arguments, *state; /* never null */
        };
    };
    VEC(Pickled *) items; /* of a dict, keys and values in turn. An object may have either kind */
};

/* The values go to `a`, and refer to `bytes`. No function here returns null: what is absent is a PICKLED_NONE. */
const Pickled *pickle_parse(Arena *a, Bytes bytes);

const Pickled *pickled_item(const Pickled *sequence, int64_t index);
/* Whether it is the string or the global with this text. */
bool pickled_is(const Pickled *p, const char *text);

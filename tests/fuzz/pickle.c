#include "codec/pickle.h"

#include "fuzz.h"

static void parse(Context *cx, Bytes input) { pickle_parse(&cx->arena, input); }

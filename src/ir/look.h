/* The ways in which a model may look at a value: the bits of `Value.looks`. */
#pragma once

typedef enum {
    LOOK_EDGE = 1,     /* it may be exact in the source, and is then rounded or compared */
    LOOK_TAIL = 2,     /* a logarithm, a root, a quotient or a large factor shows its digits near 0 */
    LOOK_INFINITY = 4, /* it, or what follows from it before any layer, is compared with an infinity, as a mask is */
    LOOK_NAN = 8,      /* the model asks whether it, or anything that follows from it, is finite */
    LOOK_NON_FINITE = LOOK_INFINITY | LOOK_NAN,
    ALL_LOOKS = LOOK_EDGE | LOOK_TAIL | LOOK_NON_FINITE,
} Look;

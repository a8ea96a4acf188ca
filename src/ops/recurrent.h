/* What an LSTM, GRU or RNN node computes.
 *
 * `w` is [directions, gates * hidden, input], `r` is [directions, gates * hidden, hidden], and `b` is
 * [directions, 2 * gates * hidden]: the biases of `w`, then those of `r`. */
#pragma once

#include "ir/build.h"

enum { RNN_X, RNN_W, RNN_R, RNN_B, RNN_LENGTHS, RNN_INITIAL_H, RNN_INITIAL_C, RNN_PEEPHOLES };

/* The order of the gates in the weights. */
enum { LSTM_INPUT, LSTM_OUTPUT, LSTM_FORGET, LSTM_CELL };
enum { GRU_UPDATE, GRU_RESET, GRU_HIDDEN };

typedef struct {
    int gates, directions;
    bool backward;    /* its only direction is the reverse one */
    bool batch_first; /* `layout` is 1 */
    bool plain;       /* the default activations; no clip, peepholes, coupled gates or sequence lengths */
    Dim steps, batch, hidden;
} Recurrence;

Recurrence recurrence_of(const Node *n);

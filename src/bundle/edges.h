/* The dim orders of a bundle's ports, which are those of the tensors that the source was traced with. */
#pragma once

#include "bundle/bundle.h"
#include "passes/job.h"

typedef struct {
    Map inputs;    /* by name */
    Ints *outputs; /* by index */
    int output_count;
} SourceOrders;

/* Call it before any pass, since lowering forgets strides. */
SourceOrders source_orders(const Job *job);

/* Gives the bundle its orders, and puts the model's ports in memory order, with a Transpose beside each. */
void put_ports_in_memory_order(Job *job, const SourceOrders *source, Bundle *bundle);

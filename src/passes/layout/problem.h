/* The graph as the layout solver sees it: transposes and reshapes are gone, and have become shuffles on the edges. */
#pragma once

#include "passes/job.h"
#include "passes/layout/shuffle.h"

typedef struct Demand Demand;
typedef struct Edge Edge;
typedef struct Step Step;

/* A value that holds elements of its own. */
typedef struct {
    Value *value;
    Step *step;            /* its producer, where that takes labels */
    const Shuffle *layout; /* how it is stored */
    int64_t weight;        /* the cost of one copy in another order */
    int depth;             /* how many labelled steps lead to it */
    int flooded;           /* the last round, from 1, in which a proposal spread to its other consumers */
    Demand *demands;
    Edge *edges;
    Value *stored; /* `value`, until its producer is rebuilt */
} Root;

/* Any value, as its root's elements in another order. */
typedef struct {
    Root *root;
    const Shuffle *view;
    int transposes; /* on the way from the root */
} Reading;

/* An order in which a root is wanted. It is paid for once, however many edges want it. */
struct Demand {
    const Shuffle *order;
    int64_t count; /* of those edges */
    Demand *next;
    int64_t region, inside; /* the last region to touch it, and how many of the edges that region may take away */
    int vertices[2];
    Value *made;
};

struct Edge {
    Step *step;
    Value *value; /* null where the input is absent */
    Reading reading;
    Demand *demand;
    Edge *next; /* of the same root */
};

enum { ROUNDS = 8 };

typedef enum {
    STEP_PINNED,   /* runs in the source's order */
    STEP_LABELLED, /* runs in any order */
    STEP_VIEW,     /* a transpose or a reshape */
    STEP_SIZES,    /* reads only its input's sizes */
    STEP_ENTRY,    /* a graph's inputs */
} StepKind;

struct Step {
    StepKind kind;
    Node *node; /* for an entry, the graph's results */
    Frame frame;
    Edge *edges; /* one for each input; none for a view */
    int edge_count;
    const Label *label, *proposals[ROUNDS];
    unsigned proposed; /* a bit for each round */
    int64_t region;
    int vertex;
};

typedef struct {
    int64_t bytes, moves;
} Cost;

typedef struct {
    Job *job;
    Arena arena;
    Map pool;
    bool only_removes;
    VEC(Step *) steps; /* in order of execution, a node's bodies before it */
    Reading *readings; /* by value id */
    Cost cost;
} Layout;

void state_problem(Layout *l);
static inline Root *root_of(const Layout *l, const Value *v) { return l->readings[v->id].root; }

/* How `label` holds one of the step's tensors. */
const Shuffle *order_under(Layout *l, const Step *step, const Label *label, const Value *v);
/* What the edge would ask of its root if its step had that label. */
Demand *demand_under(Layout *l, const Edge *e, const Label *label);
/* Keeps the demands and the cost current. */
void set_label(Layout *l, Step *step, const Label *label);

void choose_labels(Layout *l);
void choose_random_labels(Layout *l, uint64_t seed);
/* Rewrites the graph to follow the labels. */
void apply_labels(Layout *l);

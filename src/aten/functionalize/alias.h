/* What functionalization knows about memory.
 *
 * The tensors that share a storage form a tree: each is a view of its parent. A write gives one of them a new value,
 * and makes the others stale. They catch up only when they are read: the new value is scattered into its ancestors, as
 * far up as needed, and the views are made again from there. */
#pragma once

#include "aten/aten.h"

enum { FIRST_RUNNING_STATISTIC = 3 }; /* among the results of a batch norm that returns them */

typedef struct Alias Alias;

typedef struct {
    Alias *root;
    Alias *holder;   /* the one that has the latest write; only it and its descendants may be up to date */
    int64_t version; /* how many writes there were */
} Storage;

/* The call that makes a view, from its input number `input`. It may be floating. */
typedef struct {
    Node *call;
    int input, output;
} View;

struct Alias {
    Storage *storage;
    Value *value; /* as the source has it */
    Alias *parent;
    View view;
    int64_t depth;
    Alias *solid; /* where a view above it may hold an element twice: the outermost such view's parent */
    Value *current;
    int64_t version; /* of the storage, when `current` was made */
};

typedef VEC(Alias *) Aliases;

/* The work on one graph. */
typedef struct {
    Arena *arena; /* until the pass ends */
    Graph *graph;
    const Origin *origin; /* for new calls */
    Alias **aliases;      /* by the id of a value that the source has */
    Aliases written;      /* the roots, in the order of their first writes */
    Aliases sharers;      /* stored tensors that were made views of another */
} Memory;

/* alias.c */
Alias *new_root(Memory *m, Value *v);
Alias *new_view(Memory *m, Alias *parent, Value *v, View view, bool overlaps);
/* A value that nothing has made a view is a root. */
Alias *alias_of(Memory *m, Value *v);
/* What the tensor holds now. New calls float until something uses them. */
Value *read_alias(Memory *m, Alias *alias);
void write_alias(Memory *m, Alias *alias, Value *v);

#define ARGUMENTS(...) ((Attrs){(const Attr[]){__VA_ARGS__}, COUNT_OF(((const Attr[]){__VA_ARGS__}))})
/* The result of a floating call of `aten`. */
Value *new_call(Memory *m, const char *name, Values inputs, Attrs arguments, Type type);
/* Stands for what a write that cannot be expressed would give. The model is refused only if that is needed. */
Value *inexpressible(Memory *m, Values inputs, const Type *type, const char *problem);
/* The problem, if `inexpressible` made the node; else null. */
const char *problem_of(const Node *n);

/* alias_rules.c */
typedef enum { OWN_MEMORY, SAME_TENSOR, PLAIN_VIEW, OVERLAPPING_VIEW } Aliasing;
/* How that result of a call that writes nothing relates to its input number `*input`. */
Aliasing aliasing_of(const Node *call, int output, int *input);
/* Whether the two put the same indices at the same offsets of a storage. */
bool same_layout(const Type *a, const Type *b);

/* alias_views.c */
/* A call that makes this result alone, and can be undone, where there is one. `*start` runs along a split's axis. */
View simplest_view(Memory *m, View view, Dim *start);
Value *apply_view(Memory *m, const Alias *alias, Value *parent, DType dtype);
/* The current value of `ancestor`, with `v` in the place of the elements that `alias` has. */
Value *scatter_view(Memory *m, const Alias *alias, const Alias *ancestor, Value *v);

/* functional_state.c */
/* Before any call is visited: makes stored tensors whose bytes overlap views of one root. */
void join_shared_storage(Memory *m);
/* After the main graph is visited: adds the ports for the writes that outlive a call. */
void add_write_ports(Memory *m);

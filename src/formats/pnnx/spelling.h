/* How Python spells PyTorch's calls, under pnnx's names for them: `nn.Conv2d`, `F.relu`, `torch.cat`, `Tensor.reshape`.
 * One table serves to write them, as a graph or as code, and to read them. */
#pragma once

#include "aten/build_call.h"

typedef enum {
    KEY_ARGUMENT, /* one of the call's arguments */
    KEY_WEIGHT,   /* an argument that the module holds */
    KEY_DERIVED,  /* what the module's weights imply: `in_features` */
    KEY_HIDDEN,   /* an argument that Python does not show; it has to be at its preset */
    KEY_IMPLIED,  /* an argument that only Python has; it has to be at its preset, which is its default */
    KEY_CHOSEN,   /* the same, where the preset has to be said */
} KeyKind;

/* An argument on Python's side. */
typedef struct {
    KeyKind kind;
    const char *name;
    const Parameter *parameter; /* the call's; null where it has none for this key */
    bool has_default;
    Attr preset;
    Attrs choices; /* where Python has strings for what the call numbers */
} Key;

enum {
    SPELT_AS_METHOD = 1,     /* people write `x.flatten(1)`, though pnnx says `torch.flatten` */
    SPELT_AS_EXPRESSION = 2, /* pnnx has it as a function of a `pnnx.Expression`, by its last name */
    SPELT_BY_SCHEMA = 4,     /* Python has only `torch.ops`; the type is `aten::add.Tensor` */
    SPELT_FOR_RANK = 8,      /* in the table: its first input has two more axes than its `#` says */
};

typedef struct Spelling Spelling;
struct Spelling {
    const char *type;
    const Op *op;
    unsigned flags;
    int rank; /* that its first input must have, unless 0 */
    const Key *keys;
    int key_count;
    Spelling *next_of_op, *next_of_type; /* in the table's order */
};

typedef struct {
    Model *model;
    Map by_op, by_type;
    Map overloads; /* of each name in `aten` */
} Vocabulary;

/* Lives as long as the context. */
Vocabulary *vocabulary_new(Model *m);
/* The first of an op's spellings. The last is by its schema. Null for an op without one. */
const Spelling *spellings_of_op(Vocabulary *v, const Op *op);
/* `aten::add` stands for each of its overloads. Null where the type is unknown. */
const Spelling *spellings_of_type(Vocabulary *v, const char *type);
static inline bool is_module(const Spelling *s) { return starts_with(s->type, "nn."); }

/* An item of a list of any kind, and how many there are: -1 for what is no list. */
Attr item_of(const Attr *list, int64_t index);
int64_t item_count(const Attr *list);

/* Whether the argument changes no value in a functional graph on one device. */
bool is_immaterial(const char *argument, const Attr *value);
/* Numbers of different kinds may be equal. */
bool same_literal(Arena *scratch, const Attr *a, const Attr *b);

/* `torch.float`; null where PyTorch has no such dtype. */
const char *torch_dtype_name(DType t);

/* `weight_ih_l0`...: the names of a recurrent module's weights, in the order in which its call takes them. */
Strings recurrent_weight_names(Arena *a, int64_t layers, bool bidirectional, bool biased, bool projected);

/* The table. A row's `calls` are names in `aten`, each with or without an overload. A `type` that ends with a dot is
 * followed by the call's name. `#` stands for each of 1, 2 and 3. `keys` lists Python's arguments in its order, as
 * `KEY [: ARGUMENT] [CHOICES] [= PRESET]`, after one of `@+!~^` for the kinds other than KEY_ARGUMENT. Without it they
 * are the schema's. `input` stands for `self`. The first row that fits a call is the one that is written. */
typedef struct {
    const char *type, *calls, *keys;
    unsigned flags;
    int rank;
} SpellingRow;

/* Ends with `{0}`. */
extern const SpellingRow spelling_rows[];

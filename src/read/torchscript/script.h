/* What the files of the TorchScript reader share: Python's values, and the state of following the code. */
#pragma once

#include "aten/build_call.h"
#include "aten/lower/infer.h"
#include "formats/pytorch/saved.h"
#include "read/torchscript/syntax.h"

typedef enum {
    ITEM_UNSET, /* a variable without a value, or what `uninitialized` gives */
    ITEM_NONE,
    ITEM_BOOL,
    ITEM_INT,
    ITEM_FLOAT,
    ITEM_TEXT,   /* or a device */
    ITEM_NUMBER, /* that is known only when the model runs */
    ITEM_TENSOR,
    ITEM_TUPLE,
    ITEM_LIST,
    ITEM_DICT, /* keys and values in turn */
    ITEM_OBJECT,
    ITEM_METHOD,    /* `text` of `object` */
    ITEM_GLOBAL,    /* `torch.add`, `int`, or a name in `__torch__` */
    ITEM_UNDECIDED, /* two branches left what cannot be one value */
} ItemKind;

typedef struct Item Item;
typedef struct Object Object;
typedef struct Tracked Tracked;
typedef struct Branch Branch;

typedef struct {
    Item *at;
    int64_t count, capacity;
    const Definition *class; /* of a named tuple */
    const Branch *home;      /* where it was made. Only there may it be changed */
} Items;

struct Item {
    ItemKind kind;
    int64_t i;
    double f;
    const char *text;
    union {
        Tracked *tracked; /* NUMBER, TENSOR */
        Items *items;
        Object *object;
    };
    const char *keyword; /* as an argument */
};

struct Object {
    const Definition *class;
    const char *class_name, *path; /* the second is that of a module */
    const Pickled *state;          /* null where the code made it */
    Map attributes;                /* each is an Attribute, once it has been read or set */
    const Branch *home;
};

typedef struct {
    const Object *object;
    const char *name;
    Item first, current; /* the first is unset unless it was read from the file */
} Attribute;

typedef struct {
    int64_t writes;
} Storage;

/* A value of the graph. */
struct Tracked {
    Value *value;
    Value *lowered; /* a floating core value that computes the same, and so has its type and any known elements */
    Storage *storage;
    int64_t writes;   /* of the storage, when `lowered` was made */
    Tracked *written; /* what a call that wrote to it gave back, which stands for it from then on */
    const Branch *home;
    bool was_number; /* a constant that a trace made of a Python number */
};

/* The two sides of an `if` that the data decides. Both take the same operands. */
struct Branch {
    Branch *outer;
    Graph *graphs[2];
    int side;
    VEC(Tracked *) operands;
    Map places; /* of each among those, by its address */
};

typedef struct {
    Context *cx;
    Arena *arena; /* until the model is read */
    Model *model;
    Inferrer *inferrer;
    Saved data, constants;
    int64_t version;
    Map files, made, overloads, names; /* the definitions by file; the item of each pickled value */
    VEC(Attribute *) assigned;
    VEC(Item) states, next_states;
    const Branch *whole_call; /* the branch, if any, that holds all of the method, and so may set attributes */
    Branch *branch;           /* null in the main graph */
    const Object *module;     /* the innermost whose method runs */
    const char *raised;       /* the message of an exception on its way up; the context then has an error too */
    int64_t steps_left;
    int depth;
} Script;

static inline Item int_item(int64_t i) { return (Item){.kind = ITEM_INT, .i = i}; }
static inline Item bool_item(bool b) { return (Item){.kind = ITEM_BOOL, .i = b}; }
static inline Item text_item(const char *text) { return (Item){.kind = ITEM_TEXT, .text = text}; }
static inline Item none_item(void) { return (Item){.kind = ITEM_NONE}; }
static inline bool is_literal_number(Item x) {
    return x.kind == ITEM_BOOL || x.kind == ITEM_INT || x.kind == ITEM_FLOAT;
}
static inline bool is_number(Item x) { return is_literal_number(x) || x.kind == ITEM_NUMBER; }
static inline bool is_sequence(Item x) { return x.kind == ITEM_TUPLE || x.kind == ITEM_LIST; }
static inline bool is_container(Item x) { return is_sequence(x) || x.kind == ITEM_DICT; }

typedef struct {
    const Item *at;
    int64_t count;
} Arguments;

#define GIVEN(...) ((Arguments){(const Item[]){__VA_ARGS__}, COUNT_OF(((const Item[]){__VA_ARGS__}))})
#define EXPORT_INSTEAD "; export the model with torch.export"

/* objects.c. These three record an error, and give an unset item. The first is for what no valid file has. */
Item damaged(Script *s, const char *pattern, ...) PRINTF_LIKE(2, 3);
Item unsupported(Script *s, const char *pattern, ...) PRINTF_LIKE(2, 3);
Item raise_exception(Script *s, const char *message);
/* False, after an error, where the code runs for longer than any model's. */
bool take_steps(Script *s, int64_t count);
Item new_container(Script *s, ItemKind kind);
void append_item(Script *s, Item to, Item x);
/* Whether the list or the object may be changed here; else that is an error. */
bool may_change(Script *s, const Branch *home);
/* `__torch__.a.b.Name`; null where the archive has no such definition. */
const Definition *find_definition(Script *s, const char *name);
Item unpickled(Script *s, const Saved *saved, const Pickled *p, const char *path, ValueKind kind);
Item stored_tensor(Script *s, const Tensor *t, const char *path, ValueKind kind);
const char *path_to(Script *s, const char *path, const char *name);
Item new_object(Script *s, const char *class_name);
Item get_attribute(Script *s, Object *object, const char *name);
void set_attribute(Script *s, Object *object, const char *name, Item x);

/* statements.c */
Item call_function(Script *s, const Definition *function, const Object *self, Arguments arguments);
/* Of an expression that reads no variable. */
Item constant_value_of(Script *s, const Syntax *expression);

/* branches.c. `run` follows one side, and changes the variables. */
typedef void SideFn(Script *s, void *state, bool is_true);
void branch_on(Script *s, Item condition, Item *variables, int64_t count, SideFn *run, void *state);

/* state.c. What an attribute is after the first call: a tensor of that type, or else `value`. */
typedef struct {
    const char *path, *name;
    const Type *type;
    Item value;
} Setting;
typedef VEC(Setting) Settled;

/* Writes the states, after the method has been followed. Where its first call is unlike the later ones, this fills
 * `settled` instead, and the method has to be read anew with `call_in_stream`. */
void store_attributes(Script *s, Settled *settled, Value **outputs, int64_t output_count);
Item call_in_stream(Script *s, const Settled *settled, const Definition *method, Object *module, Arguments arguments);

/* builtins.c: `name` is as the code has it. */
Item call_global(Script *s, const char *name, Arguments arguments);
Item get_item(Script *s, Item container, Item index);
bool items_equal(Script *s, Item a, Item b);

/* calls.c */
/* `aten.add`: the overload that fits. */
Item call_operator(Script *s, const char *name, Arguments arguments);
/* `_operator::add`, on numbers. */
Item call_on_numbers(Script *s, const char *name, Arguments arguments);
int64_t dtype_code(DType dtype);

/* tracking.c */
Item track(Script *s, Value *v, bool is_stored);
Tracked *newest(Item x);
/* The kind of Python number that a value of this dtype stands for. */
ItemKind kind_for(DType dtype);
/* The value that stands for it in the graph at hand. */
Value *value_here(Script *s, Tracked *t);
Builder builder_here(Script *s, const char *op);
/* Adds a call whose ATTR_INPUT arguments count among `operands`, and gives its results as a tuple. */
Item add_call(Script *s, const Op *op, Attrs arguments, Tracked *const *operands, int count);

/* strides.c: the type with the strides that PyTorch gives that result, which decide whether a later call copies. */
Type with_strides(Arena *a, const Node *call, const Value *lowered, Type type);
Type contiguous_type(Arena *a, Type type);

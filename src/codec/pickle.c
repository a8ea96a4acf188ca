#include "codec/pickle.h"

static const Pickled NOTHING = {0};

typedef struct {
    Arena *arena;
    Bytes bytes;
    size_t at;
    VEC(Pickled *) stack;
    VEC(int64_t) marks;
    Map memo;
} Machine;

/* An opcode's operand is a little-endian number, `width` bytes long. */
typedef struct Opcode Opcode;
struct Opcode {
    void (*run)(Machine *m, const Opcode *op, uint64_t operand);
    int width;
    PickledKind kind;
    int count; /* how many values it takes from the stack, or the value of a bool */
};

enum { UP_TO_MARK = -1, STOP = '.' };

static void malformed(Machine *m, const char *problem) {
    fail(m->arena->cx, BAD_INPUT, "invalid pickle at byte %zu: %s", m->at, problem);
}

static Bytes take(Machine *m, uint64_t size) {
    if (size > m->bytes.size - m->at) {
        malformed(m, "it ends too soon");
        return bytes_of("");
    }
    m->at += size;
    return (Bytes){m->bytes.at + m->at - size, size};
}

static uint64_t little_endian(Bytes bytes) {
    uint64_t value = 0;
    while (bytes.size--) value = value << 8 | bytes.at[bytes.size];
    return value;
}

static void push(Machine *m, Pickled value) { PUSH(m->arena, m->stack, COPY(m->arena, Pickled, &value, 1)); }

static Pickled *top(Machine *m) {
    if (!m->stack.count) {
        malformed(m, "the stack is empty");
        push(m, NOTHING);
    }
    return m->stack.at[m->stack.count - 1];
}

static Pickled *pop(Machine *m) {
    Pickled *value = top(m);
    m->stack.count--;
    return value;
}

/* Where the values that the opcode takes begin. */
static int64_t first_taken(Machine *m, const Opcode *op) {
    int64_t first = -1;
    if (op->count != UP_TO_MARK)
        first = m->stack.count - op->count;
    else if (m->marks.count)
        first = m->marks.at[--m->marks.count];
    if (first >= 0 && first <= m->stack.count) return first;
    malformed(m, "the stack holds too little");
    return m->stack.count;
}

#define OPCODE(name)                                                                                                   \
    static void name(Machine *m, __attribute__((unused)) const Opcode *op, __attribute__((unused)) uint64_t operand)

OPCODE(skip) { (void)m; }
OPCODE(push_plain) { push(m, (Pickled){.kind = op->kind, .i = op->count}); }
OPCODE(push_int) { push(m, (Pickled){.kind = PICKLED_INT, .i = op->width == 4 ? (int32_t)operand : (int64_t)operand}); }
OPCODE(push_text) { push(m, (Pickled){.kind = op->kind, .text = take(m, operand)}); }

/* The bits, which the union makes a float, come highest first. */
OPCODE(push_float) { push(m, (Pickled){.kind = PICKLED_FLOAT, .i = (int64_t)__builtin_bswap64(operand)}); }

OPCODE(push_long) {
    Bytes digits = take(m, operand);
    bool negative = digits.size && digits.at[digits.size - 1] >= 0x80;
    if (digits.size <= 8) {
        uint64_t sign = negative && digits.size < 8 ? UINT64_MAX << 8 * digits.size : 0;
        push(m, (Pickled){.kind = PICKLED_INT, .i = (int64_t)(little_endian(digits) | sign)});
        return;
    }
    double value = negative ? -1 : 0;
    while (digits.size--) value = value * 256 + digits.at[digits.size];
    push(m, (Pickled){.kind = PICKLED_FLOAT, .f = value});
}

static void push_name(Machine *m, Bytes module, Bytes name) {
    enum { LONGEST = 256 };
    const char *text = format(m->arena, "%.*s.%.*s", (int)min_int((int64_t)module.size, LONGEST), module.at,
                              (int)min_int((int64_t)name.size, LONGEST), name.at);
    push(m, (Pickled){.kind = PICKLED_GLOBAL, .text = bytes_of(text)});
}

static Bytes take_line(Machine *m) {
    const uint8_t *start = m->bytes.at + m->at, *end = memchr(start, '\n', m->bytes.size - m->at);
    Bytes line = take(m, end ? (uint64_t)(end - start) : UINT64_MAX);
    take(m, 1);
    return line;
}

OPCODE(push_global) {
    Bytes module = take_line(m);
    push_name(m, module, take_line(m));
}

OPCODE(stack_global) {
    const Pickled *name = pop(m), *module = pop(m);
    if (name->kind == PICKLED_STRING && module->kind == PICKLED_STRING)
        push_name(m, module->text, name->text);
    else
        malformed(m, "a name is not a string");
}

OPCODE(mark) { PUSH(m->arena, m->marks, m->stack.count); }
OPCODE(discard) { m->stack.count = first_taken(m, op); }

static void move_items(Machine *m, int64_t first, Pickled *to) {
    for (int64_t i = first; i < m->stack.count; i++) PUSH(m->arena, to->items, m->stack.at[i]);
    m->stack.count = first;
}

OPCODE(collect) {
    Pickled collection = {op->kind};
    move_items(m, first_taken(m, op), &collection);
    push(m, collection);
}

OPCODE(extend) {
    int64_t first = first_taken(m, op);
    if (first)
        move_items(m, first, m->stack.at[first - 1]);
    else
        malformed(m, "there is nothing to add to");
}

/* Keyword arguments, where they are a third value, are not kept. */
OPCODE(call) {
    if (op->count == 3) pop(m);
    const Pickled *arguments = pop(m), *callee = op->count > 1 ? pop(m) : &NOTHING;
    push(m, (Pickled){.kind = op->kind, .callee = callee, .arguments = arguments, .state = &NOTHING});
}

OPCODE(set_state) {
    const Pickled *state = pop(m);
    if (top(m)->kind == PICKLED_OBJECT) top(m)->state = state;
}

OPCODE(remember) {
    uint64_t key = op->width ? operand : (uint64_t)m->memo.count;
    Pickled *value = top(m);
    *map_slot_int(&m->memo, key) = value;
}

OPCODE(recall) {
    Pickled *value = map_get_int(&m->memo, operand);
    if (value)
        PUSH(m->arena, m->stack, value);
    else
        malformed(m, "it refers to a value that it never stored");
}

static const Opcode opcodes[256] = {
    [0x80] = {.run = skip, .width = 1}, /* the protocol */
    [0x95] = {.run = skip, .width = 8}, /* a frame */
    ['N'] = {.run = push_plain, .kind = PICKLED_NONE},
    [0x88] = {.run = push_plain, .kind = PICKLED_BOOL, .count = true},
    [0x89] = {.run = push_plain, .kind = PICKLED_BOOL, .count = false},
    ['K'] = {.run = push_int, .width = 1},
    ['M'] = {.run = push_int, .width = 2},
    ['J'] = {.run = push_int, .width = 4},
    [0x8A] = {.run = push_long, .width = 1},
    [0x8B] = {.run = push_long, .width = 4},
    ['G'] = {.run = push_float, .width = 8},
    [0x8C] = {.run = push_text, .width = 1, .kind = PICKLED_STRING},
    ['X'] = {.run = push_text, .width = 4, .kind = PICKLED_STRING},
    [0x8D] = {.run = push_text, .width = 8, .kind = PICKLED_STRING},
    ['U'] = {.run = push_text, .width = 1, .kind = PICKLED_STRING},
    ['T'] = {.run = push_text, .width = 4, .kind = PICKLED_STRING},
    ['C'] = {.run = push_text, .width = 1, .kind = PICKLED_BYTES},
    ['B'] = {.run = push_text, .width = 4, .kind = PICKLED_BYTES},
    [0x8E] = {.run = push_text, .width = 8, .kind = PICKLED_BYTES},
    [0x96] = {.run = push_text, .width = 8, .kind = PICKLED_BYTES},
    ['c'] = {.run = push_global},
    [0x93] = {.run = stack_global},
    ['('] = {.run = mark},
    ['0'] = {.run = discard, .count = 1},
    ['1'] = {.run = discard, .count = UP_TO_MARK},
    [')'] = {.run = collect, .kind = PICKLED_TUPLE, .count = 0},
    [0x85] = {.run = collect, .kind = PICKLED_TUPLE, .count = 1},
    [0x86] = {.run = collect, .kind = PICKLED_TUPLE, .count = 2},
    [0x87] = {.run = collect, .kind = PICKLED_TUPLE, .count = 3},
    ['t'] = {.run = collect, .kind = PICKLED_TUPLE, .count = UP_TO_MARK},
    [']'] = {.run = collect, .kind = PICKLED_LIST, .count = 0},
    [0x8F] = {.run = collect, .kind = PICKLED_LIST, .count = 0},
    [0x91] = {.run = collect, .kind = PICKLED_LIST, .count = UP_TO_MARK},
    ['}'] = {.run = collect, .kind = PICKLED_DICT, .count = 0},
    ['a'] = {.run = extend, .count = 1},
    ['s'] = {.run = extend, .count = 2},
    ['e'] = {.run = extend, .count = UP_TO_MARK},
    ['u'] = {.run = extend, .count = UP_TO_MARK},
    [0x90] = {.run = extend, .count = UP_TO_MARK},
    ['Q'] = {.run = call, .kind = PICKLED_PERSISTENT, .count = 1},
    ['R'] = {.run = call, .kind = PICKLED_OBJECT, .count = 2},
    [0x81] = {.run = call, .kind = PICKLED_OBJECT, .count = 2},
    [0x92] = {.run = call, .kind = PICKLED_OBJECT, .count = 3},
    ['b'] = {.run = set_state},
    [0x94] = {.run = remember},
    ['q'] = {.run = remember, .width = 1},
    ['r'] = {.run = remember, .width = 4},
    ['h'] = {.run = recall, .width = 1},
    ['j'] = {.run = recall, .width = 4},
};

const Pickled *pickle_parse(Arena *a, Bytes bytes) {
    Machine m = {.arena = a, .bytes = bytes, .memo = {.arena = a}};
    while (!failed(a->cx)) {
        uint64_t code = little_endian(take(&m, 1));
        if (code == STOP) break;
        const Opcode *op = &opcodes[code];
        if (op->run)
            op->run(&m, op, little_endian(take(&m, (uint64_t)op->width)));
        else
            malformed(&m, "the opcode is unknown");
    }
    const Pickled *result = top(&m);
    return failed(a->cx) ? &NOTHING : result;
}

const Pickled *pickled_item(const Pickled *sequence, int64_t index) {
    return index >= 0 && index < sequence->items.count ? sequence->items.at[index] : &NOTHING;
}

bool pickled_is(const Pickled *p, const char *text) {
    return (p->kind == PICKLED_STRING || p->kind == PICKLED_GLOBAL) && bytes_equal(p->text, bytes_of(text));
}

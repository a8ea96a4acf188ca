/* A context owns every allocation, mapping and open file of one job, and holds its first error.
 *
 * Errors are sticky: `fail` records the first one, later stages return at once, and callers check at stage boundaries
 * and in loop conditions. Nothing needs unwinding, since `context_free` releases it all. One thread uses a context at
 * a time. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/text.h"

#include <setjmp.h>
#include <stdatomic.h>

/* The first six are the command's exit statuses. It exits with 1 on the others. */
typedef enum {
    STATUS_OK = 0,
    BAD_INPUT = 1, /* malformed input */
    BAD_USAGE = 2,
    UNSUPPORTED = 3, /* a valid model that cannot be expressed */
    MISMATCH = 4,
    NO_RUNTIME = 5,
    INTERNAL = 6, /* our own fault */
    IO_FAILED,
    NO_MEMORY,
    INTERRUPTED
} Status;

/* How an error or a note says that the fault is ours. The public API adds both to an INTERNAL error. */
#define INTERNAL_ERROR "internal error: "
#define PLEASE_REPORT "This is a fault in nnferry, not in your model or your options. Please report it."

#define STATUS_BIT(status) (1u << (status))
/* What building or evaluating a node may end with, when the node is to blame. */
#define NODE_ERRORS (STATUS_BIT(BAD_INPUT) | STATUS_BIT(UNSUPPORTED))

/* Where notes and progress go. Either function may be null. */
typedef struct {
    void (*note)(void *state, const char *message);
    void (*progress)(void *state, const char *stage, uint64_t done, uint64_t total);
    void *state;
} Listener;

typedef struct Block Block;
typedef struct Spares Spares;
typedef struct Cleanup Cleanup;
typedef struct Check Check;
typedef struct Mapping Mapping;
typedef struct OutputFile OutputFile;

enum { MESSAGE_SIZE = 8192 };

struct Context {
    Status status;
    char message[MESSAGE_SIZE];
    const char *details; /* lines that follow the message, where it could not hold them all; or null */
    Listener listener;
    Arena arena; /* lives as long as the context, and is never rewound */
    Map names;
    Block *blocks;
    Spares *spares; /* see `recycle_blocks` */
    Cleanup *cleanups;
    Check *checks;
    Mapping *mappings;
    OutputFile *outputs;
    jmp_buf *escape;
    const atomic_bool *interrupted; /* another thread may set it; null where the work cannot be interrupted */
    int64_t allocations_left;       /* for tests: where positive, the allocation that counts it down to 0 fails */
};

/* Null when memory is exhausted. */
Context *context_new(void);
void context_free(Context *cx);

/* Runs `work` in the C locale, and comes back here if memory runs out. All work on a context runs inside a guard. */
Status guard(Context *cx, void (*work)(Context *cx, void *state), void *state);
_Noreturn void out_of_memory(Context *cx);
/* Leaves by the same way, with an error, once `interrupted` is set. Allocating asks this too, so only a long loop that
 * takes no new memory has to. */
void leave_if_interrupted(Context *cx);

/* Records an error, unless there is one already. Returns false, for `return fail(...)`. */
bool fail(Context *cx, Status status, const char *pattern, ...) PRINTF_LIKE(3, 4);
void fail_list(Context *cx, Status status, const char *pattern, va_list arguments) PRINTF_LIKE(3, 0);
static inline bool failed(const Context *cx) { return cx->status != STATUS_OK; }
/* Puts "PLACE: " before the recorded error, if there is one. */
void blame(Context *cx, const char *pattern, ...) PRINTF_LIKE(2, 3);
/* Clears an error whose status is among `expected`, for a caller that has another way to go on. Returns whether it did.
 * The text stays in `message` until the next error. */
bool forgive(Context *cx, unsigned expected);

/* The listener gets it printable. One that starts with `#` is a listing, and keeps all its lines. */
void note(Context *cx, const char *pattern, ...) PRINTF_LIKE(2, 3);
void progress(Context *cx, const char *stage, uint64_t done, uint64_t total);

/* The one copy of `text` in this context. */
const char *intern(Context *cx, Bytes text);

/* A block that is not zeroed. It goes with `heap_free`, or else with the context. */
void *heap_alloc(Context *cx, size_t size);
void heap_free(Context *cx, void *at);
/* Starts a round of work that repeats. From the first one on, freed blocks are kept, up to 256 MB, for allocations of
 * the same size, so a round like those before it takes nothing from the system. What a whole round leaves unused goes.
 */
void recycle_blocks(Context *cx);

/* Returns `size` zeroed bytes, which `context_free` passes to `release`, newest first. Call it before acquiring the
 * resource that they will describe, so that running out of memory leaks nothing. */
void *on_free(Context *cx, size_t size, void (*release)(void *state));

/* Starts `check` on another thread. It must not touch the context, and returns false after writing why the input is
 * damaged. */
typedef bool CheckFn(void *state, char message[static MESSAGE_SIZE]);
void check_in_background(Context *cx, CheckFn *check, void *state);
/* Waits for the background checks. Damage replaces any other error, of which it is the likely cause. */
void await_checks(Context *cx);

/* Seconds on a monotonic clock. */
double now(void);

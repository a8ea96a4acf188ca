#include "base/context.h"

#include "base/printable.h"
#include "os/os.h"

#include <stdio.h>
#include <stdlib.h>

enum { SPARE_LISTS = 251, MOST_SPARE_BYTES = 256 << 20 };

struct Block {
    Block *prev, *next;
    size_t size;
    uint64_t round; /* of a spare one: in which it was freed */
};

struct Spares {
    Block *lists[SPARE_LISTS]; /* by size, the last freed first */
    size_t bytes;
    uint64_t round;
};

struct Cleanup {
    Cleanup *older;
    void (*release)(void *state);
    void *state;
};

struct Check {
    Check *older;
    CheckFn *run;
    void *state;
    OsThread thread;
    bool started, passed;
    char message[MESSAGE_SIZE];
};

Context *context_new(void) {
    Context *cx = calloc(1, sizeof *cx);
    if (!cx) return NULL;
    cx->arena.cx = cx;
    cx->names.arena = &cx->arena;
    return cx;
}

static void free_spares_before(Spares *spares, uint64_t round) {
    for (int i = 0; i < SPARE_LISTS; i++) {
        Block **link = &spares->lists[i];
        while (*link && (*link)->round >= round) link = &(*link)->next;
        while (*link) {
            Block *old = *link;
            *link = old->next;
            spares->bytes -= old->size;
            free(old);
        }
    }
}

void context_free(Context *cx) {
    if (!cx) return;
    await_checks(cx);
    for (Cleanup *c = cx->cleanups; c; c = c->older) c->release(c->state);
    if (cx->spares) free_spares_before(cx->spares, UINT64_MAX);
    for (Block *block = cx->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    free(cx);
}

typedef struct {
    Context *cx;
    void (*work)(Context *cx, void *state);
    void *state;
} Guarded;

static void run_until_exhausted(void *state) {
    const Guarded *const guarded = state;
    jmp_buf here;
    jmp_buf *const outer = guarded->cx->escape;
    guarded->cx->escape = &here;
    if (!setjmp(here)) guarded->work(guarded->cx, guarded->state);
    guarded->cx->escape = outer;
}

Status guard(Context *cx, void (*work)(Context *cx, void *state), void *state) {
    os_in_c_locale(run_until_exhausted, &(Guarded){.cx = cx, .work = work, .state = state});
    return cx->status;
}

void out_of_memory(Context *cx) {
    fail(cx, NO_MEMORY, "out of memory");
    longjmp(*cx->escape, 1);
}

void leave_if_interrupted(Context *cx) {
    if (!cx->interrupted || !*cx->interrupted) return;
    cx->status = STATUS_OK;
    fail(cx, INTERRUPTED, "interrupted");
    longjmp(*cx->escape, 1);
}

void fail_list(Context *cx, Status status, const char *pattern, va_list arguments) {
    if (failed(cx)) return;
    cx->status = status;
    cx->details = NULL;
    (void)vsnprintf(cx->message, sizeof cx->message, pattern, arguments);
}

bool fail(Context *cx, Status status, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    fail_list(cx, status, pattern, arguments);
    va_end(arguments);
    return false;
}

void blame(Context *cx, const char *pattern, ...) {
    if (!failed(cx)) return;
    char cause[MESSAGE_SIZE];
    memcpy(cause, cx->message, strlen(cx->message) + 1);
    va_list arguments;
    va_start(arguments, pattern);
    (void)vsnprintf(cx->message, sizeof cx->message, pattern, arguments);
    va_end(arguments);
    size_t size = strlen(cx->message);
    (void)snprintf(cx->message + size, sizeof cx->message - size, ": %.*s", (int)(sizeof cx->message - size), cause);
}

bool forgive(Context *cx, unsigned expected) {
    if (!failed(cx) || !(expected & STATUS_BIT(cx->status))) return false;
    cx->status = STATUS_OK;
    return true;
}

void note(Context *cx, const char *pattern, ...) {
    if (!cx->listener.note) return;
    Arena a = {.cx = cx};
    Text message = {.arena = &a};
    va_list arguments;
    va_start(arguments, pattern);
    text_add_list(&message, pattern, arguments);
    va_end(arguments);
    bool is_listing = *text_of(&message) == '#';
    cx->listener.note(cx->listener.state, printable(&a, text_of(&message), is_listing ? ALL_BREAKS : INDENTED_BREAKS));
    arena_free(&a);
}

void progress(Context *cx, const char *stage, uint64_t done, uint64_t total) {
    if (cx->listener.progress) cx->listener.progress(cx->listener.state, stage, done, total);
}

const char *intern(Context *cx, Bytes text) {
    char *known = map_get(&cx->names, text);
    if (known) return known;
    char *copy = arena_text(&cx->arena, text);
    *map_slot(&cx->names, (Bytes){(const uint8_t *)copy, text.size}) = copy;
    return copy;
}

void recycle_blocks(Context *cx) {
    if (!cx->spares) cx->spares = NEW(&cx->arena, Spares, 1);
    free_spares_before(cx->spares, cx->spares->round++);
}

static Block *take_spare(Spares *spares, size_t size) {
    Block **link = &spares->lists[size % SPARE_LISTS];
    while (*link && (*link)->size != size) link = &(*link)->next;
    Block *block = *link;
    if (block) {
        *link = block->next;
        spares->bytes -= size;
    }
    return block;
}

static bool keep_spare(Spares *spares, Block *block) {
    if (!spares || spares->bytes + block->size > MOST_SPARE_BYTES) return false;
    Block **list = &spares->lists[block->size % SPARE_LISTS];
    block->next = *list;
    block->round = spares->round;
    *list = block;
    spares->bytes += block->size;
    return true;
}

static Block *new_block(Context *cx, size_t size) {
    bool refused = size > SIZE_MAX / 2 || (cx->allocations_left > 0 && --cx->allocations_left == 0);
    return refused ? NULL : malloc(sizeof(Block) + size);
}

void *heap_alloc(Context *cx, size_t size) {
    leave_if_interrupted(cx);
    Block *block = cx->spares ? take_spare(cx->spares, size) : NULL;
    if (!block) block = new_block(cx, size);
    if (!block) out_of_memory(cx);
    *block = (Block){.next = cx->blocks, .size = size};
    if (cx->blocks) cx->blocks->prev = block;
    cx->blocks = block;
    return block + 1;
}

void heap_free(Context *cx, void *at) {
    Block *block = (Block *)at - 1;
    *(block->prev ? &block->prev->next : &cx->blocks) = block->next;
    if (block->next) block->next->prev = block->prev;
    if (!keep_spare(cx->spares, block)) free(block);
}

void *on_free(Context *cx, size_t size, void (*release)(void *state)) {
    Cleanup *cleanup = NEW(&cx->arena, Cleanup, 1);
    *cleanup = (Cleanup){.older = cx->cleanups, .release = release, .state = arena_alloc(&cx->arena, 1, size)};
    cx->cleanups = cleanup;
    return cleanup->state;
}

static void run_check(void *state) {
    Check *check = state;
    check->passed = check->run(check->state, check->message);
}

void check_in_background(Context *cx, CheckFn *check, void *state) {
    Check *pending = NEW(&cx->arena, Check, 1);
    pending->older = cx->checks;
    pending->run = check;
    pending->state = state;
    cx->checks = pending;
    pending->started = os_start_thread(&pending->thread, run_check, pending, 0) == 0;
    if (!pending->started) run_check(pending);
}

void await_checks(Context *cx) {
    for (; cx->checks; cx->checks = cx->checks->older) {
        if (cx->checks->started) os_join_thread(&cx->checks->thread);
        if (cx->checks->passed) continue;
        cx->status = STATUS_OK;
        fail(cx, BAD_INPUT, "%s", cx->checks->message);
    }
}

double now(void) { return os_seconds(); }

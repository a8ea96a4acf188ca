/* What the libFuzzer targets share. Each defines `parse`, which gets a new context for every input, and may write to
 * the current folder. */
#pragma once

#include "driver/driver.h"

#include <stdio.h>
#include <stdlib.h>

static void parse(Context *cx, Bytes input);

/* An allocation that is too large fails, as it would under a cap on memory. */
const char *__asan_default_options(void) { return "allocator_may_return_null=1:max_allocation_size_mb=64"; }

static void parse_in_guard(Context *cx, void *input) { parse(cx, *(Bytes *)input); }

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Context *cx = context_new();
    if (guard(cx, parse_in_guard, &(Bytes){data, size}) && !*cx->message) abort();
    context_free(cx);
    return 0;
}

static inline const char *as_file(const char *path, Bytes input) {
    (void)remove(path); /* Some file systems flush a file that is written over. */
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(input.at, 1, input.size, file) != input.size || fclose(file)) abort();
    return path;
}

/* The bytes choose the target, so that a finding repeats. The output never gets a name. */
static inline void convert_file(Context *cx, const char *path, Bytes input) {
    uint64_t count = 1;
    while (targets[count]) count++;
    const Target *target = targets[hash_bytes(input, 0) % count];
    Job *job = prepare_model(cx, path, COPY(&cx->arena, Options, &DEFAULT_OPTIONS, 1), target);
    if (!failed(cx)) target->write(job, format(&cx->arena, "output%s", target->suffix));
}

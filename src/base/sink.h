/* Where bytes go: a callback, a file that appears whole or not at all, or nowhere, to be counted. */
#pragma once

#include "base/mapping.h"

/* Takes at most the sink's chunk size. On failure it records an error in the context. */
typedef void SinkFn(Context *cx, void *state, Bytes chunk);

/* `(Sink){.cx = cx}` only counts. After an error in the context, nothing more is written. */
typedef struct {
    Context *cx;
    SinkFn *write;
    void *state;
    uint8_t *buffer;
    size_t used, chunk_size;
    uint64_t position; /* bytes taken so far */
    uint64_t expected; /* where a writer knows its total it sets this, and progress is reported */
} Sink;

Sink *sink_new(Context *cx, SinkFn *write, void *state, size_t chunk_size);
static inline bool sink_only_counts(const Sink *s) { return !s->write; }

void sink_write(Sink *s, const void *data, size_t size);
void sink_zeros(Sink *s, size_t size);
void sink_flush(Sink *s);

/* A sink on a temporary file beside `path`, whose folders are made. It refuses to replace a file that the context
 * has mapped. Never null. Unless `commit_outputs` succeeds, freeing the context leaves no trace of it. */
Sink *sink_file(Context *cx, const char *path);

/* Replaces bytes that a sink from `sink_file` has taken already. */
void sink_overwrite(Sink *s, uint64_t offset, Bytes bytes);

/* Flushes the pending files, awaits the background checks, and returns the files' total size. */
uint64_t finish_outputs(Context *cx);
/* Does that, and gives each file its name, the first one opened last. Whatever else may fail goes before it. */
void commit_outputs(Context *cx);

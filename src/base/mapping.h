/* Input files, mapped read-only until the context is freed. */
#pragma once

#include "base/context.h"

struct Mapping {
    const char *path;
    Bytes bytes;
    int fd; /* open for `pread`, which reads without growing the resident set; -1 after `mapping_close` */
    uint64_t device, inode;
    Mapping *older;
};

/* Maps a regular file. Null after an error that names the path. */
Mapping *map_file(Context *cx, const char *path);

/* Gives the descriptor back and keeps the bytes: for a model in more files than a process may hold open. */
void mapping_close(Mapping *file);

/* Drops the pages around `part` from the resident set. They stay readable. `file` may be null. */
void mapping_release(const Mapping *file, Bytes part);

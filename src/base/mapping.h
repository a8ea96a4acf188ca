/* Input files, mapped read-only until the context is freed. */
#pragma once

#include "base/context.h"
#include "os/os.h"

struct Mapping {
    const char *path;
    Bytes bytes;
    OsFile handle; /* for `os_read_at`, which does not grow the resident set; OS_NO_FILE after `mapping_close` */
    uint64_t device, inode;
    bool is_replaceable; /* it is no input, and is mapped only until the outputs get their names */
    Mapping *older;
};

/* Maps a regular file. Null after an error that names the path. */
Mapping *map_file(Context *cx, const char *path);

/* Gives the descriptor back and keeps the bytes: for a model in more files than a process may hold open. */
void mapping_close(Mapping *file);

/* Gives the bytes back too. */
void mapping_end(Mapping *file);

/* Drops the pages around `part` from the resident set. They stay readable. `file` may be null. */
void mapping_release(const Mapping *file, Bytes part);

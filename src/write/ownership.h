/* Files that are written beside the one that the user named. Another file of such a name may be the user's own work, so
 * it is replaced only if nnferry wrote it, or if it is a part of the model that the user asked to replace. */
#pragma once

#include "base/sink.h"

/* Records the error that says why the file stays. */
void keep_users_file(Context *cx, const char *path);

/* The bytes of a regular file that can be read; else none. They live until `commit_outputs`. */
Bytes existing_bytes(Context *cx, const char *path);

/* A script that `write_own_script` ends with a checksum, so that an edit shows. */
void write_own_script(Sink *sink, Bytes text);
/* Whether the script starts with the first line of `head`, and has not been edited, as far as it tells. */
bool is_own_script(Arena *a, Bytes script, const char *head);

/* Paths as users type them. On Windows they may start with a drive or a share, and have either kind of slash. */
#pragma once

#include "base/arena.h"

/* The file's own name. It is empty where the path ends with a separator. */
const char *last_part(const char *path);
/* All that comes before that, with its separator; "" for a bare name. */
const char *folder_part(Arena *a, const char *path);
/* The folder around one that `folder_part` gave, in the same form; "" around a root. */
const char *parent_folder(Arena *a, const char *folder);
/* An empty folder is the working one. */
const char *path_in(Arena *a, const char *folder, const char *name);
/* Whether the path leads to the same place from any working folder. */
bool is_absolute(const char *path);

/* The way to `path` from the folder of `from_file`, with `/` between its parts. Neither has to exist. Where there is no
 * way, as between two drives, it is the absolute path. */
const char *relative_path(Arena *a, const char *path, const char *from_file);

/* What an error of `os.h` means for a file. */
const char *file_error_text(int error);

/* What the POSIX files share. */
#pragma once

#include "os/os.h"

#include <errno.h>
#include <sys/stat.h>

/* For a call that fails with -1. */
static inline int posix_error(int64_t result) { return result < 0 ? errno : 0; }

static inline OsStatus posix_status(const struct stat *s) {
    return (OsStatus){.kind = S_ISREG(s->st_mode)   ? OS_REGULAR_FILE
                              : S_ISDIR(s->st_mode) ? OS_FOLDER
                                                    : OS_SPECIAL_FILE,
                      .size = (uint64_t)s->st_size,
                      .device = (uint64_t)s->st_dev,
                      .inode = (uint64_t)s->st_ino};
}

/* Paths and folders, on POSIX systems. */
#include "os/posix.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

_Static_assert(PATH_MAX <= OS_PATH_SIZE, "realpath may write PATH_MAX bytes");

size_t os_root_size(const char *path) { return *path == '/'; }

bool os_exists(const char *path) { return access(path, F_OK) == 0; }

int os_path_status(const char *path, OsStatus *status) {
    struct stat found;
    if (stat(path, &found)) return errno;
    *status = posix_status(&found);
    return 0;
}

int os_real_path(const char *path, char resolved[OS_PATH_SIZE]) { return realpath(path, resolved) ? 0 : errno; }

int os_rename(const char *from, const char *to) { return posix_error(rename(from, to)); }

/* A file is replaced even while it is open. */
int os_check_replacing(const char *path) {
    (void)path;
    return 0;
}

int os_remove_file(const char *path) { return posix_error(unlink(path)); }

int os_make_folder(const char *path) { return posix_error(mkdir(path, 0777)); }

int os_remove_empty_folder(const char *path) { return posix_error(rmdir(path)); }

int os_make_temporary_folder(const char *prefix, char path[OS_PATH_SIZE]) {
    const char *parent = getenv("TMPDIR");
    (void)snprintf(path, OS_PATH_SIZE, "%s/%sXXXXXX", parent && *parent ? parent : "/tmp", prefix);
    return mkdtemp(path) ? 0 : errno;
}

int os_list_folder(const char *path, void (*visit)(const char *name, void *state), void *state) {
    DIR *folder = opendir(path);
    if (!folder) return errno;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0) visit(entry->d_name, state);
    closedir(folder);
    return 0;
}

/* Paths and folders, on POSIX systems. */
#include "os/posix.h"

#include <dirent.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

_Static_assert(PATH_MAX <= OS_PATH_SIZE, "realpath may write PATH_MAX bytes");

bool os_exists(const char *path) { return access(path, F_OK) == 0; }

int os_path_status(const char *path, OsStatus *status) {
    struct stat found;
    if (stat(path, &found)) return errno;
    *status = posix_status(&found);
    return 0;
}

int os_real_path(const char *path, char resolved[OS_PATH_SIZE]) { return realpath(path, resolved) ? 0 : errno; }

int os_rename(const char *from, const char *to) { return posix_error(rename(from, to)); }

int os_remove_file(const char *path) { return posix_error(unlink(path)); }

int os_make_folder(const char *path) { return posix_error(mkdir(path, 0777)); }

int os_remove_empty_folder(const char *path) { return posix_error(rmdir(path)); }

int os_remove_flat_folder(const char *path) {
    DIR *folder = opendir(path);
    if (!folder) return errno;
    for (const struct dirent *entry; (entry = readdir(folder));) unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
    return os_remove_empty_folder(path);
}

int os_make_temporary_folder(const char *prefix, char path[OS_PATH_SIZE]) {
    const char *parent = os_environment("TMPDIR");
    (void)snprintf(path, OS_PATH_SIZE, "%s/%sXXXXXX", parent && *parent ? parent : "/tmp", prefix);
    return mkdtemp(path) ? 0 : errno;
}

void *os_take_match(const char *pattern, void *(*take)(const char *path)) {
    glob_t found = {0};
    void *taken = NULL;
    if (!glob(pattern, 0, NULL, &found))
        for (size_t i = found.gl_pathc; i && !taken; i--) taken = take(found.gl_pathv[i - 1]);
    globfree(&found);
    return taken;
}

/* What needs only a listing of a folder, on every system. */
#include "os/os.h"

#include <stdio.h>
#include <string.h>

/* False where the path would be too long. */
static bool join(char path[OS_PATH_SIZE], const char *folder, const char *name, size_t size) {
    size_t end = strlen(folder);
    const char *separator = end && strchr(OS_SEPARATORS, folder[end - 1]) ? "" : "/";
    return snprintf(path, OS_PATH_SIZE, "%s%s%.*s", folder, separator, (int)size, name) < OS_PATH_SIZE;
}

static void remove_entry(const char *name, void *folder) {
    char path[OS_PATH_SIZE];
    if (join(path, folder, name, strlen(name))) os_remove_file(path);
}

int os_remove_flat_folder(const char *path) {
    int error = os_list_folder(path, remove_entry, (void *)path);
    return error ? error : os_remove_empty_folder(path);
}

/* Against the pattern's first part. */
static bool matches(const char *name, const char *pattern) {
    if (*pattern == '*') return matches(name, pattern + 1) || (*name && matches(name + 1, pattern));
    if (!*pattern || *pattern == '/') return !*name;
    return *name == *pattern && matches(name + 1, pattern + 1);
}

enum { NAME_SIZE = 1024 };

/* Finds the last matching name that sorts before `taken`, or the last of all while that is empty. */
typedef struct {
    const char *pattern;
    char taken[NAME_SIZE], next[NAME_SIZE];
} Choice;

static void consider(const char *name, void *state) {
    Choice *c = state;
    bool is_left = !*c->taken || strcmp(name, c->taken) < 0;
    if (is_left && strlen(name) < NAME_SIZE && strcmp(name, c->next) > 0 && matches(name, c->pattern))
        memcpy(c->next, name, strlen(name) + 1);
}

bool os_take_match(const char *folder, const char *pattern, OsTakeFn *take, void *state) {
    if (!*pattern) return os_exists(folder) && take(folder, state);
    char path[OS_PATH_SIZE];
    size_t size = strcspn(pattern, "/");
    const char *rest = pattern + size + (pattern[size] != 0);
    if (!memchr(pattern, '*', size)) return join(path, folder, pattern, size) && os_take_match(path, rest, take, state);
    for (Choice c = {.pattern = pattern}; !os_list_folder(folder, consider, &c) && *c.next; *c.next = 0) {
        if (join(path, folder, c.next, strlen(c.next)) && os_take_match(path, rest, take, state)) return true;
        memcpy(c.taken, c.next, NAME_SIZE);
    }
    return false;
}

#include "base/path.h"

#include "base/text.h"
#include "os/os.h"

#include <errno.h>

static bool is_separator(char c) { return c && strchr(OS_SEPARATORS, c); }

const char *last_part(const char *path) {
    const char *start = path + os_root_size(path), *name = path + strlen(path);
    while (name > start && !is_separator(name[-1])) name--;
    return name;
}

static const char *start_of(Arena *a, const char *path, size_t size) {
    return arena_text(a, (Bytes){(const uint8_t *)path, size});
}

const char *folder_part(Arena *a, const char *path) { return start_of(a, path, (size_t)(last_part(path) - path)); }

const char *parent_folder(Arena *a, const char *folder) {
    size_t size = strlen(folder);
    return size > os_root_size(folder) ? folder_part(a, start_of(a, folder, size - 1)) : "";
}

const char *path_in(Arena *a, const char *folder, const char *name) {
    size_t size = strlen(folder);
    bool is_bare_drive = size == 2 && os_root_size(folder) == 2;
    return format(a, "%s%s%s", folder, !size || is_bare_drive || is_separator(folder[size - 1]) ? "" : "/", name);
}

bool is_absolute(const char *path) {
    size_t size = os_root_size(path);
    return size && is_separator(path[size - 1]);
}

/* Absolute, and with its links followed as far as the folders exist. */
static const char *real_folder(Arena *a, const char *path) {
    char *real = NEW(a, char, OS_PATH_SIZE);
    const char *folder = folder_part(a, path);
    for (const char *existing = folder;; existing = parent_folder(a, existing)) {
        if (!os_real_path(*existing ? existing : ".", real)) return path_in(a, real, folder + strlen(existing));
        if (!*existing) return folder;
    }
}

static Strings parts_below_root(Arena *a, const char *folder) {
    Strings parts = {0};
    folder += os_root_size(folder);
    for (size_t size; *folder; folder += size + (folder[size] != 0)) {
        size = strcspn(folder, OS_SEPARATORS);
        const char *part = start_of(a, folder, size);
        if (same_text(part, ".."))
            parts.count -= parts.count > 0;
        else if (size && !same_text(part, "."))
            PUSH(a, parts, part);
    }
    return parts;
}

const char *relative_path(Arena *a, const char *path, const char *from_file) {
    const char *to_folder = real_folder(a, path), *from_folder = real_folder(a, from_file);
    Strings to = parts_below_root(a, to_folder), from = parts_below_root(a, from_folder);
    Text text = {.arena = a};
    int64_t shared = 0;
    if (same_start_in_any_case(to_folder, from_folder, os_root_size(to_folder))) {
        while (shared < min_int(to.count, from.count) && same_text(to.at[shared], from.at[shared])) shared++;
        for (int64_t i = shared; i < from.count; i++) text_add(&text, "../");
    } else {
        text_add(&text, "%.*s", (int)os_root_size(to_folder), to_folder);
    }
    for (int64_t i = shared; i < to.count; i++) text_add(&text, "%s/", to.at[i]);
    return format(a, "%s%s", text_of(&text), last_part(path));
}

const char *file_error_text(int error) {
    return error == EBUSY ? "another program has it open; close it there, and try again" : strerror(error);
}

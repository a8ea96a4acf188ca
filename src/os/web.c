/* The system of the web page: one thread, and files that `web/worker.js` holds, which has the other half of each
 * import. A folder is no more than the start of its files' names, so every folder exists and none is ever made. */
#include "os/os.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define IMPORT(name) __attribute__((import_module("files"), import_name(#name)))

/* A file is a number, or OS_NO_FILE. Names are real paths. A double holds every size that a browser does. */
IMPORT(find) OsFile files_find(const char *name);
IMPORT(create) OsFile files_create(const char *name);
IMPORT(rename) void files_rename(const char *from, const char *to);
IMPORT(remove) void files_remove(const char *name);
IMPORT(size) double files_size(OsFile file);
IMPORT(read) bool files_read(OsFile file, double offset, void *buffer, size_t size);
/* Copies the file into new memory, once; that is never given back. Null where there is no room. */
IMPORT(map) const void *files_map(OsFile file);
IMPORT(write) void files_write(OsFile file, const void *data, size_t size);
IMPORT(seek) void files_seek(OsFile file, double offset);
/* False where the browser could not keep what was written. */
IMPORT(close) bool files_close(OsFile file);
IMPORT(seconds) double files_seconds(void);

/* `longjmp` throws an exception with this tag, which the compiler leaves to the program to define. */
__asm__(".globl __c_longjmp\n.tagtype __c_longjmp i32\n__c_longjmp:\n"); // NOLINT(portability-no-assembler)

size_t os_root_size(const char *path) { return *path == '/'; }

/* The working folder is the root, and there are no links. */
static int resolve(const char *path, char name[OS_PATH_SIZE]) {
    if (strlen(path) + 2 > OS_PATH_SIZE) return ENAMETOOLONG;
    size_t end = 0;
    for (size_t size; *path; path += size + (path[size] != 0)) {
        size = strcspn(path, "/");
        if (size == 2 && !strncmp(path, "..", size)) {
            while (end && name[--end] != '/') continue;
        } else if (size > (*path == '.')) {
            end += (size_t)snprintf(name + end, OS_PATH_SIZE - end, "/%.*s", (int)size, path);
        }
    }
    (void)snprintf(name + end, OS_PATH_SIZE - end, "%s", end ? "" : "/");
    return 0;
}

static bool names_folder(const char *path) {
    const char *slash = strrchr(path, '/'), *last = slash ? slash + 1 : path;
    return (slash && !*last) || !strcmp(last, ".");
}

int os_open_input(const char *path, OsFile *file) {
    char name[OS_PATH_SIZE];
    int error = resolve(path, name);
    *file = error ? OS_NO_FILE : files_find(name);
    return error || *file != OS_NO_FILE ? error : ENOENT;
}

int os_file_status(OsFile file, OsStatus *status) {
    *status = (OsStatus){.kind = OS_REGULAR_FILE, .size = (uint64_t)files_size(file), .inode = (uint64_t)file};
    return 0;
}

int os_path_status(const char *path, OsStatus *status) {
    *status = (OsStatus){.kind = OS_FOLDER};
    if (names_folder(path)) return 0;
    OsFile file;
    int error = os_open_input(path, &file);
    return error ? error : os_file_status(file, status);
}

bool os_exists(const char *path) { return os_path_status(path, &(OsStatus){0}) == 0; }

int os_real_path(const char *path, char resolved[OS_PATH_SIZE]) {
    return os_exists(path) ? resolve(path, resolved) : ENOENT;
}

int os_rename(const char *from, const char *to) {
    char from_name[OS_PATH_SIZE], to_name[OS_PATH_SIZE];
    int error = os_real_path(from, from_name);
    if (!error) error = resolve(to, to_name);
    if (!error) files_rename(from_name, to_name);
    return error;
}

int os_remove_file(const char *path) {
    char name[OS_PATH_SIZE];
    int error = os_real_path(path, name);
    if (!error) files_remove(name);
    return error;
}

int os_create(const char *path, OsFile *file) {
    char name[OS_PATH_SIZE];
    int error = os_exists(path) ? EEXIST : resolve(path, name);
    *file = error ? OS_NO_FILE : files_create(name);
    return error;
}

int os_close(OsFile file) { return files_close(file) ? 0 : ENOSPC; }

int os_read_at(OsFile file, uint64_t offset, void *buffer, size_t size) {
    return files_read(file, (double)offset, buffer, size) ? 0 : EIO;
}

int os_map(OsFile file, uint64_t size, const void **at) {
    if (size > PTRDIFF_MAX) return EFBIG;
    const void *copy = files_map(file);
    if (copy) *at = copy;
    return copy ? 0 : ENOMEM;
}

int os_write(OsFile file, const void *data, size_t size) {
    files_write(file, data, size);
    return 0;
}

int os_seek(OsFile file, uint64_t offset) {
    files_seek(file, (double)offset);
    return 0;
}

double os_seconds(void) { return files_seconds(); }

void os_in_c_locale(void (*work)(void *state), void *state) { work(state); }

int os_processor_count(void) { return 1; }

long os_process_id(void) { return 1; }

/* ---- What a page does not have, or does not need ---- */

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

int os_check_replacing(const char *path) { return 0; }
int os_make_folder(const char *path) { return EEXIST; }
int os_remove_empty_folder(const char *path) { return ENOTSUP; }
int os_make_temporary_folder(const char *prefix, char path[OS_PATH_SIZE]) {
    *path = 0;
    return ENOTSUP;
}
int os_list_folder(const char *path, void (*visit)(const char *name, void *state), void *state) { return ENOTSUP; }
void os_unmap(const void *at, size_t size) {}
void os_drop_pages(const void *at, size_t size) {}
int os_create_unnamed(const char *folder, OsFile *file) {
    *file = OS_NO_FILE;
    return ENOTSUP;
}
int os_name_file(OsFile file, const char *path) { return ENOTSUP; }
void os_reserve(OsFile file, uint64_t size) {}
/* No room was reserved, so none is to be given back. */
int os_truncate(OsFile file, uint64_t size) { return 0; }
int os_try_lock_folder(const char *path, OsFile *lock) {
    *lock = OS_NO_FILE;
    return ENOTSUP;
}
int os_start_thread(OsThread *thread, void (*run)(void *state), void *state, size_t stack_size) { return ENOTSUP; }
void os_join_thread(OsThread *thread) {}
void os_sleep(int milliseconds) {}
size_t os_environment(const char *name, char *value, size_t size) {
    if (size) *value = 0;
    return 0;
}
int os_own_library_path(char path[OS_PATH_SIZE]) { return ENOTSUP; }
int os_program_path(char path[OS_PATH_SIZE]) { return ENOTSUP; }
void *os_load_library(const char *path, char problem[OS_PATH_SIZE]) {
    (void)snprintf(problem, OS_PATH_SIZE, "a web page loads no libraries");
    return NULL;
}
void *os_library_symbol(void *library, const char *name) { return NULL; }

// NOLINTEND(misc-unused-parameters)

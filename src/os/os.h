/* All that the library asks of the operating system. A port to another system implements this header.
 *
 * A function that returns `int` gives 0, or an `errno` value. Nothing here reports, retries by policy, or keeps state.
 * Paths are UTF-8, with `/` between their parts. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* ---- Paths and folders ---- */

enum { OS_PATH_SIZE = 4096 };

typedef struct {
    enum { OS_REGULAR_FILE, OS_FOLDER, OS_SPECIAL_FILE } kind;
    uint64_t size;
    uint64_t device, inode; /* together they tell whether two paths lead to one file */
} OsStatus;

/* These three follow links. */
bool os_exists(const char *path);
int os_path_status(const char *path, OsStatus *status);
int os_real_path(const char *path, char resolved[OS_PATH_SIZE]);

/* Replaces `to` in one step, if it exists. */
int os_rename(const char *from, const char *to);
int os_remove_file(const char *path);
int os_make_folder(const char *path);
int os_remove_empty_folder(const char *path);
/* Removes the files in the folder, and then the folder. */
int os_remove_flat_folder(const char *path);
/* Makes a folder for this user alone, among the system's temporary files. After an error, `path` is the one tried. */
int os_make_temporary_folder(const char *prefix, char path[OS_PATH_SIZE]);

/* Calls `take` on the paths that match a shell pattern, the last in sorted order first, until it returns something,
 * which is the result. A backslash makes the next character plain. `take` has to return. */
void *os_take_match(const char *pattern, void *(*take)(const char *path));

/* ---- Open files. No child process inherits one, and a failed call to open one gives OS_NO_FILE. ---- */

typedef int OsFile;
enum { OS_NO_FILE = -1 };

int os_close(OsFile file);

/* Does not wait, even for a pipe. */
int os_open_input(const char *path, OsFile *file);
int os_file_status(OsFile file, OsStatus *status);
/* Reads exactly `size` bytes. Several threads may read one file at once. */
int os_read_at(OsFile file, uint64_t offset, void *buffer, size_t size);
/* Maps the first `size` bytes, at least one, read-only. They stay after the file is closed. */
int os_map(OsFile file, uint64_t size, const void **at);
void os_unmap(const void *at, size_t size);
/* Takes mapped pages out of the resident set. They stay readable. `at` is the start of a page. */
void os_drop_pages(const void *at, size_t size);

/* EEXIST where the name is taken. */
int os_create(const char *path, OsFile *file);
/* A file in `folder` that has no name, and vanishes unless `os_name_file` gives it one. Not every system has these. */
int os_create_unnamed(const char *folder, OsFile *file);
/* EEXIST where the name is taken. */
int os_name_file(OsFile file, const char *path);
/* Writes all the bytes. */
int os_write(OsFile file, const void *data, size_t size);
int os_seek(OsFile file, uint64_t offset);
/* A hint that the file will grow to this size. `os_truncate` gives back the room that was not needed. */
void os_reserve(OsFile file, uint64_t size);
int os_truncate(OsFile file, uint64_t size);

/* Takes an advisory lock on a folder, which closing `lock` releases. EAGAIN while another holds it. */
int os_try_lock_folder(const char *path, OsFile *lock);

/* ---- Threads and time ---- */

typedef struct {
    void (*run)(void *state);
    void *state;
    uintptr_t handle;
} OsThread;

/* `thread` stays where it is until it has been joined. A `stack_size` of 0 is the system's default. */
int os_start_thread(OsThread *thread, void (*run)(void *state), void *state, size_t stack_size);
void os_join_thread(OsThread *thread);
/* At least 1. */
int os_processor_count(void);

/* On a monotonic clock. */
double os_seconds(void);
void os_sleep(int milliseconds);

/* ---- The process ---- */

/* What stands between the folders of a list such as PATH. */
#define OS_LIST_SEPARATOR ":"

/* Null where the variable is not set. */
const char *os_environment(const char *name);
long os_process_id(void);
/* Runs `work` with the calling thread in the C locale. `work` has to return. */
void os_in_c_locale(void (*work)(void *state), void *state);

/* The file that holds this code, and the path by which the process was started. Either may be null, or relative. */
const char *os_own_library_path(void);
const char *os_program_path(void);

/* Null on failure. A library stays loaded, and its symbols are not offered to others. */
void *os_load_library(const char *path);
void *os_library_symbol(void *library, const char *name);
/* Why this thread's last load failed; null if none has since the last call. */
const char *os_take_library_error(void);

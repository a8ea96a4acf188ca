/* All that the library asks of the operating system. The files of one system implement it: `posix*`, `windows*` or
 * `web*`. The command asks for more, in `command.h`.
 *
 * A function that returns `int` gives 0, or an `errno` value; EBUSY means that another program has the file open.
 * Nothing here reports, retries by policy, or keeps state. Paths and other texts are UTF-8. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* ---- Paths and folders ---- */

enum { OS_PATH_SIZE = 4096 };

/* What may stand between the parts of a path, and what stands between the folders of a list such as PATH. */
#ifdef _WIN32
#define OS_SEPARATORS "/\\"
#define OS_LIST_SEPARATOR ";"
#else
#define OS_SEPARATORS "/"
#define OS_LIST_SEPARATOR ":"
#endif

/* How many bytes of the path say where it starts: `/`, and on Windows also `C:\`, `C:` or `\\server\share\`. */
size_t os_root_size(const char *path);

typedef struct {
    enum { OS_REGULAR_FILE, OS_FOLDER, OS_SPECIAL_FILE } kind;
    uint64_t size;
    uint64_t device, inode; /* together they tell whether two paths lead to one file */
} OsStatus;

/* These three follow links. A real path is absolute, and has `/` between its parts on every system. */
bool os_exists(const char *path);
int os_path_status(const char *path, OsStatus *status);
int os_real_path(const char *path, char resolved[OS_PATH_SIZE]);

/* Replaces `to` in one step, if it exists. */
int os_rename(const char *from, const char *to);
/* The error that `os_rename` would give for the file that has this name now, as far as that can be told beforehand. */
int os_check_replacing(const char *path);
int os_remove_file(const char *path);
int os_make_folder(const char *path);
int os_remove_empty_folder(const char *path);
/* Makes a folder for this user alone, among the system's temporary files. After an error, `path` is the one tried. */
int os_make_temporary_folder(const char *prefix, char path[OS_PATH_SIZE]);

/* Calls `visit`, which has to return, on each name in the folder but `.` and `..`, in any order. */
int os_list_folder(const char *path, void (*visit)(const char *name, void *state), void *state);

/* These two are built on the rest, and are the same on every system. */

/* Removes the files in the folder, and then the folder. */
int os_remove_flat_folder(const char *path);
/* Calls `take` on the paths under `folder` that match the pattern, the last in sorted order first, until it returns
 * true, which is the result. The pattern's parts are joined by `/`, and `*` stands for any run of characters in one. */
typedef bool OsTakeFn(const char *path, void *state);
bool os_take_match(const char *folder, const char *pattern, OsTakeFn *take, void *state);

/* ---- Open files. No child process inherits one, and a failed call to open one gives OS_NO_FILE. ---- */

typedef intptr_t OsFile;
enum { OS_NO_FILE = -1 };

int os_close(OsFile file);

/* Does not wait, even for a pipe. */
int os_open_input(const char *path, OsFile *file);
int os_file_status(OsFile file, OsStatus *status);
/* Reads exactly `size` bytes. Several threads may read one file at once. */
int os_read_at(OsFile file, uint64_t offset, void *buffer, size_t size);
/* Maps the first `size` bytes, at least one, read-only. They stay after the file is closed. While they are mapped,
 * Windows neither replaces nor removes the file. */
int os_map(OsFile file, uint64_t size, const void **at);
void os_unmap(const void *at, size_t size);
/* Takes mapped pages out of the resident set. They stay readable. `at` is the start of a page. */
void os_drop_pages(const void *at, size_t size);

/* EEXIST where the name is taken. */
int os_create(const char *path, OsFile *file);
/* A file in `folder` that vanishes, however the process ends, unless `os_name_file` gives it a name. Not every system
 * or folder has these. */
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

/* Copies as much of the variable's value as fits, and returns its whole length, as `snprintf` does. One that is not set
 * is empty. */
size_t os_environment(const char *name, char *value, size_t size);
long os_process_id(void);
/* Runs `work` with the calling thread in the C locale. `work` has to return. */
void os_in_c_locale(void (*work)(void *state), void *state);

/* The file that holds this code, and the path by which the process was started. Either may be relative. */
int os_own_library_path(char path[OS_PATH_SIZE]);
int os_program_path(char path[OS_PATH_SIZE]);

/* Null on failure, and then `problem` says why. A library stays loaded, and its symbols are not offered to others. A
 * name without a folder is looked for where the system keeps libraries. */
void *os_load_library(const char *path, char problem[OS_PATH_SIZE]);
void *os_library_symbol(void *library, const char *name);

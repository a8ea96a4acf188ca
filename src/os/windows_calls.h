/* What the Windows files share. Windows takes UTF-16, and has errors of its own. */
#pragma once

#include "os/os.h"

#define WIN32_LEAN_AND_MEAN
#include <errno.h>
#include <windows.h>

/* With room for the prefix that lifts the limit of 260 characters. */
enum { WIDE_PATH_SIZE = OS_PATH_SIZE + 8 };

/* Others may read, write and rename a file that we have open, as they may elsewhere. */
enum { SHARE_ALL = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE };

static inline HANDLE handle_of(OsFile file) { return (HANDLE)file; } // NOLINT(performance-no-int-to-ptr)

/* The `errno` value for this thread's last error. */
int windows_last_error(void);
/* For a call that fails with 0. */
static inline int windows_error(bool succeeded) { return succeeded ? 0 : windows_last_error(); }

/* `size` counts characters, with the final 0. */
int windows_widen(const char *text, wchar_t *wide, int size);
int windows_narrow(const wchar_t *wide, char *text, int size);

/* The absolute path, in the form that may be long. */
int windows_path(const char *path, wchar_t wide[WIDE_PATH_SIZE]);
/* A path that Windows gave, without that form's prefix, and with `/` between its parts. */
int windows_plain_path(const wchar_t *wide, char path[OS_PATH_SIZE]);

/* CreateFileW, on a file or a folder. */
int windows_open(const char *path, DWORD access, DWORD sharing, DWORD creation, OsFile *file);
/* Tries names that start with `start` until `make` finds one free. After an error, `path` is the last one tried. */
int windows_take_name(const char *start, char path[OS_PATH_SIZE], int (*make)(const char *path, void *state),
                      void *state);
/* The same among the user's temporary files. */
int windows_take_temporary_name(const char *prefix, char path[OS_PATH_SIZE], int (*make)(const char *path, void *state),
                                void *state);

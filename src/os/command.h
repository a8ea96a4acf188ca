/* What the command asks of the operating system, beyond `os.h` and under its conventions. It is no part of the library,
 * since it changes the whole process. */
#pragma once

#include "os/os.h"

/* Takes the arguments of `main`, and returns what `run` does with them as UTF-8. Meanwhile the standard streams take
 * UTF-8 with plain line feeds, and a write that fails gives an error, never a signal. */
int os_run_command(int (*run)(int count, char **words), int count, char **words);

/* Whether stderr is a terminal that understands ANSI's escape sequences. */
bool os_has_terminal(void);

/* The running executable, as a real path. */
int os_own_executable(char path[OS_PATH_SIZE]);
bool os_is_program(const char *path);

typedef struct {
    int status;     /* unless it died */
    char death[64]; /* what ended it, if it did not exit; else empty */
} OsOutcome;

/* Runs a program on this one's standard streams, and waits for it. The words end with null. A first word without a
 * folder is looked for in PATH. */
int os_run_program(const char *const *words, OsOutcome *outcome);

/* An empty temporary file, which this process and its children can open by `path`. Closing removes it. On POSIX systems
 * it has no name in any folder, so nothing is left of it however the command ends. */
typedef struct {
    char path[OS_PATH_SIZE];
    void *handle;
} OsScratch;

int os_open_scratch(OsScratch *file);
/* Accepts one that is zeroed, or that failed to open. */
void os_close_scratch(OsScratch *file);

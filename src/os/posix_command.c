/* The command's own process and its children, on POSIX systems. */
#include "os/command.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

extern char **environ;

int os_run_command(int (*run)(int count, char **words), int count, char **words) {
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    return run(count, words);
}

bool os_has_terminal(void) { return isatty(STDERR_FILENO); }

int os_own_executable(char path[OS_PATH_SIZE]) {
    char link[OS_PATH_SIZE] = "/proc/self/exe";
#ifdef __APPLE__
    _NSGetExecutablePath(link, &(uint32_t){sizeof link});
#endif
    return os_real_path(link, path);
}

bool os_is_program(const char *path) { return access(path, X_OK) == 0; }

int os_run_program(const char *const *words, OsOutcome *outcome) {
    pid_t child;
    int status = 0, error = posix_spawnp(&child, words[0], NULL, NULL, (char *const *)words, environ);
    if (error) return error;
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR) return errno;
    *outcome = (OsOutcome){.status = WEXITSTATUS(status)};
    if (WIFSIGNALED(status)) (void)snprintf(outcome->death, sizeof outcome->death, "%s", strsignal(WTERMSIG(status)));
    return 0;
}

int os_open_scratch(OsScratch *file) {
    FILE *opened = file->handle = tmpfile();
    if (!opened) return errno;
    (void)snprintf(file->path, sizeof file->path, "/dev/fd/%d", fileno(opened));
    return 0;
}

void os_close_scratch(OsScratch *file) {
    if (file->handle) (void)fclose(file->handle);
    file->handle = NULL;
}

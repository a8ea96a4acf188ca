/* Starts Python on the `nnferry` package that belongs to this executable. */
#include "cli/cli.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

extern char **environ;

/* From the executable's folder: in a build, after `cmake --install`, and from a wheel. */
static const char *const PACKAGES[] = {"nnferry-python", "../lib*/nnferry-python", "../lib/*/nnferry-python",
                                       "../lib*/python*/*-packages", NULL};

/* An executable that was copied on its own depends on what Python has installed. */
static const char USE_INSTALLED[] = "import sys\n"
                                    "del sys.path[0]\n"
                                    "try:\n"
                                    "    from nnferry.launch import main\n"
                                    "except ImportError as error:\n"
                                    "    sys.stderr.write('nnferry: %s: install it with `%s -m pip install nnferry`\\n'"
                                    " % (error, sys.executable))\n"
                                    "    sys.exit(5)\n"
                                    "main()";

/* Empty where it cannot be told. */
static void own_folder(char folder[static PATH_MAX]) {
    char link[PATH_MAX] = "/proc/self/exe";
#ifdef __APPLE__
    _NSGetExecutablePath(link, &(uint32_t){sizeof link});
#endif
    char *slash = realpath(link, folder) ? strrchr(folder, '/') : NULL;
    *(slash ? slash : folder) = 0;
}

static const char *find_python(const char *folder, char *room, size_t size) {
    const char *chosen = getenv("NNFERRY_PYTHON");
    if (chosen && *chosen) return chosen;
    for (const char *const *name = (const char *const[]){"python3", "python", NULL}; *folder && *name; name++)
        if (snprintf(room, size, "%s/%s", folder, *name) < (int)size && !access(room, X_OK)) return room;
    return "python3";
}

/* Null where there is none. Free `found` in any case. */
static const char *find_launcher(const char *folder, glob_t *found) {
    char pattern[3 * PATH_MAX];
    size_t size = 0;
    for (; *folder; pattern[size++] = *folder++)
        if (strchr("*?[\\", *folder)) pattern[size++] = '\\';
    for (const char *const *package = PACKAGES; size && *package; package++) {
        (void)snprintf(pattern + size, sizeof pattern - size, "/%s/nnferry/launch.py", *package);
        if (!glob(pattern, 0, NULL, found)) return found->gl_pathv[0];
    }
    return NULL;
}

static int spawn(const char *const *line) {
    pid_t child;
    int status = 0, error = posix_spawnp(&child, line[0], NULL, NULL, (char *const *)line, environ);
    if (error)
        return complain(NNFERRY_NO_RUNTIME,
                        "this command needs Python, but '%s' cannot be started: %s. Install Python 3.10 or later, or "
                        "set NNFERRY_PYTHON to one",
                        line[0], strerror(error));
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR) return complain(NNFERRY_BAD_INPUT, "cannot wait for '%s': %s", line[0], strerror(errno));
    if (WIFSIGNALED(status)) return complain(NNFERRY_BAD_INPUT, "'%s' died: %s", line[0], strsignal(WTERMSIG(status)));
    if (WEXITSTATUS(status) <= NNFERRY_NO_RUNTIME) return WEXITSTATUS(status);
    return complain(NNFERRY_NO_RUNTIME,
                    "'%s' did not run, and gave status %d; set NNFERRY_PYTHON to Python 3.10 or later", line[0],
                    WEXITSTATUS(status));
}

int run_python(const char *module, const char *const *words) {
    char folder[PATH_MAX], python[PATH_MAX];
    size_t count = 0, size = 0;
    while (words[count]) count++;
    const char **line = (const char **)calloc(count + 5, sizeof *line);
    if (!line) return complain(NNFERRY_BAD_INPUT, "out of memory");
    own_folder(folder);
    glob_t found = {0};
    const char *launcher = find_launcher(folder, &found);
    line[size++] = find_python(folder, python, sizeof python);
    line[size++] = launcher ? launcher : "-c";
    if (!launcher) line[size++] = USE_INSTALLED;
    line[size++] = module;
    memcpy((void *)(line + size), (const void *)words, count * sizeof *words);
    clear_progress();
    (void)fflush(stdout);
    int status = spawn(line);
    globfree(&found);
    free((void *)line);
    return status;
}

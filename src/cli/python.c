/* Starts Python on the `nnferry` package that belongs to this executable. */
#include "cli/cli.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LAUNCHER "/nnferry/launch.py"

/* Both lists start from the executable's folder. The package is found in a build, after `cmake --install`, and from a
 * wheel. */
#ifdef _WIN32
#define USUAL_PYTHON "python"
static const char *const PYTHONS[] = {"python.exe", "../python.exe", NULL};
static const char *const LAUNCHERS[] = {"nnferry-python" LAUNCHER, "../lib/nnferry-python" LAUNCHER,
                                        "../Lib/site-packages" LAUNCHER, "../site-packages" LAUNCHER, NULL};
#else
#define USUAL_PYTHON "python3"
static const char *const PYTHONS[] = {"python3", "python", NULL};
static const char *const LAUNCHERS[] = {"nnferry-python" LAUNCHER, "../lib*/nnferry-python" LAUNCHER,
                                        "../lib/*/nnferry-python" LAUNCHER, "../lib*/python*/*-packages" LAUNCHER,
                                        NULL};
#endif

/* An executable that was copied on its own depends on what Python has installed. */
static const char USE_INSTALLED[] =
    "import sys\n"
    "del sys.path[0]\n"
    "try:\n"
    "    from nnferry.launch import main\n"
    "except ImportError as error:\n"
    "    sys.stderr.write('nnferry: %s: install it with `%s -m pip install .` in its '\n"
    "                     'checkout, or from its wheel\\n' % (error, sys.executable))\n"
    "    sys.exit(5)\n"
    "main()";

static bool take_file(const char *path, void *room) { return snprintf(room, OS_PATH_SIZE, "%s", path) < OS_PATH_SIZE; }

static bool take_program(const char *path, void *room) { return os_is_program(path) && take_file(path, room); }

/* Puts the first match of the patterns, from the executable's folder, into `room`. */
static bool find_nearby(const char *const *patterns, OsTakeFn *take, char room[OS_PATH_SIZE]) {
    char folder[OS_PATH_SIZE];
    if (os_own_executable(folder)) return false;
    strrchr(folder, '/')[1] = 0;
    for (; *patterns; patterns++)
        if (os_take_match(folder, *patterns, take, room)) return true;
    return false;
}

static const char *find_python(char room[OS_PATH_SIZE]) {
    bool is_found = os_environment("NNFERRY_PYTHON", room, OS_PATH_SIZE) || find_nearby(PYTHONS, take_program, room);
    return is_found ? room : USUAL_PYTHON;
}

static int spawn(const char *const *line) {
    OsOutcome outcome;
    int error = os_run_program(line, &outcome);
    if (error)
        return complain(NNFERRY_NO_RUNTIME,
                        "this command needs Python, but '%s' cannot be started: %s. Install Python 3.10 or later, or "
                        "set NNFERRY_PYTHON to one",
                        line[0], strerror(error));
    if (*outcome.death) return complain(NNFERRY_BAD_INPUT, "'%s' died: %s", line[0], outcome.death);
    if (outcome.status <= NNFERRY_NO_RUNTIME) return outcome.status;
    return complain(NNFERRY_NO_RUNTIME,
                    "'%s' did not run, and gave status %d; set NNFERRY_PYTHON to Python 3.10 or later", line[0],
                    outcome.status);
}

int run_python(const char *module, const char *const *words) {
    char python[OS_PATH_SIZE], launcher[OS_PATH_SIZE];
    size_t count = 0, size = 0;
    while (words[count]) count++;
    const char **line = (const char **)calloc(count + 5, sizeof *line);
    if (!line) return complain(NNFERRY_BAD_INPUT, "out of memory");
    bool has_launcher = find_nearby(LAUNCHERS, take_file, launcher);
    line[size++] = find_python(python);
    line[size++] = has_launcher ? launcher : "-c";
    if (!has_launcher) line[size++] = USE_INSTALLED;
    line[size++] = module;
    memcpy((void *)(line + size), (const void *)words, count * sizeof *words);
    clear_progress();
    (void)fflush(NULL);
    int status = spawn(line);
    free((void *)line);
    return status;
}

/* Finding the library: where `$OPENVINO_LIB_PATH` says; else through the system's loader; else in a Python wheel. */
#include "bundle/openvino/library.h"

#include "base/path.h"
#include "os/os.h"

#include <stdlib.h>

#if defined(_WIN32)
#define LIBRARY "openvino_c.dll"
#define ANY_VERSION LIBRARY
#elif defined(__APPLE__)
#define LIBRARY "libopenvino_c.dylib"
#define ANY_VERSION "libopenvino_c*.dylib"
#else
#define LIBRARY "libopenvino_c.so"
#define ANY_VERSION "libopenvino_c.so*"
#endif

#define IN_PACKAGES "openvino/libs/" ANY_VERSION
#ifdef _WIN32
#define LIBRARY_FOLDERS "PATH"
#define IN_PREFIX "Lib/site-packages/" IN_PACKAGES
#else
#define LIBRARY_FOLDERS "LD_LIBRARY_PATH"
#define IN_PREFIX "lib*/python3*/*-packages/" IN_PACKAGES
#endif

#define ADVICE                                                                                                         \
    "Install it with `pip install openvino`, or set OPENVINO_LIB_PATH to " LIBRARY " or its folder. --fallback runs "  \
    "the bundle without it"

/* Before this release the element types had other numbers. */
enum { OLDEST_YEAR = 2025, OLDEST_RELEASE = 1 };

typedef struct {
    Arena *arena;
    void *library;
    char problem[OS_PATH_SIZE]; /* of the last one that did not load */
} Search;

static const char *environment(Arena *a, const char *variable) {
    size_t size = os_environment(variable, NULL, 0) + 1;
    char *value = NEW(a, char, (int64_t)size);
    os_environment(variable, value, size);
    return value;
}

static bool open_file(const char *path, void *state) {
    Search *s = state;
    s->library = os_load_library(path, s->problem);
    return s->library;
}

/* In each of the folders that an environment variable lists. An empty or relative one would make the working folder a
 * source of code, so it is left out. */
static bool open_listed(Search *s, const char *variable, const char *pattern) {
    const char *list = environment(s->arena, variable);
    for (size_t size; *list; list += size + (list[size] != 0)) {
        size = strcspn(list, OS_LIST_SEPARATOR);
        const char *folder = format(s->arena, "%.*s", (int)size, list);
        if (is_absolute(folder) && os_take_match(folder, pattern, open_file, s)) return true;
    }
    return false;
}

static bool open_in_folder(Search *s, const char *folder, const char *pattern) {
    char resolved[OS_PATH_SIZE];
    return !os_real_path(folder, resolved) && os_take_match(resolved, pattern, open_file, s);
}

/* Relative to the folder of `file`, whose own link is not followed: a virtual environment's Python is one. */
static bool open_beside(Search *s, const char *file, const char *pattern) {
    return last_part(file) > file && open_in_folder(s, folder_part(s->arena, file), pattern);
}

static bool open_beside_program(Search *s) {
    char path[OS_PATH_SIZE], resolved[OS_PATH_SIZE];
    if (!os_own_library_path(path) && open_beside(s, path, "../" IN_PACKAGES)) return true;
    if (os_program_path(path)) return false;
    return open_beside(s, path, "../" IN_PREFIX) ||
           (!os_real_path(path, resolved) && open_beside(s, resolved, "../" IN_PREFIX));
}

static bool open_installed(Search *s) {
    return open_file(LIBRARY, s) || open_listed(s, LIBRARY_FOLDERS, ANY_VERSION) || open_beside_program(s) ||
           open_beside(s, environment(s->arena, "NNFERRY_PYTHON"), "../" IN_PREFIX) ||
           open_listed(s, "PYTHONPATH", IN_PACKAGES) || open_listed(s, "VIRTUAL_ENV", IN_PREFIX) ||
           open_listed(s, "CONDA_PREFIX", IN_PREFIX) || open_listed(s, "CONDA_PREFIX", "lib/" ANY_VERSION) ||
           open_listed(s, "PATH", "../" IN_PREFIX);
}

static bool open_given(Search *s, const char *path) {
    OsStatus status;
    if (os_path_status(path, &status) || status.kind != OS_FOLDER) return open_file(path, s);
    return open_in_folder(s, path, ANY_VERSION) || open_in_folder(s, path, "libs/" ANY_VERSION);
}

#define OPENVINO_SYMBOL(result, function, ...) {.name = "ov_" #function, .offset = offsetof(OpenVino, function)},

/* Returns the name of one that is missing. */
static const char *find_functions(void *library, OpenVino *ov) {
    static const struct {
        const char *name;
        size_t offset;
    } symbols[] = {OPENVINO_FUNCTIONS(OPENVINO_SYMBOL)};
    for (int i = 0; i < COUNT_OF(symbols); i++) {
        void *function = os_library_symbol(library, symbols[i].name);
        if (!function) return symbols[i].name;
        memcpy((char *)ov + symbols[i].offset, (const void *)&function, sizeof function);
    }
    return NULL;
}

static const char *check_version(Arena *a, const OpenVino *ov) {
    OvVersion version;
    if (ov->get_openvino_version(&version)) return "OpenVINO does not tell its version. " ADVICE;
    char *rest;
    long year = strtol(version.build, &rest, 10), release = *rest ? strtol(rest + 1, NULL, 10) : 0;
    ov->version_free(&version);
    if (year > OLDEST_YEAR || (year == OLDEST_YEAR && release >= OLDEST_RELEASE)) return NULL;
    return format(a, "OpenVINO %ld.%ld is too old; a bundle needs %d.%d or later. " ADVICE, year, release, OLDEST_YEAR,
                  OLDEST_RELEASE);
}

const char *load_openvino(Arena *a, OpenVino *ov) {
    const char *given = environment(a, "OPENVINO_LIB_PATH");
    Search s = {.arena = a, .problem = "there is no " LIBRARY};
    if (!*given && !open_installed(&s)) return "OpenVINO is not installed. " ADVICE;
    if (*given && !open_given(&s, given))
        return format(a, "OpenVINO cannot be loaded from OPENVINO_LIB_PATH='%s': %s. " ADVICE, given, s.problem);
    const char *missing = find_functions(s.library, ov);
    return missing ? format(a, "the OpenVINO library has no %s. " ADVICE, missing) : check_version(a, ov);
}

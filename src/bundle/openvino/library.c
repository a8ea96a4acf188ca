/* Finding the library: where `$OPENVINO_LIB_PATH` says; else through the system's loader; else in a Python wheel. */
#include "bundle/openvino/library.h"

#include "os/os.h"

#include <stdlib.h>

#ifdef __APPLE__
#define LIBRARY "libopenvino_c.dylib"
#define ANY_VERSION "libopenvino_c*.dylib"
#else
#define LIBRARY "libopenvino_c.so"
#define ANY_VERSION "libopenvino_c.so*"
#endif
#define IN_PACKAGES "openvino/libs/" ANY_VERSION
#define IN_PREFIX "lib*/python3*/*-packages/" IN_PACKAGES
#define ADVICE                                                                                                         \
    "Install it with `pip install openvino`, or set OPENVINO_LIB_PATH to " LIBRARY " or its folder. --fallback runs "  \
    "the bundle without it"

/* Before this release the element types had other numbers. */
enum { OLDEST_YEAR = 2025, OLDEST_RELEASE = 1 };

/* `folder` is plain text. An empty or relative one would make the working folder a source of code, so it is left out.
 */
static void *open_match(Arena *a, Bytes folder, const char *pattern) {
    if (!bytes_start_with(folder, "/")) return NULL;
    Text escaped = {.arena = a};
    for (size_t i = 0; i < folder.size; i++)
        text_add(&escaped, strchr("*?[\\", folder.at[i]) ? "\\%c" : "%c", folder.at[i]);
    return os_take_match(format(a, "%s/%s", text_of(&escaped), pattern), os_load_library);
}

/* In each of the folders that an environment variable lists. */
static void *open_listed(Arena *a, const char *variable, const char *pattern) {
    void *library = NULL;
    for (const char *list = os_environment(variable); list && *list && !library;) {
        size_t size = strcspn(list, OS_LIST_SEPARATOR);
        library = open_match(a, (Bytes){(const uint8_t *)list, size}, pattern);
        list += size + (list[size] != 0);
    }
    return library;
}

static void *open_in_folder(Arena *a, const char *folder, const char *pattern) {
    char resolved[OS_PATH_SIZE];
    return os_real_path(folder, resolved) ? NULL : open_match(a, bytes_of(resolved), pattern);
}

/* Relative to the folder of `file`, whose own link is not followed: a virtual environment's Python is one. */
static void *open_beside(Arena *a, const char *file, const char *pattern) {
    const char *slash = file ? strrchr(file, '/') : NULL;
    return slash ? open_in_folder(a, format(a, "%.*s/", (int)(slash - file), file), pattern) : NULL;
}

static void *open_beside_program(Arena *a) {
    char resolved[OS_PATH_SIZE];
    void *library = open_beside(a, os_own_library_path(), "../" IN_PACKAGES);
    const char *started = os_program_path();
    if (!library) library = open_beside(a, started, "../" IN_PREFIX);
    if (!library && started && !os_real_path(started, resolved)) library = open_beside(a, resolved, "../" IN_PREFIX);
    return library;
}

static void *search(Arena *a) {
    void *library = os_load_library(LIBRARY);
    if (!library) library = open_listed(a, "LD_LIBRARY_PATH", ANY_VERSION);
    if (!library) library = open_beside_program(a);
    if (!library) library = open_beside(a, os_environment("NNFERRY_PYTHON"), "../" IN_PREFIX);
    if (!library) library = open_listed(a, "PYTHONPATH", IN_PACKAGES);
    if (!library) library = open_listed(a, "VIRTUAL_ENV", IN_PREFIX);
    if (!library) library = open_listed(a, "CONDA_PREFIX", IN_PREFIX);
    if (!library) library = open_listed(a, "CONDA_PREFIX", "lib/" ANY_VERSION);
    return library ? library : open_listed(a, "PATH", "../" IN_PREFIX);
}

static void *open_given(Arena *a, const char *path) {
    OsStatus status;
    if (os_path_status(path, &status) || status.kind != OS_FOLDER) return os_load_library(path);
    void *library = open_in_folder(a, path, ANY_VERSION);
    return library ? library : open_in_folder(a, path, "libs/" ANY_VERSION);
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
    const char *given = os_environment("OPENVINO_LIB_PATH");
    bool is_given = given && *given;
    (void)os_take_library_error();
    void *library = is_given ? open_given(a, given) : search(a);
    if (!library && !is_given) return "OpenVINO is not installed. " ADVICE;
    if (!library) {
        const char *cause = os_take_library_error();
        return format(a, "OpenVINO cannot be loaded from OPENVINO_LIB_PATH='%s': %s. " ADVICE, given,
                      cause ? cause : "there is no " LIBRARY);
    }
    const char *missing = find_functions(library, ov);
    return missing ? format(a, "the OpenVINO library has no %s. " ADVICE, missing) : check_version(a, ov);
}

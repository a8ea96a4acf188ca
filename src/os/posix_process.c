/* Threads, time, the environment and dynamic libraries, on POSIX systems. */
#define _GNU_SOURCE
#include "os/os.h"

#include <dlfcn.h>
#include <errno.h>
#include <locale.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif
#ifdef __linux__
#include <sys/auxv.h>
#endif

_Static_assert(sizeof(pthread_t) <= sizeof(uintptr_t), "OsThread.handle holds a pthread_t");

static void *run_thread(void *argument) {
    const OsThread *thread = argument;
    thread->run(thread->state);
    return NULL;
}

int os_start_thread(OsThread *thread, void (*run)(void *state), void *state, size_t stack_size) {
    *thread = (OsThread){.run = run, .state = state};
    pthread_attr_t attributes;
    int error = pthread_attr_init(&attributes);
    if (error) return error;
    if (stack_size) pthread_attr_setstacksize(&attributes, stack_size);
    pthread_t handle;
    error = pthread_create(&handle, &attributes, run_thread, thread);
    pthread_attr_destroy(&attributes);
    if (!error) memcpy(&thread->handle, &handle, sizeof handle);
    return error;
}

void os_join_thread(OsThread *thread) {
    pthread_t handle;
    memcpy(&handle, &thread->handle, sizeof handle);
    pthread_join(handle, NULL);
}

int os_processor_count(void) {
    long count = sysconf(_SC_NPROCESSORS_ONLN);
    return count > 1 ? (int)count : 1;
}

double os_seconds(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (double)t.tv_sec + 1e-9 * (double)t.tv_nsec;
}

void os_sleep(int milliseconds) {
    nanosleep(&(struct timespec){.tv_sec = milliseconds / 1000, .tv_nsec = milliseconds % 1000 * 1000000L}, NULL);
}

size_t os_environment(const char *name, char *value, size_t size) {
    const char *found = getenv(name);
    return (size_t)snprintf(value, size, "%s", found ? found : "");
}

long os_process_id(void) { return (long)getpid(); }

void os_in_c_locale(void (*work)(void *state), void *state) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    locale_t callers = uselocale(plain);
    work(state);
    uselocale(callers);
    if (plain) freelocale(plain);
}

static int copy_path(char to[OS_PATH_SIZE], const char *path) {
    if (!path) return ENOENT;
    return snprintf(to, OS_PATH_SIZE, "%s", path) < OS_PATH_SIZE ? 0 : ENAMETOOLONG;
}

int os_own_library_path(char path[OS_PATH_SIZE]) {
    static const char landmark = 1;
    Dl_info own = {0};
    dladdr(&landmark, &own);
    return copy_path(path, own.dli_fname);
}

int os_program_path(char path[OS_PATH_SIZE]) {
#ifdef __linux__
    return copy_path(path, (const char *)getauxval(AT_EXECFN)); // NOLINT(performance-no-int-to-ptr)
#else
    return os_own_library_path(path);
#endif
}

void *os_load_library(const char *path, char problem[OS_PATH_SIZE]) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) (void)snprintf(problem, OS_PATH_SIZE, "%s", dlerror());
    return library;
}

void *os_library_symbol(void *library, const char *name) { return dlsym(library, name); }

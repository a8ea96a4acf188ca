/* Threads, time, the environment and dynamic libraries, on Windows. */
#include "os/windows_calls.h"

#include <locale.h>
#include <process.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

static unsigned __stdcall run_thread(void *argument) {
    const OsThread *thread = argument;
    thread->run(thread->state);
    return 0;
}

int os_start_thread(OsThread *thread, void (*run)(void *state), void *state, size_t stack_size) {
    *thread = (OsThread){.run = run, .state = state};
    thread->handle =
        _beginthreadex(NULL, (unsigned)stack_size, run_thread, thread, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    return thread->handle ? 0 : EAGAIN;
}

void os_join_thread(OsThread *thread) {
    WaitForSingleObject(handle_of((OsFile)thread->handle), INFINITE);
    os_close((OsFile)thread->handle);
}

int os_processor_count(void) {
    DWORD count = GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
    return count > 1 ? (int)count : 1;
}

double os_seconds(void) {
    LARGE_INTEGER ticks, per_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&per_second);
    return (double)ticks.QuadPart / (double)per_second.QuadPart;
}

void os_sleep(int milliseconds) { Sleep((DWORD)milliseconds); }

/* A value that does not fit is left out whole, and not cut inside a character. */
size_t os_environment(const char *name, char *value, size_t size) {
    wchar_t wide_name[MAX_PATH];
    const wchar_t *found = windows_widen(name, wide_name, MAX_PATH) ? NULL : _wgetenv(wide_name);
    if (size && (!found || windows_narrow(found, value, (int)size))) *value = 0;
    return found ? (size_t)WideCharToMultiByte(CP_UTF8, 0, found, -1, NULL, 0, NULL, NULL) - 1 : 0;
}

long os_process_id(void) { return (long)GetCurrentProcessId(); }

void os_in_c_locale(void (*work)(void *state), void *state) {
    wchar_t callers[1024];
    const wchar_t *current = _wsetlocale(LC_ALL, NULL);
    if (!current || !wcscmp(current, L"C") || wcslen(current) >= ARRAYSIZE(callers)) {
        work(state);
        return;
    }
    wcscpy(callers, current);
    int mode = _configthreadlocale(_ENABLE_PER_THREAD_LOCALE);
    (void)_wsetlocale(LC_ALL, L"C");
    work(state);
    (void)_wsetlocale(LC_ALL, callers);
    _configthreadlocale(mode);
}

static int path_of_module(HMODULE module, char path[OS_PATH_SIZE]) {
    wchar_t wide[WIDE_PATH_SIZE];
    DWORD size = GetModuleFileNameW(module, wide, WIDE_PATH_SIZE);
    return size && size < WIDE_PATH_SIZE ? windows_plain_path(wide, path) : ENAMETOOLONG;
}

int os_own_library_path(char path[OS_PATH_SIZE]) {
    static const wchar_t landmark = 1;
    HMODULE own;
    DWORD flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
    return GetModuleHandleExW(flags, &landmark, &own) ? path_of_module(own, path) : windows_last_error();
}

int os_program_path(char path[OS_PATH_SIZE]) { return path_of_module(NULL, path); }

static void describe_last_error(char problem[OS_PATH_SIZE]) {
    wchar_t text[512];
    DWORD error = GetLastError();
    DWORD flags = FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
    DWORD size = FormatMessageW(flags, NULL, error, 0, text, ARRAYSIZE(text), NULL);
    while (size && wcschr(L". ", text[size - 1])) text[--size] = 0;
    if (!size || windows_narrow(text, problem, OS_PATH_SIZE)) (void)snprintf(problem, OS_PATH_SIZE, "error %lu", error);
}

/* A bare name is not looked for in the working folder. What a library needs is looked for beside it first. */
void *os_load_library(const char *path, char problem[OS_PATH_SIZE]) {
    wchar_t typed[OS_PATH_SIZE], full[OS_PATH_SIZE];
    HMODULE library = NULL;
    if (!windows_widen(path, typed, OS_PATH_SIZE)) {
        if (!strpbrk(path, OS_SEPARATORS ":"))
            library = LoadLibraryExW(typed, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
        else if (_wfullpath(full, typed, OS_PATH_SIZE))
            library = LoadLibraryExW(full, NULL, LOAD_WITH_ALTERED_SEARCH_PATH);
    }
    if (!library) describe_last_error(problem);
    return library;
}

void *os_library_symbol(void *library, const char *name) { return (void *)GetProcAddress(library, name); }

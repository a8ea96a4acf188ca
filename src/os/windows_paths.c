/* Paths and folders, on Windows. */
#include "os/windows_calls.h"

#include <string.h>
#include <wchar.h>

static bool is_separator(char c) { return c == '/' || c == '\\'; }

size_t os_root_size(const char *path) {
    bool has_drive = (*path | ' ') >= 'a' && (*path | ' ') <= 'z' && path[1] == ':';
    if (has_drive) return 2 + is_separator(path[2]);
    if (!is_separator(path[0]) || !is_separator(path[1])) return is_separator(path[0]);
    size_t size = 2;
    for (int part = 0; part < 2; part++) {
        size += strcspn(path + size, OS_SEPARATORS);
        size += path[size] != 0;
    }
    return size;
}

/* Opening with no access asks about a file, whoever has it open. */
static int open_to_ask(const char *path, OsFile *file) { return windows_open(path, 0, SHARE_ALL, OPEN_EXISTING, file); }

bool os_exists(const char *path) { return os_path_status(path, &(OsStatus){0}) == 0; }

int os_path_status(const char *path, OsStatus *status) {
    OsFile file;
    int error = open_to_ask(path, &file);
    if (error) return error;
    error = os_file_status(file, status);
    os_close(file);
    return error;
}

/* Some virtual drives cannot name an open file. Python takes the absolute path there too. */
int os_real_path(const char *path, char resolved[OS_PATH_SIZE]) {
    wchar_t wide[WIDE_PATH_SIZE];
    OsFile file;
    int error = open_to_ask(path, &file);
    if (error) return error;
    DWORD size = GetFinalPathNameByHandleW(handle_of(file), wide, WIDE_PATH_SIZE, VOLUME_NAME_DOS);
    os_close(file);
    if (size >= WIDE_PATH_SIZE) return ENAMETOOLONG;
    if (!size) error = windows_path(path, wide);
    return error ? error : windows_plain_path(wide, resolved);
}

int os_rename(const char *from, const char *to) {
    wchar_t wide_from[WIDE_PATH_SIZE], wide_to[WIDE_PATH_SIZE];
    int error = windows_path(from, wide_from);
    if (!error) error = windows_path(to, wide_to);
    if (!error) error = windows_error(MoveFileExW(wide_from, wide_to, MOVEFILE_REPLACE_EXISTING));
    /* Windows also denies access to a file that is open, or mapped. */
    return error == EACCES && os_exists(to) && os_check_replacing(to) != EACCES ? EBUSY : error;
}

/* Asking to write finds a file that is read-only, and sharing nothing finds one that is open. */
int os_check_replacing(const char *path) {
    OsFile file;
    int error = windows_open(path, DELETE | FILE_WRITE_DATA, 0, OPEN_EXISTING, &file);
    if (!error) os_close(file);
    return error == ENOENT ? 0 : error;
}

static int call_on_path(BOOL(WINAPI *call)(const wchar_t *), const char *path) {
    wchar_t wide[WIDE_PATH_SIZE];
    int error = windows_path(path, wide);
    return error ? error : windows_error(call(wide));
}

static BOOL WINAPI create_folder(const wchar_t *path) { return CreateDirectoryW(path, NULL); }

int os_remove_file(const char *path) { return call_on_path(DeleteFileW, path); }

int os_make_folder(const char *path) { return call_on_path(create_folder, path); }

int os_remove_empty_folder(const char *path) { return call_on_path(RemoveDirectoryW, path); }

static int make_folder(const char *path, void *state) {
    (void)state;
    return os_make_folder(path);
}

int os_make_temporary_folder(const char *prefix, char path[OS_PATH_SIZE]) {
    return windows_take_temporary_name(prefix, path, make_folder, NULL);
}

int os_list_folder(const char *path, void (*visit)(const char *name, void *state), void *state) {
    wchar_t wide[WIDE_PATH_SIZE + 2];
    int error = windows_path(path, wide);
    if (error) return error;
    wcscat(wide, wide[wcslen(wide) - 1] == L'\\' ? L"*" : L"\\*");
    WIN32_FIND_DATAW entry;
    HANDLE search = FindFirstFileW(wide, &entry);
    if ((OsFile)search == OS_NO_FILE) return windows_last_error();
    do {
        char name[3 * MAX_PATH];
        if (!windows_narrow(entry.cFileName, name, sizeof name) && strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
            visit(name, state);
    } while (FindNextFileW(search, &entry));
    FindClose(search);
    return 0;
}

#include "os/windows_calls.h"

#include <stdio.h>
#include <wchar.h>

static const struct {
    DWORD theirs;
    int ours;
} ERRORS[] = {
    {.theirs = ERROR_FILE_NOT_FOUND, .ours = ENOENT},
    {.theirs = ERROR_PATH_NOT_FOUND, .ours = ENOENT},
    {.theirs = ERROR_INVALID_DRIVE, .ours = ENOENT},
    {.theirs = ERROR_BAD_NETPATH, .ours = ENOENT},
    {.theirs = ERROR_BAD_NET_NAME, .ours = ENOENT},
    {.theirs = ERROR_NOT_READY, .ours = ENOENT},
    {.theirs = ERROR_DIRECTORY, .ours = ENOTDIR},
    {.theirs = ERROR_INVALID_NAME, .ours = EINVAL},
    {.theirs = ERROR_BAD_PATHNAME, .ours = EINVAL},
    {.theirs = ERROR_INVALID_PARAMETER, .ours = EINVAL},
    {.theirs = ERROR_ACCESS_DENIED, .ours = EACCES},
    {.theirs = ERROR_WRITE_PROTECT, .ours = EROFS},
    {.theirs = ERROR_SHARING_VIOLATION, .ours = EBUSY},
    {.theirs = ERROR_LOCK_VIOLATION, .ours = EBUSY},
    {.theirs = ERROR_USER_MAPPED_FILE, .ours = EBUSY},
    {.theirs = ERROR_FILE_EXISTS, .ours = EEXIST},
    {.theirs = ERROR_ALREADY_EXISTS, .ours = EEXIST},
    {.theirs = ERROR_DISK_FULL, .ours = ENOSPC},
    {.theirs = ERROR_HANDLE_DISK_FULL, .ours = ENOSPC},
    {.theirs = ERROR_FILE_TOO_LARGE, .ours = EFBIG},
    {.theirs = ERROR_NOT_ENOUGH_MEMORY, .ours = ENOMEM},
    {.theirs = ERROR_OUTOFMEMORY, .ours = ENOMEM},
    {.theirs = ERROR_COMMITMENT_LIMIT, .ours = ENOMEM},
    {.theirs = ERROR_TOO_MANY_OPEN_FILES, .ours = EMFILE},
    {.theirs = ERROR_FILENAME_EXCED_RANGE, .ours = ENAMETOOLONG},
    {.theirs = ERROR_INSUFFICIENT_BUFFER, .ours = ENAMETOOLONG},
    {.theirs = ERROR_NO_UNICODE_TRANSLATION, .ours = EILSEQ},
    {.theirs = ERROR_DIR_NOT_EMPTY, .ours = ENOTEMPTY},
    {.theirs = ERROR_BAD_EXE_FORMAT, .ours = ENOEXEC},
};

int windows_last_error(void) {
    DWORD error = GetLastError();
    for (size_t i = 0; i < ARRAYSIZE(ERRORS); i++)
        if (ERRORS[i].theirs == error) return ERRORS[i].ours;
    return EIO;
}

int windows_widen(const char *text, wchar_t *wide, int size) {
    return windows_error(MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, wide, size));
}

int windows_narrow(const wchar_t *wide, char *text, int size) {
    return windows_error(WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, size, NULL, NULL));
}

static const wchar_t LONG_FORM[] = L"\\\\?\\", LONG_SHARE[] = L"\\\\?\\UNC\\", DEVICE[] = L"\\\\.\\";

static bool has_prefix(const wchar_t *text, const wchar_t *prefix) { return !wcsncmp(text, prefix, wcslen(prefix)); }

/* The long form takes no `/`, `.` or `..`, so Windows resolves those first. */
int windows_path(const char *path, wchar_t wide[WIDE_PATH_SIZE]) {
    wchar_t full[OS_PATH_SIZE];
    int error = *path ? windows_widen(path, wide, OS_PATH_SIZE) : ENOENT;
    if (error) return error;
    DWORD size = GetFullPathNameW(wide, OS_PATH_SIZE, full, NULL);
    if (!size || size >= OS_PATH_SIZE) return size ? ENAMETOOLONG : windows_last_error();
    bool is_exact = has_prefix(full, LONG_FORM) || has_prefix(full, DEVICE);
    bool is_share = !is_exact && has_prefix(full, L"\\\\");
    wcscpy(wide, is_exact ? L"" : is_share ? LONG_SHARE : LONG_FORM);
    wcscat(wide, full + (is_share ? 2 : 0));
    return 0;
}

int windows_plain_path(const wchar_t *wide, char path[OS_PATH_SIZE]) {
    int start = 0;
    if (has_prefix(wide, LONG_SHARE)) {
        wide += wcslen(LONG_SHARE);
        for (; start < 2; start++) path[start] = '/';
    } else if (has_prefix(wide, LONG_FORM)) {
        wide += wcslen(LONG_FORM);
    }
    int error = windows_narrow(wide, path + start, OS_PATH_SIZE - start);
    if (error) return error;
    for (char *at = path; (at = strchr(at, '\\'));) *at = '/';
    return 0;
}

int windows_open(const char *path, DWORD access, DWORD sharing, DWORD creation, OsFile *file) {
    wchar_t wide[WIDE_PATH_SIZE];
    *file = OS_NO_FILE;
    int error = windows_path(path, wide);
    if (error) return error;
    DWORD flags = creation == OPEN_EXISTING ? FILE_FLAG_BACKUP_SEMANTICS : FILE_ATTRIBUTE_NORMAL;
    *file = (OsFile)CreateFileW(wide, access, sharing, NULL, creation, flags, NULL);
    return windows_error(*file != OS_NO_FILE);
}

int windows_take_name(const char *start, char path[OS_PATH_SIZE], int (*make)(const char *path, void *state),
                      void *state) {
    enum { TRIES = 100 };
    int error = EEXIST;
    for (int i = 0; i < TRIES && error == EEXIST; i++) {
        LARGE_INTEGER time;
        QueryPerformanceCounter(&time);
        int size = snprintf(path, OS_PATH_SIZE, "%s%lx-%lx", start, GetCurrentThreadId(), time.LowPart + (DWORD)i);
        error = size < OS_PATH_SIZE ? make(path, state) : ENAMETOOLONG;
    }
    return error;
}

int windows_take_temporary_name(const char *prefix, char path[OS_PATH_SIZE], int (*make)(const char *path, void *state),
                                void *state) {
    wchar_t wide[MAX_PATH + 1];
    char folder[OS_PATH_SIZE], start[2 * OS_PATH_SIZE];
    *path = 0;
    int error = windows_error(GetTempPathW(ARRAYSIZE(wide), wide));
    if (!error) error = windows_plain_path(wide, folder);
    if (error) return error;
    (void)snprintf(start, sizeof start, "%s%s", folder, prefix);
    return windows_take_name(start, path, make, state);
}

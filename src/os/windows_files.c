/* Open files, on Windows. */
#include "os/windows_calls.h"

#include <stdio.h>
#include <wchar.h>

/* A read or a write counts its bytes in 32 bits. */
enum { LONGEST_STEP = 1 << 30 };

static DWORD step_of(size_t size) { return size < LONGEST_STEP ? (DWORD)size : LONGEST_STEP; }

int os_close(OsFile file) { return windows_error(CloseHandle(handle_of(file))); }

int os_open_input(const char *path, OsFile *file) {
    return windows_open(path, GENERIC_READ, SHARE_ALL, OPEN_EXISTING, file);
}

int os_file_status(OsFile file, OsStatus *status) {
    *status = (OsStatus){.kind = OS_SPECIAL_FILE};
    if (GetFileType(handle_of(file)) != FILE_TYPE_DISK) return 0;
    BY_HANDLE_FILE_INFORMATION found;
    if (!GetFileInformationByHandle(handle_of(file), &found)) return windows_last_error();
    *status = (OsStatus){.kind = found.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? OS_FOLDER : OS_REGULAR_FILE,
                         .size = (uint64_t)found.nFileSizeHigh << 32 | found.nFileSizeLow,
                         .device = found.dwVolumeSerialNumber,
                         .inode = (uint64_t)found.nFileIndexHigh << 32 | found.nFileIndexLow};
    return 0;
}

int os_read_at(OsFile file, uint64_t offset, void *buffer, size_t size) {
    DWORD done = 0;
    for (size_t read = 0; read < size; read += done) {
        OVERLAPPED place = {.Offset = (DWORD)(offset + read), .OffsetHigh = (DWORD)((offset + read) >> 32)};
        if (!ReadFile(handle_of(file), (char *)buffer + read, step_of(size - read), &done, &place))
            return windows_last_error();
        if (!done) return EIO;
    }
    return 0;
}

int os_map(OsFile file, uint64_t size, const void **at) {
    if (size > PTRDIFF_MAX) return EFBIG;
    HANDLE section = CreateFileMappingW(handle_of(file), NULL, PAGE_READONLY, 0, 0, NULL);
    if (!section) return windows_last_error();
    const void *mapped = MapViewOfFile(section, FILE_MAP_READ, 0, 0, (size_t)size);
    int error = windows_error(mapped);
    CloseHandle(section);
    if (!error) *at = mapped;
    return error;
}

void os_unmap(const void *at, size_t size) {
    (void)size;
    UnmapViewOfFile(at);
}

/* Unlocking pages that were never locked takes them out of the working set. */
void os_drop_pages(const void *at, size_t size) { VirtualUnlock((void *)at, size); }

int os_create(const char *path, OsFile *file) {
    return windows_open(path, GENERIC_WRITE | DELETE, SHARE_ALL, CREATE_NEW, file);
}

static int set_information(OsFile file, FILE_INFO_BY_HANDLE_CLASS kind, void *information, size_t size) {
    return windows_error(SetFileInformationByHandle(handle_of(file), kind, information, (DWORD)size));
}

static int remove_on_closing(OsFile file, bool removes) {
    return set_information(file, FileDispositionInfo, &(FILE_DISPOSITION_INFO){removes}, sizeof(FILE_DISPOSITION_INFO));
}

static int create(const char *path, void *file) { return os_create(path, file); }

/* It has a name, but is marked to be removed. Some servers take no writes to such a file, so shares are left out. */
int os_create_unnamed(const char *folder, OsFile *file) {
    char start[OS_PATH_SIZE + sizeof "/.nnferry-"], path[OS_PATH_SIZE];
    *file = OS_NO_FILE;
    int error = os_real_path(folder, path);
    if (error || *path == '/') return error ? error : ENOTSUP;
    (void)snprintf(start, sizeof start, "%s/.nnferry-", path);
    error = windows_take_name(start, path, create, file);
    if (error || !remove_on_closing(*file, true)) return error;
    os_close(*file);
    os_remove_file(path);
    *file = OS_NO_FILE;
    return ENOTSUP;
}

int os_name_file(OsFile file, const char *path) {
    union {
        FILE_RENAME_INFO head;
        char room[sizeof(FILE_RENAME_INFO) + WIDE_PATH_SIZE * sizeof(wchar_t)];
    } request = {.room = {0}};
    wchar_t *name = (wchar_t *)(request.room + offsetof(FILE_RENAME_INFO, FileName));
    int error = windows_path(path, name);
    if (!error) error = remove_on_closing(file, false);
    if (error) return error;
    request.head.FileNameLength = (DWORD)(wcslen(name) * sizeof *name);
    error = set_information(file, FileRenameInfo, &request, sizeof request.head + request.head.FileNameLength);
    if (error) remove_on_closing(file, true);
    return error;
}

int os_write(OsFile file, const void *data, size_t size) {
    DWORD done = 0;
    for (size_t written = 0; written < size; written += done) {
        if (!WriteFile(handle_of(file), (const char *)data + written, step_of(size - written), &done, NULL))
            return windows_last_error();
        if (!done) return EIO;
    }
    return 0;
}

static LARGE_INTEGER large(uint64_t number) { return (LARGE_INTEGER){.QuadPart = (LONGLONG)number}; }

int os_seek(OsFile file, uint64_t offset) {
    return windows_error(SetFilePointerEx(handle_of(file), large(offset), NULL, FILE_BEGIN));
}

/* Asking for less room than the file has would cut it. */
void os_reserve(OsFile file, uint64_t size) {
    OsStatus status;
    if (!os_file_status(file, &status) && status.size < size)
        set_information(file, FileAllocationInfo, &(FILE_ALLOCATION_INFO){large(size)}, sizeof(FILE_ALLOCATION_INFO));
}

int os_truncate(OsFile file, uint64_t size) {
    return set_information(file, FileEndOfFileInfo, &(FILE_END_OF_FILE_INFO){large(size)},
                           sizeof(FILE_END_OF_FILE_INFO));
}

/* A folder cannot be locked. The lock is an object named after it, which lasts as long as its maker holds it. */
int os_try_lock_folder(const char *path, OsFile *lock) {
    wchar_t name[64];
    OsStatus folder;
    *lock = OS_NO_FILE;
    int error = os_path_status(path, &folder);
    if (error) return error;
    (void)swprintf(name, ARRAYSIZE(name), L"nnferry-%llx-%llx", folder.device, folder.inode);
    SetLastError(ERROR_SUCCESS);
    HANDLE event = CreateEventW(NULL, FALSE, FALSE, name);
    if (!event) return windows_last_error();
    if (GetLastError() == ERROR_ALREADY_EXISTS) {
        CloseHandle(event);
        return EAGAIN;
    }
    *lock = (OsFile)event;
    return 0;
}

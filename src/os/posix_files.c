/* Open files, on POSIX systems. Only Linux has unnamed files and reserves room. */
#define _GNU_SOURCE
#include "os/posix.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#define OPEN_FILES "/proc/self/fd"

static int open_file(const char *path, int flags, OsFile *file) {
    *file = open(path, flags | O_CLOEXEC, 0666);
    return posix_error(*file);
}

int os_close(OsFile file) { return posix_error(close((int)file)); }

int os_open_input(const char *path, OsFile *file) { return open_file(path, O_RDONLY | O_NONBLOCK, file); }

int os_file_status(OsFile file, OsStatus *status) {
    struct stat found;
    if (fstat((int)file, &found)) return errno;
    *status = posix_status(&found);
    return 0;
}

int os_read_at(OsFile file, uint64_t offset, void *buffer, size_t size) {
    ssize_t done = pread((int)file, buffer, size, (off_t)offset);
    if (done < 0) return errno;
    return (size_t)done == size ? 0 : EIO;
}

int os_map(OsFile file, uint64_t size, const void **at) {
    if (size > PTRDIFF_MAX) return EFBIG;
    const void *mapped = mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, (int)file, 0);
    if (mapped == MAP_FAILED) return errno;
    *at = mapped;
    return 0;
}

void os_unmap(const void *at, size_t size) { munmap((void *)at, size); }

void os_drop_pages(const void *at, size_t size) { madvise((void *)at, size, MADV_DONTNEED); }

int os_create(const char *path, OsFile *file) { return open_file(path, O_WRONLY | O_CREAT | O_EXCL, file); }

int os_create_unnamed(const char *folder, OsFile *file) {
    *file = OS_NO_FILE;
#ifdef O_TMPFILE
    if (access(OPEN_FILES, X_OK) == 0) return open_file(folder, O_WRONLY | O_TMPFILE, file);
#endif
    (void)folder;
    return ENOTSUP;
}

int os_name_file(OsFile file, const char *path) {
    char unnamed[sizeof OPEN_FILES "/-2147483648"];
    (void)snprintf(unnamed, sizeof unnamed, OPEN_FILES "/%d", (int)file);
    return posix_error(linkat(AT_FDCWD, unnamed, AT_FDCWD, path, AT_SYMLINK_FOLLOW));
}

int os_write(OsFile file, const void *data, size_t size) {
    for (size_t written = 0; written < size;) {
        ssize_t done = write((int)file, (const char *)data + written, size - written);
        if (done == 0) return EIO;
        if (done < 0 && errno != EINTR) return errno;
        if (done > 0) written += (size_t)done;
    }
    return 0;
}

int os_seek(OsFile file, uint64_t offset) { return posix_error(lseek((int)file, (off_t)offset, SEEK_SET)); }

void os_reserve(OsFile file, uint64_t size) {
#ifdef FALLOC_FL_KEEP_SIZE
    (void)fallocate((int)file, FALLOC_FL_KEEP_SIZE, 0, (off_t)size);
#else
    (void)file;
    (void)size;
#endif
}

int os_truncate(OsFile file, uint64_t size) { return posix_error(ftruncate((int)file, (off_t)size)); }

int os_try_lock_folder(const char *path, OsFile *lock) {
    int error = open_file(path, O_RDONLY | O_DIRECTORY, lock);
    if (error) return error;
    error = posix_error(flock((int)*lock, LOCK_EX | LOCK_NB));
    if (!error) return 0;
    os_close(*lock);
    *lock = OS_NO_FILE;
    return error == EWOULDBLOCK ? EAGAIN : error;
}

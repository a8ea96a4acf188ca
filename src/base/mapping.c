#include "base/mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* A page fault maps its neighbours too, up to a huge page of them. */
enum { NEIGHBOURHOOD = 2 << 20 };

void mapping_close(Mapping *file) {
    if (file->fd >= 0) close(file->fd);
    file->fd = -1;
}

static void unmap(void *state) {
    Mapping *file = state;
    if (file->bytes.size) munmap((void *)file->bytes.at, file->bytes.size);
    mapping_close(file);
}

/* Returns why the file cannot be mapped, or null. */
static const char *open_and_map(Mapping *file, const char *path) {
    struct stat status;
    file->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* A pipe must not block the open. */
    if (file->fd < 0 || fstat(file->fd, &status)) return strerror(errno);
    if (!S_ISREG(status.st_mode)) return S_ISDIR(status.st_mode) ? "it is a folder" : "it is not a regular file";
    size_t size = (size_t)status.st_size;
    const void *at = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, file->fd, 0) : "";
    if (at == MAP_FAILED) return strerror(errno);
    file->bytes = (Bytes){at, size};
    file->device = (uint64_t)status.st_dev;
    file->inode = (uint64_t)status.st_ino;
    return NULL;
}

Mapping *map_file(Context *cx, const char *path) {
    if (failed(cx)) return NULL;
    Mapping *file = on_free(cx, sizeof(Mapping), unmap);
    const char *problem = open_and_map(file, path);
    if (problem) {
        fail(cx, IO_FAILED, "cannot read '%s': %s", path, problem);
        return NULL;
    }
    file->path = intern(cx, bytes_of(path));
    file->older = cx->mappings;
    return cx->mappings = file;
}

void mapping_release(const Mapping *file, Bytes part) {
    if (!file || !part.size) return;
    size_t start = (size_t)(part.at - file->bytes.at), end = start + part.size + NEIGHBOURHOOD - 1;
    start -= start % NEIGHBOURHOOD;
    end -= end % NEIGHBOURHOOD;
    if (end > file->bytes.size) end = file->bytes.size;
    madvise((void *)(file->bytes.at + start), end - start, MADV_DONTNEED);
}

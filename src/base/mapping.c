#include "base/mapping.h"

#include "base/path.h"

/* A page fault maps its neighbours too, up to a huge page of them. */
enum { NEIGHBOURHOOD = 2 << 20 };

void mapping_close(Mapping *file) {
    if (file->handle != OS_NO_FILE) os_close(file->handle);
    file->handle = OS_NO_FILE;
}

void mapping_end(Mapping *file) {
    if (file->bytes.size) os_unmap(file->bytes.at, file->bytes.size);
    file->bytes.size = 0;
    mapping_close(file);
}

static void unmap(void *state) { mapping_end(state); }

/* Returns why the file cannot be mapped, or null. */
static const char *open_and_map(Mapping *file, const char *path) {
    OsStatus status;
    int error = os_open_input(path, &file->handle);
    if (!error) error = os_file_status(file->handle, &status);
    if (error) return file_error_text(error);
    if (status.kind != OS_REGULAR_FILE) return status.kind == OS_FOLDER ? "it is a folder" : "it is not a regular file";
    const void *at = "";
    if (status.size) error = os_map(file->handle, status.size, &at);
    if (error) return file_error_text(error);
    file->bytes = (Bytes){at, (size_t)status.size};
    file->device = status.device;
    file->inode = status.inode;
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
    os_drop_pages(file->bytes.at + start, end - start);
}

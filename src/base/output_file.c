/* Output files: written under a temporary name, and renamed together once all is well. On Linux and Windows even
 * a process that is killed before then leaves nothing behind. */
#include "base/sink.h"

#include "base/path.h"

#include <errno.h>

enum { FILE_CHUNK = 256 * 1024, NAME_TRIES = 1000, SECONDS_FOR_LOCK = 10, SECONDS_FOR_READER = 2 };

struct OutputFile {
    OutputFile *older;
    const char *path, *folder;
    const char *temporary;     /* set while that file exists */
    VEC(const char *) folders; /* made for this file, outermost first */
    OsFile handle;
    uint64_t reserved;
    Sink *sink;
};

static void discard(void *state) {
    OutputFile *file = state;
    if (file->handle != OS_NO_FILE) os_close(file->handle);
    if (file->temporary) os_remove_file(file->temporary);
    while (file->folders.count) os_remove_empty_folder(file->folders.at[--file->folders.count]);
}

/* Takes the result of a system call, and returns whether it is a success. */
static bool check_write(Context *cx, const OutputFile *file, int error) {
    return !error || fail(cx, IO_FAILED, "cannot write '%s': %s", file->path, file_error_text(error));
}

/* A file system that knows the size beforehand takes the bytes a quarter faster. */
static void reserve_room(OutputFile *file) {
    if (file->reserved < file->sink->expected) os_reserve(file->handle, file->sink->expected);
    file->reserved = file->sink->expected;
}

static void write_chunk(Context *cx, void *state, Bytes chunk) {
    OutputFile *file = state;
    reserve_room(file);
    if (!failed(cx)) check_write(cx, file, os_write(file->handle, chunk.at, chunk.size));
}

static bool may_replace(Context *cx, const OutputFile *file) {
    for (const OutputFile *other = file->older; other; other = other->older)
        if (same_in_any_case(other->path, file->path))
            return fail(cx, BAD_USAGE, "two of the files to write would both be '%s'; convert them apart", file->path);
    OsStatus status;
    int error = os_path_status(file->path, &status);
    if (error) return error == ENOENT || check_write(cx, file, error);
    if (status.kind == OS_FOLDER) return check_write(cx, file, EISDIR);
    if (status.kind != OS_REGULAR_FILE)
        return fail(cx, IO_FAILED, "cannot write '%s': it is not a regular file", file->path);
    for (const Mapping *input = cx->mappings; input; input = input->older)
        if (!input->is_replaceable && input->device == status.device && input->inode == status.inode)
            return fail(cx, BAD_USAGE, "writing '%s' would replace the input '%s'; choose another name", file->path,
                        input->path);
    return true;
}

static void make_folder(Context *cx, OutputFile *file, const char *folder) {
    if (!*folder || os_exists(folder)) return;
    make_folder(cx, file, parent_folder(&cx->arena, folder));
    PUSH(&cx->arena, file->folders, folder);
    int error = os_make_folder(folder);
    if (error) file->folders.count--;
    if (error != EEXIST) check_write(cx, file, error);
}

/* Links the open file to a free name in its folder, or else creates one there. */
static void take_temporary_name(Context *cx, OutputFile *file) {
    bool is_open = file->handle != OS_NO_FILE;
    for (int attempt = 0; !file->temporary && !failed(cx); attempt++) {
        const char *name = format(&cx->arena, "%s.nnferry-%ld-%d.tmp", file->folder, os_process_id(), attempt);
        int error = is_open ? os_name_file(file->handle, name) : os_create(name, &file->handle);
        if (error == EEXIST && attempt < NAME_TRIES) continue;
        if (check_write(cx, file, error)) file->temporary = name;
    }
}

static const char *folder_path(const OutputFile *file) { return *file->folder ? file->folder : "."; }

static void open_temporary(Context *cx, OutputFile *file) {
    file->folder = folder_part(&cx->arena, file->path);
    make_folder(cx, file, file->folder);
    if (os_create_unnamed(folder_path(file), &file->handle)) take_temporary_name(cx, file);
}

Sink *sink_file(Context *cx, const char *path) {
    OutputFile *file = on_free(cx, sizeof(OutputFile), discard);
    file->handle = OS_NO_FILE;
    file->path = intern(cx, bytes_of(path));
    file->sink = sink_new(cx, write_chunk, file, FILE_CHUNK);
    file->older = cx->outputs;
    cx->outputs = file;
    if (!failed(cx) && may_replace(cx, file)) open_temporary(cx, file);
    return file->sink;
}

static void seek(Context *cx, const OutputFile *file, uint64_t offset) {
    if (!failed(cx)) check_write(cx, file, os_seek(file->handle, offset));
}

void sink_overwrite(Sink *s, uint64_t offset, Bytes bytes) {
    sink_flush(s);
    seek(s->cx, s->state, offset);
    write_chunk(s->cx, s->state, bytes);
    seek(s->cx, s->state, s->position);
}

uint64_t finish_outputs(Context *cx) {
    uint64_t total = 0;
    for (OutputFile *file = cx->outputs; file; file = file->older) {
        sink_flush(file->sink);
        total += file->sink->position;
    }
    await_checks(cx);
    return total;
}

/* Renaming takes a moment. A lock that is held for long is that of a caller, such as `flock . make`. */
static OsFile await_lock(const char *folder) {
    double deadline = now() + SECONDS_FOR_LOCK;
    OsFile lock;
    while (os_try_lock_folder(folder, &lock) == EAGAIN && now() < deadline) os_sleep(1);
    return lock;
}

static int check_replacing(const OutputFile *file) { return os_check_replacing(file->path); }

static int give_name(const OutputFile *file) { return os_rename(file->temporary, file->path); }

/* Windows replaces no file that is open, and its virus scanner opens each new one for a moment. */
static bool once_free(Context *cx, const OutputFile *file, int (*step)(const OutputFile *file)) {
    double deadline = now() + SECONDS_FOR_READER;
    int error;
    while ((error = step(file)) == EBUSY && now() < deadline) os_sleep(10);
    return check_write(cx, file, error);
}

/* Those who write the same files take turns, by a lock on the folder of the first, which leaves no file behind. A file
 * system without such locks still takes the files. None is replaced unless all can be. */
static void rename_all(Context *cx) {
    const OutputFile *first = cx->outputs;
    while (first->older) first = first->older;
    OsFile lock = await_lock(folder_path(first));
    for (const OutputFile *file = cx->outputs; file && !failed(cx); file = file->older)
        once_free(cx, file, check_replacing);
    for (OutputFile *file = cx->outputs; file && !failed(cx); file = file->older) {
        if (!once_free(cx, file, give_name)) break;
        file->temporary = NULL;
        file->folders.count = 0;
    }
    if (lock != OS_NO_FILE) os_close(lock);
}

void commit_outputs(Context *cx) {
    finish_outputs(cx);
    for (OutputFile *file = cx->outputs; file && !failed(cx); file = file->older) {
        if (file->reserved > file->sink->position)
            check_write(cx, file, os_truncate(file->handle, file->sink->position));
        take_temporary_name(cx, file);
        check_write(cx, file, os_close(file->handle));
        file->handle = OS_NO_FILE;
    }
    leave_if_interrupted(cx);
    for (Mapping *old = cx->mappings; old; old = old->older)
        if (old->is_replaceable) mapping_end(old);
    if (cx->outputs && !failed(cx)) rename_all(cx);
    cx->outputs = NULL;
}

/* Output files: written under a temporary name, and renamed together once all is well. On Linux they have no name at
 * all until then, so that even a killed process leaves nothing behind. */
#define _GNU_SOURCE
#include "base/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FILE_CHUNK = 256 * 1024, NAME_TRIES = 1000, SECONDS_FOR_LOCK = 10 };

struct OutputFile {
    OutputFile *older;
    const char *path, *folder;
    const char *temporary;     /* set while that file exists */
    VEC(const char *) folders; /* made for this file, outermost first */
    int fd;
    uint64_t reserved;
    Sink *sink;
};

static void discard(void *state) {
    OutputFile *file = state;
    if (file->fd >= 0) close(file->fd);
    if (file->temporary) unlink(file->temporary);
    while (file->folders.count) rmdir(file->folders.at[--file->folders.count]);
}

static bool cannot_write(Context *cx, const OutputFile *file, int error) {
    return fail(cx, IO_FAILED, "cannot write '%s': %s", file->path, strerror(error));
}

/* A file system that knows the size beforehand takes the bytes a quarter faster. It is only a hint, and may fail. */
static void reserve_room(OutputFile *file) {
#ifdef FALLOC_FL_KEEP_SIZE
    if (file->reserved < file->sink->expected)
        (void)fallocate(file->fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)file->sink->expected);
#endif
    file->reserved = file->sink->expected;
}

static void write_chunk(Context *cx, void *state, Bytes chunk) {
    OutputFile *file = state;
    reserve_room(file);
    while (chunk.size && !failed(cx)) {
        ssize_t done = write(file->fd, chunk.at, chunk.size);
        if (done > 0)
            chunk = (Bytes){chunk.at + done, chunk.size - (size_t)done};
        else if (done == 0 || errno != EINTR)
            cannot_write(cx, file, done ? errno : EIO);
    }
}

static bool may_replace(Context *cx, const OutputFile *file) {
    struct stat status;
    if (stat(file->path, &status)) return errno == ENOENT || cannot_write(cx, file, errno);
    if (S_ISDIR(status.st_mode)) return cannot_write(cx, file, EISDIR);
    if (!S_ISREG(status.st_mode)) return fail(cx, IO_FAILED, "cannot write '%s': it is not a regular file", file->path);
    for (const Mapping *input = cx->mappings; input; input = input->older)
        if (input->device == (uint64_t)status.st_dev && input->inode == (uint64_t)status.st_ino)
            return fail(cx, BAD_USAGE, "writing '%s' would replace the input '%s'; choose another name", file->path,
                        input->path);
    return true;
}

/* Returns the path's folder with its slash, or "". */
static const char *make_folders(Context *cx, OutputFile *file) {
    const char *folder = "";
    for (const char *slash = file->path; (slash = strchr(slash, '/'));) {
        folder = arena_text(&cx->arena, (Bytes){(const uint8_t *)file->path, (size_t)(++slash - file->path)});
        if (access(folder, F_OK) == 0) continue;
        PUSH(&cx->arena, file->folders, folder);
        if (mkdir(folder, 0777) && errno != EEXIST) cannot_write(cx, file, errno);
    }
    return folder;
}

/* Links the open file to a free name in its folder, or else creates one there. */
static void take_temporary_name(Context *cx, OutputFile *file) {
    const char *unnamed = file->fd < 0 ? NULL : format(&cx->arena, "/proc/self/fd/%d", file->fd);
    for (int attempt = 0; !file->temporary && !failed(cx); attempt++) {
        const char *name = format(&cx->arena, "%s.nnferry-%ld-%d.tmp", file->folder, (long)getpid(), attempt);
        if (!unnamed) file->fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (unnamed ? linkat(AT_FDCWD, unnamed, AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0 : file->fd >= 0)
            file->temporary = name;
        else if (errno != EEXIST || attempt == NAME_TRIES)
            cannot_write(cx, file, errno);
    }
}

static void open_temporary(Context *cx, OutputFile *file) {
    file->folder = make_folders(cx, file);
#ifdef O_TMPFILE
    if (access("/proc/self/fd", X_OK) == 0)
        file->fd = open(*file->folder ? file->folder : ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
#endif
    if (file->fd < 0) take_temporary_name(cx, file);
}

Sink *sink_file(Context *cx, const char *path) {
    OutputFile *file = on_free(cx, sizeof(OutputFile), discard);
    file->fd = -1;
    file->path = intern(cx, bytes_of(path));
    file->sink = sink_new(cx, write_chunk, file, FILE_CHUNK);
    file->older = cx->outputs;
    cx->outputs = file;
    if (!failed(cx) && may_replace(cx, file)) open_temporary(cx, file);
    return file->sink;
}

static void seek(Context *cx, const OutputFile *file, uint64_t offset) {
    if (!failed(cx) && lseek(file->fd, (off_t)offset, SEEK_SET) < 0) cannot_write(cx, file, errno);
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
static void await_lock(int folder) {
    double deadline = now() + SECONDS_FOR_LOCK;
    while (flock(folder, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK && now() < deadline) usleep(1000);
}

/* Those who write the same files take turns, by a lock on the folder of the first, which leaves no file behind. A file
 * system without such locks still takes the files. */
static void rename_all(Context *cx) {
    const OutputFile *first = cx->outputs;
    while (first->older) first = first->older;
    int folder = open(*first->folder ? first->folder : ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) await_lock(folder);
    for (OutputFile *file = cx->outputs; file; file = file->older) {
        if (rename(file->temporary, file->path)) {
            cannot_write(cx, file, errno);
            break;
        }
        file->temporary = NULL;
        file->folders.count = 0;
    }
    if (folder >= 0) close(folder);
}

void commit_outputs(Context *cx) {
    finish_outputs(cx);
    for (OutputFile *file = cx->outputs; file && !failed(cx); file = file->older) {
        if (file->reserved > file->sink->position && ftruncate(file->fd, (off_t)file->sink->position))
            cannot_write(cx, file, errno);
        take_temporary_name(cx, file);
        if (close(file->fd)) cannot_write(cx, file, errno);
        file->fd = -1;
    }
    leave_if_interrupted(cx);
    if (cx->outputs && !failed(cx)) rename_all(cx);
    cx->outputs = NULL;
}

/* What `web/worker.js` calls beside the public API, since a script can pass neither functions nor memory of its own. */
#include "api/api.h"
#include "base/path.h"
#include "codec/zip_write.h"

#include <stdlib.h>

#define IMPORT(name) __attribute__((import_module("page"), import_name(#name)))
#define EXPORT(name) __attribute__((export_name(#name)))

IMPORT(note) void page_note(const char *message);
IMPORT(progress) void page_progress(const char *stage, double done, double total);

static void pass_note(void *state, const char *message) {
    (void)state;
    page_note(message);
}

static void pass_progress(void *state, const char *stage, uint64_t done, uint64_t total) {
    (void)state;
    page_progress(stage, (double)done, (double)total);
}

EXPORT(page_listen) void page_listen(nnferry_context *context) {
    nnferry_listen(context, pass_note, pass_progress, NULL);
}

/* Zeroed, and never freed: each job has a memory of its own. */
EXPORT(page_allocate) void *page_allocate(size_t size) { return calloc(size, 1); }

enum { PIECE_SIZE = 8 << 20 };

typedef struct {
    const char *const *paths;
    size_t count;
    const char *archive;
    const char *path; /* of the member in hand */
    uint8_t *piece;
} Packing;

/* A result may be larger than the memory, so it is not mapped. */
static void copy_member(Sink *sink, const void *state) {
    const Packing *p = state;
    OsFile file;
    OsStatus status = {0};
    int error = os_open_input(p->path, &file);
    if (!error) error = os_file_status(file, &status);
    for (uint64_t done = 0; done < status.size && !error; done += PIECE_SIZE) {
        size_t size = (size_t)min_int(PIECE_SIZE, (int64_t)(status.size - done));
        error = os_read_at(file, done, p->piece, size);
        sink_write(sink, p->piece, size);
        progress(sink->cx, "packing", done, status.size);
    }
    if (file != OS_NO_FILE) os_close(file);
    if (error) fail(sink->cx, IO_FAILED, "cannot read '%s': %s", p->path, file_error_text(error));
}

static void pack(Context *cx, void *state) {
    Packing *p = state;
    ZipWriter zip = {.sink = sink_file(cx, p->archive)};
    p->piece = arena_buffer(&cx->arena, PIECE_SIZE, 1);
    for (size_t i = 0; i < p->count; i++) {
        p->path = p->paths[i];
        zip_add(&zip, last_part(p->path), copy_member, p);
    }
    zip_finish(&zip);
    commit_outputs(cx);
}

/* Puts files into one ZIP archive. A browser renames a download whose name is taken, and an output's files refer to one
 * another by name. */
EXPORT(page_pack)
nnferry_status page_pack(nnferry_context *context, const char *const *paths, size_t count, const char *archive) {
    return api_call_once(context, pack, &(Packing){.paths = paths, .count = count, .archive = archive});
}

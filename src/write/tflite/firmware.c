/* A model as C++ source: the array that firmware embeds, under a comment that shows how to load it. */
#include "base/path.h"
#include "write/tflite/devices.h"
#include "write/tflite/metadata.h"

#include <ctype.h>
#include <inttypes.h>

enum { LINE_BYTES = 16, CHUNK_SIZE = 4096 * LINE_BYTES };

typedef struct {
    Sink *file;
    uint64_t count;
} Hex;

static void write_hex(Context *cx, void *state, Bytes chunk) {
    static const char DIGITS[] = "0123456789abcdef";
    Hex *hex = state;
    (void)cx;
    for (size_t i = 0; i < chunk.size; i++) {
        if (hex->count++ % LINE_BYTES == 0) sink_write(hex->file, "\n ", 2);
        sink_write(hex->file, (char[]){' ', '0', 'x', DIGITS[chunk.at[i] >> 4], DIGITS[chunk.at[i] & 15], ','}, 6);
    }
}

/* `models/key-words.cc` gives `g_key_words`. The prefix keeps it from digits and keywords. */
static const char *array_name(Arena *a, const char *path) {
    char *name = arena_text(a, bytes_of(last_part(path)));
    if (strrchr(name, '.')) *strrchr(name, '.') = 0;
    for (char *c = name; *c; c++)
        if (!isalnum((unsigned char)*c)) *c = '_';
    return format(a, "g_%s", name);
}

static void write_text(Sink *sink, const char *text) { sink_write(sink, text, strlen(text)); }

void write_firmware(Job *job, const char *path) {
    Arena *a = &job->cx->arena;
    const char *name = array_name(a, path);
    Strings calls = resolver_calls(job);
    Text head = {.arena = a};
    text_add(&head,
             "// A model for TFLite Micro, written by nnferry. It needs an arena of about %" PRId64 " bytes.\n//\n",
             estimate_arena(job));
    text_add(&head, "//   const tflite::Model *model = tflite::GetModel(%s);\n", name);
    text_add(&head, "//   tflite::MicroMutableOpResolver<%" PRId64 "> resolver;\n", calls.count);
    for (int64_t i = 0; i < calls.count; i++) text_add(&head, "//   resolver.%s();\n", calls.at[i]);
    text_add(&head, "\nextern const unsigned char %s[];\nextern const unsigned int %s_len;\n", name, name);
    text_add(&head, "\nalignas(16) const unsigned char %s[] = {", name);
    Hex *hex = COPY(a, Hex, &(Hex){.file = sink_file(job->cx, path)}, 1);
    Sink *bytes = sink_new(job->cx, write_hex, hex, CHUNK_SIZE);
    write_text(hex->file, text_of(&head));
    stream_model(job, &(Metadata){0}, bytes);
    sink_flush(bytes);
    write_text(hex->file, format(a, "\n};\nconst unsigned int %s_len = sizeof %s;\n", name, name));
    remark(job, "the array is %s, of %" PRIu64 " bytes", name, hex->count);
}

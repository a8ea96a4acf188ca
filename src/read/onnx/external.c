/* External data. A model names its own data files, so each has to lie under the model's folder: the one that was given,
 * or the one that the model's links lead to, since a download cache links both into a folder of blobs. */
#include "read/onnx/reader.h"

#include "base/path.h"
#include "os/os.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    const char *path; /* null after an error */
    int error;
} RealPath;

static RealPath resolve(Reader *r, const char *path) {
    char resolved[OS_PATH_SIZE];
    int error = os_real_path(path, resolved);
    return (RealPath){.path = error ? NULL : arena_text(&r->work, bytes_of(resolved)), .error = error};
}

/* Resolved, and with a final slash. */
static const char *folder_of(Reader *r, RealPath file) {
    RealPath folder = file.error ? file : resolve(r, path_in(&r->work, folder_part(&r->work, file.path), "."));
    if (!folder.error) return path_in(&r->work, folder.path, "");
    fail(r->cx, BAD_INPUT, "cannot find the model's folder: %s", strerror(folder.error));
    return "/";
}

static bool climbs(const char *location) {
    for (size_t size; *location; location += size + (location[size] != 0)) {
        size = strcspn(location, OS_SEPARATORS);
        if (size == 2 && starts_with(location, "..")) return true;
    }
    return false;
}

static Mapping *map_data_file(Reader *r, const char *location) {
    const char *model = r->source->file->path;
    const char *given = folder_of(r, (RealPath){.path = model}), *linked = folder_of(r, resolve(r, model));
    if (os_root_size(location) || climbs(location))
        fail(r->cx, BAD_INPUT, "its data file '%s' is outside the model's folder", location);
    if (failed(r->cx)) return NULL;
    RealPath data = resolve(r, format(&r->work, "%s%s", given, location));
    if (data.error) data = resolve(r, format(&r->work, "%s%s", linked, location));
    if (data.error)
        fail(r->cx, BAD_INPUT, "cannot read its data file '%s%s': %s", given, location, strerror(data.error));
    else if (!starts_with(data.path, given) && !starts_with(data.path, linked))
        fail(r->cx, BAD_INPUT, "its data file '%s' leads outside the model's folder", location);
    Mapping *file = map_file(r->cx, data.path);
    if (file) mapping_close(file);
    return file;
}

/* Null where the key is absent. */
static const char *entry(Reader *r, Bytes tensor, const char *key) {
    const char *value = NULL;
    EACH_FIELD (f, r->cx, tensor) {
        if (f.number != TENSOR_EXTERNAL || !bytes_equal(pb_find_bytes(r->cx, f.payload, ENTRY_KEY), bytes_of(key)))
            continue;
        if (value) fail(r->cx, BAD_INPUT, "its external data has more than one %s", key);
        value = name_field(r, f.payload, ENTRY_VALUE);
    }
    return value;
}

static uint64_t number_entry(Reader *r, Bytes tensor, const char *key, uint64_t otherwise) {
    const char *text = entry(r, tensor, key);
    if (!text) return otherwise;
    if (!*text || text[strspn(text, "0123456789")]) fail(r->cx, BAD_INPUT, "its external data has %s '%s'", key, text);
    return strtoull(text, NULL, 10);
}

/* Writers of test cases drop large tensors, and leave their statistics as JSON in place of a path. */
static bool is_stripped(const char *location) { return *location == '{' && strstr(location, "\"stripped\""); }

static const Mapping *data_file(Reader *r, const char *location) {
    if (!location || !*location)
        fail(r->cx, BAD_INPUT, "its data is external, but has no location");
    else if (is_stripped(location))
        fail(r->cx, BAD_INPUT, "its data was stripped when this test case was written; export it again with its data");
    else if (r->only_data && !same_text(location, r->only_data->path))
        fail(r->cx, BAD_INPUT, "its data is in '%s', and not in this file", location);
    if (failed(r->cx)) return NULL;
    if (r->only_data) return r->only_data;
    Mapping *file = map_get(&r->data_files, bytes_of(location));
    if (!file) file = map_data_file(r, location);
    return *map_slot(&r->data_files, bytes_of(location)) = file;
}

void map_external_data(Reader *r, Tensor *t, OnnxTensor *source) {
    uint64_t size = tensor_file_size(t);
    source->location = entry(r, source->message, "location");
    const Mapping *file = data_file(r, source->location);
    source->offset = number_entry(r, source->message, "offset", 0);
    source->length = number_entry(r, source->message, "length", size);
    if (!file) return;
    if (source->length != size)
        fail(r->cx, BAD_INPUT, "its external data has length %" PRIu64 ", where its sizes need %" PRIu64,
             source->length, size);
    if (source->offset > file->bytes.size || size > file->bytes.size - source->offset)
        fail(r->cx, BAD_INPUT, "its %" PRIu64 " bytes at offset %" PRIu64 " pass the end of '%s', which has %zu", size,
             source->offset, source->location, file->bytes.size);
    if (failed(r->cx)) return;
    t->data = file->bytes.at + source->offset;
    t->packed = dtype_bits(t->dtype) < 8;
    t->file = file;
}

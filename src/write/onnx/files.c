/* The model's file, and its file of external data. */
#include "base/path.h"
#include "write/onnx/onnx.h"
#include "write/onnx/view.h"
#include "write/ownership.h"

/* Small tensors stay inside, where shape inference can read them. Large ones start where any system can map them. */
enum { SMALLEST_EXTERNAL = 1024, ALIGNMENT = 64, LARGE = 1 << 20, LARGE_ALIGNMENT = 1 << 16 };

/* It follows the last tensor, and tells our data file from one of the user's. */
static const char MARK[] = "\nwritten by nnferry\n";

typedef struct {
    const Tensor *tensor;
    uint64_t offset;
} Extent;

typedef struct {
    Arena *arena;
    const char *location;
    VEC(Extent) extents;
    uint64_t size;
} DataFile;

static DataPlace place_in_file(void *state, const char *name, const Tensor *t) {
    (void)name;
    DataFile *file = state;
    uint64_t length = tensor_file_size(t), alignment = length > LARGE ? LARGE_ALIGNMENT : ALIGNMENT;
    if (length < SMALLEST_EXTERNAL) return (DataPlace){0};
    uint64_t offset = (file->size + alignment - 1) / alignment * alignment;
    PUSH(file->arena, file->extents, (Extent){t, offset});
    file->size = offset + length;
    return (DataPlace){.location = file->location, .offset = offset, .length = length};
}

static void write_data(Sink *sink, const DataFile *file) {
    sink->expected = file->size;
    for (int64_t i = 0; i < file->extents.count && !failed(sink->cx); i++) {
        sink_zeros(sink, file->extents.at[i].offset - sink->position);
        tensor_stream(sink, file->extents.at[i].tensor);
    }
    sink_write(sink, MARK, strlen(MARK));
}

static bool may_replace_data(Context *cx, const char *path, const char *data_path, const char *location) {
    Bytes data = existing_bytes(cx, data_path);
    size_t tail = strlen(MARK);
    if (!data.size || (data.size >= tail && memcmp(data.at + data.size - tail, MARK, tail) == 0)) return true;
    Bytes model = existing_bytes(cx, path);
    return bytes_contain(model, location);
}

void write_onnx(Job *job, const char *path) {
    Arena arena = {.cx = job->cx};
    const char *data_path = format(&arena, "%s.data", path);
    DataFile data = {&arena, last_part(data_path)};
    View view = view_of_graph(&arena, job->model->graph);
    PbDraft draft = {0};
    if (!job->options->external_data) draft = encode_view(&arena, &view, &(Encoding){onnx_opset(job)});
    if (job->options->external_data || draft.size > PB_MAX_SIZE)
        draft =
            encode_view(&arena, &view, &(Encoding){.opset = onnx_opset(job), .place = place_in_file, .state = &data});
    if (draft.size > PB_MAX_SIZE)
        fail(job->cx, UNSUPPORTED,
             "the graph passes 2 GB even without its weights; split the model with --cut-outputs");

    Sink *sink = sink_file(job->cx, path), *data_sink = data.size ? sink_file(job->cx, data_path) : NULL;
    if (data.size && !may_replace_data(job->cx, path, data_path, data.location)) keep_users_file(job->cx, data_path);
    sink->expected = data.size ? 0 : draft.size;
    pb_stream(sink, &draft);
    if (!failed(job->cx)) remark_on_onnx_release(job, encoded_ir_version(&draft));
    if (data.size) {
        write_data(data_sink, &data);
        remark(job, "weights in %s", data.location);
    }
    arena_free(&arena);
}

#include "write/tflite/metadata.h"

#include "base/mapping.h"
#include "codec/flatbuffer.h"
#include "codec/json_write.h"
#include "codec/zip_write.h"
#include "eval/ports.h"

#include <inttypes.h>

/* The numbers of TensorFlow Lite's metadata schema. */
enum { FILE_NAME, FILE_TYPE = 2, AXIS_LABELS = 2, VALUE_LABELS = 3 };
enum { CONTENT_KIND, CONTENT_PROPERTIES, CONTENT_RANGE, OF_FEATURES = 1, OF_IMAGE = 2, OF_BOXES = 3 };
enum {
    IMAGE_COLORS,
    RGB = 1,
    GRAYSCALE = 2,
    BOX_INDEX = 0,
    BOX_TYPE = 1,
    BOUNDARIES = 1,
    RANGE_MIN = 0,
    RANGE_MAX = 1
};
enum {
    PORT_NAME,
    PORT_CONTENT = 3,
    PORT_FILES = 6,
    GRAPH_INPUTS = 2,
    GRAPH_OUTPUTS = 3,
    ROOT_GRAPHS = 3,
    ROOT_PARSER = 7
};

enum { BOXES, CLASSES, SCORES, COUNT, DETECTOR_OUTPUTS };
static const char LABELS_FILE[] = "labels.txt";

/* The source's. */

/* A runtime acts on the entries of these names. */
static bool is_reserved(const char *name) {
    static const char *const NAMES[] = {
        "TFLITE_METADATA", "CONVERSION_METADATA", "OfflineMemoryAllocation",   "COMPRESSION_METADATA",
        "buffer_location", "min_runtime_version", "reduced_precision_support", "model_control_dependencies"};
    for (int i = 0; i < COUNT_OF(NAMES); i++)
        if (same_text(name, NAMES[i])) return true;
    return false;
}

/* Ultralytics reads the first file of the archive. */
static void carry_source(Job *job, Metadata *to) {
    Arena *a = &job->cx->arena;
    const Source *source = job->model->source;
    MetadataEntries all = source && source->metadata ? source->metadata(job->model) : (MetadataEntries){0};
    if (!all.count) return;
    JsonWriter json = json_writer(a);
    json_open_object(&json, NULL);
    for (const MetadataEntry *entry = all.at; entry < all.at + all.count; entry++) {
        json_put_text(&json, entry->name, arena_text(a, entry->bytes));
        if (!is_reserved(entry->name)) PUSH(a, to->entries, *entry);
    }
    PUSH(a, to->files, (MetadataEntry){"metadata.json", bytes_of(json_finish(&json))});
}

/* Labels. */

typedef struct {
    Text text; /* each ends with a line feed */
    int64_t count;
} Labels;

/* An empty line between others is a class without a name. */
static Labels read_labels(Context *cx, const char *path) {
    Labels labels = {.text = {.arena = &cx->arena}};
    const Mapping *file = map_file(cx, path);
    blame(cx, "--labels");
    Bytes rest = file ? file->bytes : (Bytes){0};
    if (!is_utf8(rest) || (rest.size && memchr(rest.at, 0, rest.size)))
        fail(cx, BAD_INPUT, "--labels: '%s' is not UTF-8 text; save it as UTF-8, with one name on each line", path);
    if (bytes_start_with(rest, "\xEF\xBB\xBF")) rest = (Bytes){rest.at + 3, rest.size - 3};
    while (rest.size && strchr(" \t\r\n", rest.at[rest.size - 1])) rest.size--;
    for (const char *line = arena_text(&cx->arena, rest); *line && !failed(cx); labels.count++) {
        int length = (int)strcspn(line, "\r\n"), kept = length;
        while (kept && strchr(" \t", line[kept - 1])) kept--;
        text_add(&labels.text, "%.*s\n", kept, line);
        line += length + (starts_with(line + length, "\r\n") ? 2 : line[length] != 0);
    }
    if (!labels.count) fail(cx, BAD_INPUT, "--labels: '%s' holds no names; put one on each line", path);
    return labels;
}

/* The description. */

typedef struct {
    Job *job;
    FlatWriter flat;
    Values outputs; /* the plain ones */
    Labels labels;
    bool has_labels_somewhere;
} Describer;

static bool is_detector(Values outputs) {
    if (outputs.count != DETECTOR_OUTPUTS || rank_of(outputs.at[BOXES]) != 3 || size_at(outputs.at[BOXES], 2) != 4)
        return false;
    for (int i = CLASSES; i <= SCORES; i++)
        if (rank_of(outputs.at[i]) != 2 || !dim_equal(dim_at(outputs.at[i], 1), dim_at(outputs.at[BOXES], 1)))
            return false;
    return dim_is(count_of(outputs.at[COUNT]), 1);
}

static FlatRef content(FlatWriter *flat, int kind, FlatRef properties, FlatRef range) {
    return FLAT_TABLE(flat, {.slot = CONTENT_PROPERTIES, .size = 0, .bits = properties},
                      {.slot = CONTENT_RANGE, .size = 0, .bits = range},
                      {.slot = CONTENT_KIND, .size = 1, .bits = kind});
}

static FlatRef features(FlatWriter *flat) { return content(flat, OF_FEATURES, flat_table(flat, NULL, 0), 0); }

/* Each box is top, left, bottom and right, as shares of the picture. */
static FlatRef boxes(FlatWriter *flat) {
    FlatRef index = flat_ints(flat, INTS(1, 0, 3, 2), 4);
    FlatRef properties = FLAT_TABLE(flat, {.slot = BOX_INDEX, .size = 0, .bits = index},
                                    {.slot = BOX_TYPE, .size = 1, .bits = BOUNDARIES});
    FlatRef range =
        FLAT_TABLE(flat, {.slot = RANGE_MIN, .size = 4, .bits = 2}, {.slot = RANGE_MAX, .size = 4, .bits = 2});
    return content(flat, OF_BOXES, properties, range);
}

static FlatRef label_files(Describer *d, int type) {
    if (!d->labels.count) return 0;
    d->has_labels_somewhere = true;
    FlatRef name = flat_string(&d->flat, LABELS_FILE);
    FlatRef file = FLAT_TABLE(&d->flat, {.slot = FILE_NAME, .size = 0, .bits = name},
                              {.slot = FILE_TYPE, .size = 1, .bits = type});
    return flat_refs(&d->flat, INTS(file));
}

static FlatRef port_table(FlatWriter *flat, const char *name, FlatRef about, FlatRef files) {
    FlatRef text = flat_string(flat, name);
    return FLAT_TABLE(flat, {.slot = PORT_NAME, .size = 0, .bits = text},
                      {.slot = PORT_CONTENT, .size = 0, .bits = about}, {.slot = PORT_FILES, .size = 0, .bits = files});
}

/* The model normalizes its pixels itself, so the task is told to do nothing to them. */
static FlatRef describe_input(Describer *d, int input) {
    const Model *m = d->job->model;
    int64_t channels = size_at(m->graph->in[input], -1);
    bool is_image = m->inputs[input].is_image && (channels == 1 || channels == 3);
    FlatRef colors =
        is_image ? FLAT_TABLE(&d->flat, {.slot = IMAGE_COLORS, .size = 1, .bits = channels == 3 ? RGB : GRAYSCALE}) : 0;
    return port_table(&d->flat, m->inputs[input].name,
                      is_image ? content(&d->flat, OF_IMAGE, colors, 0) : features(&d->flat), 0);
}

/* A task finds a detector's outputs by these names. */
static FlatRef describe_output(Describer *d, int output) {
    static const char *const NAMES[DETECTOR_OUTPUTS] = {"location", "category", "score", "number of detections"};
    const Value *v = d->outputs.at[output];
    if (is_detector(d->outputs)) {
        FlatRef about = output == BOXES ? boxes(&d->flat) : features(&d->flat);
        return port_table(&d->flat, NAMES[output], about, output == CLASSES ? label_files(d, VALUE_LABELS) : 0);
    }
    bool holds_indices = dtype_of(v) == I32 || dtype_of(v) == I64;
    FlatRef about = features(&d->flat), files = 0;
    if (holds_indices || size_at(v, -1) == d->labels.count)
        files = label_files(d, holds_indices ? VALUE_LABELS : AXIS_LABELS);
    return port_table(&d->flat, d->job->model->outputs[output].name, about, files);
}

static FlatRef describe_ports(Describer *d, int count, FlatRef (*describe)(Describer *d, int port)) {
    FlatRef *tables = NEW(d->flat.arena, FlatRef, count);
    for (int i = 0; i < count; i++) tables[i] = describe(d, i);
    return flat_refs(&d->flat, (Ints){tables, count});
}

static void describe_model(Job *job, Metadata *to) {
    const Model *m = job->model;
    Arena *a = &job->cx->arena;
    Describer d = {.job = job, .flat = flat_writer(a), .outputs = graph_outputs(m->graph)};
    d.outputs.count = count_plain_ports(m->outputs, d.outputs.count);
    if (job->options->labels) d.labels = read_labels(job->cx, job->options->labels);
    FlatRef in = describe_ports(&d, count_plain_ports(m->inputs, m->graph->in_count), describe_input);
    FlatRef out = describe_ports(&d, d.outputs.count, describe_output);
    FlatRef graph = FLAT_TABLE(&d.flat, {.slot = GRAPH_INPUTS, .size = 0, .bits = in},
                               {.slot = GRAPH_OUTPUTS, .size = 0, .bits = out});
    FlatRef graphs = flat_refs(&d.flat, INTS(graph)), parser = flat_string(&d.flat, "1.0.0");
    FlatRef root = FLAT_TABLE(&d.flat, {.slot = ROOT_GRAPHS, .size = 0, .bits = graphs},
                              {.slot = ROOT_PARSER, .size = 0, .bits = parser});
    PUSH(a, to->entries, (MetadataEntry){"TFLITE_METADATA", flat_finish(&d.flat, root, "M001")});
    if (!d.labels.count) return;
    PUSH(a, to->files, (MetadataEntry){LABELS_FILE, bytes_of(text_of(&d.labels.text))});
    if (!d.has_labels_somewhere)
        fail(job->cx, BAD_USAGE,
             "--labels: '%s' has %" PRId64 " names, but no output has as many on its last axis, and the first is %s; "
             "correct the file, or give --channels-last",
             job->options->labels, d.labels.count, type_text(a, d.outputs.at[0]->type));
}

Metadata gather_metadata(Job *job) {
    Metadata metadata = {0};
    carry_source(job, &metadata);
    if (job->options->labels || job->options->images.count) describe_model(job, &metadata);
    return metadata;
}

static void write_member(Sink *sink, const void *bytes) {
    sink_write(sink, ((const Bytes *)bytes)->at, ((const Bytes *)bytes)->size);
}

void append_files(const Metadata *metadata, Sink *sink) {
    ZipWriter zip = {sink};
    for (int64_t i = 0; i < metadata->files.count; i++)
        zip_add(&zip, metadata->files.at[i].name, write_member, &metadata->files.at[i].bytes);
    if (metadata->files.count) zip_finish(&zip);
}

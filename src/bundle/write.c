/* Writes a bundle in one pass over the weights. The header is written again once the checksums are known. */
#include "base/version.h"
#include "bundle/bundle.h"
#include "bundle/format.h"
#include "eval/order.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/history.h"

/* Smaller tensors stay in their step. The chunk is a file's, so that whole ones pass its buffer by. */
enum { SMALLEST_SHARED = 1024, CHUNK_SIZE = 256 * 1024 };

typedef struct {
    uint64_t offset, size;
    uint32_t checksum;
} Section;

typedef struct {
    const Tensor *tensor;
    uint64_t offset;
} Weight;

typedef struct {
    Arena arena;
    Sink *file;
    const Bundle *bundle;
    VEC(const Weight *) weights;
    Map weights_by_view;
    Section *sections; /* the weights, then each step */
    Section *open;     /* the one that is being written */
    PbDraft *drafts;   /* by step */
    int64_t *numbers;  /* by value id: the inputs, then the steps' outputs, count from 0 */
    SymbolTable symbols;
} Writer;

/* The tensor's offset among the weights. Views of the same elements share one. */
static uint64_t store(Writer *w, const Tensor *t) {
    for (uint64_t key = hash_mix((uintptr_t)t->data, (uint64_t)t->offset);; key++) {
        const Weight **slot = (const Weight **)map_slot_int(&w->weights_by_view, key);
        if (!*slot) {
            Weight weight = {t, aligned_to(w->sections->size, TENSOR_ALIGNMENT)};
            PUSH(&w->arena, w->weights, *slot = COPY(&w->arena, Weight, &weight, 1));
            w->sections->size = weight.offset + tensor_file_size(t);
        }
        if (tensors_identical((*slot)->tensor, t)) return (*slot)->offset;
    }
}

static DataPlace place_weight(void *writer, const char *name, const Tensor *t) {
    (void)name;
    uint64_t size = tensor_file_size(t);
    return size < SMALLEST_SHARED
               ? (DataPlace){0}
               : (DataPlace){.location = WEIGHTS_LOCATION, .offset = store(writer, t), .length = size};
}

/* An input's first value, or an output that is a constant. Null for any other port. */
static const Tensor *stored_tensor(const Port *port, const Value *v) { return v->tensor ? v->tensor : port->initial; }

static void lay_out(Writer *w, int part_opset) {
    const Model *m = w->bundle->model;
    const Graph *g = m->graph;
    int64_t count = 0;
    for (int i = 0; i < g->in_count; i++) {
        w->numbers[g->in[i]->id] = count++;
        if (m->inputs[i].initial) store(w, m->inputs[i].initial);
    }
    for (int i = 0; i < g->results->in_count; i++)
        if (is_constant(g->results->in[i])) store(w, g->results->in[i]->tensor);
    for (int64_t i = 0; i < w->bundle->steps.count; i++) {
        const Step *step = &w->bundle->steps.at[i];
        Encoding how = {.opset = step->delegated ? part_opset : NEWEST_OPSET, .place = place_weight, .state = w};
        w->drafts[i] = encode_view(&w->arena, &step->view, &how);
        if (w->drafts[i].size > PB_MAX_SIZE)
            fail(m->cx, UNSUPPORTED,
                 "the graph passes 2 GB even without its weights; split the model with --cut-outputs");
        for (int64_t k = 0; k < step->view.outputs.count; k++) w->numbers[step->view.outputs.at[k]->id] = count++;
    }
    for (int64_t i = 0; i < w->bundle->steps.count; i++)
        w->sections[i + 1] = (Section){w->sections[i].offset + w->sections[i].size, w->drafts[i].size};
}

static void put_section(PbDraft *d, uint32_t field, const Section *section) {
    int64_t opened = pb_open(d, field);
    pb_put_int(d, SECTION_OFFSET, (int64_t)section->offset);
    pb_put_int(d, SECTION_SIZE, (int64_t)section->size);
    pb_put_bytes(d, SECTION_CHECKSUM, (Bytes){(const uint8_t *)&section->checksum, sizeof section->checksum});
    pb_close(d, opened);
}

static void put_stored(Writer *w, PbDraft *d, const Tensor *t) {
    int64_t opened = pb_open(d, PORT_STORED);
    pb_put_ints(d, STORED_SIZE, tensor_sizes(t));
    pb_put_int(d, STORED_OFFSET, (int64_t)store(w, t));
    pb_close(d, opened);
}

static void put_port(Writer *w, PbDraft *d, uint32_t field, const Port *port, const Value *v, Ints order) {
    int64_t opened = pb_open(d, field);
    Dims dims;
    Type type = permuted_type(v->type, order_undoing(&w->arena, order), &dims);
    pb_put_text(d, PORT_NAME, port->name);
    put_shape(d, PORT_SHAPE, &w->symbols, &type);
    pb_put_ints(d, PORT_ORDER, order);
    if (port->role == PORT_STATE) pb_put_int(d, PORT_IS_STATE, 1);
    if (port->source_dtype) pb_put_int(d, PORT_SOURCE_DTYPE, onnx_dtype_code(port->source_dtype));
    if (stored_tensor(port, v)) put_stored(w, d, stored_tensor(port, v));
    if (field == HEADER_INPUT && v->elements && !rank_of(v)) put_size_tree(d, PORT_NUMBER, &w->symbols, *v->elements);
    if (field == HEADER_OUTPUT && !is_constant(v)) pb_put_int(d, PORT_VALUE, w->numbers[v->id]);
    if (field == HEADER_OUTPUT && port->role == PORT_STATE) pb_put_int(d, PORT_UPDATES, port->input);
    pb_close(d, opened);
}

static void put_placement(PbDraft *d, const Placement *p) {
    const char *texts[] = {
        [PLACED_OP] = p->op,
        [PLACED_NAME] = p->origin.name,
        [PLACED_SOURCE_OP] = p->origin.op,
        [PLACED_MODULE] = p->origin.module,
        [PLACED_LOCATION] = p->origin.location,
        [PLACED_REASON] = p->reason,
    };
    int64_t opened = pb_open(d, STEP_NODE);
    for (uint32_t field = 0; field < COUNT_OF(texts); field++)
        if (texts[field] && *texts[field]) pb_put_text(d, field, texts[field]);
    pb_close(d, opened);
}

static void put_step(Writer *w, PbDraft *d, const Step *step, const Section *section) {
    const View *view = &step->view;
    int64_t opened = pb_open(d, HEADER_STEP);
    pb_put_int(d, STEP_DELEGATED, step->delegated);
    put_section(d, STEP_ONNX, section);
    for (int64_t i = 0; i < view->inputs.count; i++) pb_put_int(d, STEP_INPUT, w->numbers[view->inputs.at[i]->id]);
    for (int64_t i = 0; i < view->outputs.count; i++) put_shape(d, STEP_OUTPUT, &w->symbols, view->outputs.at[i]->type);
    for (int64_t i = 0; i < step->nodes.count; i++) put_placement(d, &step->nodes.at[i]);
    pb_close(d, opened);
}

static PbDraft draft_header(Writer *w) {
    const Bundle *b = w->bundle;
    const Model *m = b->model;
    PbDraft d = {{&w->arena}};
    pb_put_text(&d, HEADER_PRODUCER, format(&w->arena, "nnferry %s", VERSION_TEXT));
    pb_put_text(&d, HEADER_DELEGATE, b->delegate);
    pb_put_text(&d, HEADER_DEVICE, b->device);
    pb_put_int(&d, HEADER_PRECISION, onnx_dtype_code(b->precision));
    for (int i = 0; i < m->graph->in_count; i++)
        put_port(w, &d, HEADER_INPUT, &m->inputs[i], m->graph->in[i], b->input_orders[i]);
    for (int i = 0; i < m->graph->results->in_count; i++)
        put_port(w, &d, HEADER_OUTPUT, &m->outputs[i], m->graph->results->in[i], b->output_orders[i]);
    for (int64_t i = 0; i < b->steps.count; i++) put_step(w, &d, &b->steps.at[i], &w->sections[i + 1]);
    put_section(&d, HEADER_WEIGHTS, w->sections);
    put_guards_and_symbols(&d, &w->symbols, m);
    return d;
}

static Bytes encode_header(Writer *w) {
    PbDraft draft = draft_header(w);
    if (draft.size > PB_MAX_SIZE) fail(w->file->cx, UNSUPPORTED, "the bundle's header passes 2 GB");
    Bytes fields = pb_flatten(&w->arena, &draft);
    Preamble preamble = {.magic = {0},
                         .major = BUNDLE_MAJOR_VERSION,
                         .minor = BUNDLE_MINOR_VERSION,
                         .size = (uint32_t)(sizeof preamble + fields.size)};
    memcpy(preamble.magic, BUNDLE_MAGIC, sizeof preamble.magic);
    preamble.checksum = header_checksum(&preamble, fields);
    Text header = {.arena = &w->arena};
    text_add_bytes(&header, (Bytes){(const uint8_t *)&preamble, sizeof preamble});
    text_add_bytes(&header, fields);
    return (Bytes){(const uint8_t *)header.at, header.size};
}

static void add_to_section(Context *cx, void *writer, Bytes chunk) {
    (void)cx;
    Writer *w = writer;
    w->open->checksum = checksum_of(w->open->checksum, chunk);
    sink_write(w->file, chunk.at, chunk.size);
    sink_flush(w->file);
}

static void write_sections(Writer *w) {
    Sink *sink = sink_new(w->file->cx, add_to_section, w, CHUNK_SIZE);
    w->open = w->sections;
    for (int64_t i = 0; i < w->weights.count && !failed(sink->cx); i++) {
        sink_zeros(sink, w->weights.at[i]->offset - sink->position);
        tensor_stream(sink, w->weights.at[i]->tensor);
    }
    for (int64_t i = 0; i < w->bundle->steps.count; i++) {
        sink_flush(sink);
        w->open++;
        pb_stream(sink, &w->drafts[i]);
    }
    sink_flush(sink);
}

void write_bundle(Sink *sink, const Bundle *bundle, int part_opset) {
    Writer w = {.arena = {.cx = sink->cx}, .file = sink, .bundle = bundle};
    int64_t steps = bundle->steps.count;
    w.weights_by_view = w.symbols.indices = (Map){&w.arena};
    w.sections = NEW(&w.arena, Section, steps + 1);
    w.drafts = NEW(&w.arena, PbDraft, steps);
    w.numbers = NEW(&w.arena, int64_t, bundle->model->value_ids);
    lay_out(&w, part_opset);
    uint64_t start = aligned_to(sizeof(Preamble) + draft_header(&w).size, PAGE_ALIGNMENT);
    sink->expected = start + w.sections[steps].offset + w.sections[steps].size;
    sink_zeros(sink, start);
    write_sections(&w);
    sink_overwrite(sink, 0, encode_header(&w));
    arena_free(&w.arena);
}

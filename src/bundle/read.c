/* Reads a bundle's header into a model whose nodes are its steps. Fields that it does not know are a later release's.
 */
#include "bundle/bundle.h"
#include "bundle/format.h"
#include "codec/protobuf_read.h"
#include "eval/order.h"
#include "formats/onnx/fields.h"
#include "ir/verify.h"
#include "ops/compose.h"
#include "read/onnx/onnx.h"

#include <inttypes.h>

enum { CHECKED_AT_ONCE = 8 << 20 };

typedef struct {
    VEC(Port) ports;
    VEC(Ints) orders;
    VEC(Value *) values;
} Side;

typedef struct {
    Context *cx;
    Bundle *bundle;
    Builder builder;
    Bytes body; /* what follows the header */
    SymbolTable symbols;
    VEC(Value *) values; /* by number, in memory order */
    Side inputs, outputs;
} Reader;

bool is_bundle(const Mapping *file) { return bytes_start_with(file->bytes, BUNDLE_MAGIC); }

/* Returns the header's fields. The version comes first, since a later one may change all else. */
static Bytes read_preamble(Reader *r, Bytes file) {
    Preamble preamble = {.major = BUNDLE_MAJOR_VERSION, .size = UINT32_MAX};
    if (file.size >= sizeof preamble) memcpy(&preamble, file.at, sizeof preamble);
    uint64_t start = aligned_to(preamble.size, PAGE_ALIGNMENT);
    if (preamble.major != BUNDLE_MAJOR_VERSION)
        fail(r->cx, BAD_INPUT, "it is a bundle of version %d.%d, and this release reads version %d; update nnferry",
             preamble.major, preamble.minor, BUNDLE_MAJOR_VERSION);
    if (preamble.size < sizeof preamble || start > file.size) fail(r->cx, BAD_INPUT, "the bundle is cut short");
    if (failed(r->cx)) return (Bytes){0};
    Bytes fields = {file.at + sizeof preamble, preamble.size - sizeof preamble};
    if (header_checksum(&preamble, fields) != preamble.checksum)
        fail(r->cx, BAD_INPUT, "the bundle is damaged: checksum mismatch in its header");
    r->body = (Bytes){file.at + start, file.size - start};
    r->bundle->minor_version = preamble.minor;
    return fields;
}

static Bytes read_section(Reader *r, Bytes message, const char *what) {
    uint64_t offset = (uint64_t)pb_find_int(r->cx, message, SECTION_OFFSET);
    uint64_t size = (uint64_t)pb_find_int(r->cx, message, SECTION_SIZE);
    if (offset > r->body.size || size > r->body.size - offset) fail(r->cx, BAD_INPUT, "the bundle is cut short");
    if (failed(r->cx)) return bytes_of("");
    uint32_t checksum = 0;
    for (uint64_t done = 0; done < size; done += CHECKED_AT_ONCE) {
        Bytes piece = {r->body.at + offset + done, (size_t)min_int(CHECKED_AT_ONCE, (int64_t)(size - done))};
        checksum = checksum_of(checksum, piece);
        if (size > CHECKED_AT_ONCE) mapping_release(r->bundle->file, piece);
    }
    Bytes found = {(const uint8_t *)&checksum, sizeof checksum};
    if (!bytes_equal(found, pb_find_bytes(r->cx, message, SECTION_CHECKSUM)))
        fail(r->cx, BAD_INPUT, "the bundle is damaged: checksum mismatch in %s", what);
    return (Bytes){r->body.at + offset, size};
}

/* Null where the field is absent. */
static const char *read_text(const Reader *r, Bytes message, uint32_t field) {
    Bytes text = pb_find_bytes(r->cx, message, field);
    return text.at ? intern(r->cx, text) : NULL;
}

static const char *need_text(const Reader *r, Bytes message, uint32_t field, const char *what) {
    const char *text = read_text(r, message, field);
    if (!text) fail(r->cx, BAD_INPUT, "%s is missing", what);
    return text ? text : "";
}

static Value *value_numbered(const Reader *r, int64_t number) {
    if (number >= 0 && number < r->values.count) return r->values.at[number];
    fail(r->cx, BAD_INPUT, "value %" PRId64 " is used before it is defined", number);
    return r->builder.model->poison;
}

/* Null where the port has none. */
static const Tensor *read_stored(const Reader *r, Bytes port, DType dtype) {
    Bytes message = pb_find_bytes(r->cx, port, PORT_STORED), weights = r->bundle->weights;
    if (!message.at || failed(r->cx)) return NULL;
    Ints sizes = pb_varints(&r->cx->arena, message, STORED_SIZE);
    uint64_t offset = (uint64_t)pb_find_int(r->cx, message, STORED_OFFSET);
    if (sizes.count <= MAX_RANK && checked_count(sizes) >= 0 && offset <= weights.size && dtype) {
        Tensor t = tensor_over(dtype, sizes, weights.at + offset);
        t.packed = dtype_bits(dtype) < 8;
        t.file = r->bundle->file;
        if (tensor_fits(&t, weights.size - offset)) return COPY(&r->cx->arena, Tensor, &t, 1);
    }
    fail(r->cx, BAD_INPUT, "its stored value lies outside the weights");
    return NULL;
}

static Ints read_order(const Reader *r, Bytes port, int rank) {
    Ints order = pb_varints(&r->cx->arena, port, PORT_ORDER);
    unsigned seen = 0;
    for (int64_t i = 0; i < order.count; i++)
        if (order.at[i] >= 0 && order.at[i] < rank) seen |= 1U << order.at[i];
    if (!order.count || (order.count == rank && seen + 1 == 1U << rank)) return order;
    fail(r->cx, BAD_INPUT, "its dim order is not a permutation of its axes");
    return (Ints){0};
}

static Value *reordered(Reader *r, Value *v, Ints order) {
    Value *view = order.count ? OP(&r->builder, Transpose, v, ATTR("perm", order)) : v;
    if (view->producer && !failed(r->cx)) node_append(view->producer);
    return view;
}

static void read_input(Reader *r, Bytes message, Port *port, Type type, Ints order) {
    Value *v = graph_add_input(r->builder.graph, type, port->name);
    Bytes number = pb_find_bytes(r->cx, message, PORT_NUMBER);
    if (number.at && !type.rank) {
        Dim element = read_size_tree(r->cx, &r->symbols, number);
        value_set_elements(r->builder.model, v, &element);
    }
    port->initial = read_stored(r, message, type.dtype);
    PUSH(&r->cx->arena, r->values, reordered(r, v, order));
}

static void read_output(Reader *r, Bytes message, Port *port, Type type, Ints order) {
    const Tensor *stored = read_stored(r, message, type.dtype);
    Value *v = stored ? constant(&r->builder, stored) : value_numbered(r, pb_find_int(r->cx, message, PORT_VALUE));
    v = reordered(r, v, order_undoing(&r->cx->arena, order));
    if (v->type->dtype != type.dtype || rank_of(v) != type.rank || !types_compatible(v->type, &type))
        fail(r->cx, BAD_INPUT, "its value has another shape");
    port->input = (int)min_int(max_int(pb_find_int(r->cx, message, PORT_UPDATES), -1), INT32_MAX);
    PUSH(&r->cx->arena, r->outputs.values, v);
}

static void read_port(Reader *r, Side *side, Bytes message) {
    Context *cx = r->cx;
    Dims dims;
    Type type = read_shape(cx, &r->symbols, pb_find_bytes(cx, message, PORT_SHAPE), &dims);
    Ints order = read_order(r, message, type.rank);
    Port port = {.name = need_text(r, message, PORT_NAME, "its name"),
                 .role = pb_find_int(cx, message, PORT_IS_STATE) ? PORT_STATE : PORT_PLAIN,
                 .source_dtype = onnx_dtype(pb_find_int(cx, message, PORT_SOURCE_DTYPE))};
    bool has_pairs = type.rank > 0 && dim_is(dims.at[type.rank - 1], 2) && type.dtype == dtype_real(port.source_dtype);
    if (type.dtype == STRING || is_complex(type.dtype) ||
        (is_complex(port.source_dtype) && (!has_pairs || order.count)))
        fail(cx, BAD_INPUT, "its dtype is invalid");
    if (!failed(cx)) (side == &r->inputs ? read_input : read_output)(r, message, &port, type, order);
    PUSH(&cx->arena, side->ports, port);
    PUSH(&cx->arena, side->orders, order);
    blame(cx, "port '%s'", port.name);
}

static Placement read_placement(const Reader *r, Bytes message) {
    Origin origin = {.name = read_text(r, message, PLACED_NAME),
                     .op = read_text(r, message, PLACED_SOURCE_OP),
                     .module = read_text(r, message, PLACED_MODULE),
                     .location = read_text(r, message, PLACED_LOCATION)};
    return (Placement){.op = need_text(r, message, PLACED_OP, "a node's op"),
                       .origin = origin,
                       .reason = read_text(r, message, PLACED_REASON)};
}

static void add_step(Reader *r, Bytes message) {
    Context *cx = r->cx;
    Model *m = r->builder.model;
    Attr index = int_attr("step", r->bundle->steps.count);
    Origin origin = {.op = format(&cx->arena, "step %" PRId64, index.i + 1)};
    Step step = {.delegated = pb_find_int(cx, message, STEP_DELEGATED),
                 .onnx = read_section(r, pb_find_bytes(cx, message, STEP_ONNX), origin.op)};
    VEC(Value *) inputs = {0};
    VEC(Bytes) shapes = {0};
    EACH_FIELD (f, cx, message) {
        if (f.number == STEP_INPUT) PUSH(&cx->arena, inputs, value_numbered(r, pb_int(&f)));
        if (f.number == STEP_OUTPUT) PUSH(&cx->arena, shapes, pb_bytes(&f));
        if (f.number == STEP_NODE) PUSH(&cx->arena, step.nodes, read_placement(r, pb_bytes(&f)));
    }
    Node *n = node_new(m->graph, foreign_op(m, "nnferry", "Step", 1), (Values){inputs.at, (int)inputs.count},
                       (Attrs){&index, 1}, (int)shapes.count, COPY(&cx->arena, Origin, &origin, 1));
    for (int i = 0; i < n->out_count; i++) {
        Dims dims;
        value_set_type(m, n->out[i], read_shape(cx, &r->symbols, shapes.at[i], &dims));
        PUSH(&cx->arena, r->values, n->out[i]);
    }
    if (!failed(cx)) node_append(n);
    PUSH(&cx->arena, r->bundle->steps, step);
}

static void read_fields(Reader *r, Bytes header) {
    Bundle *b = r->bundle;
    b->delegate = need_text(r, header, HEADER_DELEGATE, "the delegate's name");
    b->device = need_text(r, header, HEADER_DEVICE, "the device");
    b->precision = onnx_dtype(pb_find_int(r->cx, header, HEADER_PRECISION));
    b->weights = read_section(r, pb_find_bytes(r->cx, header, HEADER_WEIGHTS), "its weights");
    r->symbols = read_guards_and_symbols(b->model, header);
    EACH_FIELD (f, r->cx, header)
        if (f.number == HEADER_INPUT) read_port(r, &r->inputs, pb_bytes(&f));
    EACH_FIELD (f, r->cx, header)
        if (f.number == HEADER_STEP) add_step(r, pb_bytes(&f));
    EACH_FIELD (f, r->cx, header)
        if (f.number == HEADER_OUTPUT) read_port(r, &r->outputs, pb_bytes(&f));
    if (failed(r->cx)) return;
    graph_set_outputs(b->model->graph, (Values){r->outputs.values.at, (int)r->outputs.values.count});
    model_set_ports(b->model, r->inputs.ports.at, r->outputs.ports.at);
    b->input_orders = r->inputs.orders.at;
    b->output_orders = r->outputs.orders.at;
    verify_model(b->model);
}

Bundle *read_bundle(Context *cx, const Mapping *file) {
    Bundle *bundle = NEW(&cx->arena, Bundle, 1);
    *bundle = (Bundle){.model = model_new(cx), .file = file};
    Reader r = {.cx = cx, .bundle = bundle, .builder = builder_in(bundle->model->graph, NULL)};
    r.builder.folding = FOLD_NOTHING;
    Bytes header = read_preamble(&r, file->bytes);
    if (!failed(cx)) read_fields(&r, header);
    blame(cx, "'%s'", file->path);
    return failed(cx) ? NULL : bundle;
}

Model *read_step(const Bundle *bundle, const Step *step) {
    Context *cx = bundle->model->cx;
    Mapping weights = {.path = WEIGHTS_LOCATION, .bytes = bundle->weights, .handle = OS_NO_FILE};
    return read_embedded_onnx(cx, bundle->file, step->onnx, COPY(&cx->arena, Mapping, &weights, 1));
}

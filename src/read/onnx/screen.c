/* One walk over every message of a model, before any of it is believed. */
#include "read/onnx/reader.h"

/* Protobuf's own parsers stop at 100. A nested graph takes three levels. */
enum { DEEPEST_MESSAGE = 200, TRAINING_INITIALIZATION = 1, TRAINING_ALGORITHM = 2, MAP_VALUE = 2, MOST_PARTS = 8 };

// clang-format off
typedef enum {
    FLAT, ENTRY, IMPORT, DIM, MODEL, TRAINING, FUNCTION, GRAPH, NODE, ATTRIBUTE, INFO, TYPE, ARRAY_TYPE, SHAPE,
    CONTAINER_TYPE, MAP_TYPE, TENSOR, SPARSE, EXTERNAL_ENTRY, MESSAGE_COUNT
} Message;

#define PART(number, message) {.field = number, .holds = message}

/* The fields of each message that are messages themselves. */
static const struct {
    uint32_t field;
    Message holds;
} PARTS[MESSAGE_COUNT][MOST_PARTS] = {
    [MODEL] = {PART(MODEL_GRAPH, GRAPH), PART(MODEL_FUNCTION, FUNCTION), PART(MODEL_TRAINING_INFO, TRAINING),
               PART(MODEL_OPSET_IMPORT, IMPORT), PART(MODEL_METADATA, ENTRY), PART(MODEL_CONFIGURATION, FLAT)},
    [TRAINING] = {PART(TRAINING_INITIALIZATION, GRAPH), PART(TRAINING_ALGORITHM, GRAPH)},
    [FUNCTION] = {PART(FUNCTION_NODE, NODE), PART(FUNCTION_DEFAULT, ATTRIBUTE), PART(FUNCTION_VALUE_INFO, INFO),
                  PART(FUNCTION_OPSET_IMPORT, IMPORT), PART(FUNCTION_METADATA, ENTRY)},
    [GRAPH] = {PART(GRAPH_NODE, NODE), PART(GRAPH_INITIALIZER, TENSOR), PART(GRAPH_SPARSE_INITIALIZER, SPARSE),
               PART(GRAPH_INPUT, INFO), PART(GRAPH_OUTPUT, INFO), PART(GRAPH_VALUE_INFO, INFO),
               PART(GRAPH_QUANTIZATION, FLAT), PART(GRAPH_METADATA, ENTRY)},
    [NODE] = {PART(NODE_ATTRIBUTE, ATTRIBUTE), PART(NODE_METADATA, ENTRY), PART(NODE_DEVICES, FLAT)},
    [ATTRIBUTE] = {PART(ATTRIBUTE_TENSOR, TENSOR), PART(ATTRIBUTE_TENSORS, TENSOR), PART(ATTRIBUTE_GRAPH, GRAPH),
                   PART(ATTRIBUTE_GRAPHS, GRAPH), PART(ATTRIBUTE_SPARSE, SPARSE), PART(ATTRIBUTE_SPARSES, SPARSE),
                   PART(ATTRIBUTE_TYPE, TYPE), PART(ATTRIBUTE_TYPES, TYPE)},
    [INFO] = {PART(INFO_TYPE, TYPE), PART(INFO_METADATA, ENTRY)},
    [TYPE] = {PART(TYPE_TENSOR, ARRAY_TYPE), PART(TYPE_SPARSE, ARRAY_TYPE), PART(TYPE_SEQUENCE, CONTAINER_TYPE),
              PART(TYPE_OPTIONAL, CONTAINER_TYPE), PART(TYPE_MAP, MAP_TYPE), PART(TYPE_OPAQUE, FLAT)},
    [ARRAY_TYPE] = {PART(TYPE_SHAPE, SHAPE)},
    [SHAPE] = {PART(SHAPE_DIM, DIM)},
    [CONTAINER_TYPE] = {PART(TYPE_ELEMENT, TYPE)},
    [MAP_TYPE] = {PART(MAP_VALUE, TYPE)},
    [TENSOR] = {PART(TENSOR_EXTERNAL, EXTERNAL_ENTRY), PART(TENSOR_METADATA, ENTRY)},
    [SPARSE] = {PART(SPARSE_VALUES, TENSOR), PART(SPARSE_INDICES, TENSOR)},
};

/* The fields of each message that hold text, which protobuf wants in UTF-8. */
static const uint32_t TEXTS[MESSAGE_COUNT][MOST_PARTS] = {
    [ENTRY] = {ENTRY_KEY, ENTRY_VALUE},
    [IMPORT] = {OPSET_DOMAIN},
    [DIM] = {DIM_PARAM, DIM_DENOTATION},
    [MODEL] = {MODEL_PRODUCER_NAME, MODEL_PRODUCER_VERSION, MODEL_DOMAIN, MODEL_DOC},
    [FUNCTION] = {FUNCTION_NAME, FUNCTION_INPUT, FUNCTION_OUTPUT, FUNCTION_ATTRIBUTE, FUNCTION_DOC, FUNCTION_DOMAIN,
                  FUNCTION_OVERLOAD},
    [GRAPH] = {GRAPH_NAME, GRAPH_DOC},
    [NODE] = {NODE_INPUT, NODE_OUTPUT, NODE_NAME, NODE_OP_TYPE, NODE_DOC, NODE_DOMAIN, NODE_OVERLOAD},
    [ATTRIBUTE] = {ATTRIBUTE_NAME, ATTRIBUTE_DOC, ATTRIBUTE_REFERENCE},
    [INFO] = {INFO_NAME, INFO_DOC},
    [TYPE] = {TYPE_DENOTATION},
    [TENSOR] = {TENSOR_NAME, TENSOR_DOC},
};
// clang-format on

/* Runtimes take the offset that goes with one of these locations as a pointer, or skip their checks on it. */
static void refuse_address(Context *cx, Bytes entry) {
    static const char *const markers[] = {"*/_ORT_MEM_ADDR_/*", "*/_ORT_NATIVE_ENDIAN_MEM_ADDR_/*", "_MEM_ADDR_", "#"};
    Bytes location = pb_find_bytes(cx, entry, ENTRY_VALUE);
    if (!bytes_equal(pb_find_bytes(cx, entry, ENTRY_KEY), bytes_of("location"))) return;
    for (int i = 0; i < COUNT_OF(markers); i++)
        if (bytes_start_with(location, markers[i]))
            fail(cx, BAD_INPUT, "a tensor's location '%.*s' marks an in-memory address, which a file must not hold",
                 SHOWN(location));
}

static void screen(Context *cx, Message kind, Bytes message, bool checks_text, int depth) {
    if (depth > DEEPEST_MESSAGE) fail(cx, BAD_INPUT, "graphs or types are nested too deeply");
    if (kind == EXTERNAL_ENTRY) refuse_address(cx, message);
    EACH_FIELD (f, cx, message) {
        for (int i = 0; i < MOST_PARTS && PARTS[kind][i].field; i++)
            if (PARTS[kind][i].field == f.number)
                screen(cx, PARTS[kind][i].holds, pb_bytes(&f), checks_text, depth + 1);
        for (int i = 0; checks_text && i < MOST_PARTS && TEXTS[kind][i]; i++)
            if (TEXTS[kind][i] == f.number && !is_utf8(pb_bytes(&f)))
                fail(cx, BAD_INPUT, "the text '%.*s' is not UTF-8, so the file is damaged. Copy or export it again",
                     SHOWN(f.payload));
    }
}

bool screen_model(Context *cx, Bytes message, bool checks_text) {
    screen(cx, MODEL, message, checks_text, 0);
    return !failed(cx);
}

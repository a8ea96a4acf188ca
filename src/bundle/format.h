/* The numbers of the bundle format. Stored files rely on them: add to them, and change none. */
#pragma once

#include "codec/protobuf_write.h"
#include "codec/zip.h"
#include "ir/graph.h"

#define BUNDLE_MAGIC "\x89NNF\r\n\x1a\n"
/* What a step's external tensors give as their location. */
#define WEIGHTS_LOCATION "weights"

/* A header's fixed start, little-endian. The fields follow, and the sections start at the next page. */
typedef struct {
    char magic[sizeof BUNDLE_MAGIC - 1];
    uint16_t major, minor;
    uint32_t size; /* of the whole header */
    uint32_t checksum;
} Preamble;

enum { PAGE_ALIGNMENT = 4096, TENSOR_ALIGNMENT = 64 };

static inline uint64_t aligned_to(uint64_t offset, uint64_t alignment) {
    return (offset + alignment - 1) / alignment * alignment;
}

/* Of all of a header but the checksum itself. */
static inline uint32_t header_checksum(const Preamble *preamble, Bytes fields) {
    return checksum_of(checksum_of(0, (Bytes){(const uint8_t *)preamble, offsetof(Preamble, checksum)}), fields);
}

// clang-format off
enum { HEADER_PRODUCER = 1, HEADER_DELEGATE, HEADER_DEVICE, HEADER_PRECISION, HEADER_INPUT, HEADER_OUTPUT, HEADER_STEP,
       HEADER_WEIGHTS, HEADER_GUARD, HEADER_SYMBOL };
enum { PORT_NAME = 1, PORT_SHAPE, PORT_ORDER, PORT_IS_STATE, PORT_SOURCE_DTYPE, PORT_STORED, PORT_NUMBER, PORT_VALUE,
       PORT_UPDATES };
enum { SHAPE_DTYPE = 1, SHAPE_SIZE, SHAPE_UNRANKED, SHAPE_IS_SEQUENCE, SHAPE_IS_OPTIONAL };
enum { STORED_SIZE = 1, STORED_OFFSET };
enum { STEP_DELEGATED = 1, STEP_ONNX, STEP_INPUT, STEP_OUTPUT, STEP_NODE };
enum { PLACED_OP = 1, PLACED_NAME, PLACED_SOURCE_OP, PLACED_MODULE, PLACED_LOCATION, PLACED_REASON };
enum { SECTION_OFFSET = 1, SECTION_SIZE, SECTION_CHECKSUM };
enum { RELATION_SIZE = 1, RELATION_KIND };
enum { SYMBOL_NAME = 1, SYMBOL_MIN, SYMBOL_MAX };
enum { SIZE_CONSTANT = 1, SIZE_FORM, SIZE_FACTOR, SIZE_SYMBOL, SIZE_OPERAND };
// clang-format on

/* sizes.c */

/* The symbols that a header's sizes name, by their index. */
typedef struct {
    Map indices; /* while writing: by symbol */
    VEC(Dim) list;
} SymbolTable;

void put_size_tree(PbDraft *d, uint32_t field, SymbolTable *symbols, Dim size);
void put_shape(PbDraft *d, uint32_t field, SymbolTable *symbols, const Type *type);
/* The header's guards, and then every symbol that has been named. */
void put_guards_and_symbols(PbDraft *d, SymbolTable *symbols, const Model *m);

/* Gives the model the header's symbols and guards. */
SymbolTable read_guards_and_symbols(Model *m, Bytes header);
Dim read_size_tree(Context *cx, const SymbolTable *symbols, Bytes message);
/* The sizes go to `dims`. */
Type read_shape(Context *cx, const SymbolTable *symbols, Bytes message, Dims *dims);

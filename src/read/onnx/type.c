/* Declared types. */
#include "read/onnx/reader.h"

#include <inttypes.h>

static bool means_unknown(const char *name) {
    return !*name || same_text(name, "?") || same_text(name, "-1") || same_text(name, "None");
}

/* Exporters give one name to sizes that differ, and runtimes let them. So no two axes of the inputs share a symbol. */
static Dim read_dim(Reader *r, Bytes message, bool is_port) {
    int64_t size = -1;
    const char *name = "";
    EACH_FIELD (f, r->cx, message) {
        if (f.number == DIM_VALUE) {
            size = pb_int(&f);
            name = "";
        }
        r->met_negative_size |= f.number == DIM_VALUE && size < 0;
        if (f.number == DIM_PARAM) {
            name = keep_name(r, pb_bytes(&f));
            size = -1;
        }
    }
    if (means_unknown(name)) return size < 0 ? dim_unknown() : dim_of(size);
    return is_port ? dim_namesake(&r->model->symbols, name) : dim_symbol(&r->model->symbols, name);
}

static void read_array_type(Reader *r, Bytes message, bool is_port, Type *type, Dim *dims) {
    int64_t code = pb_find_int(r->cx, message, TYPE_ELEMENT);
    type->dtype = onnx_dtype(code);
    if (code && !type->dtype) fail(r->cx, BAD_INPUT, "element type %" PRId64 " is unknown", code);
    Bytes shape = pb_find_bytes(r->cx, message, TYPE_SHAPE);
    if (shape.at) type->rank = 0;
    int64_t sizes[MAX_RANK];
    EACH_FIELD (f, r->cx, shape) {
        if (f.number != SHAPE_DIM) continue;
        if (type->rank == MAX_RANK) {
            fail(r->cx, UNSUPPORTED, "it has more than %d axes", MAX_RANK);
            return;
        }
        Dim d = dims[type->rank] = read_dim(r, f.payload, is_port);
        sizes[type->rank++] = dim_is_static(d) ? d.value : 1;
    }
    if (is_port && checked_count((Ints){sizes, type->rank}) < 0) fail(r->cx, BAD_INPUT, "its sizes are too large");
}

/* Steps into a sequence's or an optional's element type, if that is what `message` is. */
static bool unwrap(Reader *r, Bytes *message, uint32_t container) {
    Bytes inner = pb_find_bytes(r->cx, *message, container);
    if (inner.at) *message = pb_find_bytes(r->cx, inner, TYPE_ELEMENT);
    return inner.at != NULL;
}

const Type *read_type(Reader *r, Bytes message, bool is_port) {
    Dim dims[MAX_RANK];
    Type type = {.rank = UNKNOWN_RANK, .dims = dims};
    Bytes element = message;
    type.optional = unwrap(r, &element, TYPE_OPTIONAL);
    type.sequence = unwrap(r, &element, TYPE_SEQUENCE);
    Bytes array = pb_find_bytes(r->cx, element, TYPE_TENSOR);
    if (array.at)
        read_array_type(r, array, is_port, &type, dims);
    else
        type = (Type){.rank = UNKNOWN_RANK, .opaque = message};
    /* The tensors of a sequence need not have the same sizes, so a symbol cannot stand for them. */
    for (int i = 0; type.sequence && i < type.rank; i++)
        if (!dim_is_static(dims[i])) dims[i] = dim_unknown();
    return type_keep(r->keep, &r->model->symbols, type);
}

/* TensorProto, TypeProto and ValueInfoProto. */
#include "codec/protobuf_read.h"
#include "write/onnx/encoder.h"

#include <inttypes.h>

int use_dtype(Encoder *e, DType dtype) {
    if (dtype && !onnx_dtype_code(dtype)) fail(e->cx, UNSUPPORTED, "ONNX has no type %s", dtype_name(dtype));
    e->ir_version = (int)max_int(e->ir_version, onnx_dtype_ir_version(dtype));
    return onnx_dtype_code(dtype);
}

static void put_entry(Encoder *e, const char *key, const char *value) {
    int64_t entry = pb_open(&e->out, TENSOR_EXTERNAL);
    pb_put_text(&e->out, ENTRY_KEY, key);
    pb_put_text(&e->out, ENTRY_VALUE, value);
    pb_close(&e->out, entry);
}

static void put_reference(Encoder *e, DataPlace place, const OnnxTensor *record) {
    put_entry(e, "location", place.location);
    put_entry(e, "offset", format(e->arena, "%" PRIu64, place.offset));
    put_entry(e, "length", format(e->arena, "%" PRIu64, place.length));
    if (record && record->location == place.location)
        EACH_FIELD (f, e->cx, record->message)
            if (f.number == TENSOR_EXTERNAL &&
                bytes_equal(pb_find_bytes(e->cx, f.payload, ENTRY_KEY), bytes_of("checksum")))
                pb_put_encoded(&e->out, f.whole);
    pb_put_int(&e->out, TENSOR_LOCATION, LOCATION_EXTERNAL);
}

static void stream_elements(Sink *sink, const void *tensor) { tensor_stream(sink, tensor); }

static void put_elements(Encoder *e, const char *label, const Tensor *t) {
    if (t->dtype == STRING) {
        const Bytes *strings = tensor_elements(e->arena, t, STRING);
        for (int64_t i = 0; i < tensor_count(t); i++) pb_put_bytes(&e->out, TENSOR_STRINGS, strings[i]);
        return;
    }
    DataPlace place = e->how.place && !failed(e->cx) ? e->how.place(e->how.state, label, t) : (DataPlace){0};
    if (place.location)
        put_reference(e, place, e->source ? t->source : NULL);
    else
        pb_put_payload(&e->out, TENSOR_RAW, tensor_file_size(t), stream_elements, t);
}

void put_tensor(Encoder *e, uint32_t field, const char *name, const char *label, const Tensor *t) {
    const OnnxTensor *record = e->source && !is_sparse(t) ? t->source : NULL;
    Bytes own_name = record && !name ? pb_find_bytes(e->cx, record->message, TENSOR_NAME) : (Bytes){0};
    if (own_name.size) name = arena_text(e->arena, own_name);
    int64_t tensor = pb_open(&e->out, field);
    pb_put_ints(&e->out, TENSOR_DIMS, tensor_sizes(t));
    pb_put_int(&e->out, TENSOR_DTYPE, use_dtype(e, t->dtype));
    if (name) pb_put_text(&e->out, TENSOR_NAME, name);
    put_elements(e, name ? name : label, t);
    if (record) carry_remarks(e, record->message, TENSOR_DOC, TENSOR_METADATA);
    pb_close(&e->out, tensor);
}

void put_sparse_tensor(Encoder *e, uint32_t field, const char *name, const char *label, const Tensor *t) {
    const OnnxTensor *record = t->source;
    Tensor *indices = COPY(e->arena, Tensor, record->indices, 1);
    indices->dtype = I64;
    int64_t sparse = pb_open(&e->out, field);
    put_tensor(e, SPARSE_VALUES, name, label, record->values);
    put_tensor(e, SPARSE_INDICES, NULL, name ? name : label, indices);
    pb_put_ints(&e->out, SPARSE_DIMS, tensor_sizes(t));
    pb_close(&e->out, sparse);
}

static void put_shape(Encoder *e, const Type *type) {
    int64_t shape = pb_open(&e->out, TYPE_SHAPE);
    for (int i = 0; i < type->rank; i++) {
        Dim d = type->dims[i];
        int64_t dim = pb_open(&e->out, SHAPE_DIM);
        if (dim_is_static(d))
            pb_put_int(&e->out, DIM_VALUE, d.value);
        else if (!dim_is_anonymous(d) && !dim_is_unknown(d))
            pb_put_text(&e->out, DIM_PARAM, dim_is_symbol(d) ? d.expr->name : dim_text(e->arena, d));
        pb_close(&e->out, dim);
    }
    pb_close(&e->out, shape);
}

void put_type(Encoder *e, uint32_t field, const Type *type) {
    if (type->opaque.size) {
        pb_put_bytes(&e->out, field, type->opaque);
        return;
    }
    int64_t outer = pb_open(&e->out, field);
    int64_t inner = pb_open(&e->out, type->optional ? TYPE_OPTIONAL : type->sequence ? TYPE_SEQUENCE : TYPE_TENSOR);
    if (type_is_tensor(type)) {
        pb_put_int(&e->out, TYPE_ELEMENT, use_dtype(e, type->dtype));
        if (type->rank != UNKNOWN_RANK) put_shape(e, type);
    } else {
        Type element = *type;
        *(type->optional ? &element.optional : &element.sequence) = false;
        e->ir_version = (int)max_int(e->ir_version, type->optional ? 8 : 6);
        put_type(e, TYPE_ELEMENT, &element);
    }
    pb_close(&e->out, inner);
    pb_close(&e->out, outer);
}

void put_value_info(Encoder *e, uint32_t field, const char *name, const Type *type, const OnnxValue *declared) {
    int64_t info = pb_open(&e->out, field);
    pb_put_text(&e->out, INFO_NAME, name);
    if (declared && declared->type && (type == declared->type || types_equal(type, declared->type)) &&
        (e->how.as_read || !declared->has_negative_size)) {
        use_dtype(e, type->dtype);
        carry_fields(e, declared->message, FIELD(INFO_TYPE)); /* with its denotations */
    } else if (type->dtype || type->opaque.size) {
        put_type(e, INFO_TYPE, type);
    }
    if (declared) carry_remarks(e, declared->message, INFO_DOC, INFO_METADATA);
    pb_close(&e->out, info);
}

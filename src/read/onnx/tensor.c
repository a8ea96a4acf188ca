/* Tensors, dense and sparse. Elements stay in the file wherever it holds them as plain bytes. */
#include "read/onnx/reader.h"

#include <inttypes.h>

/* What a sparse tensor may grow to: as much as one protobuf could hold densely. */
static const uint64_t LARGEST_DENSE_SIZE = (uint64_t)1 << 31;

/* Without elements. After an error it is empty. */
static Tensor tensor_of_sizes(Reader *r, DType dtype, Ints sizes) {
    if (sizes.count > MAX_RANK) fail(r->cx, UNSUPPORTED, "it has more than %d axes", MAX_RANK);
    if (checked_count(sizes) < 0) fail(r->cx, BAD_INPUT, "its sizes are negative or too large");
    return failed(r->cx) ? tensor_over(F32, INTS(0), "") : tensor_over(dtype, sizes, "");
}

static bool check_amount(Reader *r, uint64_t found, uint64_t needed, const char *unit) {
    return found == needed ||
           fail(r->cx, BAD_INPUT, "it holds %" PRIu64 " %s, where its sizes need %" PRIu64, found, unit, needed);
}

static void view_bytes(Reader *r, Tensor *t, Bytes bytes) {
    const Mapping *file = r->source->file;
    if (!check_amount(r, bytes.size, tensor_file_size(t), "bytes") || !bytes.size) return;
    t->data = bytes.at;
    t->packed = dtype_bits(t->dtype) < 8;
    if ((uintptr_t)bytes.at - (uintptr_t)file->bytes.at < file->bytes.size) t->file = file;
}

/* Each number holds an element's bits, or a byte of elements where a whole number of them fit one. */
static void decode_varints(Reader *r, Tensor *t, Bytes message, uint32_t field) {
    static const DType words[] = {[1] = U8, [2] = U16, [4] = U32, [8] = U64};
    ArenaMark mark = arena_mark(&r->work);
    Ints numbers = pb_varints(&r->work, message, field);
    t->packed = dtype_bits(t->dtype) <= 4;
    if (check_amount(r, (uint64_t)numbers.count, t->packed ? tensor_file_size(t) : (uint64_t)tensor_count(t), "values"))
        t->data = tensor_from_ints(r->keep, t->dtype == BOOL ? BOOL : words[dtype_size(t->dtype)], INTS(numbers.count),
                                   numbers.at)
                      .data;
    arena_rewind(&r->work, mark);
}

static void read_typed_field(Reader *r, Tensor *t, Bytes message) {
    switch (dtype_real(t->dtype)) {
    case F32: view_bytes(r, t, pb_fixed(r->keep, message, TENSOR_FLOATS, sizeof(float))); break;
    case F64: view_bytes(r, t, pb_fixed(r->keep, message, TENSOR_DOUBLES, sizeof(double))); break;
    case I64: decode_varints(r, t, message, TENSOR_INT64S); break;
    case U32:
    case U64: decode_varints(r, t, message, TENSOR_UINT64S); break;
    default: decode_varints(r, t, message, TENSOR_INT32S);
    }
}

static void read_strings(Reader *r, Tensor *t, Bytes message) {
    Fields strings = all_fields(r, message, TENSOR_STRINGS);
    if (check_amount(r, (uint64_t)strings.count, (uint64_t)tensor_count(t), "strings"))
        t->data = COPY(r->keep, Bytes, strings.at, strings.count);
}

const Tensor *read_tensor(Reader *r, Bytes message) {
    int64_t code = pb_find_int(r->cx, message, TENSOR_DTYPE);
    if (!onnx_dtype(code)) fail(r->cx, BAD_INPUT, "element type %" PRId64 " is unknown", code);
    if (pb_find_bytes(r->cx, message, TENSOR_SEGMENT).at) fail(r->cx, UNSUPPORTED, "it is stored in segments");
    Tensor *t = NEW(r->keep, Tensor, 1);
    OnnxTensor *source = COPY(r->keep, OnnxTensor, &(OnnxTensor){message}, 1);
    *t = tensor_of_sizes(r, onnx_dtype(code), pb_varints(&r->work, message, TENSOR_DIMS));
    t->source = source;
    Bytes raw = pb_find_bytes(r->cx, message, TENSOR_RAW);
    if (t->dtype == STRING)
        read_strings(r, t, message);
    else if (pb_find_int(r->cx, message, TENSOR_LOCATION) == LOCATION_EXTERNAL)
        map_external_data(r, t, source);
    else if (raw.size)
        view_bytes(r, t, raw);
    else
        read_typed_field(r, t, message);
    return t;
}

/* Where the value with that index goes in the dense tensor; -1 where that is outside it. */
static int64_t dense_position(const Tensor *dense, const int64_t *index, bool linear) {
    if (linear) return *index < tensor_count(dense) ? *index : -1;
    int64_t position = 0;
    for (int i = 0; i < dense->rank; i++) {
        if (index[i] < 0 || index[i] >= dense->sizes[i]) return -1;
        position += index[i] * dense->strides[i];
    }
    return position;
}

static void scatter_values(Reader *r, Tensor *dense, const Tensor *values, const Tensor *indices) {
    size_t size = dtype_size(dense->dtype);
    uint8_t *to = arena_alloc(r->keep, tensor_count(dense), size);
    const uint8_t *from = tensor_elements(&r->work, values, values->dtype);
    const int64_t *index = tensor_ints(&r->work, indices);
    bool linear = indices->rank == 1;
    for (int64_t i = 0, last = -1; i < tensor_count(values) && !failed(r->cx); i++) {
        int64_t at = dense_position(dense, index + i * (linear ? 1 : dense->rank), linear);
        if (at <= last)
            fail(r->cx, BAD_INPUT, "sparse index %" PRId64 " is %s", i, at < 0 ? "out of range" : "out of order");
        else
            memcpy(to + (size_t)at * size, from + (size_t)i * size, size);
        last = at;
    }
    dense->data = to;
}

const Tensor *read_sparse_tensor(Reader *r, Bytes message) {
    Bytes listed = pb_find_bytes(r->cx, message, SPARSE_INDICES);
    Tensor none = tensor_over(I64, INTS(0), ""); /* A tensor of zeros may leave its indices out. */
    const Tensor *values = read_tensor(r, pb_find_bytes(r->cx, message, SPARSE_VALUES));
    const Tensor *indices = listed.size ? read_tensor(r, listed) : COPY(r->keep, Tensor, &none, 1);
    Tensor *t = NEW(r->keep, Tensor, 1);
    *t = tensor_of_sizes(r, values->dtype, pb_varints(&r->work, message, SPARSE_DIMS));
    t->source = COPY(r->keep, OnnxTensor, &((OnnxTensor){.message = message, .values = values, .indices = indices}), 1);
    int64_t count = tensor_count(values);
    if (values->rank != 1 || dtype_kind(indices->dtype) != KIND_SIGNED ||
        !(ints_equal(tensor_sizes(indices), INTS(count)) || ints_equal(tensor_sizes(indices), INTS(count, t->rank))))
        fail(r->cx, BAD_INPUT, "its sparse indices do not fit its values");
    if ((uint64_t)tensor_count(t) * dtype_size(t->dtype) > LARGEST_DENSE_SIZE)
        fail(r->cx, UNSUPPORTED, "as a dense tensor it would take more than 2 GB");
    if (!failed(r->cx)) scatter_values(r, t, values, indices);
    return t;
}

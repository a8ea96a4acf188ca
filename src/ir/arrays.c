#include "ir/arrays.h"

#include "codec/npy.h"
#include "codec/zip.h"

static void set_column_major(Tensor *t) {
    int64_t stride = 1;
    for (int i = 0; i < t->rank; i++) {
        t->strides[i] = stride;
        stride *= max_int(t->sizes[i], 1);
    }
}

static Tensor view_npy(Context *cx, Bytes bytes, const Mapping *file) {
    Npy npy;
    npy_parse(&cx->arena, bytes, &npy);
    if (npy.sizes.count > MAX_RANK) fail(cx, BAD_INPUT, "it has more than %d axes", MAX_RANK);
    if (checked_count(npy.sizes) < 0) fail(cx, BAD_INPUT, "its sizes are negative or too large");
    if (failed(cx)) return (Tensor){0};
    Tensor t = tensor_over(npy.dtype, npy.sizes, npy.data.at);
    t.swapped = npy.big_endian;
    t.file = file;
    if (npy.fortran_order) set_column_major(&t);
    if (!tensor_fits(&t, npy.data.size)) fail(cx, BAD_INPUT, "its data is cut short");
    return t;
}

static Arrays read_archive(Context *cx, const Mapping *file) {
    Arrays arrays = {0};
    Zip *zip = zip_open(cx, file);
    for (int64_t i = 0; i < zip->count && !failed(cx); i++) {
        ZipMember *member = &zip->members[i];
        if (!ends_with(member->name, ".npy") || starts_with(member->name, "__MACOSX/")) continue;
        Bytes bytes = zip_read(zip, member), name = bytes_of(member->name);
        name.size -= strlen(".npy");
        PUSH(&cx->arena, arrays, (Array){arena_text(&cx->arena, name), view_npy(cx, bytes, member->file)});
        blame(cx, "%s", member->name);
    }
    if (!arrays.count) fail(cx, BAD_INPUT, "the archive holds no .npy array");
    return arrays;
}

Arrays read_arrays(Context *cx, const char *path) {
    Arrays arrays = {0};
    Mapping *file = map_file(cx, path);
    if (!file) return arrays;
    if (is_zip(file->bytes))
        arrays = read_archive(cx, file);
    else
        PUSH(&cx->arena, arrays, (Array){NULL, view_npy(cx, file->bytes, file)});
    blame(cx, "cannot read '%s'", path);
    return failed(cx) ? (Arrays){0} : arrays;
}

void write_array(Sink *sink, const Tensor *t) {
    DType dtype = npy_dtype_for(t->dtype);
    if (!dtype || t->form != FORM_ARRAY) {
        fail(sink->cx, UNSUPPORTED, "a .npy file holds only a tensor of numbers");
        return;
    }
    Arena a = {.cx = sink->cx};
    Tensor widened = tensor_cast(&a, t, dtype);
    npy_write_header(sink, dtype, tensor_sizes(t));
    tensor_stream(sink, &widened);
    arena_free(&a);
}

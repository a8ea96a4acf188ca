/* Parameters, buffers and constants: views of the archive's members. */
#include "ir/edit.h"
#include "read/pt2/reader.h"

static void keep(Reader *r, Bytes name, const Tensor *t) {
    *map_slot(&r->stored, name) = COPY(r->temporary, Tensor, t, 1);
}

/* One that is not a plain tensor is kept without a dtype, and refused if the program has it among its inputs. */
static void keep_pickled(Reader *r, Bytes name, const Saved *saved, const Pickled *p) {
    Tensor t;
    keep(r, name, saved_tensor(saved, p, &t) ? &t : &(Tensor){0});
}

static void read_pickled_dict(Reader *r, ZipMember *member) {
    Saved saved = open_saved(r->temporary, r->archive->zip, member);
    for (int64_t i = 0; i + 1 < saved.value->items.count && !failed(r->cx); i += 2) {
        const Pickled *name = saved.value->items.at[i];
        if (name->kind == PICKLED_STRING) keep_pickled(r, name->text, &saved, saved.value->items.at[i + 1]);
    }
    blame(r->cx, "%s", member->name);
}

static void read_raw(Reader *r, Bytes name, ZipMember *member, const Json *meta) {
    Type type = read_tensor_type(r, meta);
    Tensor t = {.dtype = type.dtype, .rank = type.rank, .offset = type.offset.value, .swapped = r->archive->big_endian};
    if (!type.strides) fail(r->cx, UNSUPPORTED, "it is not a dense tensor");
    for (int i = 0; type.strides && i < type.rank; i++) {
        t.sizes[i] = dim_is_static(type.dims[i]) ? type.dims[i].value : -1;
        t.strides[i] = type.strides[i].value;
    }
    if (attach_storage(r->archive->zip, member, &t)) keep(r, name, &t);
}

static void read_payload(Reader *r, const char *folder, const Json *payload) {
    Zip *zip = r->archive->zip;
    const char *file = json_text(r->temporary, json_need(r->cx, payload, "path_name", JSON_STRING));
    ZipMember *member = zip_find(zip, format(r->temporary, "%s%s", folder, file));
    const Json *meta = json_get(payload, "tensor_meta");
    if (!member) {
        fail(r->cx, BAD_INPUT, "the archive lacks '%s%s'", folder, file);
    } else if (!json_get(payload, "use_pickle")->i) {
        read_raw(r, json_key(payload), member, meta);
    } else if (meta->kind != JSON_NULL) {
        Saved saved = open_saved(r->temporary, zip, member);
        keep_pickled(r, json_key(payload), &saved, saved.value);
    }
    blame(r->cx, "the tensor '%.*s'", (int)payload->key_size, payload->key);
}

static void read_config(Reader *r, const struct Payloads *payloads) {
    const Json *config = json_parse(r->temporary, zip_read(r->archive->zip, payloads->config));
    EACH_JSON (payload, json_need(r->cx, config, "config", JSON_OBJECT))
        if (!failed(r->cx)) read_payload(r, payloads->folder, payload);
}

void read_stored_tensors(Reader *r) {
    for (int i = 0; i < COUNT_OF(r->archive->payloads) && !failed(r->cx); i++) {
        const struct Payloads *payloads = &r->archive->payloads[i];
        if (payloads->config)
            read_config(r, payloads);
        else if (payloads->pickle && payloads->pickle->size)
            read_pickled_dict(r, payloads->pickle);
    }
    zip_check_views(r->archive->zip);
}

/* The same for tied tensors. */
static Bytes identity_of(Arena *a, const Tensor *t) {
    int64_t *key = NEW(a, int64_t, 3 + 2 * t->rank);
    key[0] = (int64_t)(uintptr_t)t->data;
    key[1] = t->offset;
    key[2] = t->dtype;
    memcpy(key + 3, t->sizes, (size_t)t->rank * sizeof *key);
    memcpy(key + 3 + t->rank, t->strides, (size_t)t->rank * sizeof *key);
    return (Bytes){(const uint8_t *)key, (size_t)(3 + 2 * t->rank) * sizeof *key};
}

Value *stored_value(Reader *r, const char *name, ValueKind kind, const Type *type) {
    Model *m = r->model;
    const Tensor *t = map_get(&r->stored, bytes_of(name));
    if (!t)
        fail(r->cx, BAD_INPUT, "the archive lacks the tensor '%s'", name);
    else if (!t->dtype)
        fail(r->cx, UNSUPPORTED,
             "'%s' is not a plain tensor, but a subclass, or quantized, sparse or fake. For a subclass, export the "
             "model "
             "again after torchao's unwrap_tensor_subclass, or save program.run_decompositions()",
             name);
    if (!t || failed(r->cx)) return m->poison;
    Dims dims;
    Type actual = tensor_type_of(t, &dims);
    if (!types_equal(&actual, type))
        fail(r->cx, BAD_INPUT, "the tensor '%s' is stored as %s, but the graph takes %s", name,
             type_text(r->temporary, &actual), type_text(r->temporary, type));
    Value **tied = (Value **)map_slot(&r->constants, identity_of(r->temporary, t));
    if (*tied) return *tied;
    *tied = constant_new(m, t, intern(r->cx, bytes_of(name)));
    value_set_type(m, *tied, failed(r->cx) ? actual : *type);
    set_value_kind(*tied, kind);
    return *tied;
}

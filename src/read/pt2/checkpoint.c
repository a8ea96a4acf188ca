/* A folder's weights: views of its safetensors files, and of tensors that are joined from those as they are read. */
#include "base/path.h"
#include "read/pt2/reader.h"

enum { DEEPEST_JOIN = 8 };

typedef struct {
    Context *cx;
    const char *folder;
    Map files;
} Checkpoint;

typedef struct {
    Maker maker;
    DType dtype;
    int axis;
    const Tensor *parts;
    int64_t count;
} Join;

static void read_part(Arena *scratch, const Tensor *part, int64_t first, int64_t count, DType dtype, void *to) {
    Tensor rows = tensor_slice(scratch, part, 0, first, count, 1);
    tensor_read(scratch, &rows, dtype, to);
    tensor_release(&rows);
}

static void join_rows(const Maker *maker, Arena *scratch, int64_t first, int64_t count, void *to) {
    const Join *join = (const Join *)maker;
    int64_t size = (int64_t)dtype_size(join->dtype), start = 0;
    for (const Tensor *part = join->parts; part < join->parts + join->count; start += part++->sizes[0]) {
        int64_t from = max_int(first, start), end = min_int(first + count, start + part->sizes[0]);
        if (from < end)
            read_part(scratch, part, from - start, end - from, join->dtype,
                      (uint8_t *)to + (from - first) * maker->row * size);
    }
}

/* Along a later axis, the parts take turns. */
static void join_runs(const Maker *maker, Arena *scratch, int64_t first, int64_t count, void *to) {
    const Join *join = (const Join *)maker;
    int64_t size = (int64_t)dtype_size(join->dtype), before = 0;
    int64_t runs = count * checked_count((Ints){join->parts->sizes + 1, join->axis - 1});
    for (const Tensor *part = join->parts; part < join->parts + join->count; part++) {
        ArenaMark mark = arena_mark(scratch);
        int64_t run = checked_count((Ints){part->sizes + join->axis, part->rank - join->axis}) * size;
        uint8_t *own = arena_buffer(scratch, runs, (size_t)run);
        read_part(scratch, part, first, count, join->dtype, own);
        for (int64_t i = 0; i < runs; i++)
            memcpy((uint8_t *)to + i * (count * maker->row * size / runs) + before, own + i * run, (size_t)run);
        before += run;
        arena_rewind(scratch, mark);
    }
}

static Tensor read_view(Checkpoint *c, const Json *view, int depth);

static bool fits_join(const Tensor *part, const Tensor *first, int axis) {
    for (int i = 0; i < first->rank; i++)
        if (i != axis && part->sizes[i] != first->sizes[i]) return false;
    return part->rank == first->rank && axis >= 0 && axis < part->rank;
}

/* Gives the bytes that it would take. */
static uint64_t read_join(Checkpoint *c, const Json *given, int depth, Tensor *t) {
    Join *join = NEW(&c->cx->arena, Join, 1);
    const Json *list = json_need(c->cx, given, "parts", JSON_ARRAY);
    Tensor *parts = NEW(&c->cx->arena, Tensor, json_count(list) + 1);
    join->axis = (int)min_int(json_need(c->cx, given, "axis", JSON_INT)->i, MAX_RANK);
    EACH_JSON (part, list) parts[join->count++] = read_view(c, part, depth + 1);
    Tensor whole = *parts;
    for (int64_t i = 0; i < max_int(join->count, 1) && !failed(c->cx); i++) {
        if (!fits_join(&parts[i], parts, join->axis)) fail(c->cx, BAD_INPUT, "its parts cannot be joined");
        if (i && !failed(c->cx)) whole.sizes[join->axis] += parts[i].sizes[join->axis];
        if (parts[i].dtype != parts->dtype) whole.dtype = F32;
    }
    if (failed(c->cx) || tensor_count(&whole) <= 0) return 0;
    join->maker = (Maker){tensor_count(&whole) / whole.sizes[0], join->axis ? join_runs : join_rows};
    join->dtype = whole.dtype;
    join->parts = parts;
    *t = tensor_made_by(&join->maker, whole.dtype, tensor_sizes(&whole));
    return (uint64_t)tensor_count(t) * dtype_size(t->dtype);
}

/* Gives the bytes from its start to the file's end. */
static uint64_t read_extent(Checkpoint *c, const Json *given, Tensor *t) {
    Arena *a = &c->cx->arena;
    const char *name = json_text(a, json_need(c->cx, given, "file", JSON_STRING));
    Mapping **file = (Mapping **)map_slot(&c->files, bytes_of(name));
    if (!*file) {
        *file = map_file(c->cx, path_in(a, c->folder, name));
        if (*file) mapping_close(*file);
    }
    uint64_t start = (uint64_t)json_need(c->cx, given, "start", JSON_INT)->i;
    DType dtype = dtype_named(json_raw(json_get(given, "dtype")));
    if (!*file || start > (*file)->bytes.size || !(dtype == BOOL || is_float(dtype) || is_integer(dtype))) return 0;
    *t = (Tensor){.dtype = dtype, .stored = dtype, .data = (*file)->bytes.at + start, .file = *file};
    return (*file)->bytes.size - start;
}

static Tensor read_view(Checkpoint *c, const Json *view, int depth) {
    const Json *sizes = json_get(view, "sizes"), *strides = json_get(view, "strides");
    Tensor t = {0};
    if (depth > DEEPEST_JOIN || json_count(sizes) > MAX_RANK) fail(c->cx, BAD_INPUT, "it is joined too often");
    if (failed(c->cx)) return t;
    uint64_t room = json_count(json_get(view, "parts")) ? read_join(c, view, depth, &t) : read_extent(c, view, &t);
    t.rank = (int)json_count(sizes);
    t.offset = json_need(c->cx, view, "offset", JSON_INT)->i;
    for (int i = 0; i < t.rank; i++) {
        t.sizes[i] = json_expect(c->cx, json_item(sizes, i), JSON_INT)->i;
        t.strides[i] = json_expect(c->cx, json_item(strides, i), JSON_INT)->i;
    }
    if (!t.dtype || !tensor_fits(&t, room)) fail(c->cx, BAD_INPUT, "it reaches beyond its file");
    return t;
}

const Map *read_checkpoint(Context *cx, const char *folder, const Json *tensors) {
    Map *found = COPY(&cx->arena, Map, &(Map){.arena = &cx->arena}, 1);
    Checkpoint c = {.cx = cx, .folder = folder, .files = *found};
    EACH_JSON (view, tensors) {
        if (failed(cx)) break;
        Tensor t = read_view(&c, view, 0);
        *map_slot(found, json_unescape(&cx->arena, json_key(view))) = COPY(&cx->arena, Tensor, &t, 1);
        blame(cx, "the tensor '%.*s'", (int)view->key_size, view->key);
    }
    return found;
}

/* Running a loaded model on the caller's memory. */
#include "api/run.h"
#include "codec/npy.h"
#include "eval/ports.h"
#include "formats/onnx/fields.h"

/* One call. Its outputs go to `outputs`, or to what `room` gives, or else are lent through `results`. */
typedef struct {
    Loaded *loaded;
    const nnferry_tensor *inputs;
    size_t input_count;
    const nnferry_tensor **results;
    const nnferry_tensor *outputs;
    size_t output_count;
    nnferry_room_fn *room;
    void *room_state;

    Arena *keep;
    const Tensor **in, **to; /* by port; null where it has none, or none yet */
} Request;

/* Null after an error. */
static const Tensor *view_of(Arena *a, const nnferry_tensor *given, const char *side, const char *name) {
    DType dtype = onnx_dtype(given->dtype);
    Ints sizes = {given->sizes, given->rank};
    const char *problem = NULL;
    if (!dtype || npy_dtype_for(dtype) != dtype)
        problem = "an unknown dtype";
    else if (given->rank < 0 || given->rank > MAX_RANK || (given->rank && !given->sizes) || checked_count(sizes) < 0)
        problem = "an invalid rank or sizes";
    else if (!given->data && checked_count(sizes))
        problem = "no data";
    if (problem) {
        fail(a->cx, BAD_USAGE, "the tensor for %s '%s' has %s", side, name, problem);
        return NULL;
    }
    Tensor t = tensor_over(dtype, sizes, given->data ? given->data : "");
    for (int i = 0; given->strides && i < t.rank; i++) t.strides[i] = given->strides[i];
    return COPY(a, Tensor, &t, 1);
}

/* Copies row-major elements to where `to` has them. Returns the end of those that it read. */
static const uint8_t *scatter(const Tensor *to, int axis, uint8_t *at, const uint8_t *from) {
    size_t size = dtype_size(to->dtype);
    if (axis == to->rank) {
        memcpy(at, from, size);
        return from + size;
    }
    for (int64_t i = 0; i < to->sizes[axis]; i++)
        from = scatter(to, axis + 1, at + i * to->strides[axis] * (int64_t)size, from);
    return from;
}

static nnferry_tensor lent(const Tensor *t) {
    return (nnferry_tensor){.dtype = (nnferry_dtype)onnx_dtype_code(t->dtype),
                            .rank = t->rank,
                            .sizes = t->sizes,
                            .strides = t->strides,
                            .data = (void *)t->data};
}

static void ask_for_room(Request *r, int output, const Tensor *like) {
    Tensor *room = COPY(r->keep, Tensor, like, 1);
    nnferry_tensor shown = lent(like);
    shown.data = NULL;
    r->room(r->room_state, (size_t)output, &shown);
    room->data = shown.data;
    if (room->data)
        r->to[output] = room;
    else
        fail(r->keep->cx, BAD_INPUT, "there is no room for output '%s'", r->loaded->outputs[output].name);
}

static bool overlap(const Tensor *a, const Tensor *b) {
    if (!a || !b) return false;
    Bytes x = tensor_span(a), y = tensor_span(b);
    return (uintptr_t)x.at < (uintptr_t)y.at + y.size && (uintptr_t)y.at < (uintptr_t)x.at + x.size;
}

static bool is_shared(const Request *r, int output) {
    bool shared = false;
    for (int i = 0; i < r->loaded->input_count; i++) shared |= overlap(r->to[output], r->in[i]);
    for (int i = 0; i < r->loaded->output_count; i++) shared |= i != output && overlap(r->to[output], r->to[i]);
    return shared;
}

/* The caller's own memory, where the model can compute right into it. */
static void *find_room(void *state, int output, const Tensor *like) {
    Request *r = state;
    if (output >= r->loaded->output_count || onnx_dtype(r->loaded->outputs[output].dtype) != like->dtype) return NULL;
    if (r->room && !r->to[output] && !failed(r->keep->cx)) ask_for_room(r, output, like);
    const Tensor *to = r->to[output];
    if (!to || (uintptr_t)to->data % dtype_size(to->dtype) || (r->outputs && is_shared(r, output))) return NULL;
    Tensor there = *like;
    there.data = to->data;
    return tensors_identical(&there, to) ? (void *)to->data : NULL;
}

static void deliver(Request *r, int output, const Tensor *result) {
    Arena *a = r->keep;
    if (!r->to[output]) ask_for_room(r, output, result);
    const Tensor *to = r->to[output];
    if (!to || to->data == result->data) return;
    Dims got, room;
    Type made = tensor_type_of(result, &got), expected = tensor_type_of(to, &room);
    if (!types_equal(&made, &expected))
        fail(a->cx, BAD_USAGE, "output '%s' is %s, but the tensor for it is %s", r->loaded->outputs[output].name,
             type_text(a, &made), type_text(a, &expected));
    else if (tensor_is_row_major(to))
        tensor_read(a, result, result->dtype, (void *)to->data);
    else
        scatter(to, 0, (uint8_t *)to->data, tensor_elements(a, result, result->dtype));
}

static void view_tensors(Request *r) {
    const Loaded *loaded = r->loaded;
    r->in = NEW(r->keep, const Tensor *, loaded->input_count);
    r->to = NEW(r->keep, const Tensor *, loaded->output_count);
    for (size_t i = 0; i < r->input_count; i++)
        if (r->inputs[i].dtype) r->in[i] = view_of(r->keep, &r->inputs[i], "input", loaded->inputs[i].name);
    for (size_t i = 0; i < r->output_count; i++)
        r->to[i] = view_of(r->keep, &r->outputs[i], "output", loaded->outputs[i].name);
}

static const nnferry_tensor *lend_all(Arena *a, const Tensor *out, int count) {
    nnferry_tensor *all = NEW(a, nnferry_tensor, count);
    for (int i = 0; i < count; i++) all[i] = lent(&out[i]);
    return all;
}

static bool check_request(Context *cx, const Request *r) {
    if (!r->loaded) return fail(cx, BAD_USAGE, "only a model from nnferry_load can be run");
    if (r->input_count > (size_t)r->loaded->input_count)
        return fail(cx, BAD_USAGE, "the model has %d inputs, not %zu", r->loaded->input_count, r->input_count);
    if (!r->results && !r->room && r->output_count != (size_t)r->loaded->output_count)
        return fail(cx, BAD_USAGE, "the model has %d outputs, not %zu", r->loaded->output_count, r->output_count);
    return true;
}

/* The results of the call before stay until this one is over: they hold the state, and may be its inputs. */
static void run_request(Context *cx, void *state) {
    Request *r = state;
    Loaded *loaded = r->loaded;
    if (!check_request(cx, r)) return;
    recycle_blocks(cx);
    r->keep = &loaded->results[!loaded->turn];
    arena_free(r->keep);
    view_tensors(r);
    loaded->executor->find_room = find_room;
    loaded->executor->room_state = r;
    const Tensor *out = run_loaded(loaded, r->in, r->keep);
    if (out && r->results) *r->results = lend_all(r->keep, out, loaded->output_count);
    for (int i = 0; out && !r->results && i < loaded->output_count && !failed(cx); i++) deliver(r, i, &out[i]);
    if (failed(cx)) return;
    advance_state(loaded->executor, out);
    arena_free(&loaded->results[loaded->turn]);
    loaded->turn = !loaded->turn;
}

nnferry_status nnferry_run(nnferry_model *model, const nnferry_tensor *inputs, size_t input_count,
                           const nnferry_tensor **outputs) {
    *outputs = NULL;
    Request request = {.loaded = loaded_of(model), .inputs = inputs, .input_count = input_count, .results = outputs};
    return api_call(model->owner, model->cx, run_request, &request);
}

nnferry_status nnferry_run_into(nnferry_model *model, const nnferry_tensor *inputs, size_t input_count,
                                const nnferry_tensor *outputs, size_t output_count) {
    Request request = {.loaded = loaded_of(model),
                       .inputs = inputs,
                       .input_count = input_count,
                       .outputs = outputs,
                       .output_count = output_count};
    return api_call(model->owner, model->cx, run_request, &request);
}

nnferry_status nnferry_run_with(nnferry_model *model, const nnferry_tensor *inputs, size_t input_count,
                                nnferry_room_fn *room, void *state) {
    Request request = {
        .loaded = loaded_of(model), .inputs = inputs, .input_count = input_count, .room = room, .room_state = state};
    return api_call(model->owner, model->cx, run_request, &request);
}

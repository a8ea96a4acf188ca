/* Running a model on NumPy's files. */
#include "api/run.h"
#include "ir/arrays.h"
#include "os/os.h"
#include "report/describe_bundle.h"

#include <inttypes.h>

enum { MOST_SHOWN = 16 };

typedef struct {
    nnferry_context *owner;
    const char *model;
    const char *const *inputs;
    size_t input_count;
    const char *folder;
} Request;

/* The arrays on their way to the ports. */
typedef struct {
    Context *cx;
    const Loaded *loaded;
    const Tensor **in;
    VEC(const Tensor *) unnamed;
} Feed;

static void feed_by_name(Feed *f, const char *name, const Tensor *t) {
    const char **names = NEW(&f->cx->arena, const char *, f->loaded->input_count);
    for (int i = 0; i < f->loaded->input_count; i++) {
        if (!same_text(names[i] = f->loaded->inputs[i].name, name)) continue;
        if (f->in[i]) fail(f->cx, BAD_USAGE, "input '%s' is given twice", name);
        f->in[i] = t;
        return;
    }
    const char *nearest = nearest_names(&f->cx->arena, name, names, f->loaded->input_count);
    fail(f->cx, BAD_USAGE, "the model has no input '%s'%s%s", name, *nearest ? "; the nearest: " : "", nearest);
}

/* The `=` that ends the name, or null. Names and paths may both hold one, so a port's name decides, then a file's. */
static const char *end_of_name(const Feed *f, const char *argument) {
    size_t longest = 0;
    for (int i = 0; i < f->loaded->input_count; i++) {
        size_t size = strlen(f->loaded->inputs[i].name);
        if (size > longest && starts_with(argument, f->loaded->inputs[i].name) && argument[size] == '=') longest = size;
    }
    return longest ? argument + longest : os_exists(argument) ? NULL : strchr(argument, '=');
}

/* `numpy.savez` calls what it was given without a name `arr_0`, `arr_1`... */
static bool is_named(const Feed *f, const Array *array) {
    for (int i = 0; array->name && i < f->loaded->input_count; i++)
        if (same_text(array->name, f->loaded->inputs[i].name)) return true;
    return array->name && !starts_with(array->name, "arr_");
}

static void feed_argument(Feed *f, const char *argument) {
    const char *end = end_of_name(f, argument);
    Arrays arrays = read_arrays(f->cx, end ? end + 1 : argument);
    if (end && arrays.count > 1) fail(f->cx, BAD_USAGE, "'%s' holds several arrays, so it takes no name", end + 1);
    for (int64_t i = 0; i < arrays.count; i++) {
        const Array *array = &arrays.at[i];
        if (end)
            feed_by_name(f, format(&f->cx->arena, "%.*s", (int)(end - argument), argument), &array->tensor);
        else if (is_named(f, array))
            feed_by_name(f, array->name, &array->tensor);
        else
            PUSH(&f->cx->arena, f->unnamed, &array->tensor);
    }
}

/* The required ports come first; optional ones take only the arrays that are to spare. */
static void feed_in_order(Feed *f) {
    int64_t spare = f->unnamed.count, next = 0;
    for (int i = 0; i < f->loaded->input_count; i++) spare -= !f->in[i] && !f->loaded->inputs[i].optional;
    for (int i = 0; i < f->loaded->input_count && next < f->unnamed.count; i++)
        if (!f->in[i] && (!f->loaded->inputs[i].optional || spare-- > 0)) f->in[i] = f->unnamed.at[next++];
    if (next < f->unnamed.count)
        fail(f->cx, BAD_USAGE, "the model has %d input%s, but got %" PRId64 " more", f->loaded->input_count,
             f->loaded->input_count == 1 ? "" : "s", f->unnamed.count - next);
}

static const char *output_path(Arena *a, const char *folder, int index) {
    return format(a, "%s%soutput_%d.npy", folder, !*folder || ends_with(folder, "/") ? "" : "/", index);
}

/* Nothing where they are too many to take in at a glance. */
static const char *values_text(Arena *a, const Tensor *t) {
    Text text = {.arena = a};
    int64_t count = tensor_count(t) > MOST_SHOWN || is_complex(t->dtype) ? 0 : tensor_count(t);
    for (int64_t i = 0; i < count; i++) {
        text_add(&text, "%s", i ? " " : " = ");
        if (is_float(t->dtype))
            text_add(&text, "%.4g", tensor_floats(a, t)[i]);
        else
            text_add(&text, t->dtype == U64 ? "%" PRIu64 : "%" PRId64, tensor_ints(a, t)[i]);
    }
    return text_of(&text);
}

static void summarize(const Request *r, const Loaded *loaded, const Tensor *out, double seconds) {
    Context *cx = loaded->executor->model->cx;
    Arena *a = &cx->arena;
    Description d = description_in(a);
    text_add(&d.text, "%s: ran in %.1f ms\n", r->model, seconds * 1000);
    text_add(&d.json, "{\"seconds\": %.6f, \"outputs\": [", seconds);
    for (int i = 0; i < loaded->output_count; i++) {
        Dims dims;
        Type type = tensor_type_of(&out[i], &dims);
        const char *path = output_path(a, r->folder, i), *name = loaded->outputs[i].name;
        text_add(&d.text, "  %s  %s: %s%s\n", path, shown_name(a, name), type_text(a, &type), values_text(a, &out[i]));
        text_add(&d.json, "%s{\"name\": %s, \"file\": %s}", i ? ", " : "", quoted(a, name), quoted(a, path));
    }
    text_add(&d.json, "]%s", loaded->bundle ? ", " : "");
    if (loaded->bundle) summarize_bundle(&d, loaded->bundle);
    text_add(&d.json, "}");
    api_set_result(r->owner, cx, text_of(&d.text), text_of(&d.json));
}

static void run_files(Context *cx, void *state) {
    const Request *r = state;
    const Job *job = load_to_run(cx, r->model, &r->owner->options);
    if (failed(cx)) return;
    Loaded *loaded = job->target_state;
    Feed feed = {cx, loaded, NEW(&cx->arena, const Tensor *, loaded->input_count)};
    for (size_t i = 0; i < r->input_count; i++) feed_argument(&feed, r->inputs[i]);
    feed_in_order(&feed);
    double start = now();
    const Tensor *out = run_loaded(loaded, feed.in, &loaded->results[0]);
    double seconds = now() - start;
    for (int i = 0; out && i < loaded->output_count; i++)
        write_array(sink_file(cx, output_path(&cx->arena, r->folder, i)), &out[i]);
    if (!failed(cx)) summarize(r, loaded, out, seconds);
    commit_outputs(cx);
}

nnferry_status nnferry_run_files(nnferry_context *context, const char *model, const char *const *inputs,
                                 size_t input_count, const char *folder) {
    Request request = {context, model ? model : "", inputs, input_count, folder ? folder : ""};
    return api_call_once(context, run_files, &request);
}

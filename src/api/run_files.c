/* Running a model on NumPy's files. */
#include "api/run.h"
#include "base/path.h"
#include "ir/arrays.h"
#include "os/os.h"
#include "report/summary.h"

#include <inttypes.h>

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
        names[i] = f->loaded->inputs[i].name;
        if (!same_text(names[i], name)) continue;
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
    if (longest) return argument + longest;
    return os_exists(argument) ? NULL : strchr(argument, '=');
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
    return path_in(a, folder, format(a, "output_%d.npy", index));
}

static void write_outputs(Context *cx, const Request *r, const Loaded *loaded, const Tensor *out, double seconds) {
    RunSummary run = {.model = r->model, .seconds = seconds, .bundle = loaded->bundle};
    for (int i = 0; i < loaded->output_count; i++) {
        RunOutput output = {
            .name = loaded->outputs[i].name, .path = output_path(&cx->arena, r->folder, i), .tensor = &out[i]};
        write_array(sink_file(cx, output.path), output.tensor);
        PUSH(&cx->arena, run.outputs, output);
    }
    api_set_description(r->owner, cx, summarize_run(&cx->arena, &run));
    commit_outputs(cx);
}

static void run_files(Context *cx, void *state) {
    const Request *r = state;
    const Job *job = load_to_run(cx, r->model, &r->owner->options);
    if (failed(cx)) return;
    Loaded *loaded = job->target_state;
    if (!loaded->bundle && !check_evaluator_options(cx, job->options)) return;
    Feed feed = {.cx = cx, .loaded = loaded, .in = NEW(&cx->arena, const Tensor *, loaded->input_count)};
    for (size_t i = 0; i < r->input_count; i++) feed_argument(&feed, r->inputs[i]);
    feed_in_order(&feed);
    double start = now();
    const Tensor *out = run_loaded(loaded, feed.in, &loaded->results[0]);
    if (out) write_outputs(cx, r, loaded, out, now() - start);
}

nnferry_status nnferry_run_files(nnferry_context *context, const char *model, const char *const *inputs,
                                 size_t input_count, const char *folder) {
    Request request = {.owner = context,
                       .model = model ? model : "",
                       .inputs = inputs,
                       .input_count = input_count,
                       .folder = folder ? folder : ""};
    return api_call_once(context, run_files, &request);
}

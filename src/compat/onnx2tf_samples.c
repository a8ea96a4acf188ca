/* The data of `-cind` and `-tdnp`, which comes in the converted layout and has yet to be normalized. */
#include "codec/npy.h"
#include "codec/zip_write.h"
#include "compat/onnx2tf.h"
#include "ir/arrays.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { DATA_VALUES = 4, RGB = 3 };

/* One number, or one for each index along an axis. */
typedef struct {
    VEC(double) numbers;
    int axis;
} Statistic;

typedef struct {
    Tensor tensor;
    Statistic mean, deviation;
    bool normalizes;
} Samples;

/* Reads a list that NumPy would broadcast along one axis: `0.5`, `[[[[1, 2, 3]]]]` or `[[[1]], [[2]], [[3]]]`. The
 * brackets that close after the first number tell how far that axis is from the last. */
static Statistic parse_statistic(Series *s, const char *typed, const Tensor *data) {
    Statistic result = {.axis = data->rank - 1};
    for (const char *at = typed; *at;) {
        char *end;
        double number = strtod(at, &end);
        if (end > at && isfinite(number))
            PUSH(s->arena, result.numbers, number);
        else if (!strchr("[](), \t\n", *at))
            fail(s->cx, BAD_USAGE, "'%s' is not a number or a list of numbers", typed);
        else if (strchr("])", *at) && result.numbers.count == 1)
            result.axis--;
        at = end > at ? end : at + 1;
    }
    if (result.numbers.count == 1) result.axis = 0;
    if (result.numbers.count != 1 && (result.axis < 1 || data->sizes[result.axis] != result.numbers.count))
        fail(s->cx, BAD_USAGE, "'%s' is neither one number nor one for each channel of the data", typed);
    return result;
}

static bool is_all(Statistic s, double value) {
    for (int64_t i = 0; i < s.numbers.count; i++)
        if (s.numbers.at[i] != value) return false;
    return true;
}

static void apply_statistic(float *x, const Tensor *part, Statistic s, bool divides) {
    int64_t count = tensor_count(part), run = 1;
    for (int axis = s.axis + 1; axis < part->rank; axis++) run *= part->sizes[axis];
    for (int64_t start = 0; start < count; start += run) {
        float number = (float)s.numbers.at[start / run % s.numbers.count];
        for (int64_t i = start; i < start + run; i++) x[i] = divides ? x[i] / number : x[i] - number;
    }
}

/* One sample at a time, since there may be gigabytes. */
static void write_normalized(Sink *sink, const Samples *samples) {
    const Tensor *t = &samples->tensor;
    Arena scratch = {.cx = sink->cx};
    npy_write_header(sink, F32, tensor_sizes(t));
    for (int64_t i = 0; i < (t->rank ? t->sizes[0] : 1) && !failed(sink->cx); i++) {
        ArenaMark mark = arena_mark(&scratch);
        Tensor part = t->rank ? tensor_slice(&scratch, t, 0, i, 1, 1) : *t;
        float *x = arena_buffer(&scratch, tensor_count(&part), sizeof *x);
        tensor_read(&scratch, &part, F32, x);
        apply_statistic(x, &part, samples->mean, false);
        apply_statistic(x, &part, samples->deviation, true);
        sink_write(sink, x, (size_t)tensor_count(&part) * sizeof *x);
        arena_rewind(&scratch, mark);
    }
    arena_free(&scratch);
}

static void write_samples(Sink *sink, const void *state) {
    const Samples *samples = state;
    if (samples->normalizes)
        write_normalized(sink, samples);
    else
        write_array(sink, &samples->tensor);
}

/* Samples are joined along the batch axis, or stacked along an axis before it. */
static bool fits(const Tensor *t, const Value *input) {
    int extra = t->rank - rank_of(input);
    for (int axis = 1; axis < rank_of(input) && (extra == 0 || extra == 1); axis++)
        if (size_at(input, axis) >= 0 && size_at(input, axis) != t->sizes[axis + extra]) return false;
    return extra == 0 || extra == 1;
}

static Samples channels_first(Samples samples, int channels) {
    int last = samples.tensor.rank - 1;
    int64_t perm[MAX_RANK];
    for (int i = 0; i <= last; i++) perm[i] = i == channels ? last : i - (i > channels);
    samples.tensor = tensor_permute(&samples.tensor, perm);
    for (int side = 0; side < 2; side++) {
        int *axis = side ? &samples.mean.axis : &samples.deviation.axis;
        *axis = *axis == last ? channels : *axis + (*axis >= channels);
    }
    return samples;
}

static void complain_of_shape(Series *s, const Tensor *t, const Value *input, bool moved) {
    Dims given, wanted = dims_of(input);
    Type type = tensor_type_of(t, &given);
    for (int i = 1; moved && i < wanted.rank; i++) wanted.at[i] = dim_at(input, i + 1 < wanted.rank ? i + 1 : 1);
    Type port = tensor_type(dtype_of(input), wanted.rank, wanted.at);
    fail(s->cx, BAD_USAGE, "the data is %s, but the converted input is %s; samples go along the first axis",
         type_text(s->arena, &type), type_text(s->arena, &port));
}

/* Data that fits one layout only has that one. Otherwise `converted` decides. */
static Samples to_source_layout(Series *s, Samples samples, const Value *input, bool moved, bool converted) {
    int extra = samples.tensor.rank - rank_of(input);
    bool as_it_is = rank_of(input) == UNKNOWN_RANK || fits(&samples.tensor, input);
    if (moved && (extra == 0 || extra == 1)) {
        Samples turned = channels_first(samples, extra + 1);
        if (fits(&turned.tensor, input) && (converted || !as_it_is)) return turned;
    }
    if (!as_it_is) complain_of_shape(s, &samples.tensor, input, moved);
    return samples;
}

/* `data` is a file, a mean and a deviation. */
static Samples read_samples(Series *s, const char *const *data, DType dtype) {
    Arrays arrays = read_arrays(s->cx, data[0]);
    if (arrays.count != 1) fail(s->cx, BAD_USAGE, "'%s' holds %d arrays, not one", data[0], (int)arrays.count);
    if (failed(s->cx)) return (Samples){0};
    Samples samples = {.tensor = arrays.at[0].tensor};
    samples.mean = parse_statistic(s, data[1], &samples.tensor);
    samples.deviation = parse_statistic(s, data[2], &samples.tensor);
    for (int64_t i = 0; i < samples.deviation.numbers.count; i++)
        if (samples.deviation.numbers.at[i] == 0) fail(s->cx, BAD_USAGE, "a standard deviation is 0");
    bool changes = !is_all(samples.mean, 0) || !is_all(samples.deviation, 1);
    if (changes && !is_float(dtype)) fail(s->cx, BAD_USAGE, "only a float input can have a mean and a deviation");
    if (is_complex(samples.tensor.dtype)) fail(s->cx, BAD_USAGE, "the data is complex");
    samples.normalizes = changes || (dtype == F32 && samples.tensor.dtype != F32);
    return samples;
}

static void add_samples(const Flags *f, ZipWriter *zip, const Model *m, int input, const char *const *data, bool last) {
    Series *s = f->series;
    const char *name = m->inputs[input].name;
    if (failed(s->cx)) return;
    Samples samples = read_samples(s, data, dtype_of(m->graph->in[input]));
    if (!failed(s->cx))
        samples = to_source_layout(s, samples, m->graph->in[input], has_string(s->options.channels_last, name), last);
    if (!failed(s->cx)) zip_add(zip, format(s->arena, "%s.npy", name), write_samples, &samples);
    blame(s->cx, "'%s' for the input '%s'", data[0], name);
}

/* The file, mean and deviation of the last -cind that names the input; else null. */
static const char *const *data_for(Strings given, const char *name) {
    for (int64_t i = given.count - DATA_VALUES; i >= 0; i -= DATA_VALUES)
        if (same_text(given.at[i], name)) return given.at + i + 1;
    return NULL;
}

static void check_names(const Flags *f, const Model *m) {
    Series *s = f->series;
    Strings given = flag_values(f, "-cind"), names = {0};
    for (int i = 0; i < m->graph->in_count; i++) PUSH(s->arena, names, m->inputs[i].name);
    for (int64_t i = 0; i < given.count; i += DATA_VALUES)
        if (!has_string(names, given.at[i]))
            fail(s->cx, BAD_USAGE, "-cind: the model has no input '%s'; the nearest are %s", given.at[i],
                 nearest_names(s->arena, given.at[i], names.at, names.count));
    for (int i = 0; i < m->graph->in_count && flag_on(f, "-oiqt"); i++)
        if (m->inputs[i].role == PORT_PLAIN && !m->inputs[i].initial && !data_for(given, names.at[i]))
            fail(s->cx, BAD_USAGE,
                 "-oiqt needs calibration data for each input: -cind %s FILE.npy MEAN STD. For a folder of pictures, "
                 "run `nnferry convert %s -o OUT.tflite --quantize int8 --calibrate FOLDER --image %s=MEAN/STD`",
                 names.at[i], s->model, names.at[i]);
}

const char *gather_samples(const Flags *f, const Model *m) {
    Series *s = f->series;
    Strings given = flag_values(f, "-cind");
    const char *images[] = {flag_text(f, "-tdnp"), "0", "1"};
    check_names(f, m);
    if (failed(s->cx) || (!given.count && !images[0])) return NULL;
    const char *path = scratch_path(s, "samples.npz");
    ZipWriter zip = {.sink = sink_file(s->cx, path)};
    for (int i = 0; i < m->graph->in_count; i++) {
        const Value *v = m->graph->in[i];
        const char *const *data = data_for(given, m->inputs[i].name);
        if (data)
            add_samples(f, &zip, m, i, data, flag_on(f, "-oiqt"));
        else if (images[0] && rank_of(v) == 4 && (size_at(v, 1) == RGB || size_at(v, 3) == RGB))
            add_samples(f, &zip, m, i, images, true);
    }
    zip_finish(&zip);
    commit_outputs(s->cx);
    return path;
}

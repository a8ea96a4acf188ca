/* onnx2tf's command: which files its flags ask for, and what they are called. */
#include "compat/onnx2tf.h"

#include "base/path.h"
#include "report/describe.h"

typedef struct {
    const char *name;
    const char *flag;       /* that asks for it; null for always. What -odrqt asks for, -oiqt does too */
    DType weights, signals; /* how weights are stored, and activations */
    bool integer_ports;
} Variant;

static const Variant variants[] = {
    {.name = "float32", .weights = F32},
    {.name = "float16", .weights = F16},
    {.name = "dynamic_range_quant", .flag = "-odrqt", .weights = I8},
    {.name = "integer_quant", .flag = "-oiqt", .signals = I8},
    {.name = "full_integer_quant", .flag = "-oiqt", .signals = I8, .integer_ports = true},
    {.name = "integer_quant_with_int16_act", .flag = "-oiqt", .signals = I16},
    {.name = "full_integer_quant_with_int16_act", .flag = "-oiqt", .signals = I16, .integer_ports = true},
};

static bool is_wanted(const Flags *f, const Variant *v) {
    return !v->flag || flag_on(f, v->flag) || flag_on(f, "-oiqt");
}

/* `FOLDER/MODEL_`, which starts the name of every file. */
static const char *prefix_of(const Flags *f) {
    Arena *a = f->series->arena;
    return path_in(a, flag_text(f, "-o"), format(a, "%s_", stem_of(a, f->series->model)));
}

static const char *path_of(const Flags *f, const char *variant) {
    Series *s = f->series;
    const char *name = format(s->arena, "%s.tflite", variant);
    return flag_on(f, "-dms") ? scratch_path(s, name) : format(s->arena, "%s%s", prefix_of(f), name);
}

static void choose_operators(const Flags *f) {
    static const char *const names[] = {"Abs",           "Acos", "Asin",      "Atan",    "Erf",
                                        "GatherND",      "GeLU", "HardSwish", "Inverse", "LeakyReLU",
                                        "MatMulInteger", "Neg",  "Pow",       "Power",   "PReLU"};
    Series *s = f->series;
    Strings typed = flag_values(f, "-rtpo");
    for (int64_t i = 0; i < typed.count; i++) {
        int k = 0;
        while (k < COUNT_OF(names) && !same_in_any_case(names[k], typed.at[i])) k++;
        if (k == COUNT_OF(names))
            fail(s->cx, BAD_USAGE, "-rtpo does not take '%s'; the nearest are %s", typed.at[i],
                 nearest_names(s->arena, typed.at[i], names, COUNT_OF(names)));
        PUSH(s->arena, s->options.avoided.ops, !same_in_any_case(typed.at[i], "Power") ? typed.at[i] : "Pow");
    }
    s->options.avoided.grouped_convolutions = flag_on(f, "-dgc");
    s->options.avoided.batched_products = flag_on(f, "-ebu");
    s->options.avoided.loops = flag_on(f, "-eru");
}

static void check_evaluation(const Flags *f) {
    for (const Variant *v = variants; v < variants + COUNT_OF(variants) && checks_accuracy(f); v++) {
        if (!flag_is(f, "-ett", v->name)) continue;
        if (!is_wanted(f, v))
            fail(f->series->cx, BAD_USAGE, "-ett %s needs %s, which writes that file", v->name, v->flag);
        if (v->integer_ports && flag_is(f, "-ecm", "raw"))
            fail(f->series->cx, BAD_USAGE, "-ecm raw cannot be honoured: it would compare integers with real numbers");
    }
}

static DType port_dtype(const Flags *f, const char *brief, const Variant *v) {
    if (flag_is(f, brief, "float32")) return F32;
    if (v->signals == I16) return I16;
    return flag_is(f, brief, "uint8") ? U8 : I8;
}

static Options options_for(const Flags *f, const Variant *v, const char *samples) {
    Options o = f->series->options;
    o.device = flag_on(f, "-ofgd") ? "gpu" : NULL;
    o.checks_gpu = flag_on(f, "-cgdc");
    o.weights = v->weights;
    o.quantize = v->signals;
    o.per_tensor = v->flag && flag_is(f, "-qt", "per-tensor");
    if (v->signals) o.calibrate = samples;
    if (v->signals && flag_text(f, "-acc")) set_option(f->series->cx, &o, "accuracy", flag_text(f, "-acc"));
    if (v->integer_ports) {
        o.quantized_inputs = port_dtype(f, "-iqd", v);
        o.quantized_outputs = port_dtype(f, "-oqd", v);
    }
    return o;
}

static Sink *report_file(const Flags *f, const char *name) {
    return sink_file(f->series->cx, format(f->series->arena, "%s%s_report.json", prefix_of(f), name));
}

/* The reports are of the float32 file. Coverage is written on a refusal too. */
static nnferry_status convert_with_reports(const Flags *f) {
    Series *s = f->series;
    Options options = options_for(f, variants, NULL);
    s->worker->keeps_conversions = true;
    nnferry_status status = series_try(s, &options, path_of(f, variants->name));
    s->worker->keeps_conversions = false;
    if (!s->worker->conversions.count) return status;
    const Json *report = json_parse(s->arena, bytes_of(s->worker->conversions.at[0]));
    if (flag_on(f, "-roc")) write_coverage(report_file(f, "op_coverage"), report);
    if (!status && !flag_on(f, "-dms")) write_correspondence(report_file(f, "tensor_correspondence"), report);
    commit_outputs(s->cx);
    return status;
}

/* A calibrated file that is refused does not keep the others from being written, and the first such refusal is the
 * command's error. Few delegates take int16 activations, and nobody asks for those files alone, so their refusal is
 * only a note. */
static void convert_all(const Flags *f, const char *samples) {
    Series *s = f->series;
    nnferry_status status = convert_with_reports(f);
    const char *refusal = NULL;
    for (const Variant *v = variants + 1; v < variants + COUNT_OF(variants) && !status && !failed(s->cx); v++) {
        if (!is_wanted(f, v)) continue;
        Options options = options_for(f, v, samples);
        const char *path = path_of(f, v->name);
        status = series_try(s, &options, path);
        if (status != NNFERRY_UNSUPPORTED || !v->signals) continue;
        const char *message = format(s->arena, "%s was not written: %s", path, nnferry_error(s->worker));
        if (refusal || (v->signals == I16 && !flag_is(f, "-ett", v->name)))
            series_note(s, message);
        else
            refusal = message;
        status = NNFERRY_OK;
    }
    series_fail(s, status, nnferry_error(s->worker));
    if (refusal) series_fail(s, NNFERRY_UNSUPPORTED, refusal);
}

/* `options` are those that verification has to know, with the sizes of the test inputs. */
static const char *accuracy_request(const Flags *f, const char *samples) {
    Series *s = f->series;
    Options o = s->options;
    Strings hints = flag_values(f, "-sh");
    o.input_shapes = copy_strings(s->arena, o.input_shapes);
    for (int64_t i = 0; i < hints.count; i++) PUSH(s->arena, o.input_shapes, hints.at[i]);
    if (hints.count) series_read(s, o);
    rename_option(s, "--input-shape", "-sh");

    JsonWriter json = json_writer(s->arena);
    json_open_object(&json, NULL);
    json_put_text(&json, "source", s->model);
    json_put_text(&json, "converted", path_of(f, flag_text(f, "-ett")));
    json_put_text(&json, "prefix", prefix_of(f));
    put_unless_empty(&json, "samples", samples);
    json_open_object(&json, "options");
    put_strings(&json, "input_shape", o.input_shapes);
    put_strings(&json, "cut_inputs", o.cut_inputs);
    put_strings(&json, "cut_outputs", o.cut_outputs);
    put_strings(&json, "channels_last", o.channels_last);
    json_close(&json);
    put_flags(&json, "flags", f);
    return json_finish(&json);
}

static const char *convert(const Flags *f) {
    Series *s = f->series;
    s->model = flag_text(f, flag_text(f, "-it") ? "-it" : "-i");
    if (flag_text(f, "-it") && flag_text(f, "-i")) fail(s->cx, BAD_USAGE, "-i and -it both name a model; give one");
    if (!s->model) fail(s->cx, BAD_USAGE, "onnx2tf needs a model: -i MODEL.onnx");
    choose_operators(f);
    check_evaluation(f);
    const Model *m = arrange_ports(f);
    const char *samples = m ? gather_samples(f, m) : NULL;
    const char *request = !failed(s->cx) && checks_accuracy(f) ? accuracy_request(f, samples) : "null";
    if (!failed(s->cx)) convert_all(f, samples);
    return request;
}

static void run(Series *s, const char *const *words) {
    Flags f = parse_flags(s, words);
    if (flag_on(&f, "-h") || flag_on(&f, "-V")) {
        const char *version = format(s->arena, "nnferry %s\n", nnferry_version());
        api_set_result(s->owner, s->cx, flag_on(&f, "-h") ? flags_help(s->arena) : version, "null");
        return;
    }
    const char *request = convert(&f);
    bool shows = !s->silent && !flag_is(&f, "-v", "warn") && !flag_on(&f, "-dms");
    api_set_result(s->owner, s->cx, shows ? text_of(&s->summary) : "", request);
}

nnferry_status nnferry_onnx2tf(nnferry_context *context, const char *const *words) {
    return run_series(context, run, words);
}

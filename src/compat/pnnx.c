/* pnnx's command line: its keys, their defaults, and the two conversions. */
#include "compat/pnnx.h"

#include "base/path.h"
#include "report/describe.h"

static const struct {
    const char *name;
    const char *preset; /* for a file, what follows the model's name */
    const char *about;
} keys[KEY_COUNT] = {
    [PNNX_PARAM] = {.name = "pnnxparam", .preset = ".pnnx.param", .about = "the PNNX graph"},
    [PNNX_BIN] = {.name = "pnnxbin", .preset = ".pnnx.bin", .about = "its weights"},
    [PNNX_PY] = {.name = "pnnxpy", .preset = "_pnnx.py", .about = "the model as PyTorch source"},
    [NCNN_PARAM] = {.name = "ncnnparam", .preset = ".ncnn.param", .about = "the ncnn graph"},
    [NCNN_BIN] = {.name = "ncnnbin", .preset = ".ncnn.bin", .about = "its weights"},
    [NCNN_PY] = {.name = "ncnnpy", .preset = "_ncnn.py", .about = "a script that runs them"},
    [FP16] = {.name = "fp16", .preset = "1", .about = "0 keeps ncnn's weights in float32"},
    [OPTLEVEL] = {.name = "optlevel",
                  .preset = "2",
                  .about = "0 only translates, 1 adds exact clean-up, 2 adds fusions"},
    [INPUT_SHAPE] = {.name = "inputshape", .about = "fixes the inputs' sizes: [1,3,224,224]f32,[1,77]i64"},
    [INPUT_SHAPE2] = {.name = "inputshape2", .about = "other sizes; those that differ stay dynamic"},
    [INPUT] = {.name = "input", .about = "in0.npy,in1.npy in place of inputshape"},
    [INPUT2] = {.name = "input2", .about = "the same for inputshape2"},
    [DEVICE] = {.name = "device", .about = "nothing is run to convert a model"},
    [PNNX_ONNX] = {.name = "pnnxonnx",
                   .about =
                       "no runtime executes that file, so it is not written; `nnferry convert` writes ONNX that runs"},
    [CUSTOM_OP] = {.name = "customop", .about = "nnferry loads no Torch extension; decompose the op before exporting"},
    [MODULE_OP] = {.name = "moduleop",
                   .about = "every module is translated, since the stock ncnn could not run one that is kept whole"},
};

static const char *stance_on(int key) {
    if (key >= CUSTOM_OP) return "an error: ";
    return key >= DEVICE ? "no effect: " : "";
}

static const char *help(Arena *a) {
    Text text = {.arena = a};
    text_add(&text, "usage: nnferry pnnx MODEL [key=value...]\nMODEL is a TorchScript, a .pt2 or an ONNX file.\n\n");
    for (int key = 0; key < KEY_COUNT; key++) {
        const char *preset = keys[key].preset ? keys[key].preset : "";
        text_add(&text, "  %-30s%s%s\n", format(a, "%s=%s%s", keys[key].name, key < FP16 ? "MODEL" : "", preset),
                 stance_on(key), keys[key].about);
    }
    return text_of(&text);
}

const char *key_name(Key key) { return keys[key].name; }

static void take_key(Series *s, const char *word, const char **values) {
    const char *names[KEY_COUNT], *equals = strchr(word, '=');
    const char *typed = equals ? format(s->arena, "%.*s", (int)(equals - word), word) : word;
    for (int key = 0; key < KEY_COUNT; key++) {
        names[key] = keys[key].name;
        if (!same_text(names[key], typed) || !equals) continue;
        values[key] = equals[1] ? equals + 1 : NULL;
        return;
    }
    if (!equals) fail(s->cx, BAD_USAGE, "'%s' is not key=value; `nnferry pnnx --help` lists the keys", word);
    fail(s->cx, BAD_USAGE, "pnnx has no key '%s'; the nearest are %s", typed,
         nearest_names(s->arena, typed, names, KEY_COUNT));
}

/* A shell splits `inputshape=[1, 3, 224, 224]` at its blanks, so a word continues a list that is still open. */
static bool continues(const char *word, const char *next) {
    return next && !strchr(next, '=') &&
           (ends_with(word, ",") || (strchr(word, '[') && !strchr(strrchr(word, '['), ']')));
}

static void take_keys(Series *s, const char *const *words, const char **values, bool *typed) {
    for (; *words; words++) {
        const char *word = *words;
        while (continues(word, words[1])) word = format(s->arena, "%s %s", word, *++words);
        take_key(s, word, values);
    }
    char *stem = arena_text(s->arena, bytes_of(stem_of(s->arena, s->model)));
    for (char *at = stem; (at = strchr(at, '-'));) *at = '_';
    const char *base = path_in(s->arena, folder_part(s->arena, s->model), stem);
    for (int key = 0; key < KEY_COUNT; key++) {
        typed[key] = values[key] != NULL;
        if (!typed[key]) values[key] = key < FP16 ? format(s->arena, "%s%s", base, keys[key].preset) : keys[key].preset;
    }
}

/* The value's place among `choices`, which end with null. */
static int choice_of(Series *s, const char **values, Key key, const char *wanted, const char *const *choices) {
    for (int i = 0; choices[i]; i++)
        if (same_in_any_case(values[key], choices[i])) return i;
    fail(s->cx, BAD_USAGE, "%s takes %s, not '%s'", keys[key].name, wanted, values[key]);
    return 0;
}

static void check_keys(Series *s, const char **values) {
    for (int key = 0; key < FP16; key++)
        for (int other = 0; other < key; other++)
            if (same_text(values[key], values[other]))
                fail(s->cx, BAD_USAGE, "%s and %s are both '%s'", keys[other].name, keys[key].name, values[key]);
    for (int key = CUSTOM_OP; key < KEY_COUNT; key++)
        if (values[key]) fail(s->cx, BAD_USAGE, "%s cannot be honoured: %s", keys[key].name, keys[key].about);
    for (int key = DEVICE; key < CUSTOM_OP && !failed(s->cx); key++)
        if (values[key]) series_note(s, format(s->arena, "%s has no effect: %s", keys[key].name, keys[key].about));
}

/* `files` and `typed` are for the graph, the weights and the script. Returns the error, where there is one. */
static const char *write_files(Series *s, Options options, const char *const *files, const bool *typed,
                               nnferry_status *status) {
    options.names_weights = typed[1];
    options.names_script = typed[2];
    options.weights_file = files[1];
    options.script_file = files[2];
    *status = series_try(s, &options, files[0]);
    return format(s->arena, "%s", nnferry_error(s->worker));
}

/* What one target refuses, the other may still take. */
static void convert(Series *s, const char **values, const bool *typed) {
    Options pnnx = s->options;
    pnnx.suffix = keys[PNNX_PARAM].preset;
    pnnx.level = choice_of(s, values, OPTLEVEL, "0, 1 or 2", (const char *[]){"0", "1", "2", NULL});
    bool halves = choice_of(s, values, FP16, "0 or 1", (const char *[]){"0", "1", "false", "true", NULL}) % 2;
    pnnx.input_shapes = shapes_to_fix(s, values);
    if (failed(s->cx)) return;
    Options ncnn = pnnx;
    ncnn.suffix = keys[NCNN_PARAM].preset;
    ncnn.weights = halves ? F16 : F32;

    nnferry_status first, second = NNFERRY_OK;
    const char *error = write_files(s, pnnx, values + PNNX_PARAM, typed + PNNX_PARAM, &first), *more = "";
    if (!first || first == NNFERRY_UNSUPPORTED)
        more = write_files(s, ncnn, values + NCNN_PARAM, typed + NCNN_PARAM, &second);
    if (!first && second) more = format(s->arena, "%s\n  The PNNX files were written.", more);
    series_fail(s, first ? first : second, format(s->arena, "%s%s%s", error, first && second ? "\n  " : "", more));
}

static void run(Series *s, const char *const *words) {
    const char *values[KEY_COUNT] = {0};
    for (const char *const *word = words; *word; word++) {
        if (!same_text(*word, "--help") && !same_text(*word, "-h")) continue;
        api_set_result(s->owner, s->cx, help(s->arena), "null");
        return;
    }
    s->model = words[0];
    if (!s->model || *s->model == '-') {
        fail(s->cx, BAD_USAGE, "the model comes first; usage: nnferry pnnx MODEL [key=value...]");
        return;
    }
    bool typed[KEY_COUNT];
    take_keys(s, words + 1, values, typed);
    check_keys(s, values);
    convert(s, values, typed);
    Description d = description_in(s->arena);
    d.text = s->summary;
    for (int key = 0; key < FP16; key++) json_put_text(&d.json, keys[key].name, values[key]);
    api_set_description(s->owner, s->cx, d);
}

nnferry_status nnferry_pnnx(nnferry_context *context, const char *const *words) {
    return run_series(context, run, words);
}

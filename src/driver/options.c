/* The one table of options, which the command line, Python and C all set as text. */
#include "driver/driver.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

typedef struct Row Row;
typedef void Setter(Context *cx, const Row *row, void *field, const char *value);

struct Row {
    nnferry_option about;
    Setter *set;
    size_t offset;
    int64_t min, max;
};

static void wrong_value(Context *cx, const Row *row, const char *wanted, const char *value) {
    const char *name = row->about.name;
    fail(cx, BAD_USAGE, "%s%s takes %s, not '%s'", name[1] ? "--" : "-", name, wanted, value);
}

static const char *trimmed(Context *cx, Bytes text) {
    while (text.size && isspace(text.at[0])) text.at++, text.size--;
    while (text.size && isspace(text.at[text.size - 1])) text.size--;
    return arena_text(&cx->arena, text);
}

/* The value's place among the words of `choices`, which are joined by '|'; -1 where it is none of them. */
static int choose(Context *cx, const Row *row, const char *choices, const char *value) {
    const char *word = trimmed(cx, bytes_of(value));
    int index = 0;
    for (const char *at = choices; *at; index++) {
        size_t size = strcspn(at, "|");
        if (size == strlen(word) && same_start_in_any_case(at, word, size)) return index;
        at += size + (at[size] != 0);
    }
    wrong_value(cx, row, row->about.value ? row->about.value : "true or false", value);
    return -1;
}

static void set_switch(Context *cx, const Row *row, void *field, const char *value) {
    int choice = choose(cx, row, "false|true|0|1|no|yes|off|on", value);
    if (choice >= 0) *(bool *)field = choice % 2;
}

/* Two words: the default, and the one that sets the field. */
static void set_either(Context *cx, const Row *row, void *field, const char *value) {
    int choice = choose(cx, row, row->about.value, value);
    if (choice >= 0) *(bool *)field = choice;
}

/* One of the dtypes that the row lists, under any of its usual names. */
static void set_dtype(Context *cx, const Row *row, void *field, const char *value) {
    static const struct {
        DType dtype;
        const char *name, *other;
    } dtypes[] = {{F32, "fp32", "float32"}, {F16, "fp16", "float16"}, {BF16, "bf16", "bfloat16"},
                  {I8, "int8", "i8"},       {I16, "int16", "i16"},    {U8, "uint8", "u8"}};
    const char *word = trimmed(cx, bytes_of(value));
    for (int i = 0; i < COUNT_OF(dtypes); i++) {
        bool named = same_in_any_case(word, dtypes[i].name) || same_in_any_case(word, dtypes[i].other);
        if (!named && dtype_named(bytes_of(word)) != dtypes[i].dtype) continue;
        if (choose(cx, row, row->about.value, dtypes[i].name) >= 0) *(DType *)field = dtypes[i].dtype;
        return;
    }
    wrong_value(cx, row, row->about.value, value);
}

static void set_int64(Context *cx, const Row *row, void *field, const char *value) {
    char *end;
    const char *digits = trimmed(cx, bytes_of(value));
    errno = 0;
    int64_t number = strtoll(digits, &end, 10);
    if (*digits && !*end && !errno && number >= row->min && number <= row->max)
        *(int64_t *)field = number;
    else if (row->max == INT64_MAX)
        wrong_value(cx, row, format(&cx->arena, "a whole number of at least %" PRId64, row->min), value);
    else
        wrong_value(cx, row, format(&cx->arena, "a whole number from %" PRId64 " to %" PRId64, row->min, row->max),
                    value);
}

static void set_int(Context *cx, const Row *row, void *field, const char *value) {
    int64_t number = *(int *)field;
    set_int64(cx, row, &number, value);
    *(int *)field = (int)number;
}

static void set_string(Context *cx, const Row *row, void *field, const char *value) {
    if (!*value) wrong_value(cx, row, row->about.value, value);
    if (*value) *(const char **)field = arena_text(&cx->arena, bytes_of(value));
}

static void add_string(Context *cx, const Row *row, void *field, const char *value) {
    const char *item = NULL;
    set_string(cx, row, (void *)&item, value);
    if (item) PUSH(&cx->arena, *(Strings *)field, item);
}

static void add_report(Context *cx, const Row *row, void *field, const char *value) {
    bool has_format = ends_with(value, ".json") || ends_with(value, ".html");
    has_format ? add_string(cx, row, field, value)
               : wrong_value(cx, row, "a name that ends with .json or .html", value);
}

/* Names with commas between them. A backslash keeps a comma in a name. */
static void add_names(Context *cx, const Row *row, void *field, const char *value) {
    Text name = {.arena = &cx->arena};
    for (const char *at = value;; at++) {
        if (*at && *at != ',') {
            at += at[0] == '\\' && at[1] == ',';
            text_add(&name, "%c", *at);
            continue;
        }
        const char *item = trimmed(cx, bytes_of(text_of(&name)));
        if (*item || *at || at == value)
            *item ? add_string(cx, row, field, item) : wrong_value(cx, row, row->about.value, value);
        name = (Text){.arena = &cx->arena};
        if (!*at) return;
    }
}

#define FIELD(name) offsetof(Options, name)
#define READERS "convert inspect run verify testcase"
#define WRITERS "convert verify testcase"

static const Row rows[] = {
    {{"O", "0|1|2", READERS, "0 only translates, 1 adds exact clean-up, 2 (default) adds fusions"},
     set_int,
     FIELD(level),
     0,
     2},
    {{"opset", "N", WRITERS " inspect", "the ONNX opset; by default 20, or an ONNX source's own"},
     set_int,
     FIELD(opset),
     1,
     1000},
    {{"input-shape", "NAME=1,3,224,224", READERS, "fix an input's sizes; ? leaves one free"},
     add_string,
     FIELD(input_shapes)},
    {{"fix-input", "NAME=FILE.npy", READERS, "make an input a constant"}, add_string, FIELD(fixed_inputs)},
    {{"image", "NAME=MEAN/STD", READERS, "the input takes uint8 pixels, channels last, and the model normalizes them"},
     add_string,
     FIELD(images)},
    {{"input-names", "A,B", READERS, "rename the inputs, in order"}, add_names, FIELD(input_names)},
    {{"output-names", "A,B", READERS, "rename the outputs, in order"}, add_names, FIELD(output_names)},
    {{"cut-inputs", "T,U", READERS, "start the graph at these tensors"}, add_names, FIELD(cut_inputs)},
    {{"cut-outputs", "T,U", READERS, "end the graph at these tensors"}, add_names, FIELD(cut_outputs)},
    {{"channels-last", "NAME|all", READERS, "that port's axis 1 comes last"}, add_names, FIELD(channels_last)},
    {{"state", "keep|io", READERS, "io makes inputs and outputs of what the model keeps between calls"},
     set_either,
     FIELD(state_io)},
    {{"lists", "unroll|sequence", READERS, "sequence makes a list of tensors one ONNX Sequence port"},
     set_either,
     FIELD(lists_as_sequences)},
    {{"training", NULL, READERS, "accept dropout and norms that were left in training mode"},
     set_switch,
     FIELD(training)},
    {{"program", "NAME", READERS, "which program, where an archive holds several"}, set_string, FIELD(program)},
    {{"weights", "fp32|fp16|int8", WRITERS, "how weights are stored; fp32 also accepts that wider numbers are rounded"},
     set_dtype,
     FIELD(weights)},
    {{"external-data", NULL, WRITERS, "write ONNX weights to a file of their own, even below 2 GB"},
     set_switch,
     FIELD(external_data)},
    {{"quantize", "int8|int16", WRITERS, "quantize the activations too; needs --calibrate"},
     set_dtype,
     FIELD(quantize)},
    {{"report", "FILE", "convert verify", "write a report, as .json or .html"}, add_report, FIELD(reports)},
    {{"calibrate", "FILE", WRITERS, "samples along axis 0, as .npy or .npz, in the source's layout"},
     set_string,
     FIELD(calibrate)},
    {{"keep-float", "OP|MODULE", WRITERS, "leave these ops or module paths unquantized"}, add_names, FIELD(keep_float)},
    {{"quantized-ports", "int8|uint8|int16", WRITERS, "make the ports integers too"},
     set_dtype,
     FIELD(quantized_ports)},
    {{"weight-scales", "channel|tensor", WRITERS, "int8 weights have a scale for each channel, or only one"},
     set_either,
     FIELD(per_tensor)},
    {{"device", "CPU|GPU|NPU", READERS,
      "a bundle's OpenVINO device, by default CPU; for TFLite, CPU allows forms that a GPU gets wrong"},
     set_string,
     FIELD(device)},
    {{"skip-op", "OP", "convert inspect", "keep these ops out of a bundle's parts"}, add_names, FIELD(skip_ops)},
    {{"skip-node", "NAME", "convert inspect", "keep these nodes out of a bundle's parts"},
     add_names,
     FIELD(skip_nodes)},
    {{"precision", "fp32|fp16|bf16", "convert run verify", "what a bundle's parts compute in; by default, fp32"},
     set_dtype,
     FIELD(precision)},
    {{"cache", "DIR", "run verify", "keep the compiled parts of bundles in this folder"}, set_string, FIELD(cache)},
    {{"fallback", NULL, "run verify", "run a bundle on the evaluator alone"}, set_switch, FIELD(fallback)},
    {{"threads", "N", "convert run verify testcase", "threads for the evaluator; by default, one for each core"},
     set_int,
     FIELD(threads),
     1,
     1024},
    {{"seed", "N", "convert run verify testcase", "the seed of random ops and inputs"},
     set_int64,
     FIELD(seed),
     0,
     INT64_MAX},
    {{"disable", "ID", READERS, "leave out a pass or a rule"}, add_names, FIELD(disabled)},
    {{"stop-after", "N", READERS, "make only the first N optional rewrites"},
     set_int64,
     FIELD(stop_after),
     0,
     INT64_MAX},
    {{"dump-ir", NULL, READERS, "print the graph after each pass"}, set_switch, FIELD(dump_ir)},
    {{"layout-seed", "N", WRITERS, "choose layouts at random, to test the solver"},
     set_int64,
     FIELD(layout_seed),
     0,
     INT64_MAX},
};

const nnferry_option *option_at(size_t index) { return index < COUNT_OF(rows) ? &rows[index].about : NULL; }

static const Row *find_row(Context *cx, const char *typed) {
    const char *names[COUNT_OF(rows)];
    char *name = arena_text(&cx->arena, bytes_of(typed + strspn(typed, "-")));
    for (char *at = name; (at = strchr(at, '_'));) *at = '-';
    for (int i = 0; i < COUNT_OF(rows); i++)
        if (same_text(names[i] = rows[i].about.name, name)) return &rows[i];
    fail(cx, BAD_USAGE, "there is no option '%s'; the nearest are %s", typed,
         nearest_names(&cx->arena, name, names, COUNT_OF(rows)));
    return NULL;
}

void set_option(Context *cx, Options *options, const char *name, const char *value) {
    const Row *row = find_row(cx, name);
    if (!row) return;
    if (!value) value = row->about.value ? "" : "true";
    row->set(cx, row, (char *)options + row->offset, value);
}

bool check_source_options(Context *cx, const Options *options, const Source *source) {
    if (!source->options && options->program) fail(cx, BAD_USAGE, "--program applies to a .pt2 archive only");
    if (!source->options && options->lists_as_sequences) fail(cx, BAD_USAGE, "--lists applies to a .pt2 archive only");
    return !failed(cx);
}

/* Every flag of onnx2tf 2.6, what becomes of it here, and the parser. */
#include "compat/onnx2tf.h"
#include "report/describe.h"

#include <assert.h>
#include <ctype.h>
#include <math.h>
#include <stdlib.h>

typedef enum { HONOURED, HARMLESS, REFUSED } Stance;

typedef struct {
    const char *brief, *name;
    /* Null for a switch; `N` for a whole number above 0; `X` for a number; `a|b` for a choice. `...` takes a list. */
    const char *takes;
    const char *about; /* what it does; or else why it is harmless, or refused */
    const char *preset;
} Flag;

static const Flag honoured[] = {
    {"-h", "help", NULL, "show this"},
    {"-V", "version", NULL, "show the version"},
    {"-i", "input_onnx_file_path", "FILE", "the model"},
    {"-o", "output_folder_path", "DIR", "where to write", "saved_model"},
    {"-tb", "tflite_backend", "flatbuffer_direct|tf_converter", "only the first", "flatbuffer_direct"},
    {"-osd", "output_signaturedefs", NULL, "write the signature serving_default, as is always done"},
    {"-coion", "copy_onnx_input_output_names_to_tflite", NULL, "keep the ports' names and order, as is always done"},
    {"-onwdt", "output_nms_with_dynamic_tensor", NULL, "leave NMS results unpadded, as is always done"},
    {"-dms", "disable_model_save", NULL, "convert and check, but keep no model"},
    {"-n", "non_verbose", NULL, "print errors only"},
    {"-v", "verbosity", "debug|info|warn|error", "warn leaves out the summary, and error the notes too", "debug"},

    {"-b", "batch_size", "N", "fix each input's first size, where it is dynamic"},
    {"-ois", "overwrite_input_shape", "NAME:1,3,224,224...", "fix sizes, in the source's layout"},
    {"-k", "keep_ncw_or_nchw_or_ncdhw_input_names", "NAME...", "these inputs keep their layout"},
    {"-kt", "keep_nwc_or_nhwc_or_ndhwc_input_names", "NAME...", "the same"},
    {"-kat", "keep_shape_absolutely_input_names", "NAME...", "the same"},
    {"-inimc", "input_names_to_interrupt_model_conversion", "NAME...", "start the graph at these tensors"},
    {"-onimc", "output_names_to_interrupt_model_conversion", "NAME...", "end the graph at these tensors"},

    {"-dgc", "disable_group_convolution", NULL, "make a convolution of each group"},
    {"-ebu", "enable_batchmatmul_unfold", NULL, "make a product of each matrix in a batch"},
    {"-eru", "enable_rnn_unroll", NULL, "unroll recurrent layers and loops of a fixed length"},
    {"-rtpo", "replace_to_pseudo_operators", "[OP]...", "compose these ops from others"},

    {"-odrqt", "output_dynamic_range_quantized_tflite", NULL, "also write a file with int8 weights"},
    {"-oiqt", "output_integer_quantized_tflite", NULL, "also write that, and the calibrated files; needs -cind"},
    {"-qt", "quant_type", "per-channel|per-tensor", "how many scales weights have", "per-channel"},
    {"-cind", "custom_input_op_name_np_data_path", "NAME FILE.npy [MEAN STD]...",
     "an input's calibration or test data"},
    {"-iqd", "input_quant_dtype", "int8|uint8|float32", "the inputs of the full-integer file", "int8"},
    {"-oqd", "output_quant_dtype", "int8|uint8|float32", "its outputs", "int8"},

    {"-roc", "report_op_coverage", NULL, "write the coverage report"},
    {"-coto", "check_onnx_tf_outputs_elementwise_close", NULL, "compare the outputs with ONNX Runtime's"},
    {"-cotof", "check_onnx_tf_outputs_elementwise_close_full", NULL, "compare every tensor too"},
    {"-cotoa", "check_onnx_tf_outputs_elementwise_close_atol", "X", "the absolute tolerance of those two", "1e-4"},
    {"-cotor", "check_onnx_tf_outputs_elementwise_close_rtol", "X", "their relative tolerance", "0"},
    {"-coton", "check_onnx_tf_outputs_sample_data_normalization", "norm|denorm", "denorm tests on 0 to 255", "norm"},
    {"-ewo", "eval_with_onnx", NULL, "write the accuracy report"},
    {"-ens", "eval_num_samples", "N", "its number of samples", "10"},
    {"-eat", "eval_atol", "X", "its absolute tolerance", "1e-4"},
    {"-ert", "eval_rtol", "X", "its relative tolerance", "1e-4"},
    {"-efot", "eval_fail_on_threshold", NULL, "exit with 4 where it does not pass"},
    {"-ett", "eval_target_tflite",
     "float32|float16|dynamic_range_quant|integer_quant|full_integer_quant|integer_quant_with_int16_act|"
     "full_integer_quant_with_int16_act",
     "the file that it checks", "float32"},
    {"-ecm", "eval_compare_mode", "auto|dequant|raw", "raw is for float outputs only", "auto"},
    {"-sh", "shape_hints", "NAME:1,3,224,224...", "the sizes of test inputs"},
    {"-vh", "value_hints", "NAME:VALUE...", "the one value of a test input; * names all the others"},
    {"-tdnp", "test_data_nhwc_path", "FILE.npy", "test data for the RGB inputs"},
    {0},
};

#define NO_GUESSES "layouts are solved, so there is no guess to correct"
#define NO_FLEX "no Flex or custom operator is ever written"
#define NO_ONNXSIM "onnx-simplifier is never run"
#define NO_MEMMAP "ONNX Runtime's outputs stay in memory"
#define NO_DOWNLOAD "it applies to downloaded images, and calibration takes its data from -cind"
#define ONE_FILE "a model of any size is one file"
#define PLAIN_ARGMAX "ArgMax stays exact, with int64 indices"
#define NO_TENSORFLOW "nnferry writes no TensorFlow or Keras format"
#define USE_PNNX "for PyTorch, use `nnferry convert MODEL -o X.pnnx.param`, whose X_pnnx.py also exports"

static const Flag harmless[] = {
    {"-nuo", "not_use_onnxsim", NULL, NO_ONNXSIM},
    {"-nlt", "no_large_tensor", NULL, NO_ONNXSIM},
    {"-nuonag", "not_use_opname_auto_generate", NULL, "nodes need no names"},
    {"-dsm", "disable_strict_mode", NULL, NO_GUESSES},
    {"-agj", "auto_generate_json", NULL, NO_GUESSES},
    {"-agje", "auto_generate_json_on_error", NULL, NO_GUESSES},
    {"-dsft", "disable_suppression_flextranspose", NULL, NO_FLEX},
    {"-dsfs", "disable_suppression_flexstridedslice", NULL, NO_FLEX},
    {"-fdaco", "flatbuffer_direct_allow_custom_ops", NULL, NO_FLEX},
    {"-fdcoa", "flatbuffer_direct_custom_op_allowlist", "OP,OP", NO_FLEX},
    {"-ofgd", "optimization_for_gpu_delegate", NULL, "the GPU gets the same file; -rtpo replaces single ops"},
    {"-cgdc", "check_gpu_delegate_compatibility", NULL, "that check is TensorFlow's, and changes no file"},
    {"-eatfp16", "enable_accumulation_type_float16", NULL,
     "sums stay in float32 unless the delegate is told otherwise"},
    {"-snms", "switch_nms_version", "v4|v5", "both versions select the same boxes", "v4"},
    {"-rari64", "replace_argmax_to_reducemax_and_indices_is_int64", NULL, PLAIN_ARGMAX},
    {"-rafi64", "replace_argmax_to_fused_argmax_and_indices_is_int64", NULL, PLAIN_ARGMAX},
    {"-fasr", "fused_argmax_scale_ratio", "X", PLAIN_ARGMAX, "0.5"},
    {"-me", "mvn_epsilon", "X", "MeanVarianceNormalization has the epsilon that ONNX defines", "1e-10"},
    {"-qnm", "quant_norm_mean", "LIST", NO_DOWNLOAD, "[[[[0.485, 0.456, 0.406]]]]"},
    {"-qns", "quant_norm_std", "LIST", NO_DOWNLOAD, "[[[[0.229, 0.224, 0.225]]]]"},
    {"-asms", "auto_split_max_size", "SIZE", ONE_FILE},
    {"-asmmb", "auto_split_max_size_mb", "N", ONE_FILE},
    {"-tsmb", "tflite_split_max_bytes", "N", ONE_FILE, "1073741824"},
    {"-tstb", "tflite_split_target_bytes", "N", ONE_FILE, "1060000000"},
    {"-esfot", "eval_split_fail_on_threshold", NULL, ONE_FILE},
    {"-npgts", "native_pytorch_generation_timeout_sec", "X", "no PyTorch package is made", "0"},
    {"-doem", "disable_onnxruntime_output_memmap", NULL, NO_MEMMAP},
    {"-oemd", "onnxruntime_output_memmap_dir", "DIR", NO_MEMMAP},
    {"", "onnxruntime_output_memmap", NULL, NO_MEMMAP, "true"}, /* The last two are keywords of Python's only. */
    {"", "tf_input_cache", "DICT", NO_GUESSES},
    {0},
};

static const Flag refused[] = {
    {"-it", "input_tflite_file_path", "FILE", "nnferry does not read TFLite"},
    {"-oh5", "output_h5", NULL, NO_TENSORFLOW},
    {"-okv3", "output_keras_v3", NULL, NO_TENSORFLOW},
    {"-otfv1pb", "output_tfv1_pb", NULL, NO_TENSORFLOW},
    {"-ow", "output_weights", NULL, NO_TENSORFLOW},
    {"-fdosm", "flatbuffer_direct_output_saved_model", NULL, NO_TENSORFLOW},
    {"-fdopt", "flatbuffer_direct_output_pytorch", NULL, USE_PNNX},
    {"-fdots", "flatbuffer_direct_output_torchscript", NULL, USE_PNNX},
    {"-fdodo", "flatbuffer_direct_output_dynamo_onnx", NULL, USE_PNNX},
    {"-fdoep", "flatbuffer_direct_output_exported_program", NULL, USE_PNNX},
    {"-easm", "enable_auto_split_model", NULL, ONE_FILE "; -inimc and -onimc cut it into parts"},
    {"-esm", "eval_split_models", "unsplit_tflite|onnx", ONE_FILE "; -ewo checks that"},
    {"-prf", "param_replacement_file", "FILE", "its patches address onnx2tf's own graph; " NO_GUESSES},
    {"-onwa", "output_nms_with_argmax", NULL, "it would select other boxes than the source does"},
    {"-rarf32", "replace_argmax_to_reducemax_and_indices_is_float32", NULL, PLAIN_ARGMAX},
    {"-raff32", "replace_argmax_to_fused_argmax_and_indices_is_float32", NULL, PLAIN_ARGMAX},
    {"-nodaftc", "number_of_dimensions_after_flextranspose_compression", "N", "TRANSPOSE has up to 6 axes", "6"},
    {"-nodafsc", "number_of_dimensions_after_flexstridedslice_compression", "N", "slices have up to 5 axes", "5"},
    {0},
};

static const struct {
    const Flag *flags;
    const char *heading;
} tables[] = {
    [HONOURED] = {honoured, "usage: nnferry onnx2tf -i MODEL [flags]\n"},
    [HARMLESS] = {harmless, "\nThese make no difference, and get a note:\n"},
    [REFUSED] = {refused, "\nThese are errors:\n"},
};

enum { FLAG_COUNT = COUNT_OF(honoured) + COUNT_OF(harmless) + COUNT_OF(refused) - COUNT_OF(tables) };

/* Flags are numbered through all the tables. */
static const Flag *flag_at(int index) {
    for (int t = 0;; t++)
        for (const Flag *flag = tables[t].flags; flag->name; flag++)
            if (!index--) return flag;
}

static Stance stance_at(int index) {
    index -= COUNT_OF(honoured) - 1;
    return index < 0 ? HONOURED : index < COUNT_OF(harmless) - 1 ? HARMLESS : REFUSED;
}

static int index_of(const char *brief) {
    for (int i = 0; i < FLAG_COUNT; i++)
        if (same_text(flag_at(i)->brief, brief)) return i;
    return -1;
}

static bool takes_list(const Flag *flag) { return flag->takes && ends_with(flag->takes, "..."); }
static bool takes_number(const Flag *flag) { return flag->takes && !flag->takes[1]; }

static const char *value_at(const Flags *f, int index) {
    Strings values = f->values[index];
    return values.count ? values.at[values.count - 1] : flag_at(index)->preset;
}

Strings flag_values(const Flags *f, const char *brief) {
    assert(index_of(brief) >= 0);
    return f->values[index_of(brief)];
}

const char *flag_text(const Flags *f, const char *brief) {
    assert(index_of(brief) >= 0);
    return value_at(f, index_of(brief));
}

bool flag_is(const Flags *f, const char *brief, const char *value) {
    return flag_text(f, brief) && same_text(flag_text(f, brief), value);
}

/* As in argparse, the start of a long name serves where only one has it. */
static int find_flag(Series *s, const char *typed) {
    const char *names[2 * FLAG_COUNT];
    int found = -1, candidates = 0, count = 0;
    for (int i = 0; i < FLAG_COUNT; i++) {
        const char *brief = flag_at(i)->brief, *name = format(s->arena, "--%s", flag_at(i)->name);
        if (same_text(name, typed) || (*brief && same_text(brief, typed))) return i;
        if (starts_with(typed, "--") && starts_with(name, typed)) found = i, candidates++;
        if (*brief) names[count++] = starts_with(typed, "--") ? name : brief;
    }
    if (candidates == 1) return found;
    fail(s->cx, BAD_USAGE, "onnx2tf has no flag '%s'; the nearest are %s", typed,
         nearest_names(s->arena, typed, names, count));
    return -1;
}

static bool is_valid(Arena *a, const Flag *flag, const char *value) {
    char *end;
    double number = strtod(value, &end);
    if (same_text(flag->takes, "N")) return number >= 1 && strlen(value) < 19 && !value[strspn(value, "0123456789")];
    if (same_text(flag->takes, "X")) return end > value && !*end && number >= 0 && isfinite(number);
    if (!strchr(flag->takes, '|')) return true;
    return !strchr(value, '|') && strstr(format(a, "|%s|", flag->takes), format(a, "|%s|", value));
}

/* Python hands a switch its value, and has an empty string for a path that is not given. */
static void add_value(Flags *f, int index, const char *value) {
    Series *s = f->series;
    const Flag *flag = flag_at(index);
    if (!flag->takes) {
        bool on = same_in_any_case(value, "true") || same_text(value, "1");
        if (!on && !same_in_any_case(value, "false") && !same_text(value, "0"))
            fail(s->cx, BAD_USAGE, "--%s is a switch, and does not take '%s'", flag->name, value);
        value = on ? "true" : "false";
    } else if (!is_valid(s->arena, flag, value)) {
        const char *number = *flag->takes == 'N' ? "a whole number above 0" : "a number that is not negative";
        fail(s->cx, BAD_USAGE, "%s (--%s) takes %s, not '%s'", flag->brief, flag->name,
             takes_number(flag) ? number : flag->takes, value);
    }
    if (*value) PUSH(s->arena, f->values[index], value);
}

static bool is_value(const char *word) {
    return word && (*word != '-' || !word[1] || isdigit((uint8_t)word[1]) || word[1] == '.');
}

/* Each -cind is kept as four values, so that they stay apart. */
static void complete_data(Flags *f, Strings *values, int64_t before) {
    int64_t count = values->count - before;
    if (count != 2 && count != 4)
        fail(f->series->cx, BAD_USAGE, "-cind takes NAME FILE.npy or NAME FILE.npy MEAN STD, once for each input");
    if (count != 2) return;
    PUSH(f->series->arena, *values, "0");
    PUSH(f->series->arena, *values, "1");
}

/* Takes one flag with its values, and returns the words after them. */
static const char *const *take_flag(Flags *f, const char *const *words) {
    Series *s = f->series;
    const char *word = *words++, *equals = strchr(word, '=');
    if (is_value(word)) fail(s->cx, BAD_USAGE, "unexpected '%s'; usage: nnferry onnx2tf -i MODEL [flags]", word);
    int index = find_flag(s, equals ? format(s->arena, "%.*s", (int)(equals - word), word) : word);
    if (index < 0) return words;
    const Flag *flag = flag_at(index);
    int64_t before = f->values[index].count;
    if (equals || !flag->takes)
        add_value(f, index, equals ? equals + 1 : "true");
    else if (is_value(*words))
        add_value(f, index, *words++);
    else if (*flag->takes != '[')
        fail(s->cx, BAD_USAGE, "%s needs a value: %s", word, flag->takes);
    while (takes_list(flag) && is_value(*words)) add_value(f, index, *words++);
    if (index == index_of("-cind")) complete_data(f, &f->values[index], before);
    return words;
}

static bool is_default(const Flag *flag, const char *value) {
    const char *preset = flag->preset ? flag->preset : flag->takes ? "" : "false";
    if (!value || same_text(value, preset)) return true;
    return takes_number(flag) && flag->preset && strtod(value, NULL) == strtod(preset, NULL);
}

static void take_stance(const Flags *f, Stance stance) {
    Series *s = f->series;
    for (int i = 0; i < FLAG_COUNT && !failed(s->cx); i++) {
        const Flag *flag = flag_at(i);
        if (stance_at(i) != stance || is_default(flag, value_at(f, i))) continue;
        const char *name = *flag->brief ? format(s->arena, "%s (--%s)", flag->brief, flag->name) : flag->name;
        if (stance == REFUSED) fail(s->cx, BAD_USAGE, "%s cannot be honoured: %s", name, flag->about);
        if (stance == HARMLESS) series_note(s, format(s->arena, "%s has no effect: %s", name, flag->about));
    }
}

Flags parse_flags(Series *s, const char *const *words) {
    Flags f = {s, NEW(s->arena, Strings, FLAG_COUNT)};
    while (*words && !failed(s->cx)) words = take_flag(&f, words);
    s->silent = flag_on(&f, "-n") || flag_is(&f, "-v", "error");
    if (flag_is(&f, "-tb", "tf_converter"))
        fail(s->cx, BAD_USAGE, "-tb tf_converter cannot be honoured: nnferry has no TensorFlow; use flatbuffer_direct");
    take_stance(&f, REFUSED);
    take_stance(&f, HARMLESS);
    return f;
}

const char *flags_help(Arena *a) {
    Text help = {.arena = a};
    for (int t = 0; t < COUNT_OF(tables); t++) {
        text_add(&help, "%s", tables[t].heading);
        for (const Flag *flag = tables[t].flags; flag->name && *flag->brief; flag++) {
            text_add(&help, "  %s, --%s%s%s\n      %s", flag->brief, flag->name, flag->takes ? " " : "",
                     flag->takes ? flag->takes : "", flag->about);
            text_add(&help, "%s\n", flag->preset ? format(a, " (default: %s)", flag->preset) : "");
        }
    }
    return text_of(&help);
}

void add_flags_json(Text *json, const Flags *f) {
    for (int i = 0; stance_at(i) == HONOURED; i++) {
        const Flag *flag = flag_at(i);
        const char *value = value_at(f, i);
        text_add(json, "%s\"%s\": ", i ? ", " : "{", flag->name);
        if (takes_list(flag))
            add_strings_json(json, f->values[i]);
        else if (!flag->takes || !value)
            text_add(json, "%s", value ? value : "false");
        else
            text_add_quoted(json, bytes_of(value));
    }
    text_add(json, "}");
}

/* The commands that are one call of the library. */
#include "cli/cli.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int print_result(const Arguments *a, nnferry_status status) {
    clear_progress();
    if (!status) {
        if (a->json)
            puts(nnferry_json(a->context));
        else
            fputs(nnferry_text(a->context), stdout);
    }
    return report_status(a, status);
}

static bool is_folder(const char *path) {
    OsStatus status;
    return !os_path_status(path, &status) && status.kind == OS_FOLDER;
}

static bool calibrates_on_folder(const Arguments *a) {
    for (int i = a->options.count - 2; i >= 0; i -= 2)
        if (!strcmp(a->options.at[i], "calibrate")) return is_folder(a->options.at[i + 1]);
    return false;
}

static bool reads_folder(const Arguments *a) {
    return !strncmp(a->files.at[0], "hf://", strlen("hf://")) || is_folder(a->files.at[0]);
}

/* Has Python write what the option names, to a file that the caller closes. */
static int prepare(const Arguments *a, const char *option, const char *output, OsScratch *file) {
    int error = os_open_scratch(file);
    if (error) return complain(NNFERRY_BAD_INPUT, "cannot make a temporary file: %s", strerror(error));
    int status = prepare_in_python(a, option, output, file->path);
    return status ? status : report_status(a, nnferry_set(a->context, option, file->path));
}

static int closing(OsScratch *file, int status) {
    os_close_scratch(file);
    return status;
}

int inspect_command(const Arguments *a) {
    OsScratch graphs = {0};
    int status = reads_folder(a) ? prepare(a, "graphs", "", &graphs) : 0;
    return closing(&graphs, status ? status : print_result(a, nnferry_inspect(a->context, a->files.at[0])));
}

int ops_command(const Arguments *a) { return print_result(a, nnferry_ops(a->context)); }

/* A folder is exported for each output, since each runtime has its own form of the cache. */
static int convert_to(const Arguments *a, const char *output) {
    OsScratch graphs = {0};
    int exported = reads_folder(a) ? prepare(a, "graphs", output, &graphs) : 0;
    if (exported) return closing(&graphs, exported);
    nnferry_status status = closing(&graphs, nnferry_convert(a->context, a->files.at[0], output));
    if (status || a->json) return print_result(a, status);
    clear_progress();
    if (!a->quiet) (void)fputs(nnferry_text(a->context), stderr);
    return 0;
}

/* The first option that means nothing without `--verify`, or null. */
static const char *verifying_option(const Arguments *a) {
    for (int i = 0; i < a->options.count; i += 2)
        for (const char *const *name = (const char *const[]){"input", "reference", "samples", "tolerance", NULL}; *name;
             name++)
            if (!strcmp(a->options.at[i], *name)) return *name;
    return NULL;
}

/* Verification comes last, because it adds to the reports that each conversion writes anew. */
static int convert_all(const Arguments *a) {
    int first_failure = 0, *statuses = calloc((size_t)a->outputs.count, sizeof *statuses);
    if (!statuses) return complain(NNFERRY_BAD_INPUT, "out of memory");
    for (int i = 0; i < a->outputs.count; i++) statuses[i] = convert_to(a, a->outputs.at[i]);
    for (int i = 0; i < a->outputs.count; i++) {
        if (a->verify && !statuses[i]) statuses[i] = verify_converted(a, a->outputs.at[i]);
        if (!first_failure) first_failure = statuses[i];
    }
    free(statuses);
    return first_failure;
}

int convert_command(const Arguments *a) {
    if (!a->outputs.count) return complain(NNFERRY_BAD_USAGE, "convert needs an output, such as -o model.onnx");
    if (!a->verify && verifying_option(a))
        return complain(NNFERRY_BAD_USAGE, "convert takes --%s only with --verify", verifying_option(a));
    nnferry_status checked = nnferry_check_options(a->context, a->outputs.at, (size_t)a->outputs.count);
    if (checked) return report_status(a, checked);
    OsScratch pixels = {0};
    int status = calibrates_on_folder(a) ? prepare(a, "calibrate", "", &pixels) : 0;
    return closing(&pixels, status ? status : convert_all(a));
}

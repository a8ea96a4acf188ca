/* The commands that are one call of the library. */
#include "cli/cli.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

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

int inspect_command(const Arguments *a) { return print_result(a, nnferry_inspect(a->context, a->files.at[0])); }

int ops_command(const Arguments *a) { return print_result(a, nnferry_ops(a->context)); }

static int convert_to(const Arguments *a, const char *output) {
    nnferry_status status = nnferry_convert(a->context, a->files.at[0], output);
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

static bool calibrates_on_folder(const Arguments *a) {
    struct stat status;
    for (int i = a->options.count - 2; i >= 0; i -= 2)
        if (!strcmp(a->options.at[i], "calibrate"))
            return !stat(a->options.at[i + 1], &status) && S_ISDIR(status.st_mode);
    return false;
}

/* The pixels go through a file that has no name, so nothing is left of them however the command ends. */
static int convert_on_pictures(const Arguments *a) {
    FILE *samples = tmpfile();
    if (!samples) return complain(NNFERRY_BAD_INPUT, "cannot make a temporary file: %s", strerror(errno));
    char path[32];
    (void)snprintf(path, sizeof path, "/dev/fd/%d", fileno(samples));
    int status = decode_pictures(a, path);
    if (!status) status = report_status(a, nnferry_set(a->context, "calibrate", path));
    if (!status) status = convert_all(a);
    (void)fclose(samples);
    return status;
}

int convert_command(const Arguments *a) {
    if (!a->outputs.count) return complain(NNFERRY_BAD_USAGE, "convert needs an output, such as -o model.onnx");
    if (!a->verify && verifying_option(a))
        return complain(NNFERRY_BAD_USAGE, "convert takes --%s only with --verify", verifying_option(a));
    nnferry_status checked = nnferry_check_options(a->context, a->outputs.at, (size_t)a->outputs.count);
    if (checked) return report_status(a, checked);
    return calibrates_on_folder(a) ? convert_on_pictures(a) : convert_all(a);
}

/* The commands that are one call of the library. */
#include "cli/cli.h"

#include <stdio.h>

static int print_result(const Arguments *a, nnferry_status status) {
    clear_progress();
    if (!status) a->json ? (void)puts(nnferry_json(a->context)) : (void)fputs(nnferry_text(a->context), stdout);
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

int convert_command(const Arguments *a) {
    int first_failure = 0;
    if (!a->outputs.count) return complain(NNFERRY_BAD_USAGE, "convert needs an output, such as -o model.onnx");
    for (int i = 0; i < a->outputs.count; i++) {
        int status = convert_to(a, a->outputs.at[i]);
        if (!first_failure) first_failure = status;
    }
    return first_failure;
}

#include "cli/cli.h"

#include <stdio.h>

int run_command(const Arguments *a) {
    if (a->outputs.count != 1) return complain(NNFERRY_BAD_USAGE, "run needs one folder for its outputs: -o DIR");
    nnferry_status status =
        nnferry_run_files(a->context, a->files.at[0], a->inputs.at, (size_t)a->inputs.count, a->outputs.at[0]);
    clear_progress();
    if (!status && !a->quiet) (void)fputs(nnferry_text(a->context), stderr);
    return report_status(a, status);
}

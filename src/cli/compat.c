/* `nnferry pnnx` and `nnferry onnx2tf`. The library parses their words, so that Python's functions share the parsers.
 */
#include "cli/cli.h"

#include <stdio.h>
#include <string.h>

typedef nnferry_status CommandLine(nnferry_context *context, const char *const *words);

static bool only_asks(char **words) {
    for (; *words; words++)
        if (!strcmp(*words, "-h") || !strcmp(*words, "--help") || !strcmp(*words, "-V") || !strcmp(*words, "--version"))
            return true;
    return false;
}

/* `checker` is the Python module that takes a JSON result, or null. */
static int run_words(CommandLine *command, char **words, const char *checker) {
    Arguments a = {nnferry_create()};
    if (!a.context) return complain(NNFERRY_BAD_INPUT, "out of memory");
    listen_on_terminal(&a);
    nnferry_status result = command(a.context, (const char *const *)words);
    clear_progress();
    (void)fputs(nnferry_text(a.context), only_asks(words) ? stdout : stderr);
    int status = report_status(&a, result);
    if (!status && checker && strcmp(nnferry_json(a.context), "null") != 0)
        status = run_python(checker, (const char *const[]){nnferry_json(a.context), NULL});
    nnferry_destroy(a.context);
    return status;
}

int pnnx_command(char **words) { return run_words(nnferry_pnnx, words, NULL); }

int onnx2tf_command(char **words) { return run_words(nnferry_onnx2tf, words, "onnx2tf"); }

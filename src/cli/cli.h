/* What the commands share. Of the library, they use only the public API and the system calls. */
#pragma once

#include "nnferry.h"
#include "os/command.h"

#include <stdbool.h>

typedef struct {
    const char **at;
    int count;
} Words;

/* A parsed command line. The library's options are already set on `context`. */
typedef struct {
    nnferry_context *context;
    Words files;   /* positional arguments */
    Words outputs; /* each `-o` */
    Words inputs;  /* each `-i` */
    Words options; /* every option's full name, each followed by its value */
    bool json, quiet, verify;
} Arguments;

/* Prints "nnferry: MESSAGE" to stderr, without control characters, and returns `status`. */
int complain(int status, const char *pattern, ...) __attribute__((format(printf, 2, 3)));
/* The same with the context's error, unless `status` is NNFERRY_OK. */
int report_status(const Arguments *a, nnferry_status status);

/* Prints the library's notes and, on a terminal, the progress of long work. */
void listen_on_terminal(const Arguments *a);
/* Call it before printing anything else. */
void clear_progress(void);

/* Calls `main(words)` of the Python module `nnferry.MODULE`, and returns the exit status. The words end with null. */
int run_python(const char *module, const char *const *words);
/* Verifies an output that this command line has just written. */
int verify_converted(const Arguments *a, const char *output);

/* Writes the file at `path` for the library's option: for `calibrate` the pictures of its folder, as an `.npz`, and for
 * `graphs` those of a Hugging Face folder, in the form that the output needs. The output may be empty. */
int prepare_in_python(const Arguments *a, const char *option, const char *output, const char *path);

/* Each command returns the exit status. */
int convert_command(const Arguments *a);
int inspect_command(const Arguments *a);
int ops_command(const Arguments *a);
int run_command(const Arguments *a);
int testcase_command(const Arguments *a);
int verify_command(const Arguments *a);
/* These take the words after their name as they were typed. */
int onnx2tf_command(char **words);
int pnnx_command(char **words);

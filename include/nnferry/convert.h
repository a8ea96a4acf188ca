/* Contexts, options and conversion. Include `nnferry.h`. */
#ifndef NNFERRY_CONVERT_H
#define NNFERRY_CONVERT_H

#include <stddef.h>
#include <stdint.h>

#if defined(_WIN32) && defined(NNFERRY_BUILDING)
#define NNFERRY_API __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define NNFERRY_API __attribute__((visibility("default")))
#else
#define NNFERRY_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* These are also the command's exit statuses, except that it exits with 1 on an internal error. */
typedef enum nnferry_status {
    NNFERRY_OK = 0,
    NNFERRY_BAD_INPUT = 1,     /* the input is unreadable or malformed, a write failed, or memory ran out */
    NNFERRY_BAD_USAGE = 2,     /* an option or an argument is wrong */
    NNFERRY_UNSUPPORTED = 3,   /* the model is valid, but the target cannot express it */
    NNFERRY_MISMATCH = 4,      /* verification failed */
    NNFERRY_NO_RUNTIME = 5,    /* a runtime that the call needs is not installed */
    NNFERRY_INTERNAL_ERROR = 6 /* a fault in nnferry itself, and not in the model or the options */
} nnferry_status;

/* Holds options, a listener, and the error and result of the last call. */
typedef struct nnferry_context nnferry_context;
/* A model in memory. It maps its files, which must not change while it is open. */
typedef struct nnferry_model nnferry_model;

NNFERRY_API const char *nnferry_version(void);

/* Null when memory is exhausted. */
NNFERRY_API nnferry_context *nnferry_create(void);
/* Close its models first. Accepts null. */
NNFERRY_API void nnferry_destroy(nnferry_context *context);
/* Accepts null. */
NNFERRY_API void nnferry_close(nnferry_model *model);

/* Stops the call that is running on this context, which then fails and writes nothing. Any thread may call it, and so
 * may a signal handler. Later calls fail too, so destroy the context afterwards. */
NNFERRY_API void nnferry_interrupt(nnferry_context *context);

/* Why the last call on this context, or on one of its models, failed; "" if it did not. Valid until the next call. */
NNFERRY_API const char *nnferry_error(const nnferry_context *context);

/* Sets an option by its name on the command line: `nnferry_set(context, "opset", "18")`. Leading dashes are optional,
 * and `_` serves for `-`. A switch takes null, "true" or "false". An option that may be repeated adds up. */
NNFERRY_API nnferry_status nnferry_set(nnferry_context *context, const char *option, const char *value);
/* Fails with NNFERRY_BAD_USAGE where an option is set that none of these outputs uses, such as `opset` without an ONNX
 * output. Without this call, `nnferry_convert` gives a note about an option that its output does not use. */
NNFERRY_API nnferry_status nnferry_check_options(nnferry_context *context, const char *const *outputs, size_t count);

typedef struct nnferry_option {
    const char *name;
    const char *value;    /* what stands for its value in a usage line; null for a switch */
    const char *commands; /* those that take it, with a space between them */
    const char *help;
} nnferry_option;

/* Each option in turn, then null. */
NNFERRY_API const nnferry_option *nnferry_option_at(size_t index);

/* Both are called on the caller's thread. */
typedef void nnferry_note_fn(void *state, const char *message);
typedef void nnferry_progress_fn(void *state, const char *stage, uint64_t done, uint64_t total);
/* Either function may be null. */
NNFERRY_API void nnferry_listen(nnferry_context *context, nnferry_note_fn *note, nnferry_progress_fn *progress,
                                void *state);

/* Converts the file `model` to the format that the name `output` gives. The output's files appear whole or not at all.
 * The result is a summary. The option `report` writes its files on a refusal too, and they cover every conversion that
 * this context has made since it was set. */
NNFERRY_API nnferry_status nnferry_convert(nnferry_context *context, const char *model, const char *output);
/* The result describes the model: ports, ops, parameters, FLOPs, and which targets take it. */
NNFERRY_API nnferry_status nnferry_inspect(nnferry_context *context, const char *model);
/* The result is what a test of the model needs: its ports under the options, sizes and indices that are valid, and its
 * nodes. It is JSON only, and may change with any release. Sample inputs go to the file `samples`, as an `.npz`. */
NNFERRY_API nnferry_status nnferry_plan(nnferry_context *context, const char *model, const char *samples);
/* The result has each target's name, suffix, devices, releases and own options, and how its files take state and
 * images. It is JSON only. */
NNFERRY_API nnferry_status nnferry_targets(nnferry_context *context);
/* The result is the support matrix. */
NNFERRY_API nnferry_status nnferry_ops(nnferry_context *context);

/* The last result, for people and for programs. Valid until the next call on the context. */
NNFERRY_API const char *nnferry_text(const nnferry_context *context);
NNFERRY_API const char *nnferry_json(const nnferry_context *context);

#ifdef __cplusplus
}
#endif

#endif

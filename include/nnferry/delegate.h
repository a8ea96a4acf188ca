/* Handing parts of a model to an accelerator. Include `nnferry.h`.
 *
 * A conversion to a bundle (`.nnf`) asks the delegate about each node, and stores those that it takes as ONNX models,
 * the parts. Loading the bundle has the delegate compile each part, and running it has the delegate run them. The
 * other nodes run on nnferry's evaluator. */
#ifndef NNFERRY_DELEGATE_H
#define NNFERRY_DELEGATE_H

#include "nnferry/run.h"
#include "nnferry/serialize.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { NNFERRY_MAX_RANK = 16, NNFERRY_MESSAGE_SIZE = 1024 };

/* What is known about an input or output of a node before the model runs. */
typedef struct nnferry_value {
    int dtype; /* ONNX's code */
    int rank;
    int64_t sizes[NNFERRY_MAX_RANK]; /* -1 for a size that may vary */
    int constant;
    double min, max; /* its elements lie between these */
} nnferry_value;

/* These describe a node beyond `nnferry_node_op`, with the inputs and attributes of ONNX's opset 23. The first two
 * return 0 where the node has no such value. */
NNFERRY_API int nnferry_node_input_value(const nnferry_node *node, size_t index, nnferry_value *value);
NNFERRY_API int nnferry_node_output_value(const nnferry_node *node, size_t index, nnferry_value *value);
/* These copy at most `room` numbers, and return how many there are: 0 for an input that is not a constant. An attribute
 * that the source left out has its default. */
NNFERRY_API size_t nnferry_node_input_numbers(const nnferry_node *node, size_t index, double *numbers, size_t room);
NNFERRY_API size_t nnferry_node_attribute_numbers(const nnferry_node *node, const char *name, double *numbers,
                                                  size_t room);
/* "" where there is no such text. */
NNFERRY_API const char *nnferry_node_attribute_text(const nnferry_node *node, const char *name);

typedef enum nnferry_answer {
    NNFERRY_TAKE,
    NNFERRY_LEAVE,    /* to the evaluator */
    NNFERRY_DECOMPOSE /* and ask about the pieces. An op that has none is left */
} nnferry_answer;

/* Valid during the call that it is passed to. */
typedef struct nnferry_part {
    const void *onnx; /* a whole model, with its weights embedded */
    size_t size;
    size_t input_count, output_count;
    const char *device;
    nnferry_dtype precision; /* what floats may be computed in: F32, F16 or BF16 */
    int threads;             /* 0 for the delegate's own choice */
    const char *cache;       /* a folder for compiled parts, or null */
} nnferry_part;

/* The functions run on the caller's thread, and must not use its context. One that fails explains why in `error`,
 * which has room for NNFERRY_MESSAGE_SIZE bytes. */
typedef struct nnferry_delegate {
    const char *name; /* a bundle records it, and runs only with a delegate of that name */
    int opset;        /* of its parts: 13 or later */
    void *state;

    /* May be asked about a node many times. Its inputs and outputs are tensors of known dtype and rank. Unless it takes
     * the node, it may point `*why` at a reason, which has to last until it is asked again. */
    nnferry_answer (*ask)(void *state, const nnferry_node *node, const char *device, const char **why);
    /* After NNFERRY_UNSUPPORTED that part runs on the evaluator, with a warning. Any other failure ends the load. */
    nnferry_status (*compile)(void *state, const nnferry_part *part, void **compiled, char *error);
    /* All tensors are row-major, and in the order of the part's own ports. It fills each output that comes with `data`.
     * The sizes of the others are not known yet: it points their `sizes` and `data` at memory of its own, which has to
     * last until the part runs again. */
    nnferry_status (*run)(void *compiled, const nnferry_tensor *inputs, nnferry_tensor *outputs, char *error);
    void (*release)(void *compiled);
} nnferry_delegate;

/* From now on the context converts for this delegate, and loads its bundles. The delegate has to outlive the context's
 * models. Null stands for OpenVINO, the default. */
NNFERRY_API nnferry_status nnferry_use_delegate(nnferry_context *context, const nnferry_delegate *delegate);

#ifdef __cplusplus
}
#endif

#endif

/* What the user asked for. `driver/options.c` fills it from text, and the manual says what each option means. */
#pragma once

#include "base/context.h"
#include "base/dtype.h"
#include "base/text.h"

typedef struct Profile Profile;

/* What is composed from other operators although the runtime has it, because a device may not. */
typedef struct {
    Strings ops; /* core ops */
    bool grouped_convolutions, batched_products, loops;
} Avoided;

/* A string that was not given is null, and a number 0, unless its comment says otherwise. */
typedef struct {
    /* Reading */
    Strings programs;
    bool all_programs;  /* no option: the target takes all of an archive's, if none is the obvious one */
    const char *graphs; /* of a Hugging Face folder; see `read/pt2/folder.h` */
    int context;
    bool lists_as_sequences, training;

    /* Ports. Items of the first three are `NAME=VALUE`, as typed. */
    Strings input_shapes, fixed_inputs, images;
    Strings input_names, output_names, cut_inputs, cut_outputs, channels_last, channels_first;
    bool state_io;

    /* Passes */
    int level; /* 2 by default */
    Strings disabled;
    int64_t stop_after; /* how many optional rewrites to make; negative for all */
    bool dump_ir;
    uint64_t layout_seed; /* where not 0, the layout solver labels at random: any labelling has to be correct */

    /* Writing */
    int opset;
    bool external_data;
    DType weights;
    Strings reports;
    Strings min_runtimes;
    const char *labels;

    /* Only other converters' commands set these. */
    bool checks_gpu;                        /* says what stays off the GPU, even of a file that is not written for it */
    const char *suffix;                     /* chooses the target, whatever the output is called */
    const char *weights_file, *script_file; /* see `file_set` */
    bool names_weights, names_script;       /* the user typed those, and so lets any file there be replaced */
    bool overwrites_sizes;                  /* `input_shapes` may contradict what an ONNX file declares */
    Strings shapes_in_order;                /* of the inputs, for a source that does not record them */
    Avoided avoided;                        /* beyond what the profile avoids */

    /* Quantizing */
    DType quantized_inputs, quantized_outputs; /* where set, they override `quantized_ports`; F32 keeps a side float */
    DType quantize, quantized_ports;
    const char *calibrate;
    Strings keep_float;
    const double *accuracy; /* the cosine that each output has to reach; null for the default */
    bool per_tensor;        /* int8 weights get one scale, not one for each channel */

    /* Partitioning */
    const struct nnferry_delegate *delegate; /* null for OpenVINO */
    const char *device, *cache;
    Strings skip_ops, skip_nodes;

    /* Running */
    bool fallback;
    DType precision;
    int threads;
    uint64_t seed;
} Options;

#define DEFAULT_OPTIONS ((Options){.level = 2, .stop_after = -1})

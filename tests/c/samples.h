/* A small model in each input format, for tests of the public API. They write to the current folder. */
#pragma once

#include "driver/driver.h"

#include <cmocka.h>
#include <stdio.h>

enum { PATH_SIZE = 100 };

#define SAMPLE_INPUT SOURCE_FOLDER "/examples/digits/seven.npy"
static const char *const samples[] = {SOURCE_FOLDER "/examples/digits/digits.pt2", "sample.onnx", "sample.pnnx.param"};

/* A setup function for cmocka. The samples that it makes are the first layers alone. */
static inline int make_samples(void **state) {
    (void)state;
    nnferry_context *context = nnferry_create();
    int status = nnferry_set(context, "O", "0") || nnferry_set(context, "cut-outputs", "max_pool2d");
    for (int i = 1; !status && i < COUNT_OF(samples); i++)
        status = nnferry_convert(context, samples[i - 1], samples[i]);
    nnferry_destroy(context);
    return status;
}

/* The command lines of other converters. Include `nnferry.h`. */
#ifndef NNFERRY_COMPAT_H
#define NNFERRY_COMPAT_H

#include "nnferry/convert.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Both take the words that follow the program's name, and then null. The context's options apply too. The text result
 * is the help, or else a summary of what was written, which is there after a failure as well. */

/* What `nnferry pnnx` does. The JSON result has the path of each file under its key. */
NNFERRY_API nnferry_status nnferry_pnnx(nnferry_context *context, const char *const *words);

/* What `nnferry onnx2tf` does, but for the accuracy checks, which need LiteRT. The JSON result is null unless one is
 * asked for. It is then the request that Python's `nnferry.onnx2tf.check_accuracy` takes, and the files that it names
 * last as long as the context. */
NNFERRY_API nnferry_status nnferry_onnx2tf(nnferry_context *context, const char *const *words);

#ifdef __cplusplus
}
#endif

#endif

/* OpenVINO's C library, from release 2025.1 on: the part of it that the delegate calls. */
#pragma once

#include "base/context.h"

typedef struct OvCore OvCore;
typedef struct OvModel OvModel;
typedef struct OvCompiled OvCompiled;
typedef struct OvRequest OvRequest;
typedef struct OvTensor OvTensor;

typedef struct {
    int64_t rank;
    int64_t *sizes;
} OvShape;

typedef struct {
    const char *build, *description;
} OvVersion;

/* Each is `ov_` and its name. An int that they return is 0 for success. */
#define OPENVINO_FUNCTIONS(X)                                                                                          \
    X(int, get_openvino_version, OvVersion *)                                                                          \
    X(void, version_free, OvVersion *)                                                                                 \
    X(const char *, get_last_err_msg, void)                                                                            \
    X(void, free, const char *)                                                                                        \
    X(int, core_create, OvCore **)                                                                                     \
    X(void, core_free, OvCore *)                                                                                       \
    X(int, core_get_property, const OvCore *, const char *device, const char *key, char **value)                       \
    X(int, core_set_property, const OvCore *, const char *device, ...)                                                 \
    X(int, core_read_model_from_memory_buffer, const OvCore *, const char *, size_t, const OvTensor *, OvModel **)     \
    X(void, model_free, OvModel *)                                                                                     \
    X(int, core_compile_model, const OvCore *, const OvModel *, const char *device, size_t strings, OvCompiled **,     \
      ...)                                                                                                             \
    X(void, compiled_model_free, OvCompiled *)                                                                         \
    X(int, compiled_model_create_infer_request, const OvCompiled *, OvRequest **)                                      \
    X(void, infer_request_free, OvRequest *)                                                                           \
    X(int, infer_request_set_input_tensor_by_index, OvRequest *, size_t, const OvTensor *)                             \
    X(int, infer_request_set_output_tensor_by_index, OvRequest *, size_t, const OvTensor *)                            \
    X(int, infer_request_get_output_tensor_by_index, const OvRequest *, size_t, OvTensor **)                           \
    X(int, infer_request_infer, OvRequest *)                                                                           \
    X(int, tensor_create_from_host_ptr, int type, OvShape, void *, OvTensor **)                                        \
    X(int, tensor_get_shape, const OvTensor *, OvShape *)                                                              \
    X(int, tensor_get_element_type, const OvTensor *, int *)                                                           \
    X(int, tensor_get_byte_size, const OvTensor *, size_t *)                                                           \
    X(int, tensor_data, const OvTensor *, void **)                                                                     \
    X(void, tensor_free, OvTensor *)                                                                                   \
    X(int, shape_free, OvShape *)

#define OPENVINO_MEMBER(result, name, ...) result (*name)(__VA_ARGS__);

typedef struct {
    OPENVINO_FUNCTIONS(OPENVINO_MEMBER)
} OpenVino;

/* Returns why that failed, with advice; null where it did not. The library stays loaded until the process ends. */
const char *load_openvino(Arena *a, OpenVino *ov);

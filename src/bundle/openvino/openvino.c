/* Compiling and running parts on OpenVINO. Tensors are bound where they lie. */
#include "bundle/openvino/openvino.h"

#include "bundle/openvino/library.h"
#include "formats/onnx/fields.h"
#include "ir/tensor.h"

#include <stdio.h>

enum { PART_OPSET = 21 };

/* OpenVINO's numbers for the dtypes that cross an edge. */
static const int ELEMENT_TYPES[DTYPE_COUNT] = {
    [BOOL] = 1, [BF16] = 2, [F16] = 3, [F32] = 4, [I8] = 7, [I16] = 8, [I32] = 9, [I64] = 10, [U8] = 16, [U16] = 17,
};

typedef struct {
    nnferry_delegate delegate;
    Context *cx;
    OpenVino ov;
    OvCore *core; /* made for the first part */
} Runtime;

typedef struct {
    const OpenVino *ov;
    OvCompiled *model;
    OvRequest *request;
    size_t input_count, output_count;
    int64_t (*sizes)[MAX_RANK]; /* by output, where OpenVINO chose them */
} Compiled;

void check_openvino_device(Context *cx, const char *device, DType precision, Status blame) {
    bool is_known = starts_with(device, "CPU") || starts_with(device, "GPU") || starts_with(device, "NPU");
    const char *number = is_known ? device + 3 : "";
    if (!is_known || (*number && (*number != '.' || !number[1] || number[1 + strspn(number + 1, "0123456789")])))
        fail(cx, blame, "the device is CPU, GPU or NPU, or one of several such as GPU.1; not '%s'", device);
    if (precision != F32 && precision != F16 && precision != BF16)
        fail(cx, blame, "the precision is fp32, fp16 or bf16, not %s", dtype_name(precision));
}

static nnferry_status complain(char *error, nnferry_status status, const char *message) {
    (void)snprintf(error, NNFERRY_MESSAGE_SIZE, "%s", message);
    return status;
}

/* OpenVINO's message starts with a line for each function that passed it on. */
static nnferry_status explain(const OpenVino *ov, char *error, nnferry_status status) {
    const char *message = ov->get_last_err_msg(), *cause = message ? message : "no cause is given";
    while (starts_with(cause, "Exception from ") && strchr(cause, '\n')) cause = strchr(cause, '\n') + 1;
    (void)snprintf(error, NNFERRY_MESSAGE_SIZE, "OpenVINO: %s", cause);
    for (char *end = error + strlen(error); end[-1] == '\n';) *--end = 0;
    if (message) ov->free(message);
    return status;
}

/* The numbers have changed between releases before. */
static bool knows_element_types(const OpenVino *ov) {
    bool right = true;
    for (DType dtype = 0; dtype < DTYPE_COUNT && right; dtype++) {
        int64_t count = 8, room[8];
        OvTensor *probe = NULL;
        size_t size = 0;
        if (!ELEMENT_TYPES[dtype]) continue;
        right = !ov->tensor_create_from_host_ptr(ELEMENT_TYPES[dtype], (OvShape){1, &count}, room, &probe) &&
                !ov->tensor_get_byte_size(probe, &size) && size == (size_t)count * dtype_size(dtype);
        if (probe) ov->tensor_free(probe);
    }
    return right;
}

/* Left alone, the CPU plugin would quantize the activations that meet integer weights. OpenVINO keys what it caches on
 * its own version, the device, the properties and the model. */
static int configure(const Runtime *r, const nnferry_part *part) {
    const OpenVino *ov = &r->ov;
    bool is_npu = starts_with(part->device, "NPU"), is_cpu = starts_with(part->device, "CPU");
    const char *properties[][2] = {
        {"PERFORMANCE_HINT", "LATENCY"},
        {"INFERENCE_PRECISION_HINT", is_npu ? NULL : dtype_name(onnx_dtype(part->precision))},
        {"DYNAMIC_QUANTIZATION_GROUP_SIZE", is_cpu && part->precision == NNFERRY_F32 ? "0" : NULL},
        {"INFERENCE_NUM_THREADS", is_cpu && part->threads ? format(&r->cx->arena, "%d", part->threads) : NULL},
        {"CACHE_DIR", part->cache},
    };
    int status = 0;
    for (int i = 0; i < COUNT_OF(properties) && !status; i++)
        if (properties[i][1]) status = ov->core_set_property(r->core, part->device, properties[i][0], properties[i][1]);
    return status;
}

static nnferry_status start(Runtime *r, const nnferry_part *part, char *error) {
    const OpenVino *ov = &r->ov;
    const char *problem = load_openvino(&r->cx->arena, &r->ov);
    char *name = NULL;
    if (!problem && !knows_element_types(ov)) problem = "this OpenVINO numbers its element types anew; update nnferry";
    if (problem) return complain(error, NNFERRY_NO_RUNTIME, problem);
    if (ov->core_create(&r->core)) return explain(ov, error, NNFERRY_NO_RUNTIME);
    if (ov->core_get_property(r->core, part->device, "FULL_DEVICE_NAME", &name))
        return complain(error, NNFERRY_NO_RUNTIME,
                        format(&r->cx->arena, "OpenVINO finds no %s; install its driver, or choose another --device",
                               part->device));
    ov->free(name);
    return configure(r, part) ? explain(ov, error, NNFERRY_BAD_INPUT) : NNFERRY_OK;
}

static void release(void *compiled) {
    const Compiled *c = compiled;
    if (c->request) c->ov->infer_request_free(c->request);
    if (c->model) c->ov->compiled_model_free(c->model);
}

/* The kernels that the CPU plugin generates for chains of pointwise ops, its snippets, are wrong for some chains and
 * cannot be made for others. Their switch is not a public property, so a release may lack it. */
static int compile_model(const Runtime *r, const OvModel *model, const char *device, OvCompiled **compiled) {
    bool is_cpu = starts_with(device, "CPU");
    if (is_cpu && !r->ov.core_compile_model(r->core, model, device, 2, compiled, "SNIPPETS_MODE", "DISABLE")) return 0;
    return r->ov.core_compile_model(r->core, model, device, 0, compiled);
}

static nnferry_status compile(void *state, const nnferry_part *part, void **compiled, char *error) {
    Runtime *r = state;
    const OpenVino *ov = &r->ov;
    nnferry_status status = r->core ? NNFERRY_OK : start(r, part, error);
    if (status) return status;
    Compiled *c = *compiled = NEW(&r->cx->arena, Compiled, 1);
    *c = (Compiled){.ov = ov,
                    .input_count = part->input_count,
                    .output_count = part->output_count,
                    .sizes = arena_alloc(&r->cx->arena, (int64_t)part->output_count, sizeof *c->sizes)};
    OvModel *model = NULL;
    if (ov->core_read_model_from_memory_buffer(r->core, part->onnx, part->size, NULL, &model) ||
        compile_model(r, model, part->device, &c->model) ||
        ov->compiled_model_create_infer_request(c->model, &c->request)) {
        status = explain(ov, error, NNFERRY_UNSUPPORTED);
        release(c);
    }
    if (model) ov->model_free(model);
    return status;
}

static int bind(const Compiled *c, int (*set)(OvRequest *, size_t, const OvTensor *), size_t index,
                const nnferry_tensor *t) {
    OvTensor *over = NULL;
    OvShape shape = {t->rank, (int64_t *)t->sizes};
    int status = c->ov->tensor_create_from_host_ptr(ELEMENT_TYPES[onnx_dtype(t->dtype)], shape, t->data, &over);
    if (!status) status = set(c->request, index, over);
    if (over) c->ov->tensor_free(over);
    return status;
}

/* Points an output without data at OpenVINO's own, and checks that any other has kept its sizes. */
static nnferry_status collect(const Compiled *c, size_t index, nnferry_tensor *t, char *error) {
    const OpenVino *ov = c->ov;
    OvTensor *made = NULL;
    OvShape shape = {0};
    void *data = NULL;
    int type = 0;
    int status = ov->infer_request_get_output_tensor_by_index(c->request, index, &made) ||
                 ov->tensor_get_element_type(made, &type) || ov->tensor_data(made, &data) ||
                 (t->rank && ov->tensor_get_shape(made, &shape));
    bool fits = !status && type == ELEMENT_TYPES[onnx_dtype(t->dtype)] && shape.rank == t->rank;
    if (fits && !t->data) {
        t->sizes = memcpy(c->sizes[index], shape.sizes, (size_t)t->rank * sizeof *t->sizes);
        t->data = data;
    }
    fits = fits && ints_equal((Ints){shape.sizes, shape.rank}, (Ints){t->sizes, t->rank});
    int64_t count = checked_count((Ints){t->sizes, t->rank});
    if (fits && count && t->data != data) memcpy(t->data, data, (size_t)count * dtype_size(onnx_dtype(t->dtype)));
    if (shape.sizes) ov->shape_free(&shape);
    if (made) ov->tensor_free(made);
    if (status) return explain(ov, error, NNFERRY_BAD_INPUT);
    return fits ? NNFERRY_OK : complain(error, NNFERRY_BAD_INPUT, "OpenVINO gives an output another shape than it has");
}

/* Where a node does nothing, OpenVINO makes one tensor of two ports, and keeps the last that was bound. So the inputs
 * come last, and `collect` fills an output that was displaced. */
static nnferry_status run(void *compiled, const nnferry_tensor *inputs, nnferry_tensor *outputs, char *error) {
    const Compiled *c = compiled;
    const OpenVino *ov = c->ov;
    int failure = 0;
    for (size_t i = 0; i < c->output_count && !failure; i++)
        if (outputs[i].data) failure = bind(c, ov->infer_request_set_output_tensor_by_index, i, &outputs[i]);
    for (size_t i = 0; i < c->input_count && !failure; i++)
        failure = bind(c, ov->infer_request_set_input_tensor_by_index, i, &inputs[i]);
    if (failure || ov->infer_request_infer(c->request)) return explain(ov, error, NNFERRY_BAD_INPUT);
    nnferry_status status = NNFERRY_OK;
    for (size_t i = 0; i < c->output_count && !status; i++) status = collect(c, i, &outputs[i], error);
    return status;
}

static void stop(void *state) {
    const Runtime *r = state;
    if (r->core) r->ov.core_free(r->core);
}

const nnferry_delegate *openvino_delegate(Context *cx) {
    Runtime *r = on_free(cx, sizeof(Runtime), stop);
    *r = (Runtime){{.name = "openvino",
                    .opset = PART_OPSET,
                    .state = r,
                    .ask = openvino_answer,
                    .compile = compile,
                    .run = run,
                    .release = release},
                   cx};
    return &r->delegate;
}

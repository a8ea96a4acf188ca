/* A delegate for an imaginary accelerator, which has f32 convolutions without groups, and ReLU. The program converts a
 * model for it, and runs the bundle on zeros.
 *
 *     delegate MODEL BUNDLE.nnf
 *
 * A real one hands each part to its own compiler. This one has nnferry's evaluator stand in for the device. */
#include <nnferry.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_INPUTS = 16 };

typedef struct {
    nnferry_context *context;
    nnferry_model *model;
    size_t input_count, output_count;
} Device;

static nnferry_answer ask(void *state, const nnferry_node *node, const char *device, const char **why) {
    (void)state;
    (void)device;
    const char *op = nnferry_node_op(node);
    nnferry_value x;
    double group = 1;
    nnferry_node_attribute_numbers(node, "group", &group, 1);
    if (strcmp(op, "Conv") != 0 && strcmp(op, "Relu") != 0)
        *why = "the accelerator has no such op";
    else if (!nnferry_node_input_value(node, 0, &x) || x.dtype != NNFERRY_F32)
        *why = "the accelerator computes in f32";
    else if (group != 1)
        *why = "the accelerator has no grouped convolution";
    return *why ? NNFERRY_LEAVE : NNFERRY_TAKE;
}

static nnferry_status explained(const Device *device, nnferry_status status, char *error) {
    (void)snprintf(error, NNFERRY_MESSAGE_SIZE, "%s", device->context ? nnferry_error(device->context) : "no memory");
    return status;
}

static void release(void *compiled) {
    Device *device = compiled;
    nnferry_close(device->model);
    nnferry_destroy(device->context);
    free(device);
}

static nnferry_status compile(void *state, const nnferry_part *part, void **compiled, char *error) {
    (void)state;
    Device *device = malloc(sizeof *device);
    if (!device) return NNFERRY_BAD_INPUT;
    *device =
        (Device){.context = nnferry_create(), .input_count = part->input_count, .output_count = part->output_count};
    char path[] = "/tmp/part-XXXXXX";
    int file = mkstemp(path);
    int ready = device->context && file >= 0 && write(file, part->onnx, part->size) == (ssize_t)part->size;
    nnferry_status status = ready ? nnferry_load(device->context, path, &device->model) : NNFERRY_BAD_INPUT;
    if (file >= 0) {
        close(file);
        unlink(path);
    }
    explained(device, status, error);
    if (status)
        release(device);
    else
        *compiled = device;
    return status;
}

static size_t count_of(int rank, const int64_t *sizes) {
    size_t count = 1;
    for (int i = 0; i < rank; i++) count *= (size_t)sizes[i];
    return count;
}

static nnferry_status run(void *compiled, const nnferry_tensor *inputs, nnferry_tensor *outputs, char *error) {
    const Device *device = compiled;
    const nnferry_tensor *made;
    nnferry_status status = nnferry_run(device->model, inputs, device->input_count, &made);
    for (size_t i = 0; status == NNFERRY_OK && i < device->output_count; i++) {
        if (outputs[i].data)
            memcpy(outputs[i].data, made[i].data, count_of(made[i].rank, made[i].sizes) * sizeof(float));
        else
            outputs[i] = made[i];
    }
    return explained(device, status, error);
}

/* The model takes f32 tensors of fixed sizes. */
static nnferry_status run_on_zeros(nnferry_model *model) {
    size_t count;
    const nnferry_port *ports = nnferry_inputs(model, &count);
    if (count > MOST_INPUTS) return NNFERRY_BAD_USAGE;
    nnferry_tensor inputs[MOST_INPUTS];
    for (size_t i = 0; i < count; i++)
        inputs[i] = (nnferry_tensor){.dtype = NNFERRY_F32,
                                     .rank = ports[i].rank,
                                     .sizes = ports[i].sizes,
                                     .data = calloc(count_of(ports[i].rank, ports[i].sizes), sizeof(float))};
    const nnferry_tensor *outputs;
    nnferry_status status = nnferry_run(model, inputs, count, &outputs);
    if (status == NNFERRY_OK) printf("first result: %g\n", *(const float *)outputs->data);
    for (size_t i = 0; i < count; i++) free(inputs[i].data);
    return status;
}

int main(int argc, char **argv) {
    static const nnferry_delegate accelerator = {
        .name = "example", .opset = 18, .ask = ask, .compile = compile, .run = run, .release = release};
    if (argc != 3) return NNFERRY_BAD_USAGE;
    nnferry_context *context = nnferry_create();
    if (!context) return NNFERRY_BAD_INPUT;
    nnferry_model *model = NULL;
    nnferry_status status = nnferry_use_delegate(context, &accelerator);
    if (status == NNFERRY_OK) status = nnferry_convert(context, argv[1], argv[2]);
    if (status == NNFERRY_OK) status = nnferry_load(context, argv[2], &model);
    if (status == NNFERRY_OK) (void)fputs(nnferry_text(context), stdout); /* where each node runs */
    if (status == NNFERRY_OK) status = run_on_zeros(model);
    if (status != NNFERRY_OK) (void)fprintf(stderr, "%s\n", nnferry_error(context));
    nnferry_close(model);
    nnferry_destroy(context);
    return (int)status;
}

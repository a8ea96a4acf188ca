/* Runs a model that takes one image, of sizes [1, 3, H, W], on pixels that lie in memory as rows of RGB triples.
 *
 *     run_model MODEL HEIGHT WIDTH
 */
#include <nnferry.h>

#include <stdio.h>
#include <stdlib.h>

static void print_output(const nnferry_port *port, const nnferry_tensor *t) {
    int64_t count = 1;
    for (int i = 0; i < t->rank; i++) count *= t->sizes[i];
    printf("%s:", port->name);
    for (int64_t i = 0; t->dtype == NNFERRY_F32 && i < count && i < 8; i++) printf(" %g", ((const float *)t->data)[i]);
    printf("\n");
}

static nnferry_status run_on_image(nnferry_model *model, float *pixels, int64_t height, int64_t width) {
    const int64_t sizes[] = {1, 3, height, width}, strides[] = {height * width * 3, 1, width * 3, 3};
    const nnferry_tensor image = {.dtype = NNFERRY_F32, .rank = 4, .sizes = sizes, .strides = strides, .data = pixels};
    const nnferry_tensor *outputs;
    nnferry_status status = nnferry_run(model, &image, 1, &outputs);

    size_t count;
    const nnferry_port *ports = nnferry_outputs(model, &count);
    for (size_t i = 0; status == NNFERRY_OK && i < count; i++) print_output(&ports[i], &outputs[i]);
    return status;
}

int main(int argc, char **argv) {
    if (argc != 4) return NNFERRY_BAD_USAGE;
    int64_t height = strtol(argv[2], NULL, 10), width = strtol(argv[3], NULL, 10);
    float *pixels = calloc((size_t)(height * width), 3 * sizeof(float));
    for (int64_t i = 0; pixels && i < height * width * 3; i++) pixels[i] = (float)i;

    nnferry_context *context = nnferry_create();
    nnferry_model *model = NULL;
    nnferry_status status = context ? nnferry_load(context, argv[1], &model) : NNFERRY_BAD_INPUT;
    if (status == NNFERRY_OK) status = run_on_image(model, pixels, height, width);
    if (status != NNFERRY_OK && context) (void)fprintf(stderr, "%s\n", nnferry_error(context));

    nnferry_close(model);
    nnferry_destroy(context);
    free(pixels);
    return (int)status;
}

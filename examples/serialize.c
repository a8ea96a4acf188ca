/* Repackages an ONNX model: its large tensors go to one new file, and the rest is streamed to another.
 *
 *     serialize_c model.onnx FOLDER      writes FOLDER/model.onnx and FOLDER/weights.bin */
#include <nnferry.h>
#include <stdio.h>

enum { THRESHOLD = 1024, CHUNK = 64 * 1024, WRITE_FAILED = -1 };

static int write_bytes(void *file, const void *bytes, size_t size) {
    return fwrite(bytes, 1, size, file) == size ? 0 : WRITE_FAILED;
}

static int append_tensor(void *file, const nnferry_initializer *tensor, nnferry_location *location) {
    *location = (nnferry_location){"weights.bin", (uint64_t)ftell(file)};
    return write_bytes(file, tensor->data, tensor->size);
}

static FILE *create(const char *folder, const char *name) {
    char path[4096];
    return snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path ? fopen(path, "wbx") : NULL;
}

static int repackage(const nnferry_model *model, const char *folder) {
    FILE *graph = create(folder, "model.onnx"), *weights = create(folder, "weights.bin");
    nnferry_serialize_options options = {
        .policy = NNFERRY_REPACKAGE, .threshold = THRESHOLD, .locate = append_tensor, .state = weights};
    int status = WRITE_FAILED;
    if (graph && weights) status = nnferry_serialize_stream(model, NULL, &options, CHUNK, write_bytes, graph);
    if (graph && fclose(graph)) status = WRITE_FAILED;
    if (weights && fclose(weights)) status = WRITE_FAILED;
    return status;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        (void)fputs("usage: serialize_c MODEL.onnx FOLDER\n", stderr);
        return NNFERRY_BAD_USAGE;
    }
    nnferry_context *context = nnferry_create();
    nnferry_model *model = NULL;
    if (!context) return 1;
    int status = (int)nnferry_read(context, argv[1], &model);
    if (!status) status = repackage(model, argv[2]);
    if (status == WRITE_FAILED) perror(argv[2]);
    if (status > 0) (void)fprintf(stderr, "%s\n", nnferry_error(context));
    nnferry_close(model);
    nnferry_destroy(context);
    return status != 0;
}

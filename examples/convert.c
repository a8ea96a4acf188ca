/* Converts a model, at ONNX opset 18: `convert MODEL OUTPUT`. */
#include <nnferry.h>
#include <stdio.h>

static void print_note(void *state, const char *message) { (void)fprintf(state, "note: %s\n", message); }

int main(int count, char **words) {
    nnferry_context *context = count == 3 ? nnferry_create() : NULL;
    if (!context) return NNFERRY_BAD_USAGE;
    nnferry_listen(context, print_note, NULL, stderr);
    nnferry_status status = nnferry_set(context, "opset", "18");
    if (status == NNFERRY_OK) status = nnferry_convert(context, words[1], words[2]);
    if (status == NNFERRY_OK)
        (void)fputs(nnferry_text(context), stdout);
    else
        (void)fprintf(stderr, "%s\n", nnferry_error(context));
    nnferry_destroy(context);
    return (int)status;
}

/* From a path to a job: tells the format from the content, and lines up the passes. */
#include "aten/aten.h"
#include "driver/driver.h"
#include "passes/exact/precision.h"
#include "passes/exact/size_checks.h"
#include "passes/ports/ports.h"
#include "passes/quant/quant.h"
#include "passes/simplify/looks.h"
#include "passes/simplify/simplify.h"
#include "read/onnx/onnx.h"
#include "read/pnnx/pnnx.h"
#include "read/pt2/pt2.h"

#include <ctype.h>

#define EXPORT_LINES                                                                                                   \
    "Load it into its module, and export that:\n"                                                                      \
    "  model.load_state_dict(torch.load(PATH))\n"                                                                      \
    "  torch.export.save(torch.export.export(model.eval(), example_inputs), \"model.pt2\")"

/* What people mistake for a model, by the bytes at `offset`, in either case. */
static const struct {
    size_t offset;
    const char *magic, *what;
} impostors[] = {
    {0, "version https://git-lfs", "a Git LFS pointer, not the model itself; fetch that with `git lfs pull`"},
    {0, "<!doctype html", "an HTML page, not a model; the download probably saved the page that links to it"},
    {0, "<html", "an HTML page, not a model; the download probably saved the page that links to it"},
    {0, "<head", "an HTML page, not a model; the download probably saved the page that links to it"},
    {0, "<?xml", "an XML document, not a model that nnferry reads"},
    {0, "{\"", "a JSON document, not a model"},
    {0, "\x1f\x8b", "compressed with gzip; unpack it first"},
    {0, "\x80\x02", "a pickled PyTorch checkpoint, which holds weights but no graph. " EXPORT_LINES},
    {0, "\x80\x04", "a Python pickle, not an exported model. " EXPORT_LINES},
    {8, "{\"", "a safetensors checkpoint, which holds weights but no graph. " EXPORT_LINES},
    {4, "TFL3", "a TFLite model, which nnferry writes but does not read"},
    {0, "\x89NNF", "a bundle, which nnferry runs and inspects but does not convert; convert its source"},
    {0, "GGUF", "a GGUF model, which nnferry does not read"},
    {0, "\x89HDF", "an HDF5 (Keras) model, which nnferry does not read; export it to ONNX first"},
};

static const char *impostor(Bytes bytes) {
    Bytes text = bytes;
    if (bytes_start_with(text, "\xef\xbb\xbf")) text.at += 3, text.size -= 3;
    while (text.size && isspace(*text.at)) text.at++, text.size--;
    for (int i = 0; i < COUNT_OF(impostors); i++) {
        size_t size = strlen(impostors[i].magic), offset = impostors[i].offset;
        Bytes b = isprint((uint8_t)impostors[i].magic[0]) && !offset ? text : bytes;
        if (b.size >= offset + size && same_start_in_any_case((const char *)b.at + offset, impostors[i].magic, size))
            return impostors[i].what;
    }
    return bytes.size ? NULL : "empty";
}

Model *read_model(Context *cx, const char *path, const Options *options) {
    Mapping *file = map_file(cx, path);
    if (!file) return NULL;
    const char *what = impostor(file->bytes);
    Model *m = NULL;
    if (bytes_start_with(file->bytes, "PK"))
        m = read_pt2(cx, file, options);
    else if (looks_like_pnnx(file->bytes))
        m = read_pnnx(cx, file);
    else if (!what && looks_like_onnx(file->bytes))
        m = read_onnx(cx, file, options);
    else
        fail(cx, BAD_INPUT, "'%s' is %s", path,
             what ? what : "neither a torch.export archive (.pt2) nor an ONNX model");
    return failed(cx) ? NULL : m;
}

static void check_format_options(Job *job, bool is_pt2) {
    if (!is_pt2 && job->options->program) fail(job->cx, BAD_USAGE, "--program applies to a .pt2 archive only");
    if (!is_pt2 && job->options->lists_as_sequences) fail(job->cx, BAD_USAGE, "--lists applies to a .pt2 archive only");
}

static const Pass *const *import_passes(const Model *m, const Target *target) {
    static const Pass *const to_core_ops[] = {&functionalize_pass, &lower_pass, NULL}, *const to_pure_calls[] = {
                                                                                           &functionalize_pass, NULL};
    if (same_text(m->format, "onnx")) return onnx_import_passes;
    return target && target->takes_aten ? to_pure_calls : to_core_ops;
}

Job *start_job(Model *m, const Options *options, const Target *target) {
    static const Pass *const none[] = {NULL}, *const exported[] = {&training_pass, NULL},
                             *const any[] = {&doubles_pass, NULL};
    Job *job = job_new(m, options, target);
    bool is_pt2 = same_text(m->format, "pt2"), is_export = is_pt2 || same_text(m->format, "onnx");
    check_format_options(job, is_pt2);
    if (target && target->begin && !failed(m->cx)) target->begin(job);
    run_passes(job, (const Pass *const *const[]){import_passes(m, target), is_pt2 ? pt2_passes : none, port_passes,
                                                 is_export ? exported : none, any, simplify_passes, quant_passes,
                                                 exact_form_passes, legalize_passes, size_check_passes,
                                                 target && target->passes ? target->passes : none, NULL});
    return job;
}

Job *prepare_model(Context *cx, const char *path, const Options *options, const Target *target) {
    Model *m = read_model(cx, path, options);
    return m ? start_job(m, options, target) : NULL;
}

/* What runs a language model's ONNX file: our script, and onnxruntime-genai's files in the same folder. */
#include "write/runner.h"
#include "codec/deflate.h"
#include "codec/json_write.h"
#include "write/onnx/onnx.h"

static const unsigned char SCRIPT[] = {
#include "write/onnx/runner.py.inc"
    0};

static const char *const TOKENIZER_FILES[] = {"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json",
                                              "chat_template.jinja"};

typedef struct {
    const char *name, *path;
    Bytes bytes;
    bool is_there; /* with these bytes */
} Companion;

typedef VEC(Companion) Companions;

/* The first of the cache's ports, if they are all alike, which is all that the runner can describe. */
static const Value *uniform_cache(const Model *m, int64_t *count) {
    const Value *first = NULL;
    for (int i = 0; i < m->graph->in_count; i++) {
        if (!starts_with(m->inputs[i].name, "past_key_values.")) continue;
        if (!first) first = m->graph->in[i];
        if (!types_equal(first->type, m->graph->in[i]->type)) return NULL;
        ++*count;
    }
    return first;
}

static void put_ports(JsonWriter *json, const Model *m) {
    json_open_object(json, "inputs");
    for (int i = 0; i < m->graph->in_count; i++)
        if (!strchr(m->inputs[i].name, '.')) json_put_text(json, m->inputs[i].name, m->inputs[i].name);
    json_put_text(json, "past_key_names", "past_key_values.%d.key");
    json_put_text(json, "past_value_names", "past_key_values.%d.value");
    json_close(json);
    json_open_object(json, "outputs");
    json_put_text(json, "logits", "logits");
    json_put_text(json, "present_key_names", "present.%d.key");
    json_put_text(json, "present_value_names", "present.%d.value");
    json_close(json);
}

static const char *genai_config(Arena *a, const Model *m, const char *file, const Value *cache, int64_t layers) {
    const Generation *g = m->generation;
    int64_t stop = g->stop.count ? g->stop.at[0] : 0;
    JsonWriter json = json_writer(a);
    json_open_object(&json, NULL);
    json_open_object(&json, "model");
    json_put_text(&json, "type", "decoder");
    json_put_int(&json, "context_length", g->context);
    json_put_int(&json, "vocab_size", g->vocabulary);
    json_put_int(&json, "bos_token_id", g->start.count ? g->start.at[0] : stop);
    json_put_int(&json, "pad_token_id", stop);
    json_put_ints(&json, "eos_token_id", g->stop.count ? g->stop : INTS(stop));
    json_break_line(&json);
    json_open_object(&json, "decoder");
    json_put_text(&json, "filename", file);
    json_put_int(&json, "hidden_size", g->width);
    json_put_int(&json, "num_hidden_layers", layers);
    json_put_int(&json, "num_attention_heads", g->heads);
    json_put_int(&json, "num_key_value_heads", size_at(cache, 1));
    json_put_int(&json, "head_size", size_at(cache, 3));
    json_break_line(&json);
    put_ports(&json, m);
    json_close(&json);
    json_close(&json);
    json_break_line(&json);
    json_open_object(&json, "search");
    json_put_int(&json, "max_length", g->context);
    json_put_bool(&json, "past_present_share_buffer", false);
    return format(a, "%s\n", json_finish(&json));
}

static Companions genai_files(Job *job, const char *output) {
    Arena *a = &job->cx->arena;
    const Generation *g = job->model->generation;
    Companions files = {0};
    int64_t count = 0;
    const Value *cache = g->has_encoder ? NULL : uniform_cache(job->model, &count);
    if (!cache) return files;
    const char *config = genai_config(a, job->model, last_part(output), cache, count / 2);
    PUSH(a, files, (Companion){.name = "genai_config.json", .bytes = bytes_of(config)});
    for (int i = 0; i < COUNT_OF(TOKENIZER_FILES); i++) {
        Bytes bytes = existing_bytes(job->cx, path_in(a, g->folder, TOKENIZER_FILES[i]));
        if (bytes.size) PUSH(a, files, (Companion){.name = TOKENIZER_FILES[i], .bytes = bytes});
    }
    return files;
}

/* These files have no room for a mark, so the script vouches for them. */
static const char *voucher(Arena *a, const char *name, Bytes bytes) {
    return format(a, "# For onnxruntime-genai, nnferry also wrote %s, with the checksum %08x.\n", name,
                  checksum_of(0, bytes));
}

/* The first file that is another model's, or the user's; else null. */
static const Companion *first_in_the_way(Job *job, const char *output, Companions files) {
    Arena *a = &job->cx->arena;
    const char *script = own_runner(job, output);
    for (Companion *file = files.at; file != files.at + files.count; file++) {
        file->path = path_in(a, folder_part(a, output), file->name);
        Bytes old = existing_bytes(job->cx, file->path);
        file->is_there = bytes_equal(old, file->bytes);
        if (os_exists(file->path) && !file->is_there && !strstr(script, voucher(a, file->name, old))) return file;
    }
    return NULL;
}

void write_onnx_runner(Job *job, const char *path) {
    Arena *a = &job->cx->arena;
    Companions files = genai_files(job, path);
    const Companion *obstacle = first_in_the_way(job, path, files);
    if (obstacle)
        note(
            job->cx,
            "'%s' belongs to another model, or was edited, so onnxruntime-genai's files are left as they are; for that "
            "runner, give each output a folder of its own",
            obstacle->path);
    const char *old = own_runner(job, path);
    Text vouchers = {.arena = a};
    for (const Companion *file = files.at; !obstacle && file != files.at + files.count; file++) {
        const char *line = voucher(a, file->name, file->bytes);
        if (!file->is_there) sink_write(sink_file(job->cx, file->path), file->bytes.at, file->bytes.size);
        if (!file->is_there || strstr(old, line)) text_add(&vouchers, "%s", line);
    }
    write_runner(job, path, (const char *)SCRIPT, text_of(&vouchers));
    if (files.count && !obstacle) remark(job, "onnxruntime-genai takes its folder");
}

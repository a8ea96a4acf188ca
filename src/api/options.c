/* Listing, setting and checking options. */
#include "api/api.h"

typedef struct {
    Options *options;
    const char *name, *value;
} Setting;

static void apply_setting(Context *cx, void *state) {
    const Setting *s = state;
    set_option(cx, s->options, s->name, s->value);
}

nnferry_status nnferry_set(nnferry_context *context, const char *option, const char *value) {
    Setting setting = {.options = &context->options, .name = option ? option : "", .value = value};
    context->options_checked = false;
    return api_call(context, context->cx, apply_setting, &setting);
}

typedef struct {
    const Options *options;
    const char *const *outputs;
    size_t count;
} Outputs;

/* A name that gives no format fails by itself, when it is converted to. */
static void check_options(Context *cx, void *state) {
    const Outputs *check = state;
    VEC(const Target *) chosen = {0};
    for (size_t i = 0; i < check->count; i++) {
        const Target *target = find_target(check->outputs[i]);
        if (target) PUSH(&cx->arena, chosen, target);
    }
    if (!chosen.count) return;
    PUSH(&cx->arena, chosen, NULL);
    const char *unused = unused_option(&cx->arena, check->options, chosen.at);
    if (unused) fail(cx, BAD_USAGE, "%s", unused);
}

nnferry_status nnferry_check_options(nnferry_context *context, const char *const *outputs, size_t count) {
    Outputs check = {.options = &context->options, .outputs = outputs, .count = count};
    nnferry_status status = api_call_once(context, check_options, &check);
    context->options_checked = !status;
    return status;
}

const nnferry_option *nnferry_option_at(size_t index) { return option_at(index); }

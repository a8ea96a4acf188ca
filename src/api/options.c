/* Listing and setting options. */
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
    return api_call(context, context->cx, apply_setting, &setting);
}

const nnferry_option *nnferry_option_at(size_t index) { return option_at(index); }

/* Contexts and models: their lifetimes, and how a call's error and result reach the caller. */
#include "api/api.h"
#include "base/printable.h"
#include "base/version.h"

const char *nnferry_version(void) { return VERSION_TEXT; }

static void make_context(Context *cx, void *state) {
    nnferry_context *context = NEW(&cx->arena, nnferry_context, 1);
    *context = (nnferry_context){
        .cx = cx, .options = DEFAULT_OPTIONS, .results = {.cx = cx}, .error = "", .text = "", .json = "null"};
    context->interrupted = NEW(&cx->arena, atomic_bool, 1);
    *(nnferry_context **)state = context;
}

nnferry_context *nnferry_create(void) {
    nnferry_context *context = NULL;
    Context *cx = context_new();
    if (cx && guard(cx, make_context, (void *)&context)) context_free(cx);
    return context;
}

void nnferry_destroy(nnferry_context *context) {
    if (context) context_free(context->cx);
}

void nnferry_interrupt(nnferry_context *context) { *context->interrupted = true; }

void nnferry_close(nnferry_model *model) {
    if (model) context_free(model->cx);
}

const char *nnferry_error(const nnferry_context *context) { return context->error; }
const char *nnferry_text(const nnferry_context *context) { return context->text; }
const char *nnferry_json(const nnferry_context *context) { return context->json; }

void nnferry_listen(nnferry_context *context, nnferry_note_fn *note, nnferry_progress_fn *progress, void *state) {
    context->cx->listener = (Listener){.note = note, .progress = progress, .state = state};
}

typedef struct {
    nnferry_context *owner;
    const char *text, *more;
    bool is_ours; /* of an error */
} Handover;

static void keep_error(Context *cx, void *state) {
    (void)cx;
    Handover *h = state;
    Arena *a = &h->owner->results;
    h->owner->error = format(a, "%s%s%s%s", h->is_ours ? INTERNAL_ERROR : "", printable(a, h->text, INDENTED_BREAKS),
                             printable(a, h->more ? h->more : "", ALL_BREAKS), h->is_ours ? "\n  " PLEASE_REPORT : "");
}

static void keep_result(Context *cx, void *state) {
    (void)cx;
    Handover *h = state;
    h->owner->text = printable(&h->owner->results, h->text, ALL_BREAKS);
    h->owner->json = printable(&h->owner->results, h->more, ALL_BREAKS);
}

void api_set_result(nnferry_context *owner, Context *cx, const char *text, const char *json) {
    if (guard(owner->cx, keep_result, &(Handover){.owner = owner, .text = text, .more = json}))
        fail(cx, NO_MEMORY, "out of memory");
    if (owner->cx != cx) owner->cx->status = STATUS_OK;
}

void api_set_description(nnferry_context *owner, Context *cx, Description d) {
    if (!failed(cx)) api_set_result(owner, cx, text_of(&d.text), json_finish(&d.json));
}

nnferry_status api_call(nnferry_context *owner, Context *cx, ApiWork *work, void *state) {
    Arena old = owner->results; /* An argument may be the last result. */
    owner->results = (Arena){.cx = owner->cx};
    owner->error = owner->text = "";
    owner->json = "null";
    cx->listener = owner->cx->listener;
    cx->interrupted = owner->interrupted;
    guard(cx, work, state);
    await_checks(cx);
    cx->interrupted = NULL;
    Status status = cx->status;
    if (status) {
        bool is_ours = status == INTERNAL && !starts_with(cx->message, INTERNAL_ERROR);
        owner->error = "out of memory";
        guard(owner->cx, keep_error,
              &(Handover){.owner = owner, .text = cx->message, .more = cx->details, .is_ours = is_ours});
    }
    cx->status = owner->cx->status = STATUS_OK;
    arena_free(&old);
    return status > INTERNAL ? NNFERRY_BAD_INPUT : (nnferry_status)status;
}

static nnferry_status no_memory(nnferry_context *owner) {
    owner->error = "out of memory";
    return NNFERRY_BAD_INPUT;
}

nnferry_status api_call_once(nnferry_context *owner, ApiWork *work, void *state) {
    Context *cx = context_new();
    if (!cx) return no_memory(owner);
    nnferry_status status = api_call(owner, cx, work, state);
    context_free(cx);
    return status;
}

typedef struct {
    nnferry_context *owner;
    const char *path;
    OpenFn *open;
    nnferry_model *model;
} Opening;

/* The options' lists only ever grow, in the owner's arena, so a shallow copy stays whole. */
static void open_model(Context *cx, void *state) {
    Opening *o = state;
    o->model = NEW(&cx->arena, nnferry_model, 1);
    const Options *options = COPY(&cx->arena, Options, &o->owner->options, 1);
    *o->model = (nnferry_model){.owner = o->owner, .cx = cx, .job = o->open(cx, o->path, options)};
}

nnferry_status api_open_model(nnferry_context *owner, const char *path, OpenFn *open, nnferry_model **model) {
    Opening opening = {.owner = owner, .path = path, .open = open};
    Context *cx = context_new();
    *model = NULL;
    if (!cx) return no_memory(owner);
    nnferry_status status = api_call(owner, cx, open_model, &opening);
    if (status)
        context_free(cx);
    else
        *model = opening.model;
    return status;
}

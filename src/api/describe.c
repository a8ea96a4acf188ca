/* The calls that only describe: a model, a plan for testing it, the targets, and the support matrix. */
#include "api/api.h"
#include "report/inspect.h"
#include "report/matrix.h"
#include "report/plan.h"
#include "report/targets.h"

typedef struct {
    nnferry_context *owner;
    const char *model, *samples;
} Request;

static void inspect(Context *cx, void *state) {
    const Request *r = state;
    api_set_description(r->owner, cx, inspect_model(cx, r->model, &r->owner->options));
}

nnferry_status nnferry_inspect(nnferry_context *context, const char *model) {
    return api_call_once(context, inspect, &(Request){.owner = context, .model = model ? model : ""});
}

static void plan(Context *cx, void *state) {
    const Request *r = state;
    api_set_description(r->owner, cx, plan_tests(cx, r->model, &r->owner->options, r->samples));
}

nnferry_status nnferry_plan(nnferry_context *context, const char *model, const char *samples) {
    return api_call_once(context, plan, &(Request){.owner = context, .model = model ? model : "", .samples = samples});
}

static void list_targets(Context *cx, void *state) { api_set_description(state, cx, describe_targets(cx)); }

nnferry_status nnferry_targets(nnferry_context *context) { return api_call_once(context, list_targets, context); }

static void list_ops(Context *cx, void *state) { api_set_description(state, cx, support_matrix(cx)); }

nnferry_status nnferry_ops(nnferry_context *context) { return api_call_once(context, list_ops, context); }

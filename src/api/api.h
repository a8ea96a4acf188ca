/* What the files of the public API share. */
#pragma once

#include "driver/driver.h"
#include "nnferry.h"
#include "report/describe.h"

struct nnferry_context {
    Context *cx; /* holds the options, the error and the results; each job has a context of its own */
    Options options;
    Arena results; /* freed when the next result is made */
    const char *error, *text, *json;
    bool options_checked;   /* since the last one was set, against all the outputs that they are meant for */
    bool keeps_conversions; /* even where no report is asked for */
    Strings conversions;    /* the reports' JSON for each conversion so far */
    atomic_bool *interrupted;
};

struct nnferry_model {
    nnferry_context *owner;
    Context *cx;
    Job *job;
};

typedef void ApiWork(Context *cx, void *state);

/* Runs `work` in a guard on `cx`, awaits the background checks, and moves any error from `cx` to `owner`. */
nnferry_status api_call(nnferry_context *owner, Context *cx, ApiWork *work, void *state);
/* The same on a new context, which is freed afterwards. */
nnferry_status api_call_once(nnferry_context *owner, ApiWork *work, void *state);
/* Sets what `nnferry_text` and `nnferry_json` give. Call it inside `work`; the strings are copied. */
void api_set_result(nnferry_context *owner, Context *cx, const char *text, const char *json);
/* The same from a description, unless the work has failed. */
void api_set_description(nnferry_context *owner, Context *cx, Description d);

/* A model on a context of its own, with a copy of the owner's options. `open` makes the job. */
typedef Job *OpenFn(Context *cx, const char *path, const Options *options);
nnferry_status api_open_model(nnferry_context *owner, const char *path, OpenFn *open, nnferry_model **model);

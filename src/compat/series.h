/* Several conversions of one model in one call, as other converters' commands make them. */
#pragma once

#include "api/api.h"

typedef struct {
    nnferry_context *owner;
    nnferry_context *worker; /* makes each conversion, and holds the result of the last */
    Context *cx;
    Arena *arena;
    const char *model;
    Options options; /* what the conversions share */
    bool silent;     /* gives no notes */
    Map said;
    Text summary;
    const char *scratch_folder;
} Series;

/* Calls `command` with a new series. The words end with null. */
typedef void SeriesFn(Series *s, const char *const *words);
nnferry_status run_series(nnferry_context *owner, SeriesFn *command, const char *const *words);

/* A note that is given once, however many of the conversions make it. */
void series_note(Series *s, const char *message);

/* The model as those options leave its ports, neither simplified nor legalized. Null after an error. */
Model *series_read(Series *s, Options options);

/* Converts, and adds to the summary. A failure stays with the worker. */
nnferry_status series_try(Series *s, const Options *options, const char *output);
/* Makes a worker's error the call's. */
void series_fail(Series *s, nnferry_status status, const char *error);
/* Where the error starts with one of our options, it names what the user typed instead. */
void rename_option(Series *s, const char *ours, const char *theirs);

/* The path for a temporary file, which goes with the owner. */
const char *scratch_path(Series *s, const char *name);

/* The file's name, without its folder and its last extension. */
const char *stem_of(Arena *a, const char *path);
/* A copy that can grow on its own. */
Strings copy_strings(Arena *a, Strings strings);

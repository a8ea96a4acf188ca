/* What the files of `nnferry onnx2tf` share. */
#pragma once

#include "codec/json.h"
#include "compat/series.h"

typedef struct {
    Series *series;
    Strings *values; /* for each flag, what was typed after it */
} Flags;

/* Checks the words. A flag that cannot be honoured is an error, and one that makes no difference here gets a note. */
Flags parse_flags(Series *s, const char *const *words);
const char *flags_help(Arena *a);
/* An object with each flag's value under its long name. */
void put_flags(JsonWriter *json, const char *key, const Flags *f);

/* These take a flag's short name. */
Strings flag_values(const Flags *f, const char *brief);
/* The last value, else the default, else null. */
const char *flag_text(const Flags *f, const char *brief);
bool flag_is(const Flags *f, const char *brief, const char *value);
static inline bool flag_on(const Flags *f, const char *brief) { return flag_is(f, brief, "true"); }
static inline bool checks_accuracy(const Flags *f) {
    return flag_on(f, "-coto") || flag_on(f, "-cotof") || flag_on(f, "-ewo");
}

/* Sets the options that cut the graph, fix its sizes and move its channels. Returns the model with its ports cut and
 * fixed, but in the source's layout; null after an error. */
const Model *arrange_ports(const Flags *f);

/* Writes the user's calibration or test data to a temporary `.npz`: normalized, and in the source's layout. Returns its
 * path, or null where there is none. */
const char *gather_samples(const Flags *f, const Model *m);

/* onnx2tf's reports, from a conversion's entry in ours. */
void write_coverage(Sink *sink, const Json *report);
void write_correspondence(Sink *sink, const Json *report);

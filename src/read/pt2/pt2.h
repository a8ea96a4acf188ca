/* Reads an archive that `torch.export.save` wrote, as the graph of calls that `aten/aten.h` describes. */
#pragma once

#include "passes/pass.h"

/* `file` is a ZIP archive, or starts like one. One that holds no exported program gets an error that says what it is.
 * Sets `Model.format` to "pt2". Null after an error. */
Model *read_pt2(Context *cx, Mapping *file, const Options *options);

/* What follows `lower_pass` for a model that this reader made. Ends with null. */
extern const Pass *const pt2_passes[];

/* The inputs with which the program was exported, one for each plain input as read; an entry is null where the archive
 * has none. Null for a model that this reader did not make. */
const Tensor *const *pt2_samples(const Model *m);
/* The samples of the job's integer inputs, with null for the others. Null where the source has none that fit them. */
const Tensor *const *integer_samples(Job *job);

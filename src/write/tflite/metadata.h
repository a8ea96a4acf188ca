/* What a file says about itself: the source's own metadata, and the description that MediaPipe's tasks read. */
#pragma once

#include "base/sink.h"
#include "passes/source.h"

typedef struct {
    MetadataEntries entries; /* of the model's table */
    MetadataEntries files;   /* of a ZIP archive that follows the model */
} Metadata;

/* Reads `--labels`, and fails where no output fits them. */
Metadata gather_metadata(Job *job);
void append_files(const Metadata *metadata, Sink *sink);
/* Writes the model and its metadata, and says in the summary what it holds. */
void stream_model(Job *job, const Metadata *metadata, Sink *sink);

/* What stays off a device, for the summary, the reports and `inspect`. */
#pragma once

#include "passes/job.h"
#include "report/describe.h"

/* Adds lines with that indent, and the member `offloads`. The lines show only the first few groups. */
void describe_offloads(Description *d, const Job *job, const char *indent);

/* Legalization: makes a graph of nodes that the job's stage takes.
 *
 * It visits each node that the stage objects to, and tries the stage's rules; then, where only a dtype lacks a kernel,
 * casts around the node; then the op's decomposition; then folding. `passes/rules.h` says why that ends. */
#pragma once

#include "passes/target.h"

/* Legalizes, then cleans up. Afterwards `Job.legal` holds, and what remains is left for a judge. */
void legalize(Job *job);

/* That, as a judge. */
extern const Pass legalize_pass;
/* The same without judging, where the next stage may yet take what remains. */
extern const Pass try_to_legalize_pass;
/* The exact rules again, for what the passes after legalization have left. */
extern const Pass last_clean_up_pass;
/* Runs the profile's `tuning`. It comes before legalization. */
extern const Pass tune_pass;

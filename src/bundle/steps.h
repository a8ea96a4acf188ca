/* Running a bundle. */
#pragma once

#include "bundle/bundle.h"
#include "eval/executor.h"
#include "passes/options.h"

/* Compiles the parts, and returns an executor of the bundle's model; null after an error. The bundle then says where
 * its nodes do run, which the options or a delegate's refusal may have changed. */
Executor *start_bundle(Bundle *bundle, const Options *options);

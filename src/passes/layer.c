#include "passes/tables.h"
const Rule layer_rules[] = {{0}};

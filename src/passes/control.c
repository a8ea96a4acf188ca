#include "passes/tables.h"
const Rule control_rules[] = {{0}};

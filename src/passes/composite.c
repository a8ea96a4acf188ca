#include "passes/tables.h"
const Rule composite_rules[] = {{0}};

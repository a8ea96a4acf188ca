#include "passes/tables.h"
const Rule movement_rules[] = {{0}};

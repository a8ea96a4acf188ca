#include "passes/tables.h"
const Rule algebra_rules[] = {{0}};

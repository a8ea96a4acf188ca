#include "passes/ports.h"
const Pass *const port_passes[] = {NULL};

#include "api/api.h"
const char *nnferry_version(void) { return NNFERRY_VERSION; }

#include "base/version.h"

const char VERSION_TEXT[] = NNFERRY_VERSION;

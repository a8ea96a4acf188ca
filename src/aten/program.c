#include "aten/program.h"

const char PROGRAM_RECORD[] = "program";

// The library's version, which the build supplies.
#include "tgjit/core.h"

#ifndef TGJIT_VERSION
#define TGJIT_VERSION "0.0.0"
#endif

const char *tg_version(void) { return TGJIT_VERSION; }

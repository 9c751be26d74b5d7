// A line on stderr that says what long work is under way, and for how long. It appears only on a terminal.
#pragma once

#include "terminal.h"

// Takes the place of the work before it.
PRINTF_LIKE void progress_begin(const char *format, ...);
// Erases the line. Whatever prints must call this first, as terminal.h's functions do.
void progress_end(void);

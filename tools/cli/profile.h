// The table of tgjit profile, for the REPL.
#pragma once

#include "tgjit/program.h"

// Profiles the bound call for about this long, and prints a row for each kernel under the label.
tg_status say_kernel_profile(tg_call *call, double seconds, const char *label, tg_error *error);

// tgjit without a subcommand: scripts, text from -e, piped input, or the prompt.
#pragma once

#include <stdbool.h>

// Whether a first argument, which names no subcommand, is for run_repl.
bool is_repl_argument(const char *argument);
// Takes the arguments after the program's name, and returns the exit status.
int run_repl(int count, char **arguments);

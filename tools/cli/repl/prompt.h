// The REPL on a terminal.
#pragma once

#include "session.h"

// Reads and runs entries until Ctrl-D or :quit.
void run_prompt(Session *session);

// Lets Ctrl-C stop a run. Python's handler only notes the signal, so ours goes before it, and cancels
// whatever the main thread is running.
#pragma once

#include "module.h"
#include "tgjit/program.h"

// Give the call, or the context that realizes.
typedef struct Run {
  tg_call *call;
  tg_context *context;
  struct Run *outer;
  PyThreadState *thread;
} Run;

// The GIL is released between these two.
void run_begin(Run *run);
void run_end(Run *run);
// After a cancelled run, calls Python's handlers. If none raises, the run is still wanted: it changed
// nothing.
bool should_run_again(tg_status status);

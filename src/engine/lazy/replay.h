// Builds a traced graph again, with inputs for its values and symbols for its sizes, and compiles that.
#pragma once

#include "engine/lazy/trace.h"

typedef struct {
  tg_program *program;   // its inputs are the trace's values, in order
  ExprList size_rules;   // what each of the trace's sizes must be, in terms of some of them
  Variable **stand_ins;  // for the trace's variables; they have no elements, so each run must replace them
} Replayed;

// Raises. All of the result lives in `owner`. Layers are named "#" and their position in the trace.
Replayed replay_compile(Arena *owner, const Trace *trace, bool keeps_sizes);

// One run that computes tensors of a context.
#pragma once

#include "engine/context/constant.h"
#include "tgjit/lazy.h"

typedef struct {
  tg_context *context;
  Arena *scratch;
  tg_tensor *const *tensors;  // sound, and of that context
  int count;
  tg_realize_options options;
  bool *has_assigned;  // set once variables have changed, after which it cannot be repeated
} Realization;

// Raises. One result a tensor, each in a blob that the scratch arena holds.
const Elements *realization_compute(const Realization *realization);
// Frees the programs that realizations have kept.
void kept_programs_free(tg_context *context);

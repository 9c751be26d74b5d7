// One run that computes tensors of a context.
#pragma once

#include "context/constant.h"
#include "tgjit/lazy.h"
#include "tgjit/program.h"

typedef struct {
  tg_context *context;
  Arena *scratch;
  tg_tensor *const *tensors;  // valid, and of that context
  int count;
  tg_realize_options options;
  tg_read_options reading;
  bool *has_assigned;  // set once variables have changed, after which it cannot be repeated
} Realization;

// Raises. One result a tensor, each in a blob that the scratch arena holds.
const Elements *realization_compute(const Realization *realization);
// Raises. The program of these outputs, with the realization's options.
tg_program *realization_compile(const Realization *realization, tg_tensor *const *inputs, int input_count,
                                tg_tensor *const *outputs);
// Frees the programs that realizations have kept.

// What the public displays share.
#pragma once

#include "display/subject.h"
#include "engine/context/tensor.h"

// Not opened yet; `inputs` need not be all of them. Raises the error of a poisoned tensor, and for tensors of
// different contexts.
Subject subject_of(Arena *arena, tg_tensor *const *inputs, int input_count, tg_tensor *const *outputs,
                   int output_count);
// With the weights written out.
void write_json(Text *out, Subject *subject);

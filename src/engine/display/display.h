// What the public displays share.
#pragma once

#include "display/subject.h"
#include "engine/context/tensor.h"
#include "io/file.h"
#include "tgjit/io.h"

// Not opened yet; `inputs` need not be all of them. Raises the error of a poisoned tensor, and for tensors of
// different contexts.
Subject subject_of(Arena *arena, tg_tensor *const *inputs, int input_count, tg_tensor *const *outputs,
                   int output_count);
// With the weights written out.
void write_json(Text *out, Subject *subject);

// ---- The file of weights beside a graph's JSON. All raise. ----

typedef struct {
  TextList keys;
  LIST(tg_array) arrays;  // row-major
} GraphWeights;

// A digest of the elements.
const char *weights_stamp(Arena *arena, const GraphWeights *weights);
FileParts weights_encode(Arena *arena, const GraphWeights *weights, const char *stamp);
// Open as long as the arena. `stamp` may be NULL, and the file may have none.
tg_safetensors *weights_open(Arena *arena, const char *path, const char *stamp);

// Graphs as JSON.
#pragma once

#include "display/subject.h"
#include "io/file.h"
#include "tgjit/io.h"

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

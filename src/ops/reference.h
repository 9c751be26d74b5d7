// The reference evaluator: every primitive in plain C. It is the oracle of the tests and folds
// constants; it never stands in for a kernel.
#pragma once

#include "ops/graph.h"

// Row-major elements, which need not be aligned.
typedef struct {
  tg_dtype dtype;
  int rank;
  int64_t sizes[MAX_RANK];
  const void *data;
} Dense;

typedef struct {
  Node *const *inputs;
  const Dense *input_values;
  int input_count;
  Bindings symbols;  // for every symbol without a source
  // Optional, for checking guards: called, and may raise, whenever a MEASURE or a WHILE gives its symbol a
  // value. Those that are `watched` are evaluated even if no output needs them.
  void (*on_symbol)(void *data, const Node *source, const Bindings *bindings);
  void *data;
  NodeList watched;
} ReferenceCall;

// The results live in `arena`, or are the inputs' and constants' own memory. Guards are the caller's
// business. Raises TG_ERROR_INDEX as a program would. `call` may be NULL for static nodes.
void reference_evaluate(Arena *arena, const ReferenceCall *call, Node *const *outputs, int output_count,
                        Dense *results);

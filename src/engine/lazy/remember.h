// Eager code reads a little of each round of a loop, and builds on the rest. So a context that `remembers`
// stores the values of kept tensors once their work starts to be repeated, and later traces end there.
// The history stays, for gradients.
#pragma once

#include "engine/lazy/realization.h"

typedef struct {
  LayerList layers;  // by id
  Map whole;         // the layers that are computed, and not read from their values
} History;

// Raises. What it takes to compute the tensors.
History history_of(Arena *arena, tg_tensor *const *tensors, int count);
// Raises. In a blob that the graph holds.
Elements remembered_elements(const Layer *layer, int result);

// Raises. Counts the realization's work, and returns it with the tensors to remember added after its own.
Realization with_tensors_to_remember(const Realization *realization);
// Raises. Stores the results of that, but for the first `asked`.
void remember_results(const Realization *extended, int asked, const Elements *results);

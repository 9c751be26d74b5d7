// Finds what differs from row to row in the body of a map.
#pragma once

#include "control/body.h"

typedef struct {
  const Body *body;
  Map varying;  // nodes. A WHILE is among them if its condition is
} Variation;

Variation variation_of(const Body *body);
static inline bool varies(const Variation *v, const Node *node) { return map_get(&v->varying, node) != NULL; }
// A state of a loop, or from loop_state_count on, a value that it keeps.
bool loop_value_varies(const Variation *v, const Node *end, int number);
// False if the rows must be taken one by one.
bool can_batch(const Variation *v);

// Decides which nodes are stored. Every other node is computed again inside whatever reads it.
#pragma once

#include "ops/graph.h"

typedef struct {
  bool is_stored;
  bool is_row_major;    // else its layout follows what it reads
  bool parts_as_one;    // a stored concatenation whose parts are computed in one nest
  bool overwrites;      // a patch that is written over its usual value, or a scatter over its operand
  bool is_overwritten;  // a loop's state that stays where it is
  const char *reason;   // why it is stored
} Placement;

static inline void store_for(Placement *placement, const char *reason) {
  if (!placement->reason) placement->reason = reason;
  placement->is_stored = placement->reason;
}

// Indexed by node id. `nodes` are the live ones, in order.
Placement *place_nodes(Arena *arena, const NodeList *nodes, const NodeList *outputs);

// ---- in_place.c ----

void place_scatters_in_loops(Arena *arena, const NodeList *nodes, Placement *placements);
// The node of a loop's state if its next value lies in its own memory; else NULL.
const Node *overwritten_state(const Placement *placements, const Node *end, int number);

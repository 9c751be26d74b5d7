// Decides which nodes are stored. Every other node is computed again inside whatever reads it.
#pragma once

#include "ops/graph.h"

typedef struct {
  bool is_stored;
  bool is_row_major;   // else its layout follows what it reads
  bool parts_as_one;   // a stored concatenation whose parts are computed in one nest
  bool overwrites;     // a patch that is written over its usual value, which has no other reader
  const char *reason;  // why it is stored
} Placement;

// Indexed by node id. `nodes` are the live ones, in order.
Placement *place_nodes(Arena *arena, const NodeList *nodes, const NodeList *outputs);

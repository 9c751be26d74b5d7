// Brings operands to one dtype and one shape.
#pragma once

#include "ops/halves.h"

// Each replaces the nodes in place.
void nd_promote(Node **nodes, int count);
void nd_broadcast(Node **nodes, int count);

// Floats stay as they are, and all else becomes f32.
Node *nd_to_float(Node *x);
// The same, but half floats become f32 too, so that a long composition rounds once, at its end.
Node *nd_widen(Node *x);
// That end: rounds a result computed from nd_widen(source) to the dtype of a float source.
Node *nd_narrow(Node *result, const Node *source);

// Folded arithmetic is that of mathematical integers. Ceilings refuse a call in which a machine's would
// differ.
#pragma once

#include "ops/graph.h"

// Gives `result` of the operands `a` and `b`, and leaves ceilings under which the three, and every step of
// computing them, stay below 2^62. NULL for NULL, and where a ceiling would be so low that real sizes meet
// it.
Expr under_ceilings(Graph *graph, Expr result, Expr a, Expr b);

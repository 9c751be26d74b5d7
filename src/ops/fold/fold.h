// Folding. Each rule looks at a draft, and gives a node with exactly the same values, or NULL.
#pragma once

#include "ops/draft.h"

Node *fold_elementwise(Node *draft);
// Movements, and other primitives that may turn out to move nothing.
Node *fold_movement(Node *draft);
Node *fold_to_formula(Node *draft);

// Takes out of the `axes` of a gather or a scatter those whose indices are formulas that a guard can
// check. Returns an axis whose indices are certainly out of range, and so stay in, or -1.
int settle_indices(Node *draft);
// Raises for such an axis, with the index.
_Noreturn void refuse_indices(const Node *draft, int axis);
// Kernels read element 0 in place of one that is out of range, so there must be one. A template leaves that
// to its copies, which know whether they run.
void require_something_to_index(const Node *draft);
// The operand for an axis that is not in `axes`. It stays a formula, however small.
Node *known_index(Graph *graph, const Shape *shape, Expr formula);

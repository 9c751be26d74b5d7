// Takes work on constants alone out of the calls.
#pragma once

#include "ops/computation.h"

// Writes the row-major elements of a static node. Raises.
typedef struct {
  void (*run)(void *data, Node *node, void *elements);
  void *data;
} Evaluator;

// Puts deferred constants in place of the static nodes that are too costly for each call, and of the weights
// of products that are more than a view of a constant. Reading one has `evaluator` compute it, so that each
// weight can be packed, and its first form forgotten, before the next exists.
Computation hoist_constants(Arena *arena, const Computation *source, const Evaluator *evaluator);

// Whether the reference evaluator is done with it sooner than a kernel is compiled.
bool is_little_work(Arena *arena, Node *node);
// A product's right operand without the batches that only repeat it; NULL if its rows or columns repeat.
Node *distinct_matrices(Node *right);
static inline bool is_widening(const Node *node) {
  return node->op == OP_CAST && node->dtype == TG_F32 && dtype_is_half(node->operands[0]->dtype);
}
// Whether it has each element of one constant once, perhaps widened.
bool rearranges_constant(const Node *node);

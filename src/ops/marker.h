// Markers: identities that only gradients care about. Builders fold constants, merge views and share equal
// nodes, so a value has no node of its own unless a marker, which no fold looks through, gives it one. A
// copier that `drops_markers` leaves them all behind, and folding then goes on as if they had never been.
#pragma once

#include "ops/halves.h"

// A node that is no other, with respect to which a gradient can be taken. `x` itself unless it holds floats.
Node *op_marker(Node *x);
// The same values, through which no gradient passes.
Node *op_stop_gradient(Node *x);

static inline bool node_is_marker(const Node *node) {
  return node->op == OP_MARKER || node->op == OP_STOP_GRADIENT || node->op == OP_RULED || node->op == OP_KEY;
}
// Whether the node stands for a result of this layer, and for nothing else.
static inline bool node_is_own(Node *node, const Layer *layer) {
  node = node_unrounded(node);
  return node->layer == layer && (node->op == OP_MARKER || node->op == OP_INPUT || node->op == OP_VARIABLE);
}
// What lies under any number of markers.
static inline Node *node_unmarked(Node *node) {
  while (node_is_marker(node)) node = node->operands[0];
  return node;
}

// A u64 that tells the draws of one program apart: they are numbered in the order of their making, as the
// markers are dropped. So it does not depend on what else a context has built.
Node *op_draw(Graph *graph);
// The u64 from which a draw's numbers come. Loops and maps find it, and give each iteration another.
Node *op_key(Node *x);

// What the body of a loop, a branch or a map is written in terms of. It has no value: see control/body.h.
typedef enum {
  PLACEHOLDER_STATE,   // is like its operand, the initial value
  PLACEHOLDER_ROW,     // is like a row of its operand
  PLACEHOLDER_BRANCH,  // is its operand, the condition
} PlaceholderKind;

// As a node: `number` is the kind. Halves are widened, as in a loop's states.
Node *op_placeholder(PlaceholderKind kind, Node *x);
static inline bool layer_is_placeholder(const Layer *layer) {
  Node *node = layer->results.count ? layer->results.items[0].node : NULL;
  if (node) node = node_unmarked(node_unrounded(node));
  return node && node->op == OP_PLACEHOLDER && node->layer == layer;
}

// ---- Gradient rules for whole operations ----

// What `apply` gets. It runs in the gradient's layer, so the guards of whatever it builds belong there; if it
// begins other layers, it must make them inputs of that one. It may raise.
struct RuleUse {
  const GradientRule *rule;
  const Layer *layer;  // that of the operation, with its options
  Node *const *operands, *const *results;
  Node *const *result_gradients;  // NULL for a result that plays no part, which stands for zeros
  const bool *is_wanted;          // of each operand
  int operand_count, result_count;
  // For a rule that is the gradient of another composition; see gradient/gradient.h.
  void (*differentiate)(Node *const *ys, Node *const *seeds, int y_count, Node *const *xs, int x_count,
                        Node **gradients);
};

// Replaces each of `results`, which were computed from `operands`, by a node with the same values that
// gradients pass by the rule and never by that computation. The rule is copied, and its `owner` shared.
// `apply` fills in the gradients that are wanted, in their operands' dtypes and shapes; NULL stands for
// zeros.
void op_with_rule(const GradientRule *rule, Node *const *operands, int operand_count, Node **results,
                  int result_count);
// Result `number` of a RULE node, as op_with_rule gave it.
Node *op_ruled(Node *rule, int number);
// op_with_rule for the one result `y` of the one operand `x`.
Node *op_with_simple_rule(GradientRule rule, Node *x, Node *y);

// One element of an elementwise operation, y = f(x, other), with the gradient `g` of y.
struct Point {
  Node *x, *other, *y, *g;
  double parameter;
};

// For y = f(x), where `gradient` gives that of x.
static inline Node *op_with_derivative(PointRule *gradient, Node *x, Node *y) {
  return op_with_simple_rule((GradientRule){.at_point = gradient}, x, y);
}

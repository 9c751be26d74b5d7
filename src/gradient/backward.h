// What the gradient rules of the primitives share.
#pragma once

#include "composite/composite.h"
#include "control/loop.h"
#include "gradient/gradient.h"

typedef struct {
  Node *value;
  Node *chosen;  // bools, false where a `where` has left it out and it is 0; NULL if none has
} Gradient;

typedef struct {
  Arena *arena;          // lasts for one pass
  Map active;            // the nodes whose values change smoothly with an x
  Map gradients;         // from a node to its Gradient
  Gradient passing;      // the one that a rule is working on
  Map result_gradients;  // from a node with several results to an array of theirs, by number
} Backward;

static inline bool is_active(const Backward *backward, const Node *node) {
  return map_get(&backward->active, node) != NULL;
}
// Adds to the gradient of a node, if it is active and `gradient` is not NULL.
void accumulate(Backward *backward, Node *node, Node *gradient);

// The gradient of an active operand of `y`, given the gradient `g` of `y`. NULL stands for zeros.
typedef Node *OperandRule(Node *y, Node *g, int operand);

OperandRule elementwise_gradient;
OperandRule reshape_gradient, permute_gradient, expand_gradient, slice_gradient, pad_gradient;
OperandRule gather_gradient, scatter_gradient, reduce_gradient, scan_gradient, fourier_gradient;
OperandRule window_gradient, conv_gradient;
// These accumulate by themselves, since they have many operands or reach past them.
void pass_concat(Backward *backward, Node *y, Node *g);
void pass_matmul(Backward *backward, Node *y, Node *g);
void pass_loop(Backward *backward, Node *end, Node *const *result_gradients);

_Noreturn void refuse_gradient(const Node *node, const char *reason);

// What a rule has `made` from a gradient whose value is a marker. It is 0 wherever it comes only from what
// was not chosen, whatever the derivatives are there.
Gradient carry_choice(Arena *arena, Gradient from, Node *made);
// For a root or power `y` of a sum of squares or the like: where that is 0, and `y` has a kink. Else NULL.
Node *norm_kinks(const Backward *backward, Node *y);
// The number that a node holds everywhere, seen through markers, casts and broadcasts.
bool known_number(Node *node, double *number);

// ---- Adjoints that several rules use ----

static inline Node *zeros_like(const Node *x) { return nd_full(x->graph, x->dtype, &x->shape, 0); }
// `x` where the condition holds and else 0, even where `x` is NaN.
static inline Node *only_where(Node *condition, Node *x) { return nd_where(condition, x, nd_number(x, 0)); }
static inline Node *except_where(Node *condition, Node *x) { return nd_where(condition, nd_number(x, 0), x); }

// Sums `g` down to a shape of its rank, which expands to its own.
Node *unexpand(Node *g, const Shape *shape);
// Puts `g` at start, start + step and so on, along an axis of `size` zeros.
Node *unslice(Node *g, int axis, Expr start, Expr step, Expr size);
// left.T @ right, laid out in memory as `target`, whose gradient it is.
Node *transposed_product(Node *left, Node *right, Node *target);

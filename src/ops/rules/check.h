// Checks that several builders share. Each raises, or leaves a guard with the current layer.
#pragma once

#include "ops/draft.h"

void check_dtype(tg_dtype dtype);
// That the primitive takes this operand's dtype.
void check_operand(Op op, const Node *x);
void check_same_graph(const Node *a, const Node *b);
void check_same_dtype(const Node *a, const Node *b);  // and the same graph
void check_alike(const Node *a, const Node *b);       // the same graph, dtype and rank
void check_axis(const Node *x, int axis);
// ADD, MUL, MIN or MAX.
void check_combine(Op combine);
// A rank in range, and sizes that are not negative.
void check_shape(Graph *graph, const Shape *shape);

// How many windows fit in `length`, the size of an axis of `x` with any padding. Falling short of one
// window by at most a stride gives none.
Expr window_count(const Node *x, int axis, Expr length, Expr size, Expr stride, Expr dilation);

// Requires two sizes to be equal, and returns the simpler. The nodes are for the message.
Expr agree_on_size(Expr first, Expr second, const Node *a, const Node *b);
// The same for each axis in `axes`, between `shape`, which is that of `a` so far, and the shape of `b`.
void agree_on_shape(Shape *shape, AxisSet axes, const Node *a, const Node *b);
// `x` with sizes written as agreed.
Node *with_size(Node *x, int axis, Expr size);
Node *with_shape(Node *x, const Shape *shape);

#define ALL_AXES (~(AxisSet)0)

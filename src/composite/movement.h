// Operations that rearrange elements.
#pragma once

#include "ops/build.h"

// Raises unless low <= rank <= high. `role` names the operand, as in "the filters".
void require_rank(const Node *x, const char *role, int low, int high);
// Requires the operand to have exactly this shape.
void require_shape(const Node *x, const char *role, const Shape *shape);
// The same, and gives it in those very sizes, where its own are equal to them only under a guard.
Node *nd_conform(Node *x, const char *role, const Shape *shape);
// The same for a vector.
Node *nd_conform_vector(Node *x, const char *role, Expr size);

// A NULL order reverses the axes.
Node *nd_transpose(Node *x, const int64_t *order, int count);
Node *nd_swap_axes(Node *x, int64_t a, int64_t b);
Node *nd_move_axis(Node *x, int64_t from, int64_t to);

// Requires the axes to have size 1.
Node *nd_squeeze(Node *x, AxisSet axes);
// The axes whose size is the constant 1.
AxisSet unit_axes(const Node *x);
// The axes are those of the result.
Node *nd_unsqueeze(Node *x, const int64_t *axes, int count);
Node *nd_insert_axis(Node *x, int64_t axis);
// Adds leading axes of size 1 up to this rank.
Node *nd_with_rank(Node *x, int rank);
// A vector as a tensor of this rank, whose other sizes are 1.
Node *nd_along_axis(Node *vector, int axis, int rank);
// Merges the axes from `first` to `last` inclusive.
Node *nd_flatten(Node *x, int64_t first, int64_t last);
// Splits an axis in two.
Node *nd_unflatten(Node *x, int64_t axis, Expr outer, Expr inner);
// One way, as in NumPy: only `x` stretches.
Node *nd_broadcast_to(Node *x, const Shape *shape);

// Python's start:stop:step; NULL stands for an omitted part.
Node *nd_slice(Node *x, int64_t axis, Expr start, Expr stop, Expr step);
// `count` elements from `start`, which the caller knows to lie inside the axis.
Node *nd_part(Node *x, int64_t axis, Expr start, Expr count);
// Counts a negative index from the end, and requires it to be in range.
Expr resolve_index(const Node *x, int axis, Expr index);
// Python's x[index] along an axis, which goes away.
Node *nd_pick(Node *x, int64_t axis, Expr index);
Node *nd_flip(Node *x, AxisSet axes);

typedef enum { PAD_CONSTANT, PAD_EDGE, PAD_REFLECT, PAD_WRAP } PadMode;

// One width per axis on each side; negative ones crop. `fill` has one element, or is NULL for 0.
Node *nd_pad(Node *x, const Expr *before, const Expr *after, PadMode mode, Node *fill);
Node *nd_pad_axis(Node *x, int64_t axis, Expr before, Expr after, PadMode mode, Node *fill);

// NumPy's tile: counts line up with the last axes, and extra ones make new leading axes.
Node *nd_tile(Node *x, const Expr *counts, int count);
// NumPy's repeat: each element `count` times in a row.
Node *nd_repeat(Node *x, int64_t axis, Expr count);

Node *nd_concat(Node *const *parts, int count, int64_t axis);
Node *nd_stack(Node *const *parts, int count, int64_t axis);
// Fills `parts`. The sizes must add up to the axis's; NULL asks for equal parts.
void nd_split(Node *x, int64_t axis, const Expr *sizes, int count, Node **parts);

// Tensors made from nothing but numbers and sizes.
#pragma once

#include "ops/build.h"

// Rank 0, converted as a cast would.
Node *nd_scalar(Graph *graph, tg_dtype dtype, double value);
// A scalar in its partner's dtype. Beside half floats it keeps the precision of f32.
Node *nd_number(const Node *partner, double value);
// What reducing nothing gives, as a scalar.
Node *nd_identity(Graph *graph, Op combine, tg_dtype dtype);
// A size as a scalar of any dtype.
Node *nd_size_value(Graph *graph, tg_dtype dtype, Expr size);

Node *nd_full(Graph *graph, tg_dtype dtype, const Shape *shape, double value);
// Like op_formula, in any dtype.
Node *nd_formula(Graph *graph, tg_dtype dtype, const Shape *shape, Expr formula);
// Each element is its own index along the axis.
Node *nd_iota(Graph *graph, tg_dtype dtype, const Shape *shape, int axis);
// Python's range.
Node *nd_arange(Graph *graph, tg_dtype dtype, Expr start, Expr stop, Expr step);
// bool[rows, columns]: true on and below (or above) the diagonal where column - row is `diagonal`.
Node *nd_triangle_mask(Graph *graph, Expr rows, Expr columns, Expr diagonal, bool upper);
// Keeps that triangle of the last two axes, and zeroes the rest.
Node *nd_triangle(Node *x, Expr diagonal, bool upper);
Node *nd_eye(Graph *graph, tg_dtype dtype, Expr rows, Expr columns, Expr diagonal);

// Requires that no size is negative.
void require_sizes(Graph *graph, const Shape *shape);

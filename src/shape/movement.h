// Checks the arguments of movements, and resolves the forms in which users give them.
#pragma once

#include "shape/shape.h"

// Counts a negative axis from the end; raises when it is out of range.
int resolve_axis(int64_t axis, int rank);
// Raises when an axis is out of range or given twice.
AxisSet resolve_axes(const int64_t *axes, int count, int rank);
static inline AxisSet all_axes(int rank) { return ((AxisSet)1 << rank) - 1; }
static inline AxisSet one_axis(int64_t axis, int rank) { return (AxisSet)1 << resolve_axis(axis, rank); }
// `first` and all after it.
static inline AxisSet axes_from(int first, int rank) { return all_axes(rank) & ~all_axes(first); }
// Raises unless `order` holds each of 0..rank-1 once.
void check_permutation(const int *order, int count, int rank);
// Resolves one size of -1, and requires sizes of at least 0 and equal element counts.
Shape resolve_reshape(Conditions *conditions, const Shape *source, const Shape *requested);
// Requires each source size to be 1 or the result's, and assumes the latter where unsure. Equal ranks.
void check_expand(Conditions *conditions, const Shape *source, const Shape *shape);

typedef struct {
  Expr start, count, step;
} Range;

// Python's start:stop:step over `size` elements: negative bounds count from the end, and bounds clamp.
// NULL stands for an omitted part; constants as large as INT64_MIN and INT64_MAX are fine.
Range resolve_slice(Conditions *conditions, Expr size, Expr start, Expr stop, Expr step);

// Reductions, running totals and sorting. Dtypes are kept, except that bools add and multiply as i64.
#pragma once

#include "ops/build.h"

// `combine` is ADD, MUL, MIN or MAX. With `keep`, reduced axes stay with size 1.
Node *nd_reduce(Op combine, Node *x, AxisSet axes, bool keep);
// How many elements each result is made of.
Expr reduced_count(const Node *x, AxisSet axes);
// These convert integers to f32. The variance divides by the count less `correction`.
Node *nd_mean(Node *x, AxisSet axes, bool keep);
Node *nd_variance(Node *x, AxisSet axes, bool keep, double correction);
Node *nd_log_sum_exp(Node *x, AxisSet axes, bool keep);
// Where `x` equals its minimum or maximum, or is NaN.
Node *nd_is_extreme(Node *x, Node *extreme);
// A maximum whose gradient goes to the first of equal elements, as in pooling, and is not shared among them.
Node *nd_first_maximum(Node *x, AxisSet axes, bool keep);
// The i64 position of the first (or last) extreme, MIN or MAX; a NaN counts as one.
Node *nd_arg_extreme(Op extreme, Node *x, int64_t axis, bool keep, bool last);

// An exclusive scan leaves each element out of its own total.
Node *nd_scan(Op combine, Node *x, int64_t axis, bool exclusive, bool reverse);

typedef struct {
  Node *values, *indices;
} Sorted;

// Stable; NaN counts as the largest value.
Sorted nd_sort(Node *x, int64_t axis, bool descending);
Sorted nd_top_k(Node *x, Expr k, int64_t axis, bool largest);

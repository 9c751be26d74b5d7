// Integer tensors whose elements are expressions. A formula's value always lies in its dtype's range.
#pragma once

#include "ops/draft.h"

// Tensors up to this long, such as shapes and pad widths, are worked on element by element.
enum { SHORT_COUNT = MAX_RANK };

// False rules a formula out; true does not promise one.
bool may_be_formula(const Node *node);
// One element, or NULL if it is not known. Its value means nothing where the indices are out of range.
Expr formula_at(const Node *node, const Expr *indices);
// The indices of every element at once, and those of one element of a constant shape.
void all_indices(const Shape *shape, Expr *indices);
void indices_at(const Shape *shape, int64_t position, Expr *indices);

// The expression for elements that are listed in row-major order.
Expr formula_of_values(const Shape *shape, const Expr *values);
Node *node_from_formula(Graph *graph, tg_dtype dtype, const Shape *shape, Expr formula);
Node *node_from_values(Graph *graph, tg_dtype dtype, const Shape *shape, const Expr *values);

// Whether it has at most `limit` parts, not counting the extents of indices, which cost a kernel nothing.
bool expr_is_within(Expr e, int limit);
// An elementwise primitive on known elements of `dtype`; NULL unless the result is certainly what a
// machine would compute. It may leave ceilings, and a guard that a size fits in an i32.
Expr formula_apply(Graph *graph, Op op, tg_dtype dtype, tg_dtype result_dtype, const Expr *operands);

// Gives NULL in place of raising TG_ERROR_LIMIT: a value that overflows as an expression is left to the
// kernels, where it wraps.
Node *unless_overflow(Node *(*fold)(void *argument), void *argument);

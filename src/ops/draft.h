// How a node comes to be, for use inside src/ops. A builder checks its arguments and fills in a draft,
// which is a Node on its stack; the draft then folds into something simpler, or is interned.
#pragma once

#include "ops/build.h"

// The most elements that a static node may have to become a constant, and a constant to be shared by content.
enum { FEW_ELEMENTS = 1024 };

// The attributes are zero. `operands` is borrowed until the draft is finished.
Node node_draft(Graph *graph, Op op, tg_dtype dtype, const Shape *shape, Node *const *operands, int count);
// Folds or interns.
Node *node_finish(Node *draft);
// The graph's node that equals the draft, which is added if there is none.
Node *node_intern(Node *draft);
bool draft_is_template(const Node *draft);
// Adds a node of another graph as it is, once its pointers lead into the new one.
Node *node_adopt(Node *draft);
bool draft_is_static(Node *draft);

enum { MAX_ATTRIBUTE_EXPRESSIONS = 2 * MAX_SPATIAL_RANK };
// Lists where the attributes hold expressions, and returns how many there are.
int draft_expressions(Node *draft, Expr **fields);

// A reshape or an expand that is known to be valid.
Node *node_moved(Op op, Node *x, const Shape *shape);
// op_full, from an element's bytes.
Node *node_repeated(Graph *graph, tg_dtype dtype, const Shape *shape, const void *element);

// -1 unless the sizes are constants whose product, in bytes too, is in range.
int64_t constant_count(const Shape *shape);
static inline bool has_at_most(const Shape *shape, int64_t limit) {
  int64_t count = constant_count(shape);
  return count >= 0 && count <= limit;
}
// That the shape has no elements.
Expr empty_condition(const Shape *shape);

// Whether `inner` is `outer` or lies inside it. NULL stands for the outside of all loops.
bool loop_encloses(const Node *outer, const Node *inner);

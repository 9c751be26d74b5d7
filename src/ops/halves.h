// f16 and bf16 are formats of storage, and nothing computes in them. A builder that is given halves makes f32
// nodes, and returns a NOMINAL CAST of the result, which only says what dtype the value counts as. Every
// builder looks through such a cast, so it rounds only where it is the last word: as an output, an assigned
// value, or the operand of a bitcast or a callback. What only moves stored halves stays narrow.
//
// So all that reads a graph, from folding to the kernels, agrees on where values round.
#pragma once

#include "ops/build.h"

enum { ROUNDING, NOMINAL };  // the `number` of a CAST

static inline bool node_is_nominal(const Node *node) {
  return node->op == OP_CAST && node->attributes.number == NOMINAL;
}
// The f32 under a nominal cast; any other node is itself.
static inline Node *node_unrounded(Node *node) { return node_is_nominal(node) ? node->operands[0] : node; }

// Halves as f32, and other dtypes as they are.
static inline Node *op_widened(Node *x) { return dtype_is_half(x->dtype) ? op_cast(x, TG_F32) : x; }
// An f32 that counts as a half float. This is what op_cast to such a dtype makes.
Node *op_nominal(Node *wide, tg_dtype half);
// The cast that a user asks for: it rounds to half floats too, even from their own dtype.
Node *op_rounded(Node *x, tg_dtype dtype);

// Comes before the other folds, which so meet neither arithmetic in half floats nor nominal casts.
Node *fold_halves(Node *draft);

// Reading and writing at positions that tensors give. Negative indices count from the end.
#pragma once

#include "ops/build.h"

// ONNX's Gather: the axis is replaced by the axes of `indices`.
Node *nd_take(Node *x, Node *indices, int64_t axis);
// ONNX's GatherElements: the result has the shape of `indices`, whose other sizes are at most those of `x`.
Node *nd_gather_elements(Node *x, Node *indices, int64_t axis);
// NumPy's form of that, in which the other axes broadcast.
Node *nd_take_along_axis(Node *x, Node *indices, int64_t axis);
// The last axis of `indices` holds coordinates in the axes of `x` that follow the shared batch axes.
Node *nd_gather_nd(Node *x, Node *indices, int64_t batch_rank);

// Ids name one of `count` things, so a negative one is out of range. Gives them as i64 indices.
Node *nd_ids(Node *ids, Expr count);
// bool[..., classes]
Node *nd_one_hot(Node *ids, Expr classes);

// Each writes `updates`, broadcast and cast, where its gather would read. `combine` is as in op_scatter.
Node *nd_put(Node *x, Node *indices, Node *updates, int64_t axis, Op combine);
Node *nd_scatter_elements(Node *x, Node *indices, Node *updates, int64_t axis, Op combine);
Node *nd_put_along_axis(Node *x, Node *indices, Node *updates, int64_t axis, Op combine);
Node *nd_scatter_nd(Node *x, Node *indices, Node *updates, Op combine);

// The names of tg_scatter_mode, and the `combine` of one.
extern const char *const scatter_modes[];
Op scatter_combine(int64_t mode);

// What the operators of ai.onnx.ml share. Where their definitions are silent, they do as onnxruntime does.
#pragma once

#include "onnx/labels.h"
#include "onnx/operator.h"

// In the order of TreeEnsemble's numbers.
typedef enum {
  TRANSFORM_NONE,
  TRANSFORM_SOFTMAX,
  TRANSFORM_LOGISTIC,
  TRANSFORM_SOFTMAX_ZERO,
  TRANSFORM_PROBIT,
  TRANSFORM_COUNT
} Transform;

static inline Node *matrix_of(Node *vector, int64_t rows) {
  Graph *graph = vector->graph;
  Expr count = graph_integer(graph, rows);
  return nd_unflatten(vector, 0, count, expr_div(node_size(vector, 0), count));
}
// Of a constant, or of scores.
static inline int64_t width_of(const Node *x) { return node_size(x, -1)->value; }

Node *ml_vector(Graph *graph, tg_dtype dtype, const void *items, int64_t count);
FloatList floats_attribute(const Operation *op, const char *name);
// Raises unless an attribute has that many values. `each` is what one is for, as in "class".
void require_count(const char *name, int64_t count, int64_t wanted, const char *each);
Node *counted_floats(const Operation *op, const char *name, int64_t wanted, const char *each);
// An attribute of floats as a matrix of that many rows.
Node *rows_attribute(const Operation *op, const char *name, int64_t rows, const char *each);
// A tensor attribute, which must be a vector; NULL when it is absent.
Node *vector_attribute(const Operation *op, const char *name);

// The first input as [rows, features]. A vector is one row.
Node *ml_rows(const Operation *op, tg_dtype dtype);
// The same in f32, with as many features as each row of `weights` has.
Node *ml_rows_for(const Operation *op, const Node *weights);

Transform ml_transform(const Operation *op);
// Of [rows, scores]. Only the probit changes a single score.
Node *ml_transformed(Node *scores, Transform transform);
// Two classes' scores from the second's, [rows, 1], which is either a probability or a signed margin.
Node *ml_both_scores(Node *second, Transform transform, bool is_probability);
// The labels at these positions; for strings, the positions themselves. Bools are positions too.
Node *ml_labels_at(const tg_labels *labels, Node *positions);
// The position of each row's first best score.
static inline Node *ml_best(Node *scores) { return nd_arg_extreme(OP_MAX, scores, 1, false, false); }
static inline Node *ml_exceeds(Node *column, double threshold) {
  return nd_flatten(nd_greater(column, nd_number(column, threshold)), 0, 1);
}

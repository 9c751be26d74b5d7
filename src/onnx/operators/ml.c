// The attributes, inputs, scores and labels of ai.onnx.ml's models.
#include "onnx/operators/ml.h"

#include <inttypes.h>
#include <math.h>

Node *ml_vector(Graph *graph, tg_dtype dtype, const void *items, int64_t count) {
  Shape shape = shape_of_constants(graph->pool, &count, 1);
  return op_constant(graph, dtype, &shape, count ? items : "");
}

FloatList floats_attribute(const Operation *op, const char *name) {
  const OnnxAttribute *attribute = find_attribute(op, name, ATTRIBUTE_FLOATS);
  return attribute ? attribute->reals : (FloatList){0};
}

void require_count(const char *name, int64_t count, int64_t wanted, const char *each) {
  if (count != wanted)
    raise_error(TG_ERROR_FORMAT, "%s has %" PRId64 " values, and needs %" PRId64 ", one for each %s", name,
                count, wanted, each);
}

Node *counted_floats(const Operation *op, const char *name, int64_t wanted, const char *each) {
  FloatList values = floats_attribute(op, name);
  require_count(name, values.count, wanted, each);
  return floats_constant(op, values);
}

Node *rows_attribute(const Operation *op, const char *name, int64_t rows, const char *each) {
  FloatList values = floats_attribute(op, name);
  if (!values.count || values.count % rows)
    raise_error(TG_ERROR_FORMAT, "%s has %d values, which do not make %" PRId64 " rows, one for each %s",
                name, values.count, rows, each);
  return matrix_of(floats_constant(op, values), rows);
}

Node *vector_attribute(const Operation *op, const char *name) {
  const OnnxAttribute *attribute = find_attribute(op, name, ATTRIBUTE_TENSOR);
  if (!attribute) return NULL;
  Node *vector = storage_constant(op->storage, attribute->tensor);
  require_rank(vector, name, 0, 1);
  if (narrow_type(attribute->tensor->element_type))
    raise_error(TG_ERROR_UNSUPPORTED, "a narrow element type is not supported for %s", name);
  return nd_with_rank(vector, 1);
}

Node *ml_rows(const Operation *op, tg_dtype dtype) {
  require_rank(op->inputs[0], "the input", 1, 2);
  return nd_with_rank(op_cast(op->inputs[0], dtype), 2);
}

Node *ml_rows_for(const Operation *op, const Node *weights) {
  Node *x = ml_rows(op, TG_F32);
  return nd_conform(x, "the input", &(Shape){op->graph->pool, 2, {node_size(x, 0), node_size(weights, 1)}});
}

// ---- Scores ----

Transform ml_transform(const Operation *op) {
  return (Transform)choice_attribute(op, "post_transform", "NONE SOFTMAX LOGISTIC SOFTMAX_ZERO PROBIT");
}

// By Winitzki's approximation of the inverse error function, which is good to 0.2%, as in onnxruntime.
static Node *probit(Node *p) {
  const double a = 0.147;
  Node *x = nd_plus(nd_times(p, 2), -1);
  Node *logarithm = nd_unary(OP_LOG, nd_mul(nd_sub(nd_number(x, 1), x), nd_plus(x, 1)));
  Node *middle = nd_plus(nd_times(logarithm, 0.5), 2 / (M_PI * a));
  Node *root = nd_unary(OP_SQRT, nd_sub(nd_square(middle), nd_times(logarithm, 1 / a)));
  return nd_mul(nd_times(nd_unary(OP_SQRT, nd_sub(root, middle)), M_SQRT2), nd_sign(x));
}

// Scores that are next to 0 take no part.
static Node *softmax_of_nonzero(Node *x) {
  AxisSet row = one_axis(1, 2);
  Node *powers = nd_unary(OP_EXP, nd_sub(x, nd_reduce(OP_MAX, x, row, true)));
  powers = nd_where(nd_less_equal(nd_unary(OP_ABS, x), nd_number(x, 1e-7)), nd_number(x, 0), powers);
  return nd_div(powers, nd_reduce(OP_ADD, powers, row, true));
}

Node *ml_transformed(Node *scores, Transform transform) {
  if (transform == TRANSFORM_PROBIT) return probit(scores);
  if (transform == TRANSFORM_NONE || width_of(scores) == 1) return scores;
  if (transform == TRANSFORM_LOGISTIC) return nd_sigmoid(scores);
  return transform == TRANSFORM_SOFTMAX ? nd_softmax(scores, one_axis(1, 2)) : softmax_of_nonzero(scores);
}

Node *ml_both_scores(Node *second, Transform transform, bool is_probability) {
  bool is_margin = transform == TRANSFORM_LOGISTIC || (!is_probability && transform != TRANSFORM_PROBIT);
  Node *first = is_margin ? nd_unary(OP_NEG, second) : nd_sub(nd_number(second, 1), second);
  Node *both = nd_concat((Node *[]){first, second}, 2, 1);
  bool applies = transform == TRANSFORM_LOGISTIC || transform == TRANSFORM_PROBIT;
  return applies ? ml_transformed(both, transform) : both;
}

// ---- Labels ----

Node *ml_labels_at(const tg_labels *labels, Node *positions) {
  bool are_positions = true;
  for (int i = 0; labels->integers && i < labels->count; i++) are_positions &= labels->integers[i] == i;
  positions = op_cast(positions, TG_I64);
  if (are_positions) return positions;
  return nd_take(ml_vector(positions->graph, TG_I64, labels->integers, labels->count), positions, 0);
}

// The maps stay a matrix: see labels.h.
Node *onnx_zip_map(Operation *op) {
  if (op->inputs[0]->dtype != TG_F32)
    raise_error(TG_ERROR_DTYPE, "expected f32, got %s", node_type_text(op->inputs[0]));
  Node *x = ml_rows(op, TG_F32);
  Expr classes = graph_integer(op->graph, onnx_class_labels(op->arena, op->node).count);
  return nd_conform(x, "the scores", &(Shape){op->graph->pool, 2, {node_size(x, 0), classes}});
}

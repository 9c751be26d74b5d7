// ai.onnx.ml's linear models.
#include "onnx/operators/ml.h"

static Node *linear_scores(const Operation *op, int64_t count, const char *each) {
  Node *weights = rows_attribute(op, "coefficients", count, each);
  bool has_intercepts = floats_attribute(op, "intercepts").count;
  return nd_linear(ml_rows_for(op, weights), weights,
                   has_intercepts ? counted_floats(op, "intercepts", count, each) : NULL);
}

Node *onnx_linear_regressor(Operation *op) {
  return ml_transformed(linear_scores(op, positive_attribute(op, "targets"), "target"), ml_transform(op));
}

// Two classes may share one score. multi_class only says how the model was fitted.
Node *onnx_linear_classifier(Operation *op) {
  tg_labels labels = onnx_class_labels(op->arena, op->node);
  bool shares_score = labels.count == 2 && floats_attribute(op, "intercepts").count == 1;
  Node *scores = linear_scores(op, shares_score ? 1 : labels.count, "class");
  Transform transform = ml_transform(op);
  set_output(op, 1,
             shares_score ? ml_both_scores(scores, transform, true) : ml_transformed(scores, transform));
  return ml_labels_at(&labels, shares_score ? ml_exceeds(scores, 0) : ml_best(scores));
}

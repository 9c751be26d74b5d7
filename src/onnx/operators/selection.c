// Operators whose results have sizes that depend on values.
#include "composite/selection.h"
#include "composite/regions.h"
#include "onnx/operator.h"

// Without an axis, the input is flattened.
static Node *input_along_axis(const Operation *op) {
  return find_attribute(op, "axis", ATTRIBUTE_INT) ? op->inputs[0] : nd_flatten(op->inputs[0], 0, -1);
}

Node *onnx_compress(Operation *op) {
  require_rank(op->inputs[1], "the condition", 1, 1);
  Node *positions = nd_flat_nonzero(op->inputs[1]);
  return nd_take(input_along_axis(op), positions, integer_attribute(op, "axis", 0));
}

Node *onnx_unique(Operation *op) {
  Distinct distinct = nd_unique(input_along_axis(op), integer_attribute(op, "axis", 0),
                                integer_attribute(op, "sorted", 1), true);
  set_output(op, 1, distinct.firsts);
  set_output(op, 2, distinct.inverse);
  set_output(op, 3, distinct.counts);
  return distinct.values;
}

// Models say "no limit" with the largest i64, which would overflow in the arithmetic of sizes.
static Expr most_boxes(const Operation *op) {
  if (!nonempty_input(op, 2)) return graph_integer(op->graph, 0);
  Node *given = scalar_input(op, 2);
  Node *bounded = nd_clip(given, nd_number(given, 0), nd_number(given, INT32_MAX));
  return size_of(op, op_cast(bounded, TG_I32), "max_output_boxes_per_class");
}

Node *onnx_suppress(Operation *op) {
  Suppression suppression = {.boxes = op->inputs[0],
                             .scores = op->inputs[1],
                             .has_centres = integer_attribute(op, "center_point_box", 0)};
  suppression.most_per_class = most_boxes(op);
  suppression.largest_overlap = nonempty_input(op, 3) ? scalar_input(op, 3) : nd_number(op->inputs[0], 0);
  suppression.score_threshold = nonempty_input(op, 4) ? scalar_input(op, 4) : NULL;
  return nd_non_max_suppression(&suppression);
}

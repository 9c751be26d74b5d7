// Reductions, running totals and top-k.
#include <math.h>

#include "onnx/iteration.h"

// f32 cannot hold every integer that a sum reaches.
static Node *as_real(Node *x) { return dtype_is_float(x->dtype) ? nd_widen(x) : op_cast(x, TG_F64); }

Node *onnx_mean_of(Node *x, AxisSet axes, bool keep) {
  return nd_mean(dtype_is_float(x->dtype) ? x : as_real(x), axes, keep);
}

Node *onnx_l1_norm(Node *x, AxisSet axes, bool keep) {
  return nd_reduce(OP_ADD, op_unary(OP_ABS, x), axes, keep);
}

Node *onnx_sum_square(Node *x, AxisSet axes, bool keep) {
  return nd_reduce(OP_ADD, nd_square(dtype_is_float(x->dtype) ? nd_widen(x) : x), axes, keep);
}

Node *onnx_l2_norm(Node *x, AxisSet axes, bool keep) {
  return op_unary(OP_SQRT, onnx_sum_square(as_real(x), axes, keep));
}

Node *onnx_log_sum(Node *x, AxisSet axes, bool keep) {
  return op_unary(OP_LOG, nd_reduce(OP_ADD, as_real(x), axes, keep));
}

Node *onnx_reduce(Operation *op) {
  Node *x = op->inputs[0];
  IntegerList listed = axes_argument(op, 1);
  AxisSet axes = resolve_axes(listed.items, listed.count, x->shape.rank);
  if (!axes && !integer_attribute(op, "noop_with_empty_axes", 0)) axes = all_axes(x->shape.rank);
  bool keep = integer_attribute(op, "keepdims", 1);
  const Operator *row = op->row;
  return op_cast(row->reduction ? row->reduction(x, axes, keep) : nd_reduce(row->primitive, x, axes, keep),
                 x->dtype);
}

Node *onnx_arg_extreme(Operation *op) {
  return nd_arg_extreme(op->row->primitive, op->inputs[0], integer_attribute(op, "axis", 0),
                        integer_attribute(op, "keepdims", 1), integer_attribute(op, "select_last_index", 0));
}

Node *onnx_cumulate(Operation *op) {
  return nd_scan(op->row->primitive, op->inputs[0], known_integer(op, op->inputs[1], "the axis"),
                 integer_attribute(op, "exclusive", 0), integer_attribute(op, "reverse", 0));
}

typedef struct {
  Arena *arena;
  Node *rows;
} Prefixes;

static Round add_row(void *data, Expr row, Node *const *states) {
  const Prefixes *prefixes = data;
  Node *total = nd_log_add_exp(states[0], row_at(prefixes->rows, row));
  Round round = {0};
  PUSH(prefixes->arena, &round.nexts, total);
  PUSH(prefixes->arena, &round.kept, total);
  return round;
}

// No one shift keeps all prefixes in range, so this is a loop. In f32, late terms would be too small to
// count.
Node *onnx_log_cumulate(Operation *op) {
  int64_t axis = integer_attribute(op, "axis", 0);
  Prefixes prefixes = {op->arena, op_cast(nd_move_axis(op->inputs[0], axis, 0), TG_F64)};
  const Shape *shape = &prefixes.rows->shape;
  Shape row = shape_of(shape->pool, shape->sizes + 1, shape->rank - 1);
  Iteration iteration = {op, nd_size_value(op->graph, TG_I64, shape->sizes[0]), .build = add_row,
                         .data = &prefixes};
  PUSH(op->arena, &iteration.initials, nd_full(op->graph, TG_F64, &row, -INFINITY));
  return op_cast(nd_move_axis(iterate(&iteration).items[1], 0, axis), op->inputs[0]->dtype);
}

// `sorted = 0` leaves the order open, so sorted results serve there too.
Node *onnx_top_k(Operation *op) {
  Node *count = optional_input(op, 1);
  Expr k = count ? size_of(op, count, "k")
                 : graph_integer(op->graph, required_attribute(op, "k", ATTRIBUTE_INT)->integer);
  Sorted top =
      nd_top_k(op->inputs[0], k, integer_attribute(op, "axis", -1), integer_attribute(op, "largest", 1));
  set_output(op, 1, top.indices);
  return top.values;
}

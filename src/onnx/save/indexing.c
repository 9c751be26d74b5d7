// Concatenation, gather and scatter. In general the last two work on a flattened tensor.
#include "onnx/save/writer.h"

static SavedTensor write_concat(Writer *w, const Node *node) {
  SavedTensor *parts = NEW_ARRAY(w->arena, SavedTensor, node->operand_count);
  for (int i = 0; i < node->operand_count; i++) parts[i] = value_of(w, node->operands[i]);
  return emit(w, "Concat", node->dtype, encode_int(w->arena, "axis", node->attributes.axis), parts,
              node->operand_count);
}

// Looking indices up in a range wraps and checks them, so that none strays into another row.
static SavedTensor checked_indices(Writer *w, const Node *indices, Expr size) {
  Shape line = shape_of(w->pool, &size, 1);
  SavedTensor range = expanded(w, write_formula(w, &line, shape_index(&line, 0), TG_I64).value, &line);
  return apply2(w, "Gather", range, convert(w, value_of(w, indices), TG_I64));
}

// The row-major positions that a gather reads or a scatter writes, which have this shape.
static SavedTensor flat_positions(Writer *w, const Node *node, const Shape *shape) {
  const Node *x = node->operands[0];
  SavedTensor positions = literal_integer(w, 0);
  for (int axis = 0; axis < x->shape.rank; axis++) {
    const Node *indices = node->operands[1 + axis];
    Expr size = node_size(x, axis);
    SavedTensor next = has_axis(node->attributes.axes, axis) ? checked_indices(w, indices, size)
                                                             : narrow_of(w, indices).value;
    positions = axis ? apply2(w, "Add", apply2(w, "Mul", positions, size_value(w, size)), next) : next;
  }
  return expanded(w, positions, shape);
}

// Whether an axis of the source passes whole to an axis of the result.
static bool passes_to(const Node *node, int axis, int to) {
  return !has_axis(node->attributes.axes, axis) &&
         node_size(node->operands[0], axis) == node_size(node, to) &&
         node->operands[1 + axis]->attributes.formula == shape_index(&node->shape, to);
}

// Whether the gather takes whole slices along this axis, as an embedding does and ONNX's Gather.
static bool takes_along(const Writer *w, const Node *node, int axis) {
  int rank = node->operands[0]->shape.rank, added = node->shape.rank - rank;
  if (added < -1) return false;
  for (int other = 0; other < rank; other++)
    if (other != axis && !passes_to(node, other, other < axis ? other : other + added)) return false;
  AxisSet varying = narrow_of(w, node->operands[1 + axis]).varying;
  for (int to = 0; to < MAX_RANK; to++)
    if (has_axis(varying, to) && (to < axis || to > axis + added)) return false;
  return true;
}

static SavedTensor write_take(Writer *w, const Node *node, int axis) {
  const Node *x = node->operands[0];
  Shape own = shape_of(w->pool, node->shape.sizes + axis, node->shape.rank - x->shape.rank + 1);
  Shape placed = own;
  while (placed.rank < node->shape.rank - axis) shape_append(&placed, expr_constant(w->pool, 1));
  SavedTensor indices = convert(w, narrow_of(w, node->operands[1 + axis]).value, TG_I64);
  indices = reshaped(w, expanded(w, indices, &placed), &own);
  return apply_along(w, "Gather", axis, value_of(w, x), indices);
}

static SavedTensor write_gather(Writer *w, const Node *node) {
  const Node *x = node->operands[0];
  for (int axis = 0; axis < x->shape.rank; axis++)
    if (takes_along(w, node, axis)) return write_take(w, node, axis);
  SavedTensor elements = flattened(w, value_of(w, x), &x->shape);
  return apply2(w, "Gather", elements, flat_positions(w, node, &node->shape));
}

static SavedTensor scattered(Writer *w, Op combine, SavedTensor x, SavedTensor positions,
                             SavedTensor updates) {
  static const char *const reductions[OP_COUNT] = {
      [OP_SCATTER] = "none", [OP_ADD] = "add", [OP_MUL] = "mul", [OP_MIN] = "min", [OP_MAX] = "max"};
  return emit(w, "ScatterElements", x.dtype, encode_string(w->arena, "reduction", reductions[combine]),
              VALUES(x, positions, updates));
}

// A sum of magnitudes is NaN only where one of them is, which min and max may overlook.
static SavedTensor scattered_extremes(Writer *w, Op combine, SavedTensor x, SavedTensor positions,
                                      SavedTensor updates) {
  SavedTensor old = ordered(w, x), added = ordered(w, updates),
              result = scattered(w, combine, old, positions, added);
  if (!dtype_is_float(x.dtype)) return from_ordered(w, result, x.dtype);
  old = apply1(w, "Abs", old);
  return convert(w, with_nans_of(w, scattered(w, OP_ADD, old, positions, apply1(w, "Abs", added)), result),
                 x.dtype);
}

static SavedTensor write_scatter(Writer *w, const Node *node) {
  const Node *last = node->operands[node->operand_count - 1];
  Op combine = node->attributes.combine;
  SavedTensor x = flattened(w, value_of(w, node->operands[0]), &node->shape);
  SavedTensor updates = flattened(w, value_of(w, last), &last->shape);
  SavedTensor positions = flattened(w, flat_positions(w, node, &last->shape), &last->shape);
  if (combine == OP_MIN || combine == OP_MAX)
    return reshaped(w, scattered_extremes(w, combine, x, positions, updates), &node->shape);
  x = widened(w, x);
  x = convert(w, scattered(w, combine, x, positions, widened(w, updates)), node->dtype);
  return reshaped(w, x, &node->shape);
}

SavedTensor write_indexing(Writer *w, const Node *node) {
  if (node->op == OP_CONCAT) return write_concat(w, node);
  return node->op == OP_GATHER ? write_gather(w, node) : write_scatter(w, node);
}

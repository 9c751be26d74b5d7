// Movements. What Slice cannot say plainly is a Gather at positions that a formula gives.
#include "composite/composite.h"
#include "onnx/save/writer.h"

SavedTensor reshaped(Writer *w, SavedTensor x, const Shape *shape) {
  return emit(w, "Reshape", x.dtype, encode_int(w->arena, "allowzero", 1),
              VALUES(x, size_list(w, shape->sizes, shape->rank)));
}

SavedTensor flattened(Writer *w, SavedTensor x, const Shape *shape) {
  return reshaped(w, x, &(Shape){shape->pool, 1, {shape_count(shape)}});
}

SavedTensor expanded(Writer *w, SavedTensor x, const Shape *shape) {
  SavedTensor source = x.dtype == TG_BF16 ? widened(w, x) : x;
  return convert(w, apply2(w, "Expand", source, size_list(w, shape->sizes, shape->rank)), x.dtype);
}

SavedTensor permuted(Writer *w, SavedTensor x, const int64_t *order, int rank) {
  return emit(w, "Transpose", x.dtype, encode_ints(w->arena, "perm", order, rank), &x, 1);
}

static SavedTensor taken(Writer *w, SavedTensor x, int axis, const Shape *shape, Expr position) {
  Narrow positions = write_formula(w, shape, position, TG_I64);
  bool is_whole = positions.whole == all_axes(shape->rank);
  return apply_along(w, "Gather", axis, x, is_whole ? positions.value : expanded(w, positions.value, shape));
}

// Slice would hide from a reader that the size does not change with a loop's counter.
static SavedTensor sliced(Writer *w, SavedTensor x, int axis, Range range) {
  if (!expr_is_constant(range.step) || range.step->value < 1 || range.start->has_counters) {
    Shape shape = shape_of(w->pool, &range.count, 1);
    return taken(w, x, axis, &shape, expr_add(range.start, expr_mul(shape_index(&shape, 0), range.step)));
  }
  Expr end = expr_add(range.start, expr_mul(range.count, range.step));
  SavedTensor starts = size_list(w, &range.start, 1), ends = size_list(w, &end, 1);
  SavedTensor axes = literal_list(w, TG_SIZES(axis));
  return emit(w, "Slice", x.dtype, NO_ATTRIBUTES,
              VALUES(x, starts, ends, axes, size_list(w, &range.step, 1)));
}

// Pad cannot crop more than there is, so it only adds. It lists every axis: onnxruntime ignores `axes` when
// it moves a Transpose past it.
SavedTensor padded(Writer *w, SavedTensor x, const Shape *shape, int axis, Expr before, Expr after,
                   SavedTensor fill) {
  Expr zero = expr_constant(w->pool, 0), added[] = {expr_max(before, zero), expr_max(after, zero)};
  if (added[0] != zero || added[1] != zero) {
    Expr pads[2 * MAX_RANK];
    for (int i = 0; i < 2 * shape->rank; i++)
      pads[i] = i % shape->rank == axis ? added[i >= shape->rank] : zero;
    SavedTensor wide = widened(w, x), widths = size_list(w, pads, 2 * shape->rank);
    x = convert(w, emit(w, "Pad", wide.dtype, NO_ATTRIBUTES, VALUES(wide, widths, widened(w, fill))),
                x.dtype);
  }
  if (added[0] == before && added[1] == after) return x;
  return sliced(w, x, axis,
                (Range){.start = expr_sub(added[0], before),
                        .count = expr_add(shape->sizes[axis], expr_add(before, after)),
                        .step = expr_constant(w->pool, 1)});
}

SavedTensor windows_of(Writer *w, SavedTensor x, int axis, Expr count, Expr size, Expr stride,
                       Expr dilation) {
  Shape shape = shape_of(w->pool, (Expr[]){count, size}, 2);
  Expr start = expr_mul(shape_index(&shape, 0), stride);
  return taken(w, x, axis, &shape, expr_add(start, expr_mul(shape_index(&shape, 1), dilation)));
}

static SavedTensor write_window(Writer *w, const Node *node, SavedTensor x) {
  const Attributes *attributes = &node->attributes;
  int axis = attributes->axis, last = node->shape.rank - 1;
  x = windows_of(w, x, axis, node_size(node, axis), node_size(node, last), attributes->window.stride,
                 attributes->window.dilation);
  int64_t order[MAX_RANK];
  for (int i = 0; i < last; i++) order[i] = i + (i > axis);
  order[last] = axis + 1;
  return axis + 1 == last ? x : permuted(w, x, order, last + 1);
}

static SavedTensor write_pad(Writer *w, const Node *node, SavedTensor x) {
  int axis = node->attributes.axis;
  Expr size = node_size(node->operands[0], axis), before = node->attributes.pad_before;
  Expr after = expr_sub(node_size(node, axis), expr_add(size, before));
  return padded(w, x, &node->operands[0]->shape, axis, before, after, value_of(w, node->operands[1]));
}

SavedTensor write_movement(Writer *w, const Node *node) {
  const Attributes *attributes = &node->attributes;
  SavedTensor x = value_of(w, node->operands[0]);
  int64_t order[MAX_RANK];
  switch (node->op) {
    case OP_RESHAPE: return reshaped(w, x, &node->shape);
    case OP_PAD: return write_pad(w, node, x);
    case OP_WINDOW: return write_window(w, node, x);
    case OP_SLICE:
      return sliced(w, x, attributes->axis,
                    (Range){.start = attributes->slice.start,
                            .count = node_size(node, attributes->axis),
                            .step = attributes->slice.step});
    case OP_PERMUTE:
      for (int axis = 0; axis < node->shape.rank; axis++) order[axis] = attributes->order[axis];
      return permuted(w, x, order, node->shape.rank);
    case OP_EXPAND:
    case OP_CONTIGUOUS:
    case ANY_BUT_MOVEMENT: break;
  }
  raise_misplaced(node->op);
}

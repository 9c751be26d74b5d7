// Reductions, scans and matrix products.
#include <math.h>

#include "composite/composite.h"
#include "onnx/save/writer.h"

static SavedTensor reduced(Writer *w, const char *op, SavedTensor x, AxisSet axes) {
  int64_t list[MAX_RANK];
  int count = 0;
  for (int axis = 0; axis < MAX_RANK; axis++)
    if (has_axis(axes, axis)) list[count++] = axis;
  return apply2(w, op, x, literal_list(w, list, count));
}

// A sum of magnitudes is NaN only where one of them is, which ReduceMin and ReduceMax may overlook. The
// extreme of no elements is that of the wider dtype, and is brought back into range.
static SavedTensor reduced_extremes(Writer *w, Op combine, SavedTensor x, AxisSet axes) {
  SavedTensor keys = ordered(w, x),
              result = reduced(w, combine == OP_MIN ? "ReduceMin" : "ReduceMax", keys, axes);
  if (dtype_is_float(x.dtype)) {
    result = with_nans_of(w, reduced(w, "ReduceL1", keys, axes), result);
  } else if (dtype_bytes(x.dtype) < dtype_bytes(keys.dtype)) {
    result = write_combination(w, combine, result,
                               literal_scalar(w, keys.dtype, scalar_identity(combine, x.dtype)));
  }
  return from_ordered(w, result, x.dtype);
}

// Combines the slices along an axis one after another. Gives the total, with a size of 1 on the axis, and,
// if `keeps` them, the running totals stacked on a new first axis.
static SavedTensor *accumulated(Writer *w, Op combine, SavedTensor x, const Shape *shape, int axis,
                                bool keeps) {
  Shape slice = *shape;
  slice.sizes[axis] = expr_constant(w->pool, 1);
  SavedTensor identity = expanded(w, literal_scalar(w, x.dtype, scalar_identity(combine, x.dtype)), &slice);
  Repetition loop;
  repeat_begin(w, &loop, size_value(w, shape->sizes[axis]));
  SavedTensor total = repeat_state(w, &loop, identity);
  SavedTensor position = apply2(w, "Unsqueeze", loop.counter, literal_list(w, TG_SIZES(0)));
  total = write_combination(w, combine, total, apply_along(w, "Gather", axis, x, position));
  return repeat_end(w, &loop, (SavedTensor[]){total, total}, 1 + keeps);
}

// onnxruntime sums and multiplies integers as floats, which lose digits and do not wrap. CumSum is exact.
static SavedTensor reduced_integers(Writer *w, Op combine, SavedTensor x, Shape shape, AxisSet axes) {
  Expr zero = expr_constant(w->pool, 0), one = expr_constant(w->pool, 1);
  for (int axis = 0; axis < shape.rank; axis++) {
    if (!has_axis(axes, axis)) continue;
    if (combine == OP_MUL) {
      x = accumulated(w, combine, x, &shape, axis, false)[0];
    } else {
      x = padded(w, x, &shape, axis, one, zero, literal_number(w, x.dtype, 0));
      x = apply2(w, "CumSum", x, literal_integer(w, axis));
      x = apply_along(w, "Gather", axis, x, literal_list(w, TG_SIZES(-1)));
    }
    shape.sizes[axis] = one;
  }
  return x;
}

static SavedTensor write_reduce(Writer *w, const Node *node, SavedTensor x) {
  Op combine = node->attributes.combine;
  AxisSet axes = node->attributes.axes;
  if (!axes) return x;
  if (combine == OP_MIN || combine == OP_MAX) return reduced_extremes(w, combine, x, axes);
  x = widened(w, x);
  if (!dtype_is_float(x.dtype)) return reduced_integers(w, combine, x, node->operands[0]->shape, axes);
  return reduced(w, combine == OP_ADD ? "ReduceSum" : "ReduceProd", x, axes);
}

static SavedTensor write_scan(Writer *w, const Node *node, SavedTensor x) {
  int axis = node->attributes.axis, rank = node->shape.rank;
  if (node->attributes.combine == OP_ADD) return apply2(w, "CumSum", widened(w, x), literal_integer(w, axis));
  SavedTensor stack = accumulated(w, node->attributes.combine, x, &node->shape, axis, true)[1];
  Shape shape = shape_of(w->pool, &node->shape.sizes[axis], 1);
  int64_t order[MAX_RANK];
  for (int i = 0; i < rank; i++) {
    if (i != axis) shape_append(&shape, node_size(node, i));
    order[i] = i == axis ? 0 : shape.rank - 1;
  }
  return permuted(w, reshaped(w, stack, &shape), order, rank);
}

static SavedTensor conjugated(Writer *w, SavedTensor x) {
  return apply2(w, "Mul", x, convert(w, literal_list(w, TG_ITEMS(int64_t, 1, -1)), x.dtype));
}

// With three axes, every opset's default axis is the right one. An inverse is a transform between conjugates.
static SavedTensor write_fourier(Writer *w, const Node *node, SavedTensor x) {
  FourierKind kind = node->attributes.number;
  const Node *source = node->operands[0];
  Expr zero = expr_constant(w->pool, 0), one = expr_constant(w->pool, 1), length = fourier_length(node);
  Shape signals = {w->pool, 3, {one, node_size(source, -2), node_size(source, -1)}};
  for (int axis = 0; axis < node->shape.rank - 2; axis++)
    signals.sizes[0] = expr_mul(signals.sizes[0], node_size(node, axis));
  x = reshaped(w, x, &signals);
  if (kind == FOURIER_TO_REAL)
    x = padded(w, x, &signals, 1, zero, expr_sub(length, signals.sizes[1]), literal_number(w, x.dtype, 0));
  if (fourier_is_inverse(kind)) x = conjugated(w, x);
  x = apply1(w, "DFT", x);
  if (kind == FOURIER_INVERSE) x = conjugated(w, x);
  if (fourier_is_real(kind)) {
    SavedTensor ends = size_list(w, (Expr[]){signals.sizes[0], node_size(node, -2), node_size(node, -1)}, 3);
    x = emit(w, "Slice", x.dtype, NO_ATTRIBUTES,
             VALUES(x, literal_list(w, TG_ITEMS(int64_t, 0, 0, 0)), ends));
  }
  return reshaped(w, x, &node->shape);
}

// A matrix that is the same for the whole batch, as weights are, is left to broadcast.
static bool is_one_matrix(const Writer *w, const Node *x) {
  Narrow narrow = narrow_of(w, x);
  int rows = x->shape.rank - 2;
  return narrow.rank >= 2 && narrow.whole >> rows == 3 && !(narrow.varying & all_axes(rows));
}

static SavedTensor write_matmul(Writer *w, const Node *node, SavedTensor a) {
  const Node *b = node->operands[1];
  SavedTensor right = {0};
  if (b->shape.rank > 2 && is_one_matrix(w, b)) {
    Shape matrix = shape_of(w->pool, b->shape.sizes + b->shape.rank - 2, 2);
    right = reshaped(w, narrow_of(w, b).value, &matrix);
  } else {
    right = value_of(w, b);
  }
  a = widened(w, a);
  return apply2(w, "MatMul", a, widened(w, right));
}

static SavedTensor combined(Writer *w, const Node *node) {
  switch (node->op) {
    case OP_REDUCE: return write_reduce(w, node, value_of(w, node->operands[0]));
    case OP_SCAN: return write_scan(w, node, value_of(w, node->operands[0]));
    case OP_ARGSORT: return write_argsort(w, node, value_of(w, node->operands[0]));
    case OP_SORT: return write_sort(w, node, value_of(w, node->operands[0]));
    case OP_ARG_EXTREME: return write_arg_extreme(w, node, value_of(w, node->operands[0]));
    case OP_SUPPRESS: return write_suppress(w, node);
    case OP_FOURIER: return write_fourier(w, node, value_of(w, node->operands[0]));
    case OP_MATMUL: return write_matmul(w, node, value_of(w, node->operands[0]));
    case OP_CONV: return write_conv(w, node);
    case OP_PACKED_MATMUL:
    case ANY_BUT_COMBINING: break;
  }
  raise_misplaced(node->op);
}

SavedTensor write_combining(Writer *w, const Node *node) {
  return convert(w, combined(w, node), node->dtype);
}

// Convolutions and poolings.
#include <inttypes.h>

#include "composite/unpooling.h"
#include "onnx/operator.h"
#include "onnx/operators/window.h"

// Reads `count` numbers of at least `least`; an absent attribute leaves them as they are.
static bool read_list(const Operation *op, const char *name, int count, int64_t least, int64_t *values) {
  IntegerList list = integers_attribute(op, name);
  if (!list.count) return false;
  if (list.count != count)
    raise_error(TG_ERROR_SHAPE, "%s needs %d entries in %s, and there are %d", node_type_text(op->inputs[0]),
                count, name, list.count);
  for (int i = 0; i < count; i++) {
    values[i] = list.items[i];
    if (values[i] < least || values[i] > INT32_MAX)
      raise_error(TG_ERROR_FORMAT, "%" PRId64 " is out of range in %s", values[i], name);
  }
  return true;
}

WindowOptions window_attributes(const Operation *op, int rank) {
  static const PaddingRule rules[] = {PADDING_EXPLICIT, PADDING_EXPLICIT, PADDING_SAME_UPPER,
                                      PADDING_SAME_LOWER};
  int auto_pad = choice_attribute(op, "auto_pad", "NOTSET VALID SAME_UPPER SAME_LOWER");
  WindowOptions window = {.padding = rules[auto_pad]};
  int64_t pads[2 * MAX_SPATIAL_RANK] = {0};
  read_list(op, "strides", rank, 1, window.strides);
  read_list(op, "dilations", rank, 1, window.dilations);
  if (auto_pad == 0) read_list(op, "pads", 2 * rank, 0, pads);
  for (int axis = 0; axis < rank; axis++) {
    window.before[axis] = pads[axis];
    window.after[axis] = pads[rank + axis];
  }
  return window;
}

static WindowOptions window_options(const Operation *op) {
  return window_attributes(op, spatial_rank(op->inputs[0]));
}

// Where the filters' sizes are symbols, kernel_shape says what they are.
Node *filters_input(const Operation *op, int input) {
  Node *filters = op->inputs[input];
  int rank = spatial_rank(op->inputs[0]);
  int64_t taps[MAX_SPATIAL_RANK];
  require_rank(filters, "the filters", rank + 2, rank + 2);
  if (!read_list(op, "kernel_shape", rank, 1, taps)) return filters;
  Shape shape = filters->shape;
  for (int axis = 0; axis < rank; axis++) shape.sizes[axis + 2] = graph_integer(op->graph, taps[axis]);
  return nd_conform(filters, "the filters", &shape);
}

static Node *filters_of(const Operation *op) {
  require_one_dtype(op, 0, 3);
  return filters_input(op, 1);
}

Node *onnx_conv(Operation *op) {
  WindowOptions window = window_options(op);
  return nd_conv(op->inputs[0], filters_of(op), optional_input(op, 2), &window,
                 positive_attribute(op, "group"));
}

Node *onnx_conv_transpose(Operation *op) {
  TransposedOptions options = {.window = window_options(op), .groups = positive_attribute(op, "group")};
  int rank = spatial_rank(op->inputs[0]);
  read_list(op, "output_padding", rank, 0, options.output_padding);
  // Some exporters put the batch and the channels in front.
  int skipped = integers_attribute(op, "output_shape").count == rank + 2 ? 2 : 0;
  int64_t sizes[MAX_SPATIAL_RANK + 2];
  if (read_list(op, "output_shape", skipped + rank, 0, sizes))
    for (int axis = 0; axis < rank; axis++)
      options.output_sizes[axis] = graph_integer(op->graph, sizes[skipped + axis]);
  return nd_conv_transpose(op->inputs[0], filters_of(op), optional_input(op, 2), &options);
}

Node *onnx_deform_conv(Operation *op) {
  require_one_dtype(op, 0, 5);
  Deformation deformation = {op->inputs[2], optional_input(op, 4), window_options(op),
                             positive_attribute(op, "group"), positive_attribute(op, "offset_group")};
  return nd_deformable_conv(op->inputs[0], filters_of(op), optional_input(op, 3), &deformation);
}

Node *onnx_col2im(Operation *op) {
  Shape image = shape_from(op, op->inputs[1]);
  if (image.rank < 1 || image.rank > MAX_SPATIAL_RANK)
    raise_error(TG_ERROR_UNSUPPORTED, "the image may have 1 to %d axes, and has %d", MAX_SPATIAL_RANK,
                image.rank);
  Shape block = shape_from(
      op, nd_conform_vector(op->inputs[2], "the block's shape", graph_integer(op->graph, image.rank)));
  WindowOptions window = window_attributes(op, image.rank);
  return nd_add_windows(op->inputs[0], &image, &block, &window);
}

static PoolOptions pool_options(const Operation *op) {
  PoolOptions options = {.window = window_options(op),
                         .ceil_mode = integer_attribute(op, "ceil_mode", 0),
                         .count_include_pad = integer_attribute(op, "count_include_pad", 0),
                         .keeps_first_window = true};
  if (!read_list(op, "kernel_shape", spatial_rank(op->inputs[0]), 1, options.taps))
    raise_error(TG_ERROR_FORMAT, "the attribute 'kernel_shape' is missing");
  return options;
}

// The same position, counted with the spatial axes in reverse order.
static Node *column_major(Node *positions, const Shape *image) {
  Graph *graph = positions->graph;
  Node *rest = positions, *within = nd_number(positions, 0), *plane = nd_number(positions, 1);
  for (int axis = image->rank - 1; axis >= 2; axis--) {
    Node *size = nd_size_value(graph, TG_I64, image->sizes[axis]);
    within = nd_mul(within, size);
    within = nd_add(within, nd_binary(OP_REM, rest, size));
    rest = nd_binary(OP_DIV, rest, size);
    plane = nd_mul(plane, size);
  }
  return nd_add(nd_mul(rest, plane), within);
}

Node *onnx_max_pool(Operation *op) {
  PoolOptions options = pool_options(op);
  Node *image = op->inputs[0];
  if (wants_output(op, 1)) {
    Node *positions = nd_max_pool_positions(image, &options);
    set_output(
        op, 1,
        integer_attribute(op, "storage_order", 0) ? column_major(positions, &image->shape) : positions);
  }
  return nd_max_pool(image, &options);
}

// The smallest image that the attributes pool to the input's shape.
static Shape unpooled_shape(const Operation *op) {
  require_rank(op->inputs[0], "the image", 3, TG_MAX_RANK);
  Shape shape = op->inputs[0]->shape;
  int rank = shape.rank - 2;
  int64_t taps[TG_MAX_RANK], strides[TG_MAX_RANK] = {0}, pads[2 * TG_MAX_RANK] = {0};
  if (!read_list(op, "kernel_shape", rank, 1, taps))
    raise_error(TG_ERROR_FORMAT, "the attribute 'kernel_shape' is missing");
  read_list(op, "strides", rank, 1, strides);
  read_list(op, "pads", 2 * rank, 0, pads);
  for (int i = 0; i < rank; i++) {
    Expr last_start = expr_times(expr_plus(shape.sizes[2 + i], -1), max_i64(strides[i], 1));
    shape.sizes[2 + i] = expr_plus(last_start, taps[i] - pads[i] - pads[rank + i]);
  }
  return shape;
}

Node *onnx_max_unpool(Operation *op) {
  Node *x = op->inputs[0], *given = optional_input(op, 2);
  Shape shape =
      given ? shape_from(op, nd_conform_vector(given, "the shape", graph_integer(op->graph, x->shape.rank)))
            : unpooled_shape(op);
  return nd_max_unpool(x, op->inputs[1], &shape);
}

Node *onnx_average_pool(Operation *op) {
  PoolOptions options = pool_options(op);
  return nd_average_pool(op->inputs[0], &options);
}

static Node *powers_of_input(const Operation *op) {
  Node *x = op_unary(OP_ABS, nd_widen(op->inputs[0]));
  return nd_binary(OP_POW, x, nd_number(x, (double)integer_attribute(op, "p", 2)));
}

static Node *root_of_sums(const Operation *op, Node *sums) {
  Node *exponent = nd_number(sums, 1 / (double)integer_attribute(op, "p", 2));
  return nd_narrow(nd_binary(OP_POW, sums, exponent), op->inputs[0]);
}

Node *onnx_lp_pool(Operation *op) {
  PoolOptions options = pool_options(op);
  return root_of_sums(op, nd_sum_pool(powers_of_input(op), &options));
}

Node *onnx_global_lp_pool(Operation *op) {
  require_rank(op->inputs[0], "the image", 2, TG_MAX_RANK);
  return root_of_sums(op,
                      nd_reduce(OP_ADD, powers_of_input(op), axes_from(2, op->inputs[0]->shape.rank), true));
}

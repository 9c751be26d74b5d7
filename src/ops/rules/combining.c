// The shape rules of reductions, scans, sorting, matrix products and convolutions.
#include <inttypes.h>

#include "ops/rules/check.h"

Node *op_reduce(Op combine, Node *x, AxisSet axes) {
  check_combine(combine);
  if (axes) check_axis(x, 31 - __builtin_clz(axes));
  Node draft = node_draft(x->graph, OP_REDUCE, x->dtype, &x->shape, &x, 1);
  for (int axis = 0; axis < x->shape.rank; axis++)
    if (has_axis(axes, axis)) draft.shape.sizes[axis] = graph_integer(x->graph, 1);
  draft.attributes.combine = combine;
  draft.attributes.axes = axes;
  return node_finish(&draft);
}

Node *op_scan(Op combine, Node *x, int axis) {
  check_combine(combine);
  check_axis(x, axis);
  Node draft = node_draft(x->graph, OP_SCAN, x->dtype, &x->shape, &x, 1);
  draft.attributes.combine = combine;
  draft.attributes.axis = axis;
  return node_finish(&draft);
}

// Of a node that keeps `count` elements of an axis.
static Node draft_along(Op op, tg_dtype dtype, Node *const *operands, int axis, Expr count) {
  const Node *x = operands[0];
  check_axis(x, axis);
  Node draft = node_draft(x->graph, op, dtype, &x->shape, operands, op_traits[op].operand_count);
  draft.shape.sizes[axis] = count;
  draft.attributes.axis = axis;
  return draft;
}

Node *op_argsort(Node *x, int axis, bool descending) {
  check_axis(x, axis);
  return op_argsort_first(x, axis, descending, node_size(x, axis));
}

Node *op_argsort_first(Node *x, int axis, bool descending, Expr count) {
  Node draft = draft_along(OP_ARGSORT, TG_I64, &x, axis, count);
  draft.attributes.descending = descending;
  return node_finish(&draft);
}

Node *op_sort_first(Node *x, int axis, bool descending, Expr count) {
  Node draft = draft_along(OP_SORT, x->dtype, &x, axis, count);
  draft.attributes.descending = descending;
  return node_finish(&draft);
}

Node *op_arg_extreme(Op extreme, Node *x, int axis, bool last) {
  Node draft = draft_along(OP_ARG_EXTREME, TG_I64, &x, axis, graph_integer(x->graph, 1));
  draft.attributes.combine = extreme;
  draft.attributes.number = last;
  return node_finish(&draft);
}

Node *op_suppress(Node *const *boxes, Expr most) {
  check_operand(OP_SUPPRESS, boxes[0]);
  Shape shape = boxes[0]->shape;
  for (int i = 1; i < BOX_OPERANDS; i++) {
    if (i != BOX_QUALIFIES) check_alike(boxes[0], boxes[i]);
    agree_on_shape(&shape, ALL_AXES, boxes[0], boxes[i]);
  }
  Node *operands[BOX_OPERANDS];
  for (int i = 0; i < BOX_OPERANDS; i++) operands[i] = with_shape(boxes[i], &shape);
  Node draft = draft_along(OP_SUPPRESS, TG_I64, operands, shape.rank - 1, most);
  return node_finish(&draft);
}

Node *op_fourier(Node *x, FourierKind kind, Expr length) {
  Graph *graph = x->graph;
  Expr two = graph_integer(graph, 2), signal[] = {length, two}, spectrum[] = {length, two};
  if (fourier_is_real(kind)) {
    signal[1] = graph_integer(graph, 1);
    spectrum[0] = expr_plus(expr_div(length, two), 1);
  }
  const Expr *from = fourier_is_inverse(kind) ? spectrum : signal, *to = from == signal ? spectrum : signal;
  int axis = x->shape.rank - 2;
  if ((x->dtype != TG_F32 && x->dtype != TG_F64) || axis < 0 || node_size(x, -1) != from[1])
    raise_error(TG_ERROR_SHAPE, "a Fourier transform needs f32 or f64 [..., n, %d], not %s",
                (int)from[1]->value, node_type_text(x));
  agree_on_size(node_size(x, axis), from[0], x, x);
  x = with_size(x, axis, from[0]);
  Node draft = node_draft(graph, OP_FOURIER, x->dtype, &x->shape, &x, 1);
  for (int i = 0; i < 2; i++) draft.shape.sizes[axis + i] = to[i];
  draft.attributes.number = (int)kind;
  return node_finish(&draft);
}

Node *op_matmul(Node *a, Node *b) {
  check_alike(a, b);
  check_operand(OP_MATMUL, a);
  int rows = a->shape.rank - 2, columns = rows + 1;
  if (rows < 0)
    raise_error(TG_ERROR_SHAPE, "a matrix product needs two axes or more, not %s and %s", node_type_text(a),
                node_type_text(b));
  Shape shape = a->shape;
  agree_on_shape(&shape, ((AxisSet)1 << rows) - 1, a, b);
  Expr depth = agree_on_size(node_size(a, columns), node_size(b, rows), a, b);
  shape.sizes[columns] = node_size(b, columns);
  Shape left = shape, right = shape;
  left.sizes[columns] = right.sizes[rows] = depth;
  Node *operands[2] = {with_shape(a, &left)};
  operands[1] = with_shape(b, &right);
  Node draft = node_draft(a->graph, OP_MATMUL, a->dtype, &shape, operands, 2);
  return node_finish(&draft);
}

Node *op_packed_matmul(const void *form, tg_dtype dtype, int stride, Node *const *operands, int count) {
  Node draft = node_draft(operands[0]->graph, OP_PACKED_MATMUL, dtype, &operands[0]->shape, operands, count);
  draft.shape.sizes[draft.shape.rank - 1] = node_size(operands[1], -1);
  draft.attributes.form = form;
  draft.attributes.number = stride;
  return node_finish(&draft);
}

static void check_conv(const Node *image, const Node *filters, int64_t groups) {
  Graph *graph = image->graph;
  check_alike(image, filters);
  check_operand(OP_CONV, image);
  if (image->shape.rank < 3 || image->shape.rank > 2 + MAX_SPATIAL_RANK)
    raise_error(image->shape.rank < 3 ? TG_ERROR_SHAPE : TG_ERROR_UNSUPPORTED,
                "a convolution takes 1 to %d axes after the batch and the channels, not %s", MAX_SPATIAL_RANK,
                node_type_text(image));
  if (groups < 1) raise_error(TG_ERROR_ARGUMENT, "a convolution cannot have %" PRId64 " groups", groups);
  Expr left_over = expr_mod(node_size(filters, 0), graph_integer(graph, groups));
  if (expr_is(left_over, 0)) return;
  require(graph_conditions(graph), expr_equal(left_over, graph_integer(graph, 0)),
          "the filters %s do not divide into %" PRId64 " groups", node_type_text(filters), groups);
}

Node *op_conv(Node *image, Node *filters, const ConvOptions *options) {
  Graph *graph = image->graph;
  check_conv(image, filters, options->groups);
  Expr channels = expr_times(node_size(filters, 1), options->groups);
  agree_on_size(node_size(image, 1), channels, image, filters);
  Node *operands[] = {with_size(image, 1, channels), filters};
  Node draft = node_draft(graph, OP_CONV, image->dtype, &image->shape, operands, 2);
  ConvOptions *conv = &draft.attributes.conv;
  conv->groups = options->groups;
  draft.shape.sizes[1] = node_size(filters, 0);
  for (int i = 0, axis = 2; axis < image->shape.rank; i++, axis++) {
    conv->strides[i] = options->strides[i];
    conv->dilations[i] = options->dilations[i];
    conv->before[i] = options->before[i] ? options->before[i] : graph_integer(graph, 0);
    conv->after[i] = options->after[i] ? options->after[i] : graph_integer(graph, 0);
    Expr padded = expr_add(node_size(image, axis), expr_add(conv->before[i], conv->after[i]));
    Expr stride = graph_integer(graph, conv->strides[i]), dilation = graph_integer(graph, conv->dilations[i]);
    draft.shape.sizes[axis] = window_count(image, axis, padded, node_size(filters, axis), stride, dilation);
  }
  return node_finish(&draft);
}

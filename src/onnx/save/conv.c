// Convolutions: Conv where onnxruntime has a kernel, and otherwise a product with windows of the image.
#include "onnx/save/writer.h"

static bool is_plain_width(Expr width) { return expr_is_constant(width) && width->value >= 0; }

// Only the rank and this axis of the shape matter, so the other axes may have been padded.
static SavedTensor padded_axis(Writer *w, const Node *node, SavedTensor image, int i) {
  const ConvOptions *conv = &node->attributes.conv;
  return padded(w, image, &node->operands[0]->shape, 2 + i, conv->before[i], conv->after[i],
                literal_number(w, image.dtype, 0));
}

static SavedTensor as_conv(Writer *w, const Node *node, SavedTensor image, SavedTensor filters) {
  const ConvOptions *conv = &node->attributes.conv;
  int rank = node->shape.rank - 2;
  int64_t pads[2 * MAX_SPATIAL_RANK] = {0};
  for (int i = 0; i < rank; i++) {
    if (is_plain_width(conv->before[i]) && is_plain_width(conv->after[i])) {
      pads[i] = conv->before[i]->value;
      pads[rank + i] = conv->after[i]->value;
    } else {
      image = padded_axis(w, node, image, i);
    }
  }
  Message attributes = encode_int(w->arena, "group", conv->groups);
  message_append(&attributes, encode_ints(w->arena, "strides", conv->strides, rank));
  message_append(&attributes, encode_ints(w->arena, "dilations", conv->dilations, rank));
  message_append(&attributes, encode_ints(w->arena, "pads", pads, 2 * rank));
  return emit(w, "Conv", image.dtype, attributes, VALUES(image, filters));
}

// From [batch, channels, spatial...] to [batch, channels, taps..., positions...].
static SavedTensor patches_of(Writer *w, const Node *node, SavedTensor image) {
  const ConvOptions *conv = &node->attributes.conv;
  int rank = node->shape.rank - 2;
  int64_t order[2 + 2 * MAX_SPATIAL_RANK] = {0, 1};
  for (int i = 0; i < rank; i++) image = padded_axis(w, node, image, i);
  for (int i = rank - 1; i >= 0; i--) {
    image = windows_of(w, image, 2 + i, node_size(node, 2 + i), node_size(node->operands[1], 2 + i),
                       expr_constant(w->pool, conv->strides[i]), expr_constant(w->pool, conv->dilations[i]));
    order[2 + i] = 3 + 2 * i;
    order[2 + rank + i] = 2 + 2 * i;
  }
  return permuted(w, image, order, 2 + 2 * rank);
}

static Expr count_from(const Node *x, int axis) {
  Shape rest = shape_of(x->shape.pool, x->shape.sizes + axis, x->shape.rank - axis);
  return shape_count(&rest);
}

static SavedTensor as_product(Writer *w, const Node *node, SavedTensor image, SavedTensor filters) {
  Expr batch = node_size(node, 0), groups = expr_constant(w->pool, node->attributes.conv.groups);
  Expr rows = expr_div(node_size(node, 1), groups), depth = count_from(node->operands[1], 1);
  SavedTensor left = reshaped(w, filters, &(Shape){w->pool, 3, {groups, rows, depth}});
  left = expanded(w, left, &(Shape){w->pool, 4, {batch, groups, rows, depth}});
  SavedTensor right = reshaped(w, patches_of(w, node, image),
                               &(Shape){w->pool, 4, {batch, groups, depth, count_from(node, 2)}});
  return reshaped(w, apply2(w, "MatMul", left, right), &node->shape);
}

SavedTensor write_conv(Writer *w, const Node *node) {
  SavedTensor image = widened(w, value_of(w, node->operands[0])),
              filters = widened(w, value_of(w, node->operands[1]));
  bool has_kernel = image.dtype == TG_F32 && constant_count(&node->operands[1]->shape) > 0;
  return has_kernel ? as_conv(w, node, image, filters) : as_product(w, node, image, filters);
}

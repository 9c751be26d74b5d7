// Convolutions as views and products. The windows of a channels-last image are rows that a product reads
// where they lie, and its result is channels-last again.
#pragma once

#include "ops/build.h"
#include "ops/computation.h"

// How a back end wants products and filters.
typedef struct {
  const void *data;
  // The left operand lies in memory in runs of this length.
  Node *(*multiply)(const void *data, Node *left, Node *right, Expr run);
  Node *(*hold_row_major)(const void *data, Node *x);
  int narrow_group;  // groups with at most this many filters become an inner batch
} ConvForms;

ConvOptions copied_conv_options(Copier *copier, const Node *conv);
// A product over the windows, or a reduction over them if it is depthwise.
Node *conv_over_windows(ConvForms forms, Node *image, Node *filters, const ConvOptions *options);

// ---- Its steps ----

bool is_depthwise(const Node *filters, const ConvOptions *options);
// [batch, spatial..., channels] to [batch, windows..., channels, taps...].
Node *conv_windows(Node *image, Node *fill, const Node *filters, const ConvOptions *options);
Node *grouped_product(ConvForms forms, Node *windows, Node *filters, int64_t groups);
Node *depthwise_sum(ConvForms forms, Node *windows, Node *filters, int64_t groups);

// Takes `count` axes from `from` to `to`, and keeps the others in order.
Node *move_axes(Node *x, int from, int count, int to);
Node *merge_axes(Node *x, int first, int count);
Node *split_off_groups(Node *x, int axis, int64_t groups);
// `fill` has one value, or one for each place along the first axis.
Node *padded_with(Node *x, int axis, Expr before, Expr after, Node *fill);

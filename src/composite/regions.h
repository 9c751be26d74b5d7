// Operations on the boxes of object detectors. An image is [batch, channels, height, width].
#pragma once

#include "ops/build.h"

typedef struct {
  int64_t bins[2];    // the result's height and width
  double scale;       // from the boxes' units to pixels
  int64_t samples;    // nd_roi_align: along each side of a bin; 0 for one a pixel
  bool half_pixel;    // nd_roi_align: pixels are centred at halves. Without it, no box is under a pixel wide
  bool takes_maxima;  // nd_roi_align: the largest weighted corner of any sample, and not the mean
} RegionOptions;

// `boxes` is [count, 4], as left, top, right and bottom, and `items` says in which image each lies.
// Both give [count, channels, bins...].
Node *nd_roi_align(Node *image, Node *boxes, Node *items, const RegionOptions *options);
Node *nd_roi_max_pool(Node *image, Node *boxes, Node *items, const RegionOptions *options);

typedef struct {
  Node *boxes;   // [batch, count, 4]: two opposite corners, or a centre and two sizes
  Node *scores;  // [batch, classes, count]
  bool has_centres;
  Expr most_per_class;
  Node *largest_overlap;  // a scalar: intersection over union
  Node *score_threshold;  // a scalar that a score must exceed, or NULL
} Suppression;

// Takes the best box of each item and class, drops those that overlap it too much, and repeats.
// Gives i64[taken, 3]: the item, the class and the box.
Node *nd_non_max_suppression(const Suppression *suppression);

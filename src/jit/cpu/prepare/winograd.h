// What Winograd's method shares with the repair of its results.
#pragma once

#include "base/integer.h"
#include "jit/cpu/prepare/prepare.h"

enum { WINOGRAD_TAPS = 3 };
// Tiles are [batch, tile rows, tile columns, y, x, channels].
enum { TILE_Y = 3, TILE_X, TILE_CHANNELS };

typedef struct {
  Node *tiles, *filters;
  const float *largest_weights;  // of each channel, without their signs
  bool mixes_windows;            // a result passes through pixels outside its window, which then cancel
} WinogradLayer;

// The tiles of results, with those that their neighbours or an overflow may have spoiled computed again.
Node *winograd_repair(const Packer *packer, const WinogradLayer *layer, Node *results);

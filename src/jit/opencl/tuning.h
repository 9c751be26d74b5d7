// The sizes of work-groups and tiles, for each kind of device.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// A work-group's part of a product. Its work-items stand `down` by `across` in each of its slices, which take
// turns at the chunks of the depth.
typedef struct {
  int down, across, slices;
  int rows, vectors;  // of one work-item
  bool is_staged;     // operands pass through local memory
} Tile;

// The first row of a table that suits a call is taken, and the last suits all.
typedef struct {
  int most_rows;   // of a batch; 0 for any number
  int least_load;  // tiles, mostly full, for each 100 of the device's units; 0 for any
  Tile tile;
  Tile scores;  // of attention, whose keys a block are its columns: a chunk for each slice of `tile`
} TileRow;

typedef struct {
  const TileRow *rows;
  int count;
} TileTable;

typedef struct {
  const char *name;
  int items;      // of a work-group without products
  int lanes;      // of a vector
  int run;        // vectors that a work-item of a plain map takes
  int share;      // vectors of a row that a work-item takes before its team grows
  int row_bytes;  // of local memory, for what a work-group's rows hold
  int step,
      chunk;   // of a product's depth: what is fetched at once, and what is summed before it joins the total
  int owners;  // work-items that share a scatter's target, at most
  TileTable products, attention;
  int units;
} Tuning;

// Keys are summed in chunks of this many, which the running maximum is renewed for.
enum { KEY_CHUNK = 64 };

// `name` is that of a kind, or NULL for the one that suits the device. Raises for an unknown name.
Tuning tuning_for(const char *name, bool is_cpu, int most_items, int64_t local_bytes, int units);

// A work-group's part of a product. Whatever the tile, a sum takes the depth in the same chunks, each from
// zero and in order, and adds those in order. So a row has the same bits in any batch.
#pragma once

#include "jit/opencl/schedule/emitter.h"

// The totals of a tile, of which each work-item holds some vectors.
typedef struct {
  Emitter *e;
  Tile tile;
  Type type;
  Value array;
  int count;
} Totals;

// In a tile.
typedef struct {
  Value row, column;
} Spot;

typedef struct {
  const Nest *nest;
  Span rows;  // of one batch
  Value first_column;
  Span steps;  // of the depth
  int chunk;
  // For attention, both in local memory, or else NULL: the left operand from the first of those steps, and
  // what multiplies each row's totals before each slice's chunk is added.
  Value left, factors;
  int left_pitch;
} Multiplication;

static inline int tile_items(Tile tile) { return tile.down * tile.across * tile.slices; }
static inline int tile_rows(Tile tile) { return tile.down * tile.rows; }
static inline int tile_columns(Tile tile, int lanes) { return tile.across * tile.vectors * lanes; }

// Joins the last depth axes, while they would leave most of a step empty. It comes before all that follows.
void fill_steps(Terms *terms, const Tuning *tuning, Nest *product);
Expr step_count(const Tuning *tuning, const Nest *product);

// They begin as zeros.
Totals new_totals(Emitter *e, Tile tile, Type type);
// Every work-item must come here.
void multiply_tile(const Multiplication *m, const Totals *totals);
// The work-item's vector number `index`, and where it lies, which may be below the tile.
Value total_at(const Totals *totals, Value index);
Spot spot_of_total(const Totals *totals, Value index);

// ---- Operands (operands.c) ----

// Each gives zeros beyond the depth, and anything beyond the rows and columns. `depth` counts from the step's
// beginning.
Value fetch_left(const Multiplication *m, const Totals *totals, Value step, Value row, Value depth);
// How many rows of the right operand are fetched at once: as many as a vector has lanes, if it lies along
// the depth, or else 1.
int right_patch_rows(const Totals *totals, const Nest *product);
void fetch_right(const Multiplication *m, const Totals *totals, Value step, Value depth, Value column,
                 Value *patch);

// ---- Kernels of tiles (product.c) ----

typedef void TileSchedule(Emitter *e, const TileRow *row, const void *data);

// A kernel for each row of the table that some call may take. `product` has the rows and columns of the
// result.
Kernel *schedule_tiles(const Request *request, const TileRow *rows, int count, const Nest *product,
                       TileSchedule *schedule, const void *data);
// Of the vectors in which these products are summed.
int product_lanes(const Tuning *tuning, const NestList *nests);
// Gives the kernel a work-group for each tile, and `m` the rows and the first column of this one.
void place_tile(Emitter *e, Tile tile, int lanes, Multiplication *m);
// Opens a loop over the work-item's totals, and in that a branch for those inside the result.
Value begin_totals(const Multiplication *m, const Totals *totals, Spot *spot);
void end_totals(const Totals *totals);
// The nest at that spot. It has the product's rows, and one axis after them.
Site site_at_spot(const Multiplication *m, const Totals *totals, const Nest *nest, Spot spot);
// Has later nests find a value in place of its buffer, and stores it too if other kernels need it.
void hand_on(Site *s, const Store *store, Value value);
void emit_following_map(Site *s);

// A nest is a loop over some axes that stores terms. Axis a is the index in slot a. After the axes come
// the depth axes, which run inside each element: those of a reduction, a product, a scan or a sort.
#pragma once

#include "base/integer.h"
#include "jit/fusion/term.h"

typedef enum {
  NEST_MAP,       // holds at most one reduction
  NEST_PRODUCT,   // the sum over the depth of left * right; its last axis runs over the columns
  NEST_SCAN,      // stores the running combination along the depth
  NEST_ARGSORT,   // stores the first `kept` of the positions that sort the value along the depth
  NEST_SORT,      // stores the values at those positions
  NEST_EXTREME,   // stores the position along the depth of the value's minimum or maximum
  NEST_SUPPRESS,  // stores the positions of the first `kept` boxes to be taken; its value says which qualify
  NEST_SCATTER,   // combines the value into the element at `position`; its axes keep to elements of their own
  NEST_FOURIER,   // transforms along the first of two depth axes, of which the second is the parts, to `kept`
                  // elements from its offset on
} NestKind;

typedef struct {
  Buffer *buffer;
  Expr offset;
  Term value;  // NULL in a product. A u32 in a buffer of bytes fills four of them
} Store;

enum { MOST_FACTORS = 2, BOX_TERMS = 5 };

struct Nest {
  NestKind kind;
  int id;  // a nest comes after those whose results it reads
  int rank, depth_rank;
  Expr extents[MAX_AXES];
  LIST(Store) stores;
  // Products: `left` is a load, perhaps padded with one value, that moves by `stride` along the last depth
  // axis. That is 1, and there is neither a form nor a factor, unless the product is a PACKED_MATMUL.
  Term left, right, factors[MOST_FACTORS];
  int stride;
  const void *form;
  Term position;
  Term box[BOX_TERMS];  // as a SUPPRESS has them
  Expr kept;
  Term condition;  // of a map: false where nothing is to be done; or NULL
  bool is_patch;   // its condition comes from data, and seldom holds; any other is a formula
  Op combine;
  FourierKind fourier;
  bool descending, takes_last;
  TermList parts;  // every term in it; nest_update keeps this true
  LayerList layers;

  const char *why_stored;  // for reports, like `why_apart`

  // Set by grouping.
  struct Group *group;
  int row_rank;           // the leading axes, whose row-major position is the group's row
  bool in_chain;          // in a kernel that keeps whole rows around a product (chain.h)
  const char *why_apart;  // what first kept it out of the group of a nest that it reads, or NULL
};

// Notes why the nest joins no group, and returns false.
static inline bool nest_stays_apart(Nest *nest, const char *reason) {
  if (!nest->why_apart) nest->why_apart = reason;
  return false;
}

static inline bool nest_stores_positions(const Nest *nest) {
  return nest->kind == NEST_ARGSORT || nest->kind == NEST_EXTREME || nest->kind == NEST_SUPPRESS;
}
static inline Expr nest_fourier_length(const Nest *nest) {
  return nest->fourier == FOURIER_TO_REAL ? nest->kept : nest->extents[nest->rank];
}
static inline int nest_axis_count(const Nest *nest) { return nest->rank + nest->depth_rank; }
static inline Expr nest_index(const Nest *nest, int axis) { return expr_index(axis, nest->extents[axis]); }
// The slots of axes first..end-1.
static inline uint64_t slot_range(int first, int end) { return bit(end) - bit(first); }

// Over axes first..end-1: the number of positions, and the row-major position.
Expr nest_count(ExprPool *pool, const Nest *nest, int first, int end);
Expr nest_position(ExprPool *pool, const Nest *nest, int first, int end);
// Appends a depth axis and returns its index.
Expr nest_add_depth(Nest *nest, Expr extent);
void nest_update(Terms *terms, Nest *nest);

int nest_count_parts(const Nest *nest, TermKind kind);
// Whether both are maps with the same axes and rows.
bool nests_run_in_step(const Nest *a, const Nest *b);
// Whether every load moves by a fixed stride along the axis.
bool nest_loads_linearly(const Nest *nest, int axis);

// ---- Reshaping a nest, which does not change what it stores ----

// Drops axes of size 1, and splits axes at the factors that reshapes divide them by.
void nest_split_axes(Terms *terms, Nest *nest);
// Splits a map's axes into the tiles in which its source was computed, even where the last tile is partial.
void nest_follow_tiles(Terms *terms, Nest *nest);
// Where a map interleaves four planes of bytes, has it store them as one u32, and run along the planes.
void nest_join_bytes(Terms *terms, Nest *nest);
// The new axis a is the old axis order[a].
void nest_permute(Terms *terms, Nest *nest, const int *order);
// Joins neighbours among axes first..end-1 wherever no access would then need a division, or all of them
// if `forced`. Adjusts the ranks.
void nest_merge_axes(Terms *terms, Nest *nest, int first, int end, bool forced);

// ---- Following memory ----

// Elements this near each other are moved in whole vectors, and shuffled.
enum { SHORT_STRIDE = 4 };

// Sorts axes 0..count-1 as the load lies in memory, outermost first.
void order_by_strides(const Nest *nest, Term load, int count, int *order);
// A load that varies along each of the first `count` axes, a product's result if possible; or NULL.
Term nest_widest_load(const Nest *nest, int count);
// The load of a map that reads tiles whose elements were stored side by side, and writes channels as it reads
// them; or NULL.
Term nest_tiled_load(const Nest *nest);
// Orders the axes of a map so that it runs along memory.
void nest_choose_order(Terms *terms, Nest *nest);
// Whether a map's reduction, rather than its last axis, runs along memory.
bool nest_reduces_along_memory(const Nest *nest);
// Whether it reduces so few neighbours, such as the parts of complex numbers, that vectors are better run
// across its results.
bool nest_reduces_few(const Nest *nest);
// Whether a scan, or a search for extremes, lies in memory along its last axis rather than its depth.
bool nest_runs_across(const Nest *nest);
// For a map that reads along one of its last two axes and writes along the other: the former. Else -1.
int nest_transposed_read_axis(const Nest *nest);
// Whether a scatter's last depth axis runs along the target, whatever the indices are.
bool nest_scatters_rows(const Nest *nest);

// ---- Products ----

static inline bool buffer_holds_product(const Buffer *buffer) {
  return buffer->writers.count > 0 && buffer->writers.items[0]->kind == NEST_PRODUCT;
}
static inline Term product_left_load(const Nest *nest) {
  return nest->left->kind == TERM_CHOOSE ? nest->left->operands[0] : nest->left;
}
// Where weights change along the axis before the columns and no other, that axis is an inner batch: a batch
// within each row, which stays whole. Then this is how many steps of depth the left operand moves along
// it; else NULL.
Expr product_inner_batch_stride(const Nest *nest);
static inline bool product_has_inner_batch(const Nest *nest) {
  return nest->in_chain && product_inner_batch_stride(nest);
}
static inline int product_row_rank(const Nest *nest) {
  return nest->rank - 1 - product_has_inner_batch(nest);
}
// The leading row axes along which the right operand changes.
int product_batch_rank(const Nest *nest);
// Whether `left` has the form that a product needs.
bool product_reads_left_in_place(const Nest *nest);
static inline bool product_has_weights(const Nest *nest) {
  return nest->right->kind == TERM_LOAD && nest->right->buffer->kind == BUFFER_CONSTANT;
}

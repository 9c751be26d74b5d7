// Chooses the order of axes from how a nest's accesses run through memory. The strides here are
// estimates: they decide speed, and never a result.
#include <stdlib.h>

#include "base/integer.h"
#include "jit/fusion/nest.h"

enum { TYPICAL_SIZE = 61, LONGEST_REPEAT = 64 };

// An axis, and the indices from data that follow it.
static uint64_t slots_moved_by(const Nest *nest, int axis) {
  uint64_t slots = bit(axis);
  FOR_EACH (part, &nest->parts) {
    if ((*part)->kind == TERM_LOOKUP && ((*part)->operands[0]->indices & bit(axis)))
      slots |= bit((*part)->slot);
  }
  return slots;
}

// How far the offset moves when the axis first makes it move; 0 if it never does.
static int64_t stride_along(const Nest *nest, Expr offset, int axis) {
  uint64_t slots = slots_moved_by(nest, axis) & offset->indices;
  int64_t indices[INDEX_SLOTS] = {0}, origin = slots ? expr_estimate(offset, TYPICAL_SIZE, NULL) : 0;
  for (int64_t step = 1; slots && step <= LONGEST_REPEAT; step *= 2) {
    for (int slot = 0; slot < INDEX_SLOTS; slot++) indices[slot] = slots & bit(slot) ? step : 0;
    int64_t moved = 0;
    if (__builtin_sub_overflow(expr_estimate(offset, TYPICAL_SIZE, indices), origin, &moved))
      return INT64_MAX;
    if (moved) return llabs(max_i64(moved, -INT64_MAX));
  }
  return 0;
}

// Stable. An axis that does not move the offset stays behind the one before it.
static void sort_axes(const Nest *nest, Expr offset, int first, int end, int *order) {
  int64_t strides[MAX_AXES];
  for (int axis = first; axis < end; axis++) {
    strides[axis] = stride_along(nest, offset, axis);
    if (!strides[axis]) strides[axis] = axis > first ? strides[axis - 1] : INT64_MAX;
    int at = axis;
    for (; at > first && strides[order[at - 1]] < strides[axis]; at--) order[at] = order[at - 1];
    order[at] = axis;
  }
}

void order_by_strides(const Nest *nest, Term load, int count, int *order) {
  sort_axes(nest, load->expr, 0, count, order);
}

static bool varies_along(const Nest *nest, Term load, int first, int end) {
  for (int axis = first; axis < end; axis++)
    if (!expr_is(nest->extents[axis], 1) && !(load->indices & slots_moved_by(nest, axis))) return false;
  return true;
}

Term nest_widest_load(const Nest *nest, int count) {
  Term best = NULL;
  FOR_EACH (part, &nest->parts) {
    if ((*part)->kind != TERM_LOAD || !varies_along(nest, *part, 0, count)) continue;
    if (buffer_holds_product((*part)->buffer)) return *part;
    if (!best || (best->buffer->kind == BUFFER_CONSTANT && (*part)->buffer->kind != BUFFER_CONSTANT))
      best = *part;
  }
  return best;
}

// The load that a reduction spends its time on.
static Term reduced_load(const Nest *nest) {
  Term load = nest_widest_load(nest, nest_axis_count(nest));
  // Without one that every axis moves, as among distances between all pairs, the last axis decides.
  for (int first = max_int(nest->rank - 1, 0); first <= nest->rank; first++) {
    FOR_EACH (part, &nest->parts) {
      if (!load && (*part)->kind == TERM_LOAD && varies_along(nest, *part, first, nest_axis_count(nest)))
        load = *part;
    }
  }
  return load;
}

static bool reads_whole_product(const Nest *nest, Term load) {
  return buffer_holds_product(load->buffer) && !(load->indices & ~slot_range(0, nest->rank)) &&
         load->buffer->count == nest_count(load->expr->pool, nest, 0, nest->rank);
}

// One nest fills it, several elements at a time.
static bool holds_tiles(const Buffer *buffer) {
  const NestList *writers = &buffer->writers;
  return writers->count && writers->items[0]->stores.count > 1 &&
         (writers->count == 1 || writers->items[1]->is_patch);
}

Term nest_tiled_load(const Nest *nest) {
  bool is_plain = nest->kind == NEST_MAP && !nest->depth_rank && !nest->is_patch;
  Term load = is_plain ? nest_widest_load(nest, nest->rank) : NULL;
  if (!load || !holds_tiles(load->buffer)) return NULL;
  for (int axis = 0; axis < nest->rank; axis++) {
    Expr read = NULL, written = NULL, rest = NULL;
    if (expr_split_linear(load->expr, axis, &read, &rest) &&
        expr_split_linear(nest->stores.items[0].offset, axis, &written, &rest) && expr_is(read, 1) &&
        expr_is(written, 1) && !(nest->condition && (nest->condition->indices & bit(axis))))
      return load;
  }
  return NULL;
}

static void move_before_last(int *order, int rank, int axis) {
  for (int at = 0; at < rank - 2; at++) {
    if (order[at] != axis) continue;
    order[at] = order[at + 1];
    order[at + 1] = axis;
  }
}

void nest_choose_order(Terms *terms, Nest *nest) {
  int order[MAX_AXES], read_order[MAX_AXES], rank = nest->rank;
  Term load = nest_widest_load(nest, rank);
  // Following a product, or tiles, lets the nest run on each piece as it is made, however the result is laid
  // out.
  bool follows_load = load && (reads_whole_product(nest, load) || nest_tiled_load(nest));
  sort_axes(nest, follows_load ? load->expr : nest->stores.items[0].offset, 0, rank, order);
  if (load && !follows_load && rank > 2 && !nest->depth_rank) {
    sort_axes(nest, load->expr, 0, rank, read_order);
    move_before_last(order, rank, read_order[rank - 1]);
  }
  Term reduced = nest->depth_rank > 1 ? reduced_load(nest) : NULL;
  sort_axes(nest, reduced ? reduced->expr : expr_constant(terms->pool, 0), rank, nest_axis_count(nest),
            order);
  nest_permute(terms, nest, order);
}

bool nest_reduces_along_memory(const Nest *nest) {
  if (nest->kind != NEST_MAP || !nest->depth_rank) return false;
  // An axis that cannot pass 1, such as that of x[-1:], fills no vector.
  int last = nest->rank - 1;
  while (last >= 0 && nest->extents[last]->bounds.high <= 1) last--;
  if (last < 0) return true;
  Term load = reduced_load(nest);
  if (!load) return false;
  int64_t outer = stride_along(nest, load->expr, last);
  int64_t inner = stride_along(nest, load->expr, nest_axis_count(nest) - 1);
  // Windows overlap their neighbours, and are too short to fill a vector.
  Expr length = nest->extents[nest_axis_count(nest) - 1];
  bool is_window =
      expr_is_constant(length) && length->value < 8 && (outer != length->value || nest->depth_rank > 1);
  return inner && inner < outer && !is_window;
}

bool nest_reduces_few(const Nest *nest) {
  if (nest->kind != NEST_MAP || !nest->rank || nest->depth_rank != 1) return false;
  Term load = reduced_load(nest);
  Expr stride = NULL, rest = NULL;
  return load && nest->extents[nest->rank - 1]->bounds.high > 1 &&
         expr_split_linear(load->expr, nest->rank - 1, &stride, &rest) && expr_is_constant(stride) &&
         stride == nest->extents[nest->rank] && stride->value <= SHORT_STRIDE;
}

bool nest_runs_across(const Nest *nest) {
  if ((nest->kind != NEST_SCAN && nest->kind != NEST_EXTREME) || !nest->rank) return false;
  Term load = reduced_load(nest);
  Expr offset = load && nest->kind == NEST_EXTREME ? load->expr : nest->stores.items[0].offset;
  int64_t across = stride_along(nest, offset, nest->rank - 1);
  return across && across < stride_along(nest, offset, nest->rank);
}

int nest_transposed_read_axis(const Nest *nest) {
  if (nest->kind != NEST_MAP || nest->condition || nest->rank < 2 || nest->depth_rank ||
      nest->stores.count != 1)
    return -1;
  Term load = nest_widest_load(nest, nest->rank);
  Expr written = nest->stores.items[0].offset;
  for (int read = nest->rank - 2; load && read < nest->rank; read++) {
    int write = 2 * nest->rank - 3 - read;
    if (stride_along(nest, load->expr, read) == 1 && stride_along(nest, load->expr, write) > SHORT_STRIDE &&
        stride_along(nest, written, write) == 1)
      return read;
  }
  return -1;
}

bool nest_scatters_rows(const Nest *nest) {
  enum { SHORTEST_ROW = 5 };
  int last = nest_axis_count(nest) - 1;
  if (!nest->depth_rank || nest->extents[last]->bounds.high < SHORTEST_ROW) return false;
  Term position = nest->position;
  for (; position->kind == TERM_LOOKUP; position = position->operands[1])
    if (position->operands[0]->indices & bit(last)) return false;
  Expr stride = NULL, rest = NULL;
  return position->kind == TERM_FORMULA && expr_split_linear(position->expr, last, &stride, &rest) &&
         expr_is(stride, 1);
}

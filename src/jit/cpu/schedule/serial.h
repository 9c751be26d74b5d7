// The schedules of nests that are neither maps nor products. Each has a kernel to itself.
#pragma once

#include "jit/cpu/schedule/emitter.h"

// A nest that runs across keeps the state of this many columns in the first-level cache.
enum { ACROSS_COLUMNS = 1024 };

static inline Value emit_value(Site *s) {
  return ir_splat(s->f, emit_term(s, only_store(s)->value), s->lanes);
}
// A kernel of whole rows may cut each into shares, which are the columns of its grid: how many, and the
// task's.
Expr shares_of(Expr work, int64_t smallest);
Span task_shares(Emitter *e);

// An element for each column of a block, in scratch. Whole vectors of it may be read and written.
typedef struct {
  Value origin;  // where that of column 0 would lie
  tg_dtype dtype;
} ColumnState;

// Each begins as `initial`.
ColumnState new_column_state(Site *s, Span block, Value initial);
Value read_column_state(Site *s, ColumnState state);
void write_column_state(Site *s, ColumnState state, Value value);
// Runs `body` on the vectors of a block of columns, for each step of the depth.
void sweep_depth_and_columns(Site *s, Span block, Body *body, void *data);

// In vector code, these two take an axis in each lane.
void emit_scan(Site *s);
void emit_extreme(Site *s);
void emit_scan_across(Site *s, Span block);
// Where rows are short, takes as many as fill vectors, and returns the first that is left.
Value emit_short_extremes(Site *s, Span rows);
void emit_extreme_across(Site *s, Span block);
void emit_sort(Site *s);
Expr sort_shares(const Nest *nest);
static inline bool nest_partitions(const Nest *nest) {
  return nest->kind == NEST_ARGSORT && nest->stores.items[0].value->dtype == TG_BOOL;
}
void emit_partition(Site *s);
void emit_suppress(Site *s);
void emit_scatter(Site *s);
Expr scatter_shares(const Nest *nest);

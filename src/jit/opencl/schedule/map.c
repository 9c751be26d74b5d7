// Maps, with or without a reduction: alone, where neighbouring work-items take neighbouring vectors, or
// several on the same rows, where a team takes each row through them all.
#include "jit/opencl/schedule/emitter.h"

enum {
  TURNED_VECTORS = 8,     // side by side, of a map that reads along one axis and writes along another
  DEPTH_ACROSS = 16,      // steps that a work-item takes, where its vector has a sum in each lane
  NEIGHBOURS_ACROSS = 8,  // vectors that such a work-group keeps side by side
  SHORT_DEPTH = 256,      // one work-item reduces this much, if a row has several such results
};

static int last_lanes(const Site *s, int end) {
  return end ? lanes_along(s->e, s->nest->extents[end - 1]) : 1;
}

static Expr depth_vectors(const Site *s) {
  int end = nest_axis_count(s->nest);
  return vector_count(s, s->nest->rank, end, last_lanes(s, end));
}

static void reduce_together(Site *s, const Team *team) {
  reduce_ahead(s, team);
  if_leader(s->f, team);
  store_all(s);
  ir_end_if(s->f);
  gpu_of(s->e)->forwarded = (Map){0};
}

// ---- Alone ----

// Opens a loop over this work-item's share of the items.
static Value share_items(Emitter *e, Expr count) {
  Function *f = e->f;
  int64_t run = (int64_t)tuning_of(e)->run * f->work_items;
  gpu_of(e)->groups = expr_ceil_div(count, run);
  Value first = ir_times(f, gpu_of(e)->group, run);
  return ir_loop(f, ir_add(f, first, gpu_of(e)->item),
                 ir_min(f, ir_plus(f, first, run), emit_size(e, count)));
}

static void emit_plain(Site *outer) {
  int rank = outer->nest->rank, lanes = last_lanes(outer, rank);
  Site s = site_of_item(outer, 0, rank, share_items(outer->e, vector_count(outer, 0, rank, lanes)), lanes);
  store_all(&s);
  ir_end_loop(s.f, ir_index(s.f, s.f->work_items));
}

// A work-group covers a block of both axes, so that it uses the whole of each line that it reads.
static void emit_turning(Site *outer, int read) {
  Function *f = outer->f;
  const Nest *nest = outer->nest;
  int write = 2 * nest->rank - 3 - read, lanes = lanes_along(outer->e, nest->extents[write]);
  Expr blocks = expr_ceil_div(nest->extents[write], (int64_t)TURNED_VECTORS * lanes);
  Expr strips = expr_mul(nest_count(blocks->pool, nest, 0, nest->rank - 2), blocks);
  Value item = share_items(outer->e, expr_times(expr_mul(strips, nest->extents[read]), TURNED_VECTORS));
  Value width = ir_index(f, TURNED_VECTORS), line = ir_quotient(f, item, width),
        count = emit_size(outer->e, blocks);
  Value strip = ir_quotient(f, line, emit_extent(outer, read));
  Value first = ir_times(
      f, ir_add(f, ir_mul(f, ir_remainder(f, strip, count), width), ir_remainder(f, item, width)), lanes);
  ir_if(f, ir_less(f, first, emit_extent(outer, write)));
  Site s = site_at_position(outer, 0, nest->rank - 2, ir_quotient(f, strip, count));
  s = site_with(&s, read, ir_remainder(f, line, emit_extent(outer, read)));
  s = site_along(&s, write, first, lanes);
  store_all(&s);
  ir_end_if(f);
  ir_end_loop(f, ir_index(f, f->work_items));
}

static void emit_by_teams(Site *outer, int lanes, Expr size, bool is_interleaved) {
  int rank = outer->nest->rank;
  Team team = form_teams(outer->e, vector_count(outer, 0, rank, lanes), size, is_interleaved);
  Site s = site_of_item(outer, 0, rank, team.unit, lanes);
  reduce_together(&s, &team);
}

void schedule_lone_map(Emitter *e) {
  const Nest *nest = e->group->nests.items[0];
  Site s = site_of_nest(e, nest);
  int read = nest_transposed_read_axis(nest), items = e->f->work_items;
  Expr depth = nest_count(e->terms->pool, nest, nest->rank, nest_axis_count(nest));
  Expr across = team_size(e, depth, DEPTH_ACROSS, items / NEIGHBOURS_ACROSS);
  if (read >= 0) {
    emit_turning(&s, read);
  } else if (nest_reduces_along_memory(nest)) {
    emit_by_teams(&s, 1, team_size(e, depth_vectors(&s), tuning_of(e)->share, items), false);
  } else if (!expr_is(across, 1)) {
    emit_by_teams(&s, last_lanes(&s, nest->rank), across, true);
  } else {
    emit_plain(&s);
  }
}

// ---- On the same rows ----

// Otherwise the members divide the row's results among them.
static bool needs_whole_team(const Nest *nest) {
  if (!nest->depth_rank) return false;
  Expr depth = nest_count(nest->extents[0]->pool, nest, nest->rank, nest_axis_count(nest));
  return nest->row_rank == nest->rank ||
         (nest_reduces_along_memory(nest) && depth->bounds.high > SHORT_DEPTH);
}

static int lanes_in_row(const Site *s) {
  return s->nest->row_rank == s->nest->rank || nest_reduces_along_memory(s->nest)
             ? 1
             : last_lanes(s, s->nest->rank);
}

static Expr results_in_row(const Site *s) {
  return vector_count(s, s->nest->row_rank, s->nest->rank, lanes_in_row(s));
}

static Expr team_for_rows(Emitter *e) {
  Expr most = number_in(e, 1);
  FOR_EACH (nest, &e->group->nests) {
    Site s = site_of_nest(e, *nest);
    most = expr_max(most, needs_whole_team(*nest) ? depth_vectors(&s) : results_in_row(&s));
  }
  return team_size(e, most, tuning_of(e)->share, e->f->work_items);
}

static void hold_rows(Emitter *e, const Team *team) {
  FOR_EACH (nest, &e->group->nests) {
    const Buffer *buffer = (*nest)->stores.items[0].buffer;
    if (buffer->escapes || map_get(&gpu_of(e)->held, buffer)) continue;
    HeldRow *row = NEW(e->arena, HeldRow);
    row->width = expr_exact_quotient(buffer->count, e->group->rows);
    if (!row->width) row->width = buffer->count;  // where there are never any rows
    row->start = team_array(e, team, buffer->dtype, row->width);
    map_put(e->arena, &gpu_of(e)->held, buffer, row);
  }
}

static void store_item(Site *s, Value is_own, void *data) {
  (void)is_own, (void)data;
  store_all(s);
}

static void emit_row(Site *row, const Team *team) {
  Function *f = row->f;
  const Nest *nest = row->nest;
  if (!needs_whole_team(nest)) {
    Items items = items_of_member(row, team, nest->row_rank, nest->rank, lanes_in_row(row));
    for_items(row, &items, store_item, NULL);
  } else if (nest->row_rank == nest->rank) {
    reduce_together(row, team);
  } else {
    Site s = site_at_position(row, nest->row_rank, nest->rank,
                              ir_loop(f, ir_index(f, 0), emit_size(row->e, results_in_row(row))));
    reduce_together(&s, team);
    ir_next(f);
  }
}

void schedule_rows(Emitter *e) {
  Team team = form_teams(e, e->group->rows, team_for_rows(e), false);
  hold_rows(e, &team);
  FOR_EACH (nest, &e->group->nests) {
    if (nest != e->group->nests.items) team_barrier(e->f, &team);
    Site s = site_of_nest(e, *nest);
    s = site_at_position(&s, 0, (*nest)->row_rank, team.unit);
    emit_row(&s, &team);
  }
}

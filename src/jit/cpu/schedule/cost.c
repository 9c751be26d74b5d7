// What a kernel costs, for sharing it among threads, in operations on single lanes.
#include "jit/cpu/schedule/product.h"

// Per element, beside the arithmetic.
enum { ACCESS_COST = 3, PACK_COST = 16, MOVE_COST = 64, ROW_COST = 200 };
enum { WIDEN_COST = 2, PASSING_COST = 64 };
enum { MAP_COLUMN_GRAIN = 64 };
// Threads that scan side by side within one page keep taking each other's lines.
enum { SCAN_COLUMN_GRAIN = 1024 };

static void add_to(Expr *total, Expr count, int64_t each) {
  *total = expr_add(*total, expr_times(count, each));
}

// Of one step of a product's depth.
typedef struct {
  int64_t element, row, column;
} StepCosts;

// An instruction takes four bytes of a row, or one float.
static StepCosts step_costs(const Emitter *e, const Nest *nest) {
  Tiling tiling = product_tiling(target_of(e), nest);
  int sum_bytes = dtype_bytes(tiling.format->sums), items = tiling_left_step_bytes(&tiling) / sum_bytes;
  int fetch = FETCH_COST * tiling_step_bytes(&tiling) / tiling.width / sum_bytes;
  if (tiling.format->kind == OF_FLOAT_BLOCKS) fetch += WIDEN_COST * items;
  return (StepCosts){items, (int64_t)FETCH_COST * items,
                     product_is_prepacked(target_of(e), nest) ? fetch : PACK_COST};
}

Expr product_cost(const Emitter *e, const Nest *nest, Expr rows) {
  StepCosts costs = step_costs(e, nest);
  Expr of_column = expr_plus(expr_times(rows, costs.element), costs.column);
  Expr of_step = expr_add(expr_mul(nest->extents[nest->rank - 1], of_column), expr_times(rows, costs.row));
  return expr_mul(of_step, nest_count(rows->pool, nest, nest->rank, nest_axis_count(nest)));
}

static void add_nest(const Emitter *e, const Nest *nest) {
  ExprPool *pool = e->terms->pool;
  Workload *work = &e->kernel->work;
  // A tiled group's element is one of the nest's; any other's is a whole row.
  Expr width =
      nest_count(pool, nest, e->group->kind == GROUP_TILES ? nest->rank : nest->row_rank, nest->rank);
  Expr depth = nest_count(pool, nest, nest->rank, nest_axis_count(nest)), steps = expr_mul(width, depth);
  add_to(&work->row_cost, expr_constant(pool, 1), ROW_COST);
  if (nest->is_patch) return;
  if (nest->kind == NEST_FOURIER) {
    estimate_fourier(e, nest);
    return;
  }
  if (nest->kind != NEST_PRODUCT) {
    int64_t accesses = nest_count_parts(nest, TERM_LOAD) + nest->stores.count;
    int64_t each = terms_cost(&nest->parts) + ACCESS_COST * accesses;
    if (nest->kind == NEST_MAP) {
      add_to(&work->element_cost, steps, each);
      // Each part of its rows passes over all of the source.
      if (e->group->kind == GROUP_TILES && nest_transposed_read_axis(nest) == nest->rank - 2)
        add_to(&work->column_cost, steps, PASSING_COST);
    } else {
      estimate_serial(e, nest, each);
    }
    return;
  }
  StepCosts costs = step_costs(e, nest);
  add_to(&work->element_cost, steps, costs.element);
  add_to(&work->row_cost, depth, costs.row);
  add_to(&work->column_cost, steps, costs.column);
  work->batch_rows = nest_count(pool, nest, product_batch_rank(nest), nest->row_rank);
}

// Threads share a product by columns. Where those are a variable's rows, each thread keeps its own in its
// cache, and moving them to another core and back can cost more than updating them. So the update pays for
// cutting rows.
static void keep_variables_on_their_cores(const Emitter *e, const Nest *nest) {
  Map *shared_by_rows = &e->module->notes;
  const Buffer *read = nest->kind == NEST_PRODUCT ? nest->right->buffer : NULL;
  Expr stride = NULL, rest = NULL;
  if (read && read->kind == BUFFER_VARIABLE &&
      expr_split_linear(nest->right->expr, nest->rank - 1, &stride, &rest) && !expr_is(stride, 1))
    map_add(e->module->arena, shared_by_rows, read->source);
  const Buffer *written = nest->stores.items[0].buffer;
  if (e->group->kind == GROUP_TILES && written->source && map_get(shared_by_rows, written->source))
    add_to(&e->kernel->work.row_cost, e->group->columns, MOVE_COST);
}

// There may be any number of rows without elements, and then there is nothing to run.
static Expr columns_to_run(const Group *group) {
  if (group->kind == GROUP_TILES) return group->columns;
  Expr stored = expr_constant(group->columns->pool, 0);
  FOR_EACH (nest, &group->nests) {
    const Buffer *buffer = (*nest)->stores.items[0].buffer;
    if (buffer->escapes) stored = expr_add(stored, buffer->count);
  }
  return expr_min(group->columns, stored);
}

// Tasks begin at the corners of the register tiles and of the maps' vectors. All widths are powers of two.
static void choose_grains(const Emitter *e) {
  Workload *work = &e->kernel->work;
  FOR_EACH (nest, &e->group->nests) {
    if ((*nest)->kind != NEST_PRODUCT) continue;
    Tiling tiling = product_tiling(target_of(e), *nest);
    work->row_grain = tiling.rows;
    work->column_grain = max_int(max_int(work->column_grain, tiling.width), UNCUT_VECTORS * e->lanes);
  }
  if (work->row_grain) return;
  const Nest *first = e->group->nests.items[0];
  work->row_grain = nest_transposed_read_axis(first) >= 0 ? e->lanes : 1;
  work->column_grain = e->group->kind != GROUP_TILES ? 1
                       : first->kind == NEST_SCAN    ? SCAN_COLUMN_GRAIN
                                                     : MAP_COLUMN_GRAIN;
}

void estimate_work(const Emitter *e) {
  Workload *work = &e->kernel->work;
  work->element_cost = work->row_cost = work->column_cost = expr_constant(e->terms->pool, 0);
  work->rows = work->batch_rows = e->group->rows;
  work->columns = columns_to_run(e->group);
  FOR_EACH (nest, &e->group->nests) {
    add_nest(e, *nest);
    keep_variables_on_their_cores(e, *nest);
  }
  choose_grains(e);
}

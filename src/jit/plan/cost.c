// What a step costs: for sharing it among threads, in operations on single lanes, and for profiles.
#include "jit/loop/product.h"
#include "jit/plan/planner.h"

// Per element, beside the arithmetic.
enum { ACCESS_COST = 3, FETCH_COST = 6, PACK_COST = 16, MOVE_COST = 64, SERIAL_COST = 32, ROW_COST = 200 };

typedef struct {
  Expr element, row, column, batch_rows, flops;
} Costs;

static void add_to(Expr *total, Expr count, int64_t each) {
  *total = expr_add(*total, expr_times(count, each));
}

static int64_t count_parts(const Nest *nest, TermKind kind) {
  int64_t count = 0;
  FOR_EACH (part, &nest->parts) count += (*part)->kind == kind;
  return count;
}

static void add_nest(const Planner *p, const Group *group, const Nest *nest, Costs *costs) {
  ExprPool *pool = p->terms.pool;
  // A tiled group's element is one of the nest's; any other's is a whole row.
  Expr width = nest_count(pool, nest, group->kind == GROUP_TILES ? nest->rank : nest->row_rank, nest->rank);
  Expr depth = nest_count(pool, nest, nest->rank, nest_axis_count(nest)), steps = expr_mul(width, depth);
  Expr all_steps = nest_count(pool, nest, 0, nest_axis_count(nest));
  add_to(&costs->row, expr_constant(pool, 1), ROW_COST);
  if (nest->is_patch) return;
  if (nest->kind != NEST_PRODUCT) {
    int64_t each =
        terms_cost(&nest->parts) + ACCESS_COST * (count_parts(nest, TERM_LOAD) + nest->stores.count);
    add_to(&costs->element, steps, nest->kind == NEST_MAP ? each : each * SERIAL_COST);
    add_to(&costs->flops, all_steps, count_parts(nest, TERM_APPLY) + count_parts(nest, TERM_REDUCE));
    return;
  }
  add_to(&costs->element, steps, 1);
  add_to(&costs->row, depth, FETCH_COST);
  add_to(&costs->column, steps, product_is_prepacked(p->target, nest) ? FETCH_COST : PACK_COST);
  add_to(&costs->flops, all_steps, 2);
  costs->batch_rows = nest_count(pool, nest, product_batch_rank(nest), nest->row_rank);
}

const char *schedule_name(const Group *group) {
  int products = 0, reductions = 0;
  FOR_EACH (nest, &group->nests) {
    products += (*nest)->kind == NEST_PRODUCT;
    reductions += (*nest)->depth_rank > 0;
  }
  if (products) return products > 1 && group->kind == GROUP_ROWS ? "attention" : "contraction";
  return reductions ? "reduce" : "map";
}

static void list_layers(Planner *p, const Group *group, Step *step) {
  Map seen = {0};
  FOR_EACH (nest, &group->nests) {
    FOR_EACH (layer, &(*nest)->layers) {
      if (map_get(&seen, *layer)) continue;
      map_put(p->scratch, &seen, *layer, *layer);
      PUSH(p->owner, &step->layers, arena_format(p->owner, "%s", layer_name(p->scratch, *layer)));
    }
  }
}

// Threads share a product by columns. Where those are a variable's rows, each thread keeps its own in its
// cache, and moving them to another core and back can cost more than updating them. So the update pays for
// cutting rows.
static void keep_variables_on_their_cores(Planner *p, const Group *group, const Nest *nest, Costs *costs) {
  const Buffer *read = nest->kind == NEST_PRODUCT ? nest->right->buffer : NULL;
  Expr stride = NULL, rest = NULL;
  if (read && read->kind == BUFFER_VARIABLE &&
      expr_split_linear(nest->right->expr, nest->rank - 1, &stride, &rest) && !expr_is(stride, 1))
    map_add(p->scratch, &p->shared_by_rows, read->source);
  const Buffer *written = nest->stores.items[0].buffer;
  if (group->kind == GROUP_TILES && written->source && map_get(&p->shared_by_rows, written->source))
    add_to(&costs->row, group->columns, MOVE_COST);
}

static Expr bytes_touched(const Planner *p, const Kernel *kernel) {
  Expr bytes = expr_constant(p->terms.pool, 0);
  FOR_EACH (argument, &kernel->arguments) {
    const Buffer *buffer = argument->subject;
    if (argument->kind == ARGUMENT_BUFFER) add_to(&bytes, buffer->count, dtype_bytes(buffer->dtype));
  }
  return bytes;
}

// There may be any number of rows without elements, and then there is nothing to run.
static Expr columns_to_run(const Planner *p, const Group *group) {
  if (group->kind == GROUP_TILES) return group->columns;
  Expr stored = expr_constant(p->terms.pool, 0);
  FOR_EACH (nest, &group->nests) {
    const Buffer *buffer = (*nest)->stores.items[0].buffer;
    if (buffer->escapes) stored = expr_add(stored, buffer->count);
  }
  return expr_min(group->columns, stored);
}

void describe_step(Planner *p, const Group *group, const Kernel *kernel, Step *step) {
  Expr zero = expr_constant(p->terms.pool, 0);
  Costs costs = {zero, zero, zero, group->rows, zero};
  FOR_EACH (nest, &group->nests) {
    add_nest(p, group, *nest, &costs);
    keep_variables_on_their_cores(p, group, *nest, &costs);
  }
  Work *work = &step->work;
  work->rows = size_slot(p, group->rows);
  work->columns = size_slot(p, columns_to_run(p, group));
  work->batch_rows = size_slot(p, costs.batch_rows);
  work->element_cost = size_slot(p, costs.element);
  work->row_cost = size_slot(p, costs.row);
  work->column_cost = size_slot(p, costs.column);
  work->row_grain = group_row_grain(p->target, group);
  work->column_grain = group_column_grain(p->target, group);
  step->schedule = schedule_name(group);
  step->flops = size_slot(p, costs.flops);
  step->bytes = size_slot(p, bytes_touched(p, kernel));
  list_layers(p, group, step);
}

// A product's right operand: where it lies in panels, or else how the kernel packs it into scratch.
#include "jit/cpu/schedule/product.h"

// Whether its offset is batch_offset, plus that of the layout for some pitch.
static bool lies_in_panels(const Nest *nest, const Tiling *tiling, Expr *panel_pitch, Expr *batch_offset) {
  if (!product_has_weights(nest)) return false;
  ExprPool *pool = nest->right->expr->pool;
  int column = nest->rank - 1;
  Expr number = expr_index(VECTOR_SLOT, expr_ceil_div(nest->extents[column], tiling->width));
  Expr lane = expr_index(LANE_SLOT, expr_constant(pool, tiling->width));
  Expr offset =
      expr_substitute_index(nest->right->expr, column, expr_add(expr_times(number, tiling->width), lane));
  Expr inside = layout_offset(tiling, expr_constant(pool, 0),
                              nest_position(pool, nest, nest->rank, nest_axis_count(nest)), lane);
  return expr_split_linear(expr_sub(offset, inside), VECTOR_SLOT, panel_pitch, batch_offset) &&
         !(*panel_pitch)->indices && !((*batch_offset)->indices >> column) &&
         expr_proves_nonnegative(expr_sub(expr_plus(nest->right->buffer->count, -1), offset));
}

bool product_is_prepacked(const Target *target, const Nest *nest) {
  Expr panel_pitch = NULL, batch_offset = NULL;
  Tiling tiling = product_tiling(target, nest);
  return lies_in_panels(nest, &tiling, &panel_pitch, &batch_offset);
}

bool product_has_small_weights(const Target *target, const Nest *nest) {
  Expr elements = nest_count(nest->extents[0]->pool, nest, nest->rank - 1, nest_axis_count(nest));
  Tiling tiling = product_tiling(target, nest);
  return product_has_weights(nest) && tiling.format->kind != OF_FLOAT_BLOCKS &&
         elements->bounds.high <= target->l2_bytes / 4 * tiling.width / tiling_step_bytes(&tiling);
}

// The axes along which the right operand changes: a batch is a position along them.
static int first_batch_axis(const Nest *nest) { return product_has_inner_batch(nest) ? nest->row_rank : 0; }
static int end_of_batch_axes(const Nest *nest) {
  return product_has_inner_batch(nest) ? nest->rank - 1 : product_batch_rank(nest);
}

// A map whose rows are the batch and depth axes of the product.
static Nest *make_packer(Emitter *e, const Product *p, Buffer *panels) {
  const Nest *product = p->nest;
  Nest *nest = NEW(e->arena, Nest);
  Expr indices[MAX_AXES] = {0};
  int column = product->rank - 1;
  for (int axis = first_batch_axis(product); axis < nest_axis_count(product); axis++) {
    if (axis >= end_of_batch_axes(product) && axis <= column) continue;
    nest->extents[nest->rank] = product->extents[axis];
    indices[axis] = nest_index(nest, nest->rank++);
  }
  nest->row_rank = nest->rank;
  nest->extents[nest->rank] = product->extents[column];
  indices[column] = nest_index(nest, nest->rank++);

  Expr depth = nest_position(e->terms->pool, nest, 0, nest->row_rank);
  Expr offset = layout_offset(&p->tiling, p->panel_pitch, depth, indices[column]);
  Term value = term_substitute(e->terms, &(Map){0}, product->right, indices, nest_axis_count(product));
  PUSH(e->arena, &nest->stores, (Store){panels, offset, value});
  nest_update(e->terms, nest);
  return nest;
}

static void prepare_packing(Emitter *e, Product *p, Expr block_columns) {
  Expr depth = p->keeps_panels ? expr_mul(p->taps, p->depth) : expr_mul(p->chunk_taps, p->chunk_depth);
  // One spare row keeps the panels from competing for the same cache sets.
  p->panel_pitch = layout_pitch(&p->tiling, expr_plus(depth, 1));
  Buffer *panels = NEW(e->arena, Buffer);
  *panels = (Buffer){BUFFER_TEMPORARY, p->tiling.element,
                     .count = expr_mul(p->panel_pitch, expr_ceil_div(block_columns, p->tiling.width))};
  Local *local = NEW(e->arena, Local);
  local->start = reserve_scratch(e, panels->count, dtype_bytes(p->tiling.element));
  map_put(e->arena, &cpu_of(e)->locals, panels, local);
  p->packer = make_packer(e, p, panels);
}

static Local *packed_panels(const Emitter *e, const Product *p) {
  return map_get(&cpu_of(e)->locals, p->packer->stores.items[0].buffer);
}

// A row of a panel can be one long vector, if it is full and lies along memory. Turning or gathering one is
// slow.
static bool packs_long_vectors(const Product *p) {
  int column = p->packer->rank - 1;
  return p->packer->extents[column]->bounds.high >= p->tiling.width &&
         nest_transposed_read_axis(p->packer) < 0 && nest_loads_linearly(p->packer, column);
}

static Expr stride_of_plain_matrix(const Product *p) {
  const Nest *nest = p->nest;
  Expr across = NULL, down = NULL, rest = NULL;
  bool is_plain = !nest->form && nest->depth_rank == 1 && nest->right->kind == TERM_LOAD &&
                  expr_split_linear(nest->right->expr, nest->rank - 1, &across, &rest) &&
                  expr_is(across, 1) && expr_split_linear(rest, nest->rank, &down, &rest) && !down->indices;
  return is_plain && nest->extents[nest->rank - 1]->bounds.high >= p->tiling.width ? down : NULL;
}

void prepare_right_operand(Emitter *e, Product *p, Expr block_columns) {
  if (lies_in_panels(p->nest, &p->tiling, &p->panel_pitch, &p->batch_offset)) return;
  prepare_packing(e, p, block_columns);
  p->row_stride = stride_of_plain_matrix(p);
}

static Value step_in(Emitter *e, const Product *p, Value panels, Value step, Value column) {
  return layout_step_address(e->f, &p->tiling, panels, emit_size(e, p->panel_pitch), step, column);
}

// Where step 0 and column 0 would lie, if this step and column are at `address`.
static Value origin_of(Emitter *e, const Product *p, Value address, Value step, Value column) {
  Function *f = e->f;
  Value zero = ir_index(f, 0);
  return layout_step_address(f, &p->tiling, address, ir_sub(f, zero, emit_size(e, p->panel_pitch)),
                             ir_sub(f, zero, step), column);
}

// Panels that will not be used again all go to the start of the scratch, and so stay in the cache.
static Value packed_origin(Emitter *e, const Product *p, Patch patch) {
  Value start = packed_panels(e, p)->start,
        moved = origin_of(e, p, start, patch.steps.from, patch.columns.from);
  return p->is_reused ? ir_select(e->f, p->is_reused, start, moved) : moved;
}

void pack_patch(Emitter *e, const Product *p, Value batch, Patch patch) {
  Function *f = e->f;
  Value before = ir_mul(f, batch, emit_size(e, expr_mul(p->taps, p->depth)));
  Span rows = {ir_add(f, before, patch.steps.from), ir_add(f, before, patch.steps.to)};
  packed_panels(e, p)->origin = origin_of(e, p, packed_origin(e, p, patch), before, ir_index(f, 0));
  int lanes = e->lanes;
  if (packs_long_vectors(p)) e->lanes = p->tiling.width;
  emit_nest(e, p->packer, rows, &patch.columns, true);
  e->lanes = lanes;
}

static Site site_of_batch(Emitter *e, const Product *p, Value batch) {
  Site outer = site_of_nest(e, p->nest);
  return site_at_position(&outer, first_batch_axis(p->nest), end_of_batch_axes(p->nest), batch);
}

Value right_address(Emitter *e, const Product *p, Value batch, Patch patch, Value step, Value column) {
  if (p->packer) return step_in(e, p, packed_origin(e, p, patch), step, column);
  Site s = site_of_batch(e, p, batch);
  return step_in(e, p, emit_address(&s, p->nest->right->buffer, p->batch_offset), step, column);
}

Value matrix_address(Emitter *e, const Product *p, Value batch, Value step, Value column) {
  Site in_batch = site_of_batch(e, p, batch), in_row = site_with(&in_batch, p->nest->rank, step);
  Site s = site_with(&in_row, p->nest->rank - 1, column);
  return emit_address(&s, p->nest->right->buffer, p->nest->right->expr);
}

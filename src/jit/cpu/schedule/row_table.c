// The table of addresses through which the multiply routine reads a product's left operand.
#include "jit/cpu/schedule/product.h"

// A row of what the left operand is padded with.
static Value padding_row(Emitter *e, const Product *p) {
  Function *f = e->f;
  Term fill = p->nest->left->operands[1];
  Expr steps = p->depth, stride = product_inner_batch_stride(p->nest);
  if (stride) steps = expr_add(steps, expr_mul(stride, p->nest->extents[p->nest->row_rank]));
  Expr vectors = expr_ceil_div(expr_times(steps, p->nest->stride), e->lanes);
  Value row = reserve_scratch(e, vectors, e->lanes * dtype_bytes(fill->dtype));
  Site s = site_of_nest(e, p->nest);
  Value vector = ir_splat(f, emit_term(&s, fill), e->lanes);
  ir_write(f, row, ir_loop(f, ir_index(f, 0), emit_size(e, vectors)), vector);
  ir_next(f);
  return row;
}

static int entries_per_vector(const Emitter *e) { return target_lanes(target_of(e), TG_U64); }

// The last vector of a line may run past its rows.
void prepare_row_table(Emitter *e, Product *p, Expr block_rows) {
  p->table_pitch = expr_plus(block_rows, entries_per_vector(e));
  Expr lines = expr_plus(p->taps, tiling_factors(&p->tiling));
  p->table = reserve_scratch(e, expr_mul(lines, p->table_pitch), sizeof(void *));
  if (p->nest->left->kind == TERM_CHOOSE) p->padding = padding_row(e, p);
}

typedef struct {
  const Product *product;
  Value entries;  // the table's line for this tap, as if it began at row 0
  Span rows, stretch;
} TableLine;

static void write_entries(Site *s, const TableLine *line, int below, Value addresses) {
  Site first = *s;
  first.vector_axis = -1;
  first.memo = (Map){0};
  Expr row = nest_position(s->e->terms->pool, s->nest, 0, s->nest->row_rank);
  Value place = emit_index(&first, expr_add(row, expr_times(line->product->table_pitch, below)));
  ir_store(s->f, ir_advance(s->f, line->entries, place, sizeof(void *)), ir_splat(s->f, addresses, s->lanes),
           NULL);
}

static void write_rows(Site *s, void *data) {
  const TableLine *line = data;
  const Nest *nest = s->nest;
  Term load = product_left_load(nest);
  Value addresses = emit_address(s, load->buffer, load->expr);
  if (load != nest->left)
    addresses = ir_select(s->f, emit_condition(s, nest->left->expr), addresses, line->product->padding);
  write_entries(s, line, 0, addresses);
  for (int i = 0; i < tiling_factors(&line->product->tiling); i++)
    write_entries(s, line, 1 + i, emit_address(s, nest->factors[i]->buffer, nest->factors[i]->expr));
}

static void write_in_vectors(const Site *outer, int axis, TableLine *line) {
  int lanes = entries_per_vector(outer->e);
  Site s = site_of_vector(outer, axis, ir_loop(outer->f, line->stretch.from, line->stretch.to), lanes, NULL);
  s.is_aligned = false;
  write_rows(&s, line);
  ir_end_loop(outer->f, ir_index(outer->f, lanes));
}

static void write_stretch(Site *outer, void *data) {
  TableLine *line = data;
  Function *f = outer->f;
  const Product *p = line->product;
  int last = nest_axis_count(p->nest) - 1, axis = p->nest->row_rank - 1;
  Span taps = product_taps(outer->e, p);
  Value tap = ir_loop(f, taps.from, taps.to);
  Site at_tap = site_at_position(outer, p->nest->rank, last, tap);
  Site s = site_with(&at_tap, last, ir_index(f, 0));
  Value first = ir_sub(f, ir_mul(f, tap, emit_size(outer->e, p->table_pitch)), line->rows.from);
  line->entries = ir_advance(f, p->table, first, sizeof(void *));
  Expr slope = NULL, rest = NULL;
  if (axis < 0) {
    write_rows(&s, line);
  } else if (expr_split_linear(product_left_load(p->nest)->expr, axis, &slope, &rest)) {
    write_in_vectors(&s, axis, line);
  } else {
    emit_steps(&s, axis, line->stretch, false, write_rows, line);
  }
  ir_next(f);
}

void product_begin_rows(Emitter *e, const Product *p, Span rows) {
  Site s = site_of_nest(e, p->nest);
  if (product_has_inner_batch(p->nest)) s = site_with(&s, p->nest->row_rank, ir_index(e->f, 0));
  TableLine line = {.product = p, .rows = rows};
  emit_stretches(&s, rows, &line.stretch, write_stretch, &line);
}

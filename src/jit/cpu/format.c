#include "jit/cpu/format.h"

#include <string.h>

#include "base/integer.h"
#include "ops/build.h"

// ---- The formats ----

// Half floats are widened on their way.
static void pack_f32(char *to, const char *row, tg_dtype dtype, const int64_t *offsets, int64_t count) {
  float *elements = (float *)to;
  for (int64_t i = 0; dtype == TG_F32 && i < count; i++)
    memcpy(&elements[i], row + offsets[i], sizeof(float));
  for (int64_t i = 0; dtype != TG_F32 && i < count; i++)
    elements[i] = (float)scalar_load(dtype, row + offsets[i]).f;
}

static void pack_f64(char *to, const char *row, tg_dtype dtype, const int64_t *offsets, int64_t count) {
  for (int64_t i = 0; i < count; i++) ((double *)to)[i] = scalar_load(dtype, row + offsets[i]).f;
}

// Best first. Six rows of sums fill three quarters of the registers, and the rest hold operands.
static const ProductFormat formats[] = {
    {"f32", TG_F32, TG_F32, TG_F32, 0, 6, 8, pack_f32, ir_fma},
    {"f64", TG_F64, TG_F64, TG_F64, 0, 6, 8, pack_f64, ir_fma},
};

Tiling tiling_for(const Target *target, tg_dtype left) {
  for (const ProductFormat *format = formats; format < formats + COUNT_OF(formats); format++) {
    if (format->left != left || (format->needs & ~target->extensions)) continue;
    int vectors = target->registers / format->registers_per_vector,
        lanes = target_lanes(target, format->sums);
    return (Tiling){format, format->tile_rows, vectors, lanes, vectors * lanes};
  }
  raise_error(TG_ERROR_INTERNAL, "there is no format for a product of %s", dtype_name(left));
}

// ---- The layout ----

Expr layout_pitch(const Tiling *tiling, Expr depth) { return expr_times(depth, tiling->width); }

Expr layout_offset(const Tiling *tiling, Expr pitch, Expr depth, Expr column) {
  Expr width = expr_constant(pitch->pool, tiling->width);
  return expr_add(expr_add(expr_mul(expr_div(column, width), pitch), expr_mod(column, width)),
                  layout_pitch(tiling, depth));
}

static Value advance(Function *f, const Tiling *tiling, Value address, Value elements) {
  return ir_advance(f, address, elements, dtype_bytes(tiling->format->right));
}

Value layout_panel_address(Function *f, const Tiling *tiling, Value panels, Value pitch, Value depth,
                           Value column) {
  Value panel =
      advance(f, tiling, panels, ir_mul(f, ir_quotient(f, column, ir_index(f, tiling->width)), pitch));
  return advance(f, tiling, panel, ir_times(f, depth, tiling->width));
}

Value layout_vector_address(Function *f, const Tiling *tiling, Value panels, Value pitch, Value depth,
                            int vector) {
  Value panel = advance(f, tiling, panels, ir_times(f, pitch, vector / tiling->vectors));
  int64_t lane = (int64_t)(vector % tiling->vectors) * tiling->lanes;
  return advance(f, tiling, panel, ir_plus(f, ir_times(f, depth, tiling->width), lane));
}

int64_t panels_count(const Panels *panels) { return ceil_div(panels->columns, panels->tiling.width); }

static size_t row_offset(const Panels *p, int64_t batch, int64_t panel, int64_t depth) {
  int64_t row = (batch * panels_count(p) + panel) * p->depth + depth;
  return (size_t)(row * p->tiling.width * dtype_bytes(p->tiling.format->right));
}

size_t panels_bytes(const Panels *panels) { return row_offset(panels, panels->batches, 0, 0); }

void *panels_row(const Panels *panels, int64_t batch, int64_t panel, int64_t depth) {
  return panels->data + row_offset(panels, batch, panel, depth);
}

Node *panels_as_node(const Panels *p, Graph *graph, const Shape *shape) {
  int64_t count = panels_count(p), width = p->tiling.width;
  Shape stored = shape_of_constants(graph->pool, TG_SIZES(p->batches, count, p->depth, width));
  Shape padded = shape_of_constants(graph->pool, TG_SIZES(p->batches, p->depth, count * width));
  Node *node = op_constant_in(graph, p->tiling.format->right, &stored, p->blob, p->data);
  Range columns = {graph_integer(graph, 0), graph_integer(graph, p->columns), graph_integer(graph, 1)};
  return op_reshape(op_slice(op_reshape(op_permute(node, (int[]){0, 2, 1, 3}), &padded), 2, columns), shape);
}

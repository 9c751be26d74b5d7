// Packs views of constants into panels.
#include <string.h>

#include "base/integer.h"
#include "jit/cpu/prepare/prepare.h"
#include "jit/rewrite/constants.h"
#include "ops/reference.h"

enum { PACKED_ROWS = 64 };

// ---- Views of constants ----

static bool only_moves(const Node *node) {
  return is_widening(node) || (node_class(node) == CLASS_MOVEMENT && node->op != OP_PAD);
}

bool is_view_of_constant(const Node *node) {
  if (!node->is_static) return false;
  while (only_moves(node)) node = node->operands[0];
  return node->op == OP_CONSTANT;
}

// Returns the constant.
static const Node *compose_views(const Node *node, View *view) {
  for (*view = view_identity(&node->shape); only_moves(node); node = node->operands[0]) {
    if (is_widening(node)) continue;
    View step = node_view(node);
    *view = view_compose(view, &step);
  }
  return node;
}

const void *elements_of_view(Arena *arena, Node *view) {
  Dense dense;
  reference_evaluate(arena, NULL, &view, 1, &dense);
  bool is_aligned = (uintptr_t)dense.data % (uintptr_t)dtype_bytes(view->dtype) == 0;
  return is_aligned ? dense.data : arena_copy(arena, dense.data, node_bytes(view), 1);
}

// The byte offsets that `offset` takes as the axes of `shape` run, in row-major order.
static int64_t *tabulate(Arena *arena, Expr offset, const Shape *shape, int element_bytes) {
  int64_t count = shape_count(shape)->value, indices[INDEX_SLOTS] = {0},
          *table = NEW_ARRAY(arena, int64_t, count);
  for (int64_t i = 0; i < count; i++) {
    table[i] = expr_evaluate(offset, &(Bindings){.indices = indices}) * element_bytes;
    for (int axis = shape->rank - 1; axis >= 0 && ++indices[axis] == shape->sizes[axis]->value; axis--)
      indices[axis] = 0;
  }
  return table;
}

// Without tables unless rows and columns move the offset independently.
static Offsets offsets_of(Arena *arena, const Node *matrix, const View *view, tg_dtype dtype) {
  int last = matrix->shape.rank - 1;
  Expr offset = view_flat_index(view),
       of_row = expr_substitute_index(offset, last, graph_integer(matrix->graph, 0));
  if (expr_sub(offset, of_row)->indices & ~bit(last)) return (Offsets){0};
  Shape rows = matrix->shape, columns = matrix->shape;
  rows.rank--;
  for (int axis = 0; axis < last; axis++) columns.sizes[axis] = graph_integer(matrix->graph, 1);
  return (Offsets){tabulate(arena, of_row, &rows, dtype_bytes(dtype)),
                   tabulate(arena, expr_sub(offset, of_row), &columns, dtype_bytes(dtype))};
}

// ---- Panels ----

Panels panels_allocate(const Packer *packer, tg_dtype dtype, int64_t batches, int64_t depth,
                       int64_t columns) {
  Panels panels = {tiling_for(packer->target, dtype), batches, depth, .columns = columns};
  Weight room = weights_allocate(packer->weights, panels_bytes(&panels));
  panels.blob = room.blob;
  panels.data = room.data;
  return panels;
}

void panels_commit(const Packer *packer, Panels *panels) {
  Weight weight = weights_commit(packer->weights, (Weight){panels->blob, panels->data, panels_bytes(panels)});
  panels->blob = weight.blob;
  panels->data = weight.data;
}

// A few rows at a time, so that the source is read in cache lines whichever way it lies.
static void fill_panels(const Packing *packing, const char *elements, int64_t batch) {
  const Panels *p = &packing->panels;
  int64_t width = p->tiling.width, bytes = dtype_bytes(p->tiling.format->right);
  for (int64_t first = 0; first < p->depth; first += PACKED_ROWS) {
    for (int64_t panel = 0; panel < panels_count(p); panel++) {
      int64_t count = min_i64(width, p->columns - panel * width);
      for (int64_t k = first; k < min_i64(first + PACKED_ROWS, p->depth); k++) {
        char *to = panels_row(p, batch, panel, k);
        p->tiling.format->pack_row(to, elements + packing->offsets.rows[batch * p->depth + k], packing->dtype,
                                   packing->offsets.columns + panel * width, count);
        if (count < width) memset(to + count * bytes, 0, (size_t)((width - count) * bytes));
      }
    }
  }
}

static void pack_elements(const Packer *packer, Packing *packing, const char *elements) {
  Panels *p = &packing->panels;
  *p = panels_allocate(packer, p->tiling.format->left, p->batches, p->depth, p->columns);
  for (int64_t batch = 0; batch < p->batches; batch++) fill_panels(packing, elements, batch);
  panels_commit(packer, p);
}

// The constant is read where it lies, if it can be. An earlier compilation may have packed it just so.
static Panels pack(const Packer *packer, Arena *scratch, Node *matrices, Panels wanted) {
  View view;
  const Node *constant = compose_views(matrices, &view);
  Packing packing = {wanted, offsets_of(scratch, matrices, &view, constant->dtype), constant->dtype};
  if (!packing.offsets.rows) {
    view = view_identity(&matrices->shape);
    packing = (Packing){wanted, offsets_of(scratch, matrices, &view, matrices->dtype), matrices->dtype};
    pack_elements(packer, &packing, elements_of_view(scratch, matrices));
    return packing.panels;
  }
  const Panels *known =
      deferred_elements(constant) ? packed_like(deferred_elements(constant), &packing) : NULL;
  if (known) {
    packing.panels = *known;
    weights_adopt(packer->weights, (Weight){known->blob, known->data, panels_bytes(known)});
  } else {
    pack_elements(packer, &packing, weights_read(packer->weights, scratch, constant));
  }
  if (rearranges_constant(matrices))
    weights_offer(packer->weights, constant,
                  packing_stand_in(packer->weights->arena, &packing, node_bytes(constant)));
  return packing.panels;
}

Node *packed_matrices(const Packer *packer, Node *matrices) {
  Weights *weights = packer->weights;
  Node *packed = map_get(&weights->packed, matrices);
  if (packed || node_bytes(matrices) == 0) return packed ? packed : matrices;
  Panels panels = {tiling_for(packer->target, matrices->dtype), .depth = node_size(matrices, -2)->value,
                   .columns = node_size(matrices, -1)->value};
  panels.batches = shape_count(&matrices->shape)->value / panels.depth / panels.columns;
  Arena *scratch = arena_child(weights->arena);
  panels = pack(packer, scratch, matrices, panels);
  arena_free(scratch);
  packed = panels_as_node(&panels, matrices->graph, &matrices->shape);
  map_put(weights->arena, &weights->packed, matrices, packed);
  return packed;
}

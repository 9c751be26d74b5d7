#include "jit/rewrite/weights.h"

#include <string.h>

#include "base/integer.h"
#include "base/memory.h"
#include "jit/precompute.h"

enum { LARGEST_SLAB = 64 << 20, COPY_PIECE = 4 << 20, PACKED_ROWS = 64 };

static size_t node_bytes(const Node *node) {
  return (size_t)expr_times(shape_count(&node->shape), dtype_bytes(node->dtype))->value;
}

Weights weights_new(Arena *arena, const Target *target, const NodeList *nodes) {
  Weights weights = {.arena = arena, .target = target};
  FOR_EACH (node, nodes) {
    if ((*node)->op == OP_CONSTANT) weights.expected_bytes += node_bytes(*node) + CACHE_LINE;
  }
  return weights;
}

// The part of a slab that is never used is never touched, and so costs no memory.
static char *allocate(Weights *weights, size_t bytes) {
  bytes = (size_t)round_up((int64_t)bytes, CACHE_LINE);
  if (!weights->slab || blob_bytes(weights->slab) - weights->used < bytes) {
    int64_t usual = min_i64((int64_t)(weights->expected_bytes + weights->expected_bytes / 4), LARGEST_SLAB);
    weights->slab = blob_allocate(weights->arena, (size_t)max_i64((int64_t)bytes, usual));
    weights->used = 0;
    map_put(weights->arena, &weights->slabs, weights->slab, weights->slab);
  }
  weights->used += bytes;
  weights->bytes += bytes;
  return blob_data(weights->slab) + weights->used - bytes;
}

Node *move_into_weights(Copier *copier, const Node *node, void *data) {
  Weights *weights = data;
  if (node->op != OP_CONSTANT) return NULL;
  const Blob *blob = node->attributes.constant.blob;
  if (!blob || map_get(&weights->slabs, blob)) return NULL;
  size_t bytes = node_bytes(node);
  const char *from = node->attributes.constant.data;
  char *to = allocate(weights, bytes);
  for (size_t done = 0; done < bytes; done += COPY_PIECE) {
    size_t piece = bytes - done < COPY_PIECE ? bytes - done : COPY_PIECE;
    memcpy(to + done, from + done, piece);
    blob_evict(blob, from + done, piece);
  }
  Shape shape = node->shape;
  shape.pool = copier->to->pool;
  for (int axis = 0; axis < shape.rank; axis++)
    shape.sizes[axis] = graph_integer(copier->to, shape.sizes[axis]->value);
  return op_constant_in(copier->to, node->dtype, &shape, weights->slab, to);
}

// ---- Panels ----

Panels weights_allocate_panels(Weights *weights, tg_dtype dtype, int64_t batches, int64_t depth,
                               int64_t columns) {
  Panels panels = {.dtype = dtype, .batches = batches, .depth = depth, .columns = columns};
  panels.panel = target_panel(weights->target, dtype);
  panels.panel_count = ceil_div(columns, panels.panel);
  panels.data =
      allocate(weights, (size_t)(batches * panels.panel_count * depth * panels.panel * dtype_bytes(dtype)));
  panels.blob = weights->slab;
  return panels;
}

void *panels_row(const Panels *panels, int64_t batch, int64_t panel, int64_t k) {
  int64_t row = (batch * panels->panel_count + panel) * panels->depth + k;
  return panels->data + row * panels->panel * dtype_bytes(panels->dtype);
}

Node *panels_as_node(const Panels *p, Graph *graph, const Shape *shape) {
  Shape stored = shape_of_constants(graph->pool, TG_SIZES(p->batches, p->panel_count, p->depth, p->panel));
  Shape padded = shape_of_constants(graph->pool, TG_SIZES(p->batches, p->depth, p->panel_count * p->panel));
  Node *node = op_permute(op_constant_in(graph, p->dtype, &stored, p->blob, p->data), (int[]){0, 2, 1, 3});
  Range columns = {graph_integer(graph, 0), graph_integer(graph, p->columns), graph_integer(graph, 1)};
  return op_reshape(op_slice(op_reshape(node, &padded), 2, columns), shape);
}

// ---- Reading static nodes ----

// The constant or computed node under a chain of views, and the view of it.
static const Node *look_through_views(const Node *node, View *view) {
  *view = view_identity(&node->shape);
  for (; node_class(node) == CLASS_MOVEMENT && node->op != OP_PAD; node = node->operands[0]) {
    View step = node_view(node);
    *view = view_compose(view, &step);
  }
  return node;
}

void evict_source(const Node *node) {
  while (node_class(node) == CLASS_MOVEMENT || node->op == OP_CAST) node = node->operands[0];
  if (node->op == OP_CONSTANT && node->attributes.constant.blob)
    blob_evict(node->attributes.constant.blob, node->attributes.constant.data, node_bytes(node));
}

// Element (row, column) of a matrix lies at data + rows[row] + columns[column].
typedef struct {
  const char *data;
  int64_t *rows, *columns;
} Matrix;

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

// Views of a constant are read where they lie, if rows and columns move the offset independently.
static Matrix read_matrix(Arena *arena, const Target *target, Node *node) {
  View view;
  const Node *source = look_through_views(node, &view);
  int last = node->shape.rank - 1, bytes = dtype_bytes(node->dtype);
  Expr zero = graph_integer(node->graph, 0), offset = view_flat_index(&view);
  Matrix matrix = {source->op == OP_CONSTANT ? source->attributes.constant.data : NULL, NULL, NULL};
  if (!matrix.data || (expr_sub(offset, expr_substitute_index(offset, last, zero))->indices & ~bit(last))) {
    view = view_identity(&node->shape);
    offset = view_flat_index(&view);
    matrix.data = static_elements(arena, target, node);
  }
  Expr of_row = expr_substitute_index(offset, last, zero);
  Shape rows = node->shape, columns = node->shape;
  rows.rank--;
  for (int axis = 0; axis < last; axis++) columns.sizes[axis] = graph_integer(node->graph, 1);
  matrix.rows = tabulate(arena, of_row, &rows, bytes);
  matrix.columns = tabulate(arena, expr_sub(offset, of_row), &columns, bytes);
  return matrix;
}

static void pack_row(char *to, const char *row, const int64_t *columns, int64_t count, int bytes) {
  for (int64_t i = 0; bytes == sizeof(float) && i < count; i++)
    memcpy(to + i * bytes, row + columns[i], sizeof(float));
  for (int64_t i = 0; bytes == sizeof(double) && i < count; i++)
    memcpy(to + i * bytes, row + columns[i], sizeof(double));
}

// A few rows at a time, so that the source is read in cache lines whichever way it lies.
static void fill_panels(const Panels *p, const Matrix *matrix, int64_t batch) {
  int bytes = dtype_bytes(p->dtype);
  for (int64_t first = 0; first < p->depth; first += PACKED_ROWS) {
    for (int64_t panel = 0; panel < p->panel_count; panel++) {
      int64_t count = min_i64(p->panel, p->columns - panel * p->panel);
      for (int64_t k = first; k < min_i64(first + PACKED_ROWS, p->depth); k++) {
        char *to = panels_row(p, batch, panel, k);
        pack_row(to, matrix->data + matrix->rows[batch * p->depth + k], matrix->columns + panel * p->panel,
                 count, bytes);
        if (count < p->panel) memset(to + count * bytes, 0, (size_t)((p->panel - count) * bytes));
      }
    }
  }
}

Node *weights_pack(Weights *weights, Node *matrix) {
  Node *packed = map_get(&weights->packed, matrix);
  int64_t depth = node_size(matrix, -2)->value, columns = node_size(matrix, -1)->value;
  if (packed || node_bytes(matrix) == 0) return packed ? packed : matrix;
  Arena *scratch = arena_child(weights->arena);
  Matrix source = read_matrix(scratch, weights->target, matrix);
  Panels panels = weights_allocate_panels(
      weights, matrix->dtype, shape_count(&matrix->shape)->value / depth / columns, depth, columns);
  for (int64_t batch = 0; batch < panels.batches; batch++) fill_panels(&panels, &source, batch);
  arena_free(scratch);
  evict_source(matrix);
  packed = panels_as_node(&panels, matrix->graph, &matrix->shape);
  map_put(weights->arena, &weights->packed, matrix, packed);
  return packed;
}

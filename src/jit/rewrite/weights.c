#include "jit/rewrite/weights.h"

#include <string.h>

#include "base/integer.h"
#include "base/memory.h"
#include "jit/precompute.h"

enum { LARGEST_SLAB = 64 << 20, LARGEST_BUFFER = 4 << 20, PACKED_ROWS = 64 };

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

// ---- Constants that lie in weights already ----

static void offer(Weights *weights, const Node *constant, const Placed *placed) {
  Blob *original = deferred_elements(constant);
  if (!weights->keeper || !original) return;
  Arena *scratch = arena_child(weights->arena);
  weights->keeper->offer(weights->keeper->data, original,
                         placed_as_blob(scratch, placed, blob_bytes(original)));
  arena_free(scratch);
}

// Where an earlier compilation has put the constant in just this form; else NULL.
static const Panels *reuse(Weights *weights, const Node *constant, const Placed *wanted) {
  const Panels *panels =
      deferred_elements(constant) ? placed_like(deferred_elements(constant), wanted) : NULL;
  if (panels && map_add(weights->arena, &weights->slabs, panels->blob))
    blob_share(weights->arena, panels->blob);
  return panels;
}

// ---- Constants as they are ----

static Panels copy_whole(Weights *weights, const Node *constant) {
  Placed placed = {.dtype = constant->dtype};
  const Panels *known = reuse(weights, constant, &placed);
  if (known) return *known;
  size_t bytes = node_bytes(constant);
  char *to = placed.panels.data = allocate(weights, bytes);
  placed.panels.blob = weights->slab;
  if (deferred_elements(constant)) {
    blob_read(deferred_elements(constant), 0, bytes, to);
  } else {
    memcpy(to, constant->attributes.constant.data, bytes);
  }
  offer(weights, constant, &placed);
  return placed.panels;
}

Node *move_into_weights(Copier *copier, const Node *node, void *data) {
  Weights *weights = data;
  if (node->op != OP_CONSTANT) return NULL;
  const Blob *blob = node->attributes.constant.blob;
  if (!blob || map_get(&weights->slabs, blob)) return NULL;
  Panels copy = copy_whole(weights, node);
  Shape shape = node->shape;
  shape.pool = copier->to->pool;
  for (int axis = 0; axis < shape.rank; axis++)
    shape.sizes[axis] = graph_integer(copier->to, shape.sizes[axis]->value);
  return op_constant_in(copier->to, node->dtype, &shape, copy.blob, copy.data);
}

// ---- Panels ----

static Panels panels_for(const Weights *weights, tg_dtype dtype, int64_t batches, int64_t depth,
                         int64_t columns) {
  Panels panels = {.dtype = dtype, .batches = batches, .depth = depth, .columns = columns};
  panels.panel = target_panel(weights->target, dtype);
  panels.panel_count = ceil_div(columns, panels.panel);
  return panels;
}

Panels weights_allocate_panels(Weights *weights, tg_dtype dtype, int64_t batches, int64_t depth,
                               int64_t columns) {
  Panels panels = panels_for(weights, dtype, batches, depth, columns);
  panels.data =
      allocate(weights, (size_t)(batches * panels.panel_count * depth * panels.panel * dtype_bytes(dtype)));
  panels.blob = weights->slab;
  return panels;
}

Node *panels_as_node(const Panels *p, Graph *graph, const Shape *shape) {
  Shape stored = shape_of_constants(graph->pool, TG_SIZES(p->batches, p->panel_count, p->depth, p->panel));
  Shape padded = shape_of_constants(graph->pool, TG_SIZES(p->batches, p->depth, p->panel_count * p->panel));
  Node *node = op_permute(op_constant_in(graph, p->dtype, &stored, p->blob, p->data), (int[]){0, 2, 1, 3});
  Range columns = {graph_integer(graph, 0), graph_integer(graph, p->columns), graph_integer(graph, 1)};
  return op_reshape(op_slice(op_reshape(node, &padded), 2, columns), shape);
}

// ---- Reading static nodes ----

static bool is_widening(const Node *node) {
  return node->op == OP_CAST && node->dtype == TG_F32 && dtype_is_half(node->operands[0]->dtype);
}

typedef struct {
  const Node *node;  // under a chain of views and widenings
  View view;
  bool is_all_read;  // each element, once
} Source;

static Source source_of(const Node *node) {
  Source source = {.view = view_identity(&node->shape), .is_all_read = true};
  for (; is_widening(node) || (node_class(node) == CLASS_MOVEMENT && node->op != OP_PAD);
       node = node->operands[0]) {
    if (is_widening(node)) continue;
    View step = node_view(node);
    source.view = view_compose(&source.view, &step);
    source.is_all_read &= node->op == OP_RESHAPE || node->op == OP_PERMUTE || node->op == OP_CONTIGUOUS;
  }
  source.node = node;
  return source;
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

// One buffer serves most weights, since fresh pages cost more than the reading does.
static const char *read_constant(Weights *weights, Arena *scratch, const Node *constant) {
  const Blob *deferred = deferred_elements(constant);
  if (!deferred || blob_resident(deferred) || blob_bytes(deferred) > LARGEST_BUFFER)
    return constant_elements(scratch, constant);
  if (!weights->buffer) weights->buffer = blob_allocate_sparse(weights->arena, LARGEST_BUFFER);
  blob_read(deferred, 0, blob_bytes(deferred), blob_data(weights->buffer));
  return blob_data(weights->buffer);
}

static void pack_row(char *to, const char *row, const int64_t *columns, int64_t count, int bytes) {
  for (int64_t i = 0; bytes == sizeof(float) && i < count; i++)
    memcpy(to + i * bytes, row + columns[i], sizeof(float));
  for (int64_t i = 0; bytes == sizeof(double) && i < count; i++)
    memcpy(to + i * bytes, row + columns[i], sizeof(double));
}

// A few rows at a time, so that the source is read in cache lines whichever way it lies.
static void fill_panels(const Panels *p, const char *elements, Offsets offsets, int64_t batch) {
  int bytes = dtype_bytes(p->dtype);
  for (int64_t first = 0; first < p->depth; first += PACKED_ROWS) {
    for (int64_t panel = 0; panel < p->panel_count; panel++) {
      int64_t count = min_i64(p->panel, p->columns - panel * p->panel);
      for (int64_t k = first; k < min_i64(first + PACKED_ROWS, p->depth); k++) {
        char *to = panels_row(p, batch, panel, k);
        pack_row(to, elements + offsets.rows[batch * p->depth + k], offsets.columns + panel * p->panel, count,
                 bytes);
        if (count < p->panel) memset(to + count * bytes, 0, (size_t)((p->panel - count) * bytes));
      }
    }
  }
}

// Views of a constant are read where they lie, if they can be; all else is computed first.
static Panels pack(Weights *weights, Arena *scratch, Node *matrix, int64_t batches, int64_t depth,
                   int64_t columns) {
  Source source = source_of(matrix);
  Placed placed = {panels_for(weights, matrix->dtype, batches, depth, columns), .dtype = source.node->dtype};
  if (source.node->op == OP_CONSTANT)
    placed.offsets = offsets_of(scratch, matrix, &source.view, placed.dtype);
  const Panels *known = placed.offsets.rows ? reuse(weights, source.node, &placed) : NULL;
  if (known) return *known;
  bool is_in_place = placed.offsets.rows && placed.dtype == matrix->dtype;
  View plain = view_identity(&matrix->shape);
  Offsets offsets = is_in_place ? placed.offsets : offsets_of(scratch, matrix, &plain, matrix->dtype);
  const char *elements = is_in_place ? read_constant(weights, scratch, source.node)
                                     : static_elements(scratch, weights->target, matrix);
  placed.panels = weights_allocate_panels(weights, matrix->dtype, batches, depth, columns);
  for (int64_t batch = 0; batch < batches; batch++) fill_panels(&placed.panels, elements, offsets, batch);
  if (placed.offsets.rows && source.is_all_read) offer(weights, source.node, &placed);
  return placed.panels;
}

Node *weights_pack(Weights *weights, Node *matrix) {
  Node *packed = map_get(&weights->packed, matrix);
  int64_t depth = node_size(matrix, -2)->value, columns = node_size(matrix, -1)->value;
  if (packed || node_bytes(matrix) == 0) return packed ? packed : matrix;
  Arena *scratch = arena_child(weights->arena);
  Panels panels =
      pack(weights, scratch, matrix, shape_count(&matrix->shape)->value / depth / columns, depth, columns);
  arena_free(scratch);
  packed = panels_as_node(&panels, matrix->graph, &matrix->shape);
  map_put(weights->arena, &weights->packed, matrix, packed);
  return packed;
}

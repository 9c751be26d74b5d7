// The movements that grow, join and divide tensors: pad, tile, repeat, concat, stack and split.
#include "ops/composite/creation.h"
#include "ops/composite/indexing.h"
#include "ops/composite/movement.h"
#include "ops/composite/promotion.h"

static void require_count(Graph *graph, Expr count, const char *role) {
  require(graph_conditions(graph), expr_less_equal(graph_integer(graph, 0), count),
          "%s must be at least 0, but is %s", role, expr_brief(&graph->arena, count));
}

// The element that stands in for a position, which may lie outside 0..size-1.
static Expr position_inside(PadMode mode, Expr position, Expr size) {
  Expr last = expr_plus(size, -1);
  if (mode == PAD_EDGE) return expr_max(expr_min(position, last), expr_constant(size->pool, 0));
  if (mode == PAD_WRAP) return expr_mod_positive(position, size);
  Expr period = expr_max(expr_times(last, 2), expr_constant(size->pool, 1));
  Expr phase = expr_mod_positive(position, period);
  return expr_min(phase, expr_sub(period, phase));
}

static Node *pad_with_own_elements(Node *x, int axis, Expr before, Expr after, PadMode mode) {
  Graph *graph = x->graph;
  Expr size = node_size(x, axis), padded = expr_add(size, expr_add(before, after));
  Expr zero = graph_integer(graph, 0);
  require_count(graph, padded, "a padded size");
  require(graph_conditions(graph), expr_or(expr_less(zero, size), expr_equal(padded, zero)),
          "axis %d has no elements to pad with", axis);
  Shape line = shape_of(graph->pool, &padded, 1);
  Expr source = position_inside(mode, expr_sub(shape_index(&line, 0), before), size);
  return nd_take(x, op_formula(graph, TG_I64, &line, source), axis);
}

Node *nd_pad_axis(Node *x, int64_t axis, Expr before, Expr after, PadMode mode, Node *fill) {
  int padded = resolve_axis(axis, x->shape.rank);
  if (expr_is(before, 0) && expr_is(after, 0)) return x;
  if (mode != PAD_CONSTANT) return pad_with_own_elements(x, padded, before, after, mode);
  fill = fill ? op_cast(nd_squeeze(fill, all_axes(fill->shape.rank)), x->dtype) : nd_number(x, 0);
  return op_pad(x, padded, before, after, fill);
}

Node *nd_pad(Node *x, const Expr *before, const Expr *after, PadMode mode, Node *fill) {
  for (int axis = 0; axis < x->shape.rank; axis++)
    x = nd_pad_axis(x, axis, before[axis], after[axis], mode, fill);
  return x;
}

// Merges an axis with a new, broadcast one that stands just outside or inside it.
static Node *multiply_axis(Node *x, int axis, Expr count, bool inside) {
  if (expr_is(count, 1)) return x;
  require_count(x->graph, count, "a number of copies");
  x = nd_insert_axis(x, axis + inside);
  Shape shape = x->shape;
  shape.sizes[axis + inside] = count;
  return nd_flatten(op_expand(x, &shape), axis, axis + 1);
}

Node *nd_tile(Node *x, const Expr *counts, int count) {
  if (count > MAX_RANK) raise_error(TG_ERROR_LIMIT, "%d counts are too many", count);
  x = nd_with_rank(x, count);
  for (int i = 0; i < count; i++) x = multiply_axis(x, x->shape.rank - count + i, counts[i], false);
  return x;
}

Node *nd_repeat(Node *x, int64_t axis, Expr count) {
  return multiply_axis(x, resolve_axis(axis, x->shape.rank), count, true);
}

static Node **copy_parts(Node *const *parts, int count) {
  if (count < 1) raise_error(TG_ERROR_ARGUMENT, "expected at least one tensor to join");
  return COPY_ARRAY(&parts[0]->graph->arena, Node *, parts, count);
}

Node *nd_concat(Node *const *parts, int count, int64_t axis) {
  Node **promoted = copy_parts(parts, count);
  nd_promote(promoted, count);
  return op_concat(promoted, count, resolve_axis(axis, parts[0]->shape.rank));
}

Node *nd_stack(Node *const *parts, int count, int64_t axis) {
  Node **layers = copy_parts(parts, count);
  for (int i = 0; i < count; i++)
    layers[i] = nd_insert_axis(nd_conform(parts[i], "each part", &parts[0]->shape), axis);
  return nd_concat(layers, count, axis);
}

void nd_split(Node *x, int64_t axis, const Expr *sizes, int count, Node **parts) {
  if (count < 1) raise_error(TG_ERROR_ARGUMENT, "expected at least one part, got %d", count);
  Graph *graph = x->graph;
  Expr whole = node_size(x, resolve_axis(axis, x->shape.rank)), total = graph_integer(graph, 0);
  Expr share = expr_div(whole, graph_integer(graph, count));
  for (int i = 0; i < count; i++) {
    if (sizes) require_count(graph, sizes[i], "a part's size");
    total = expr_add(total, sizes ? sizes[i] : share);
  }
  const char *whole_text = expr_brief(&graph->arena, whole);
  if (sizes)
    require(graph_conditions(graph), expr_equal(total, whole), "the parts add up to %s, but the size is %s",
            expr_brief(&graph->arena, total), whole_text);
  else
    require(graph_conditions(graph), expr_equal(total, whole),
            "cannot split a size of %s into %d equal parts", whole_text, count);
  Expr start = graph_integer(graph, 0);
  for (int i = 0; i < count; i++) {
    parts[i] = nd_part(x, axis, start, sizes ? sizes[i] : share);
    start = expr_add(start, sizes ? sizes[i] : share);
  }
}

// The number of elements that are kept becomes a size, and a stable sort of the flags lists their positions.
#include "composite/selection.h"

#include "composite/composite.h"
#include "context/operation.h"

static Node *positions_in(Graph *graph, Expr size) {
  Shape line = shape_of(graph->pool, &size, 1);
  return nd_iota(graph, TG_I64, &line, 0);
}

// For each flag, how many are set up to and with it, less one.
static Node *ordinals_of(Node *flags) { return nd_plus(nd_scan(OP_ADD, flags, 0, false, false), -1); }

Node *nd_flat_nonzero(Node *x) {
  Node *flags = nd_flatten(op_cast(x, TG_BOOL), 0, -1);
  return op_argsort_first(flags, 0, true, op_measure_size(nd_reduce(OP_ADD, flags, all_axes(1), false)));
}

static void find_coordinates(Node *x, Node **coordinates) {
  Node *rest = nd_flat_nonzero(x);
  for (int axis = x->shape.rank - 1; axis > 0; axis--) {
    Node *size = nd_size_value(x->graph, TG_I64, node_size(x, axis));
    coordinates[axis] = nd_binary(OP_REM, rest, size);
    rest = nd_binary(OP_DIV, rest, size);
  }
  coordinates[0] = rest;
}

Node *nd_nonzero(Node *x) {
  Node *coordinates[MAX_RANK];
  find_coordinates(x, coordinates);
  if (x->shape.rank) return nd_stack(coordinates, x->shape.rank, 0);
  Expr zero = graph_integer(x->graph, 0);
  return nd_part(nd_insert_axis(coordinates[0], 0), 0, zero, zero);
}

// Stable sorts by each column, from the last to the first.
static Node *lexicographic_order(Node *rows) {
  Graph *graph = rows->graph;
  Expr width = node_size(rows, 1), one = graph_integer(graph, 1);
  if (width == one) return op_argsort(nd_flatten(rows, 0, 1), 0, false);
  Node *loop = op_loop(graph, width, NULL),
       *order = op_loop_state(loop, positions_in(graph, node_size(rows, 0)));
  Node *column = nd_part(rows, 1, expr_sub(expr_plus(width, -1), loop->attributes.symbol), one);
  Node *next = nd_take(order, op_argsort(nd_take(nd_flatten(column, 0, 1), order, 0), 0, false), 0), *result;
  op_loop_end(loop, &order, &next, 1, NULL, 0, &result);
  return result;
}

static Node *differs_from_previous(Node *rows, bool equal_nan) {
  Graph *graph = rows->graph;
  Node *previous =
      nd_pad_axis(rows, 0, graph_integer(graph, 1), graph_integer(graph, -1), PAD_CONSTANT, NULL);
  Node *same = nd_equal(rows, previous);
  if (equal_nan && dtype_is_float(rows->dtype)) {
    Node *is_nan = nd_is_nan(rows);
    same = nd_logical(OP_OR, same, nd_logical(OP_AND, is_nan, nd_is_nan(previous)));
  }
  Node *differs = nd_logical_not(nd_reduce(OP_MIN, same, one_axis(1, 2), false));
  return nd_logical(OP_OR, differs, nd_logical_not(positions_in(graph, node_size(rows, 0))));
}

static Node *inverse_permutation(Node *order) {
  Node *positions = positions_in(order->graph, node_size(order, 0));
  return nd_put(positions, order, positions, 0, OP_SCATTER);
}

static Node *as_rows(Node *x, int64_t axis) {
  return nd_flatten(nd_insert_axis(nd_move_axis(x, axis, 0), 1), 1, -1);
}

Distinct nd_unique(Node *x, int64_t axis, bool sorted, bool equal_nan) {
  Graph *graph = x->graph;
  Node *rows = as_rows(x, axis);
  Node *order = lexicographic_order(rows);
  Node *in_order = x->shape.rank == 1 ? nd_sort(x, 0, false).values : nd_take(x, order, axis);
  Node *begins = differs_from_previous(as_rows(in_order, axis), equal_nan);
  Node *starts = nd_flat_nonzero(begins), *total = nd_size_value(graph, TG_I64, node_size(rows, 0));
  Node *ends = nd_pad_axis(starts, 0, graph_integer(graph, -1), graph_integer(graph, 1), PAD_CONSTANT, total);
  Distinct distinct = {.firsts = nd_take(order, starts, 0)};
  distinct.inverse = nd_take(ordinals_of(begins), inverse_permutation(order), 0);
  distinct.counts = nd_sub(ends, starts);
  if (!sorted) {
    Node *appearance = op_argsort(distinct.firsts, 0, false);
    distinct.firsts = nd_take(distinct.firsts, appearance, 0);
    distinct.inverse = nd_take(inverse_permutation(appearance), distinct.inverse, 0);
    distinct.counts = nd_take(distinct.counts, appearance, 0);
  }
  // Alone, sorted values need no positions, and are sorted faster.
  distinct.values = sorted ? nd_take(in_order, starts, axis) : nd_take(x, distinct.firsts, axis);
  return distinct;
}

// ---- Counts ----

static Node *as_counts(Node *x, const char *role) {
  if (dtype_is_float(x->dtype))
    raise_error(TG_ERROR_DTYPE, "expected integers for %s, got %s", role, node_type_text(x));
  return op_cast(x, TG_I64);
}

// A size that is computed from a vector, whose elements the same measure checks.
static Expr measure_unless_negative(Node *size, Node *vector, const char *role) {
  Node *least = nd_reduce(OP_MIN, vector, all_axes(1), false);
  Expr zero = graph_integer(size->graph, 0);
  Expr measured = op_measure(nd_where(nd_less(least, nd_number(least, 0)), least, size));
  require(graph_conditions(size->graph), expr_less_equal(zero, measured), "%s cannot be negative", role);
  return expr_max(measured, zero);
}

// Floats are added in f64: in f32, a bin would stop growing at 2^24 times its weights.
static Node *nd_bincount(Node *x, Node *weights, Expr length) {
  Graph *graph = x->graph;
  Node *added = weights ? nd_conform(weights, "the weights", &x->shape) : nd_number(x, 1);
  tg_dtype dtype = dtype_is_float(added->dtype) ? TG_F64 : added->dtype == TG_U64 ? TG_U64 : TG_I64;
  Shape bins = shape_of(graph->pool, &length, 1);
  return nd_narrow(nd_put(nd_full(graph, dtype, &bins, 0), x, added, 0, OP_ADD), added);
}

// An element of the result comes from as far along the axis as there are runs that end before it.
static Node *nd_repeat_each(Node *x, Node *counts, int axis) {
  Graph *graph = x->graph;
  Shape line = shape_of(graph->pool, &x->shape.sizes[axis], 1);
  counts = nd_broadcast_to(counts, &line);
  Expr total = measure_unless_negative(nd_reduce(OP_ADD, counts, all_axes(1), false), counts, "a count");
  Node *endings = nd_bincount(nd_scan(OP_ADD, counts, 0, false, false), NULL, expr_plus(total, 1));
  return nd_take(x, op_scan(OP_ADD, nd_part(endings, 0, graph_integer(graph, 0), total), 0), axis);
}

// ---- The public operations ----

OPERATION(nonzero, "The positions of the elements that are not 0, as a vector for each axis.", {"x"},
          .yields_name = true) {
  Node *x = use->operands[0], *coordinates[MAX_RANK];
  require_rank(x, "x", 1, MAX_RANK);
  find_coordinates(x, coordinates);
  for (int axis = 1; axis < x->shape.rank; axis++) add_result(use, coordinates[axis]);
  return coordinates[0];
}

tg_tensor *tg_nonzero(tg_tensor *x) { return apply_op(&nonzero_row, TG_LIST(x), NO_ATTRIBUTES); }

OPERATION(unique,
          "The distinct elements in order, their first flat positions, which each of x is, and their counts.",
          {"x"}, {FLAG("equal_nan", false)}, .yields_name = true) {
  Node *x = use->operands[0];
  Distinct distinct = nd_unique(nd_flatten(x, 0, -1), 0, true, integer_at(use, 0));
  add_result(use, distinct.firsts);
  add_result(use, op_reshape(distinct.inverse, &x->shape));
  add_result(use, distinct.counts);
  return distinct.values;
}

tg_tensor *tg_unique(tg_tensor *x, bool equal_nan) {
  return apply_op(&unique_row, TG_LIST(x), GIVEN(given_integer(equal_nan)));
}

OPERATION(bincount,
          "How often each of 0, 1, 2... is in a vector, or the sums of their weights; length fixes the size.",
          {"x", "weights"},
          {{"min_length", TG_ATTRIBUTE_EXPR, OPTIONAL}, {"length", TG_ATTRIBUTE_EXPR, OPTIONAL}},
          .optional_operands = 1, .scalars = SCALARS_APART, .yields_name = true) {
  require_rank(use->operands[0], "x", 1, 1);
  Node *x = as_counts(use->operands[0], "x");
  Expr zero = graph_integer(use->graph, 0), least = expr_at(use, 0) ? expr_at(use, 0) : zero;
  require(graph_conditions(use->graph), expr_less_equal(zero, least), "'min_length' cannot be negative");
  Expr length = expr_at(use, 1);
  if (length) {
    require(graph_conditions(use->graph), expr_less_equal(zero, length), "'length' cannot be negative");
    length = expr_max(length, least);
    return nd_bincount(nd_ids(x, length), use->operands[1], length);
  }
  Node *largest = nd_maximum(nd_reduce(OP_MAX, x, all_axes(1), false), nd_number(x, -1));
  length = measure_unless_negative(nd_plus(largest, 1), x, "the number of a bin");
  return nd_bincount(x, use->operands[1], expr_max(length, least));
}

tg_tensor *tg_bincount(tg_tensor *x, tg_tensor *weights, tg_expr *min_length, tg_expr *length) {
  return apply_op(&bincount_row, TG_LIST(x, weights), GIVEN(given_expr(min_length), given_expr(length)));
}

OPERATION(repeat_each, "Each element along an axis, as many times in a row as its entry of counts says.",
          {"x", "counts"}, {{"axis", TG_ATTRIBUTE_INTEGER}}, .apart = 1 << 1,
          .flattening = TG_FLATTENS_BY_DEFAULT, .yields_name = true) {
  Node *x = use->operands[0];
  require_rank(use->operands[1], "the counts", 0, 1);
  return nd_repeat_each(x, as_counts(use->operands[1], "the counts"),
                        resolve_axis(integer_at(use, 0), x->shape.rank));
}

tg_tensor *tg_repeat_each(tg_tensor *x, tg_tensor *counts, int axis) {
  return apply_op(&repeat_each_row, TG_LIST(x, counts), GIVEN(given_integer(axis)));
}

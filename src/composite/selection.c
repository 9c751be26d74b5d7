// A scan numbers what is kept, its total becomes a size, and a scatter fills the result.
#include "composite/selection.h"

#include "composite/composite.h"

static Node *positions_in(Graph *graph, Expr size) {
  Shape line = shape_of(graph->pool, &size, 1);
  return nd_iota(graph, TG_I64, &line, 0);
}

// For each flag, how many are set up to and with it, less one.
static Node *ordinals_of(Node *flags) { return nd_plus(nd_scan(OP_ADD, flags, 0, false, false), -1); }

Node *nd_flat_nonzero(Node *x) {
  Graph *graph = x->graph;
  Node *flags = nd_flatten(op_cast(x, TG_BOOL), 0, -1);
  Expr zero = graph_integer(graph, 0);
  Expr count = expr_max(op_measure(nd_reduce(OP_ADD, flags, all_axes(1), false)), zero);
  // What is not kept lands in a spare last element.
  Node *places = nd_where(flags, ordinals_of(flags), nd_number(ordinals_of(flags), -1));
  Node *filled = nd_put(positions_in(graph, expr_plus(count, 1)), places,
                        positions_in(graph, node_size(flags, 0)), 0, OP_SCATTER);
  return nd_part(filled, 0, zero, count);
}

Node *nd_nonzero(Node *x) {
  Graph *graph = x->graph;
  int rank = x->shape.rank;
  Node *rest = nd_flat_nonzero(x), *coordinates[MAX_RANK];
  if (rank == 0) return nd_part(nd_insert_axis(rest, 0), 0, graph_integer(graph, 0), graph_integer(graph, 0));
  for (int axis = rank - 1; axis > 0; axis--) {
    Node *size = nd_size_value(graph, TG_I64, node_size(x, axis));
    coordinates[axis] = nd_binary(OP_REM, rest, size);
    rest = nd_binary(OP_DIV, rest, size);
  }
  coordinates[0] = rest;
  return nd_stack(coordinates, rank, 0);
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

static Node *differs_from_previous(Node *rows) {
  Graph *graph = rows->graph;
  Node *previous =
      nd_pad_axis(rows, 0, graph_integer(graph, 1), graph_integer(graph, -1), PAD_CONSTANT, NULL);
  Node *same = nd_equal(rows, previous);
  if (dtype_is_float(rows->dtype)) {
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

Distinct nd_unique(Node *x, int64_t axis, bool sorted) {
  Graph *graph = x->graph;
  Node *rows = nd_flatten(nd_insert_axis(nd_move_axis(x, axis, 0), 1), 1, -1);
  Node *order = lexicographic_order(rows), *begins = differs_from_previous(nd_take(rows, order, 0));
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
  distinct.values = nd_take(x, distinct.firsts, axis);
  return distinct;
}

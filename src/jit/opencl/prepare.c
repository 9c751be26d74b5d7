#include "jit/opencl/prepare.h"

#include <math.h>

#include "composite/composite.h"
#include "jit/opencl/turn.h"
#include "jit/rewrite/constants.h"
#include "jit/rewrite/rewrite.h"
#include "jit/rewrite/windows.h"

// ---- Products ----

// Integers have no form of their own.
static Node *multiply(const void *weights, Node *left, Node *right, Expr run) {
  (void)run;
  static const char plain = 0;
  if (is_thin_product(right)) return multiply_and_sum(left, right);
  Node *matrices = distinct_matrices(right);
  if (matrices && !left->is_static) right = op_expand(in_rows((Weights *)weights, matrices), &right->shape);
  return dtype_is_float(left->dtype) ? op_matmul(left, right)
                                     : op_packed_matmul(&plain, left->dtype, 1, (Node *[]){left, right}, 2);
}

static Node *hold(const void *weights, Node *x) {
  Node *turned = in_rows((Weights *)weights, x);
  return turned == x && x->op != OP_CONSTANT ? op_contiguous(x) : turned;
}

// The same filters, which lie in memory as [taps..., channels, filters]: as the rows of their product.
static Node *filters_in_rows(Weights *weights, Node *filters) {
  int last = filters->shape.rank - 1;
  Node *rows = move_axes(move_axes(filters, 1, 1, last), 0, 1, last), *turned = in_rows(weights, rows);
  return turned == rows ? filters : move_axes(move_axes(turned, last, 1, 0), last, 1, 1);
}

// ---- The first few of a long sort ----

enum { SORTED_CHUNK = 1024, MOST_KEPT = 256 };

// [..., chunks, chunk]. What fills the last chunk sorts after every element, since ties keep their order.
static Node *in_chunks(Node *x, bool descending) {
  Graph *graph = x->graph;
  Expr length = node_size(x, -1), chunks = expr_ceil_div(length, SORTED_CHUNK);
  Expr chunk = expr_min(length, graph_integer(graph, SORTED_CHUNK));
  Node *last = !descending && dtype_is_float(x->dtype)
                   ? nd_scalar(graph, x->dtype, NAN)
                   : nd_identity(graph, descending ? OP_MAX : OP_MIN, x->dtype);
  x = op_pad(x, x->shape.rank - 1, graph_integer(graph, 0), expr_sub(expr_mul(chunks, chunk), length), last);
  return nd_unflatten(x, -1, chunks, chunk);
}

// A work-group finds those of each chunk, and one more sort chooses among them.
static Node *sort_in_two(const Node *sort, Node *x, Expr kept) {
  int axis = sort->attributes.axis, last = x->shape.rank - 1;
  bool descending = sort->attributes.descending;
  Node *chunks = in_chunks(nd_move_axis(x, axis, -1), descending);
  if (sort->op == OP_SORT) {
    Node *best = nd_flatten(op_sort_first(chunks, last + 1, descending, kept), -2, -1);
    return nd_move_axis(op_sort_first(best, last, descending, kept), -1, axis);
  }
  Node *places = op_argsort_first(chunks, last + 1, descending, kept);
  Node *order =
      op_argsort_first(nd_flatten(nd_gather_elements(chunks, places, -1), -2, -1), last, descending, kept);
  Expr start = expr_times(shape_index(&places->shape, last), SORTED_CHUNK);
  places = nd_flatten(op_binary(OP_ADD, places, op_formula(x->graph, TG_I64, &places->shape, start)), -2, -1);
  return nd_move_axis(nd_gather_elements(places, order, -1), -1, axis);
}

// A running count says where each bool belongs.
static Node *order_of_bools(const Node *sort, Node *x, Expr kept) {
  int axis = sort->attributes.axis;
  Node *leads = sort->attributes.descending ? x : nd_logical_not(x);
  Node *positions = nd_iota(x->graph, TG_I64, &x->shape, axis),
       *so_far = nd_scan(OP_ADD, leads, axis, false, false);
  Node *total = nd_reduce(OP_ADD, leads, one_axis(axis, x->shape.rank), true);
  Node *places = nd_where(leads, nd_plus(so_far, -1), nd_add(total, nd_sub(positions, so_far)));
  Node *order = nd_scatter_elements(positions, places, positions, axis, OP_SCATTER);
  return nd_part(order, axis, graph_integer(x->graph, 0), kept);
}

static Node *prepared_sort(Copier *copier, const Node *sort) {
  Node *x = copier_get(copier, sort->operands[0]);
  Expr kept = expr_rewrite(&copier->sizes, node_size(sort, sort->attributes.axis));
  if (sort->op == OP_ARGSORT && x->dtype == TG_BOOL)
    return sized_like(copier, sort, order_of_bools(sort, x, kept));
  bool is_long = node_size(x, sort->attributes.axis)->bounds.high > 2L * SORTED_CHUNK;
  return is_long && kept->bounds.high <= MOST_KEPT && x->shape.rank < MAX_RANK
             ? sized_like(copier, sort, sort_in_two(sort, x, kept))
             : NULL;
}

// ---- The rule ----

static Node *prepared(Copier *copier, const Node *node, void *weights) {
  if (node->op == OP_SORT || node->op == OP_ARGSORT) return prepared_sort(copier, node);
  if (node->op != OP_MATMUL && node->op != OP_CONV) return NULL;
  Node *left = copier_get(copier, node->operands[0]), *right = copier_get(copier, node->operands[1]);
  if (node->op == OP_MATMUL) return sized_like(copier, node, multiply(weights, left, right, NULL));
  ConvOptions options = copied_conv_options(copier, node);
  int last = left->shape.rank - 1;
  if (!is_depthwise(right, &options)) right = filters_in_rows(weights, right);
  Node *result = conv_over_windows((ConvForms){weights, multiply, hold, 0}, move_axes(left, 1, 1, last),
                                   right, &options);
  return sized_like(copier, node, move_axes(result, last, 1, 1));
}

Computation prepare_for_opencl(Weights *weights, const Computation *source) {
  Copier copier = copier_for_compiling(weights->arena, weights->arena);
  return computation_copy(source, &copier, prepared, weights);
}

// The gradient rules that only imported models reach, against finite differences.
#include "context/tensor.h"
#include "differences.h"
#include "gradient/backward.h"

TestSuite(primitive_derivatives, .init = model_open, .fini = model_close);

static void check_nodes(Node *(*build)(Node *a, Node *b), const char *first, const char *second) {
  tg_tensor *a = marked_input(first), *b = marked_input(second);
  Graph *graph = model.context->graph;
  Layer *layer = graph_begin_layer(graph, "nodes", NULL, (SourcePosition){0});
  tg_error error;
  Trap trap;
  if (TRAPPED(&trap, &error)) cr_assert_fail("%s", error.message);
  int result = layer_add_result(graph, layer, (LayerResult){.node = build(a->node, b->node)});
  tg_tensor *y = tensor_new(model.context, (LayerInput){layer, result}, NULL);
  trap_leave(&trap);
  cr_expect_eq(check_derivatives("nodes", y, "n=3 m=2, n=4 m=5, n=1 m=1, n=0 m=2"), 1);
}

static Node *padded_running_extremes(Node *x, Node *fill) {
  Node *extremes = nd_mul(op_scan(OP_MAX, x, 0), nd_celu(op_scan(OP_MIN, x, 1), 0.5));
  return op_pad(extremes, 1, node_size(x, 0), graph_integer(x->graph, -1), fill);
}

Test(primitive_derivatives, of_running_extremes_and_fills) {
  check_nodes(padded_running_extremes, "n, m", "");
}

static Node *symbolic_windows(Node *x, Node *taps) {
  Expr size = node_size(taps, 0);
  return nd_mul(op_window(x, 0, size, expr_plus(size, -1), graph_integer(x->graph, 2)), taps);
}

Test(primitive_derivatives, of_windows_of_any_size) { check_nodes(symbolic_windows, "n + 2*m + 1", "m + 1"); }

// Has an integer state, reads rows of `a` in the inner loop, and keeps a value from outside.
static Node *nested_loops(Node *a, Node *b) {
  Graph *graph = a->graph;
  Node *outer = op_loop(graph, node_size(a, 0), NULL), *states[2] = {op_loop_state(outer, b)}, *results[3];
  states[1] = op_loop_state(outer, nd_scalar(graph, TG_I64, 1));
  Node *inner = op_loop(graph, graph_integer(graph, 2), outer), *state = op_loop_state(inner, states[0]),
       *last;
  Node *next = op_unary(OP_SIN, nd_add(nd_mul(state, row_at(a, outer->attributes.symbol)), b));
  op_loop_end(inner, &state, &next, 1, NULL, 0, &last);
  Node *nexts[2] = {nd_div(nd_mul(last, b), states[1])};
  nexts[1] = nd_plus(states[1], 1);
  op_loop_end(outer, states, nexts, 2, &b, 1, results);
  return nd_mul(results[2], results[0]);
}

Test(primitive_derivatives, of_nested_loops) { check_nodes(nested_loops, "n, m", "m"); }

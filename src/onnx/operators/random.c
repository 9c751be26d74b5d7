// Random tensors, and Dropout.

#include <string.h>

#include "onnx/operator.h"

// How many calls have drawn before, in any variant of the model. It goes up once a call, so outside any
// WHILE.
static Node *count_calls(const Operation *op) {
  Graph *graph = op->graph;
  const Specialization *specialization = op->storage->source.specialization;
  Variable *count = specialization ? specialization->fixed.calls : variable_new(op->arena, sizeof(uint64_t));
  Node *innermost = graph->open_while;
  graph->open_while = NULL;
  Node *calls = op_variable(graph, TG_U64, &(Shape){.pool = graph->pool}, count);
  op_assign(calls, nd_plus(calls, 1));
  graph->open_while = innermost;
  return calls;
}

// The counters of the loops around the node, spread far apart in one number.
static Node *iteration_number(Graph *graph) {
  Node *number = nd_scalar(graph, TG_U64, 0),
       *spread = op_scalar(graph, TG_U64, (Scalar){.u = 0xd1342543de82ef95U});
  for (const Node *loop = graph->open_while; loop; loop = loop->loop)
    number = nd_mul(nd_add(number, nd_size_value(graph, TG_U64, while_counter(loop))), spread);
  return number;
}

// Each call and each iteration draws new numbers.
static Draw draw_for(const Operation *op, uint64_t seed, bool has_seed) {
  Draw draw = {.number = has_seed ? seed : ~(uint64_t)op->graph->layer->id, .live_seed = count_calls(op)};
  draw.first_number = iteration_number(op->graph);
  return draw;
}

static Draw next_draw(const Operation *op) {
  const OnnxAttribute *seed = find_attribute(op, "seed", ATTRIBUTE_FLOAT);
  uint32_t bits = 0;
  if (seed) memcpy(&bits, &seed->real, sizeof bits);
  return draw_for(op, bits, seed);
}

// The operators that end in Like take the shape, and by default the dtype, of their input.
static Shape drawn_shape(const Operation *op) {
  if (op->input_count) return op->inputs[0]->shape;
  IntegerList sizes = required_attribute(op, "shape", ATTRIBUTE_INTS)->integers;
  Shape shape = {.pool = op->graph->pool};
  FOR_EACH (size, &sizes) shape_append(&shape, graph_integer(op->graph, *size));
  return shape;
}

static tg_dtype drawn_dtype(const Operation *op) {
  return dtype_attribute(op, "dtype", op->input_count ? op->inputs[0]->dtype : TG_F32);
}

Node *onnx_random_normal(Operation *op) {
  Shape shape = drawn_shape(op);
  return nd_normal(op->graph, drawn_dtype(op), &shape, float_attribute(op, "mean", 0),
                   float_attribute(op, "scale", 1), next_draw(op));
}

Node *onnx_random_uniform(Operation *op) {
  Shape shape = drawn_shape(op);
  double low = float_attribute(op, "low", 0), high = float_attribute(op, "high", 1);
  if (low == high) return nd_full(op->graph, drawn_dtype(op), &shape, low);
  return nd_uniform(op->graph, drawn_dtype(op), &shape, low, high, next_draw(op));
}

Node *onnx_bernoulli(Operation *op) {
  Node *chances = nd_widen(op->inputs[0]);
  return op_cast(
      nd_less(nd_uniform(op->graph, chances->dtype, &chances->shape, 0, 1, next_draw(op)), chances),
      drawn_dtype(op));
}

// A sample is the number of classes whose running total does not exceed a uniform share of the whole.
Node *onnx_multinomial(Operation *op) {
  require_rank(op->inputs[0], "the logits", 2, 2);
  Node *totals = nd_scan(OP_ADD, nd_softmax(op_cast(op->inputs[0], TG_F64), one_axis(1, 2)), 1, false, false);
  totals = nd_insert_axis(totals, 1);
  Expr samples = graph_integer(op->graph, integer_attribute(op, "sample_size", 1));
  Shape shape = {op->graph->pool, 3, {node_size(totals, 0), samples, graph_integer(op->graph, 1)}};
  Node *shares = nd_uniform(op->graph, TG_F64, &shape, 0, 1, next_draw(op));
  shares = nd_mul(shares, nd_pick(nd_insert_axis(totals, 2), -1, graph_integer(op->graph, -1)));
  return op_cast(nd_reduce(OP_ADD, nd_less_equal(totals, shares), one_axis(2, 3), false),
                 dtype_attribute(op, "dtype", TG_I32));
}

// The share of the elements that are dropped, which is 0 unless the call trains. NULL if it never does.
static Node *dropped_share(const Operation *op) {
  Node *training = scalar_input(op, 2), *ratio = scalar_input(op, 1);
  Scalar value;
  if (!training || (node_uniform_value(op_cast(training, TG_BOOL), &value) && !value.u)) return NULL;
  ratio = ratio ? nd_widen(ratio) : nd_scalar(op->graph, TG_F32, 0.5);
  if (node_uniform_value(ratio, &value) && value.f == 0) return NULL;
  return nd_where(training, ratio, nd_number(ratio, 0));
}

// The mask has the input's dtype before opset 10.
Node *onnx_dropout(Operation *op) {
  Node *x = op->inputs[0], *share = dropped_share(op);
  if (!share) {
    set_output(op, 1, nd_full(op->graph, op->opset < 10 ? x->dtype : TG_BOOL, &x->shape, 1));
    return x;
  }
  const OnnxAttribute *seed = find_attribute(op, "seed", ATTRIBUTE_INT);
  Draw draw = draw_for(op, seed ? (uint64_t)seed->integer : 0, seed);
  Node *is_kept = nd_less_equal(share, nd_uniform(op->graph, TG_F32, &x->shape, 0, 1, draw)),
       *wide = nd_widen(x);
  Node *factor = op_cast(nd_reciprocal(nd_sub(nd_number(share, 1), share)), wide->dtype);
  Node *scaled = nd_mul(wide, factor);
  set_output(op, 1, is_kept);
  return nd_narrow(nd_where(is_kept, scaled, nd_number(wide, 0)), x);
}

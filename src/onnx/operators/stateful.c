// Layers that carry a state of fixed size from one chunk of a sequence to the next.
#include <inttypes.h>

#include "onnx/iteration.h"

// ---- CausalConvWithState ----

Node *onnx_causal_conv(Operation *op) {
  require_one_dtype(op, 0, 4);
  Node *x = op->inputs[0], *filters = op->inputs[1], *past = optional_input(op, 3);
  require_rank(x, "the input", 3, 3);
  require_rank(filters, "the filters", 3, 3);
  Expr zero = graph_integer(op->graph, 0), one = graph_integer(op->graph, 1);
  Expr channels = node_size(x, 1), length = node_size(x, 2), taps = node_size(filters, 2);
  require(graph_conditions(op->graph), expr_less(zero, taps), "the filters need a tap");
  filters = nd_conform(filters, "the filters", &(Shape){op->graph->pool, 3, {channels, one, taps}});
  int64_t dilation = positive_attribute(op, "dilation");
  Shape state = x->shape;
  state.sizes[2] = expr_times(expr_plus(taps, -1), dilation);
  past = past ? nd_conform(past, "the past state", &state) : nd_full(op->graph, x->dtype, &state, 0);
  Node *all = nd_concat((Node *[]){past, x}, 2, 2);
  set_output(op, 1, nd_part(all, 2, length, state.sizes[2]));
  Node *windows =
      nd_part(op_window(nd_widen(all), 2, taps, one, graph_integer(op->graph, dilation)), 2, zero, length);
  Node *y = nd_reduce(OP_ADD, nd_mul(windows, nd_widen(filters)), one_axis(3, 4), false);
  if (optional_input(op, 2))
    y = nd_add(y, nd_along_axis(nd_conform_vector(op->inputs[2], "the bias", channels), 1, 3));
  return nd_narrow(choice_attribute(op, "activation", "none silu swish") ? nd_silu(y) : y, x);
}

// ---- LinearAttention ----

enum { QUERIES, KEYS, VALUES, PAST, DECAY, RATES };

// All are f32 [batch, length, heads of the state, ...], shaped to meet a state [batch, heads, depth, width].
typedef struct {
  const Operation *op;
  Node *queries;  // [..., queries a head, depth]
  Node *keys;     // [..., depth, 1]
  Node *values;   // [..., 1, width]
  Node *decay;    // [..., depth or 1, 1], or NULL
  Node *rates;    // [..., 1, 1], or NULL
} Tokens;

static Node *at_token(Node *x, Expr token) {
  return nd_squeeze(nd_part(x, 1, token, graph_integer(x->graph, 1)), one_axis(1, x->shape.rank));
}

static Round take_token(void *data, Expr token, Node *const *states) {
  const Tokens *r = data;
  Node *state = r->decay ? nd_mul(states[0], at_token(r->decay, token)) : states[0];
  Node *key = at_token(r->keys, token), *update = at_token(r->values, token);
  if (r->rates) {
    update = nd_sub(update, nd_reduce(OP_ADD, nd_mul(state, key), one_axis(2, 4), true));
    update = nd_mul(update, at_token(r->rates, token));
  }
  state = nd_add(state, nd_mul(key, update));
  Round round = {0};
  PUSH(r->op->arena, &round.nexts, state);
  PUSH(r->op->arena, &round.kept, nd_matmul(at_token(r->queries, token), state));
  if (wants_output(r->op, 2)) PUSH(r->op->arena, &round.kept, state);
  return round;
}

// [batch, length, heads, the rest], with the batch and length of the queries.
static Node *in_heads(const Operation *op, int input, int64_t heads) {
  const char *role = arena_format(op->arena, "input %d", input);
  require_rank(op->inputs[input], role, 3, 3);
  Shape shape = op->inputs[QUERIES]->shape;
  Expr count = graph_integer(op->graph, heads), each = expr_div(node_size(op->inputs[input], 2), count);
  shape.sizes[2] = expr_mul(each, count);
  return nd_unflatten(op_cast(nd_conform(op->inputs[input], role, &shape), TG_F32), 2, count, each);
}

static void read_gates(const Operation *op, Tokens *r) {
  int rule = choice_attribute(op, "update_rule", "gated_delta gated delta linear");
  if ((rule <= 1) != !!optional_input(op, DECAY) || (rule % 2 == 0) != !!optional_input(op, RATES))
    raise_error(TG_ERROR_FORMAT, "decay goes with the gated rules, and beta with the delta rules");
  Expr heads = node_size(r->keys, 2);
  if (optional_input(op, DECAY)) {
    Node *factors = nd_insert_axis(op_unary(OP_EXP, in_heads(op, DECAY, heads->value)), -1);
    r->decay = nd_broadcast_to(factors, &r->keys->shape);
  }
  if (optional_input(op, RATES)) {
    Shape shape = r->keys->shape;
    shape.sizes[3] = graph_integer(op->graph, 1);
    r->rates = nd_broadcast_to(
        nd_unsqueeze(nd_squeeze(in_heads(op, RATES, 1), one_axis(2, 4)), TG_SIZES(3, 4)), &shape);
  }
}

static Tokens tokens_of(const Operation *op) {
  required_attribute(op, "q_num_heads", ATTRIBUTE_INT);
  required_attribute(op, "kv_num_heads", ATTRIBUTE_INT);
  int64_t query_heads = positive_attribute(op, "q_num_heads"),
          key_heads = positive_attribute(op, "kv_num_heads");
  bool has_own = integer_attribute(op, "v_num_heads", 0);
  int64_t heads = has_own ? positive_attribute(op, "v_num_heads") : key_heads;
  if (query_heads % key_heads || heads % key_heads || (has_own && query_heads != key_heads))
    raise_error(TG_ERROR_FORMAT,
                "%" PRId64 " query, %" PRId64 " key and %" PRId64 " value heads do not fit together",
                query_heads, key_heads, heads);
  Expr repeats = graph_integer(op->graph, heads / key_heads);
  Node *queries = in_heads(op, QUERIES, query_heads);
  Shape shape = queries->shape;
  shape.sizes[2] = graph_integer(op->graph, key_heads);
  Node *keys = nd_conform(in_heads(op, KEYS, key_heads), "the keys", &shape);
  queries = nd_unflatten(queries, 2, shape.sizes[2], graph_integer(op->graph, query_heads / key_heads));
  Tokens r = {op, .queries = nd_repeat(queries, 2, repeats)};
  r.keys = nd_insert_axis(nd_repeat(keys, 2, repeats), -1);
  r.values = nd_insert_axis(in_heads(op, VALUES, heads), 3);
  read_gates(op, &r);
  return r;
}

Node *onnx_linear_attention(Operation *op) {
  require_one_dtype(op, QUERIES, PAST);
  Tokens r = tokens_of(op);
  Node *past = optional_input(op, PAST);
  Expr depth = node_size(r.keys, 3);
  Shape shape = {
      op->graph->pool, 4, {node_size(r.keys, 0), node_size(r.keys, 2), depth, node_size(r.values, 4)}};
  Iteration iteration = {op, nd_size_value(op->graph, TG_I64, node_size(r.keys, 1)), .build = take_token,
                         .data = &r};
  PUSH(op->arena, &iteration.initials,
       past ? op_cast(nd_conform(past, "the past state", &shape), TG_F32)
            : nd_full(op->graph, TG_F32, &shape, 0));
  NodeList results = iterate(&iteration);
  tg_dtype dtype = op->inputs[QUERIES]->dtype, of_state = past ? past->dtype : dtype;
  set_output(op, 1, op_cast(results.items[0], of_state));
  if (wants_output(op, 2)) set_output(op, 2, op_cast(nd_swap_axes(results.items[2], 0, 1), of_state));
  double scale = float_attribute(op, "scale", 0);
  Node *y = nd_flatten(nd_swap_axes(results.items[1], 0, 1), 2, 4);
  return op_cast(
      nd_mul(y, scale != 0 ? nd_number(y, scale) : nd_rsqrt(nd_size_value(op->graph, TG_F32, depth))), dtype);
}

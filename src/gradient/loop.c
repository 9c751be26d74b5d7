// Backpropagation through time. The loop runs once more to keep its states, and to count its iterations if it
// has a condition. Then a second loop goes through them from last to first, computes the body again from
// each, and differentiates that. A branch, which runs at most once, needs only the second.
#include "base/integer.h"
#include "ops/copy.h"
#include "ops/draft.h"

#include "gradient/backward.h"

// How the gradient of a node from outside the loop is put together.
typedef enum {
  BY_SUMMING,      // a state of the reversed loop adds up those of all iterations
  BY_STACKING,     // each iteration slices its own part of it, so their gradients are kept
  BY_MULTIPLYING,  // it is a product's right operand: one long product follows the loop, not many short ones
} Collecting;

typedef struct {
  Collecting collecting;
  Node *outer;
  const Node *user;  // the slice or the product
  Node *marker;      // in the reversed loop: of `outer` when summing, else of the user
  int result;        // of the reversed loop: among its states when summing, else among what it keeps
} Inflow;

typedef struct {
  Node *initial;
  bool is_read;
  Node *stack;  // as each iteration found it
  int carrier;  // the state of the reversed loop that has its gradient, or -1
} State;

typedef struct {
  Backward *backward;
  Arena *arena;
  const Node *end;
  Node *loop;
  Node *const *result_gradients;
  bool is_branch;
  Expr counter, count;  // a branch has no count
  LIST(State) states;
  NodeList reads, body;  // the nodes that read its states, and the rest
  LIST(Inflow) inflows;
} Reversal;

static bool is_inside(const Reversal *r, const Node *node) { return loop_encloses(r->loop, node->loop); }

static void require_steady(const Reversal *r, const Node *value) {
  if (shape_changes_in(r->arena, r->loop, &value->shape))
    refuse_gradient(r->end, "has no gradient, since its values change their sizes as it runs");
}

// ---- Copies of the body ----

static void list_body(Reversal *r) {
  r->states.count = r->states.capacity = loop_state_count(r->end);
  r->states.items = NEW_ARRAY(r->arena, State, r->states.count);
  for (int i = 0; i < r->states.count; i++)
    r->states.items[i] = (State){loop_initial(r->end, i), .carrier = -1};
  NodeList nodes = graph_nodes_since(r->arena, r->end->operands, r->end->operand_count, r->loop->id);
  FOR_EACH (node, &nodes) {
    int state = loop_state_number(r->end, *node);
    if (state >= 0) require_steady(r, *node);
    if (state >= 0) r->states.items[state].is_read = true;
    if (is_inside(r, *node)) PUSH(r->arena, state >= 0 ? &r->reads : &r->body, *node);
  }
}

// `values` has an entry for each state.
static Copier copier_into(const Reversal *r, Node *loop, Expr time, Node *const *values) {
  Copier copier = copier_new(r->arena, loop->graph);
  copier.host = loop;
  copier_set(&copier, r->loop, loop);
  rewriter_replace(&copier.sizes, r->loop->attributes.symbol, time);
  rewriter_replace(&copier.sizes, r->counter, time);
  FOR_EACH (read, &r->reads)
    copier_set(&copier, *read, op_reshape(values[loop_state_number(r->end, *read)], &(*read)->shape));
  return copier;
}

static Node *copied_value(const Reversal *r, const Copier *copier, int number) {
  return copy_or_itself(copier, loop_value(r->end, number));
}

static OpenLoop open_again(const Reversal *r, NodeList *initials) {
  Graph *graph = r->loop->graph;
  if (r->count) return open_counted(r->arena, graph, r->count, initials, false, r->loop->loop);
  PUSH(r->arena, initials, nd_scalar(graph, TG_I64, 0));
  return open_conditional(r->arena, loop_initial(r->end, 0), initials);
}

static void stack_states(Reversal *r) {
  NodeList initials = {0}, nexts = {0};
  FOR_EACH (state, &r->states) {
    if (state->is_read) PUSH(r->arena, &initials, state->initial);
  }
  int stacked = initials.count;
  if (r->count && !stacked) return;
  OpenLoop again = open_again(r, &initials);
  Node **values = NEW_ARRAY(r->arena, Node *, r->states.count);
  for (int i = 0, read = 0; i < r->states.count; i++)
    if (r->states.items[i].is_read) values[i] = again.states.items[read++];
  Copier copier = copier_into(r, again.loop, again.counter, values);
  FOR_EACH (node, &r->body) copier_copy_in_place(&copier, *node);
  for (int i = 0; i < r->states.count; i++)
    if (values[i]) PUSH(r->arena, &nexts, op_reshape(copied_value(r, &copier, i), &values[i]->shape));
  if (!r->count) {
    PUSH(r->arena, &nexts, nd_plus(again.states.items[stacked], 1));
    again.goes_on = copied_value(r, &copier, 0);
  }
  Node *const *stack = close_loop(&again, &nexts, &again.states).items + nexts.count;
  r->count = again.count;
  FOR_EACH (state, &r->states) {
    if (state->is_read) state->stack = *stack++;
  }
}

// ---- What flows in from outside ----

static bool flows_in(const Reversal *r, const Node *node) {
  return node != r->loop && !is_inside(r, node) && is_active(r->backward, node);
}

static Expr start_at(const Reversal *r, const Node *slice, Expr time) {
  Expr parts[] = {r->counter, r->loop->attributes.symbol}, values[] = {time, time};
  return expr_substitute(slice->attributes.slice.start, parts, values, COUNT_OF(parts));
}

// How far a slice of one element moves in an iteration; NULL unless that is a number other than 0.
static Expr steady_step(const Reversal *r, const Node *slice) {
  Expr first = start_at(r, slice, graph_integer(slice->graph, 0));
  Expr step = expr_sub(start_at(r, slice, graph_integer(slice->graph, 1)), first);
  if (!expr_is(node_size(slice, slice->attributes.axis), 1) || !expr_is_constant(step) || !step->value ||
      size_changes_in(r->arena, r->loop, first))
    return NULL;
  return slice->attributes.slice.start == expr_add(first, expr_mul(step, r->counter)) ? step : NULL;
}

static Collecting collecting_for(const Reversal *r, const Node *user) {
  if (user->loop != r->loop || r->is_branch || shape_changes_in(r->arena, r->loop, &user->shape))
    return BY_SUMMING;
  if (user->op == OP_SLICE && flows_in(r, user->operands[0]) && steady_step(r, user)) return BY_STACKING;
  bool is_plain_product = user->op == OP_MATMUL && user->shape.rank == 2;
  return is_plain_product && flows_in(r, user->operands[1]) ? BY_MULTIPLYING : BY_SUMMING;
}

static void add_sum(Reversal *r, Map *summed, Node *node) {
  if (flows_in(r, node) && map_add(r->arena, summed, node))
    PUSH(r->arena, &r->inflows, (Inflow){BY_SUMMING, .outer = node});
}

static void list_inflows(Reversal *r) {
  Map summed = {0};
  FOR_EACH (item, &r->body) {
    const Node *node = *item;
    Collecting collecting = collecting_for(r, node);
    int summed_operands = collecting == BY_SUMMING ? node->operand_count : collecting == BY_MULTIPLYING;
    for (int i = 0; i < summed_operands; i++) add_sum(r, &summed, node->operands[i]);
    if (collecting != BY_SUMMING)
      PUSH(r->arena, &r->inflows, (Inflow){collecting, node->operands[summed_operands], .user = node});
  }
  for (int i = 0; i < loop_value_count(r->end); i++) add_sum(r, &summed, loop_value(r->end, i));
}

// Copies the body with a marker wherever a gradient is to be collected.
static void copy_with_markers(const Reversal *r, Copier *copier, Expr time) {
  Map by_user = {0};
  FOR_EACH (inflow, &r->inflows) {
    if (inflow->user) map_put(r->arena, &by_user, inflow->user, inflow);
    if (!inflow->user) copier_set(copier, inflow->outer, inflow->marker = op_marker(inflow->outer));
  }
  FOR_EACH (item, &r->body) {
    const Node *node = *item;
    Inflow *inflow = map_get(&by_user, node);
    if (!inflow) {
      copier_copy_in_place(copier, node);
      continue;
    }
    Node *copy = inflow->collecting == BY_MULTIPLYING
                     ? op_matmul(copy_or_itself(copier, node->operands[0]), inflow->outer)
                     : nd_part(inflow->outer, node->attributes.axis, start_at(r, node, time),
                               graph_integer(node->graph, 1));
    copier_set(copier, node, inflow->marker = op_marker(copy));
  }
}

static Node *collected(const Reversal *r, const NodeList *results, int state_count, const Inflow *inflow) {
  if (inflow->collecting == BY_SUMMING) return results->items[inflow->result];
  Node *const *stacks = results->items + state_count + inflow->result;
  if (inflow->collecting == BY_MULTIPLYING) {
    Node *rows = nd_flatten(stacks[1], 0, 1);
    return transposed_product(rows, nd_flatten(stacks[0], 0, 1), inflow->outer);
  }
  int axis = inflow->user->attributes.axis;
  Node *parts = nd_move_axis(nd_squeeze(stacks[0], one_axis(1 + axis, stacks[0]->shape.rank)), 0, axis);
  Expr last_start = start_at(r, inflow->user, expr_plus(r->count, -1));
  return unslice(parts, axis, last_start, expr_times(steady_step(r, inflow->user), -1),
                 node_size(inflow->outer, axis));
}

// ---- The reversed loop ----

// Its states are the gradients of the float states, and then the sums.
static OpenLoop open_reversed(const Reversal *r) {
  NodeList initials = {0};
  Node *outer = r->loop->loop;
  for (int i = 0; i < loop_value_count(r->end); i++)
    if (r->result_gradients[i]) outer = inner_loop(outer, r->result_gradients[i]->loop);
  FOR_EACH (state, &r->states) {
    Node *g = r->result_gradients[state - r->states.items];
    if (!dtype_is_float(state->initial->dtype) || !(g || state->is_read)) continue;
    state->carrier = initials.count;
    PUSH(r->arena, &initials,
         !g               ? zeros_like(state->initial)
         : state->is_read ? op_reshape(g, &state->initial->shape)
                          : g);
  }
  FOR_EACH (inflow, &r->inflows) {
    if (inflow->user) continue;
    inflow->result = initials.count;
    PUSH(r->arena, &initials, zeros_like(inflow->outer));
  }
  return r->is_branch
             ? open_conditional(r->arena, loop_initial(r->end, 0), &initials)
             : open_counted(r->arena, r->loop->graph, r->count, &initials, ends_while(r->end), outer);
}

// The gradient of a value in one iteration, in the shape of `y`, which is its copy; or NULL.
static Node *seed_for(const Reversal *r, const OpenLoop *reversed, int number, const Node *y, Expr time) {
  bool is_state = number < r->states.count;
  int carrier = is_state ? r->states.items[number].carrier : -1;
  Node *g = carrier >= 0 ? reversed->states.items[carrier] : is_state ? NULL : r->result_gradients[number];
  if (g && !r->is_branch) require_steady(r, loop_value(r->end, number));
  if (!g || is_state || r->is_branch) return g ? op_reshape(g, &y->shape) : NULL;
  Shape rows = stacked_rows(r->count, &y->shape);
  return row_at(op_reshape(g, &rows), time);
}

// Of the states that are read, in `values`, and then of the inflows.
static Node **differentiate_body(const Reversal *r, const OpenLoop *reversed, Node *const *values,
                                 Copier *copier, Expr time) {
  copy_with_markers(r, copier, time);
  NodeList xs = {0}, ys = {0}, seeds = {0};
  for (int i = 0; i < loop_value_count(r->end); i++) {
    Node *y = copied_value(r, copier, i), *seed = seed_for(r, reversed, i, y, time);
    if (seed) PUSH(r->arena, &ys, y);
    if (seed) PUSH(r->arena, &seeds, seed);
  }
  for (int i = 0; i < r->states.count; i++)
    if (values[i] && r->states.items[i].carrier >= 0) PUSH(r->arena, &xs, values[i]);
  FOR_EACH (inflow, &r->inflows) PUSH(r->arena, &xs, inflow->marker);
  Node **gradients = NEW_ARRAY(r->arena, Node *, xs.count);
  differentiate(ys.items, seeds.items, ys.count, xs.items, xs.count, gradients);
  for (int i = 0; i < xs.count; i++)
    if (!gradients[i]) gradients[i] = zeros_like(xs.items[i]);
  return gradients;
}

static bool scatters_into_zeros(const Node *g) {
  Scalar value;
  return g->op == OP_SCATTER && g->attributes.combine == OP_ADD &&
         node_uniform_value(g->operands[0], &value) && value.u == 0;
}

// The gradient of a gather goes straight into the sum, so that an iteration touches only what it has read.
static Node *added_to(Node *sum, Node *g) {
  if (g->op == OP_ADD && scatters_into_zeros(g->operands[1]))
    return added_to(added_to(sum, g->operands[0]), g->operands[1]);
  if (!scatters_into_zeros(g) || g->dtype != sum->dtype || !shape_equal(&g->shape, &sum->shape))
    return nd_add(sum, g);
  Node **operands = COPY_ARRAY(&g->graph->arena, Node *, g->operands, g->operand_count);
  operands[0] = sum;
  Node draft = node_draft(g->graph, OP_SCATTER, g->dtype, &g->shape, operands, g->operand_count);
  draft.attributes = g->attributes;
  return node_finish(&draft);
}

static NodeList run_reversed(const Reversal *r, OpenLoop *reversed) {
  Expr time =
      r->is_branch ? graph_integer(r->loop->graph, 0) : expr_sub(expr_plus(r->count, -1), reversed->counter);
  Node **values = NEW_ARRAY(r->arena, Node *, r->states.count);
  FOR_EACH (state, &r->states) {
    if (state->is_read)
      values[state - r->states.items] = op_marker(r->is_branch ? state->initial : row_at(state->stack, time));
  }
  Copier copier = copier_into(r, reversed->loop, time, values);
  Node *const *g = differentiate_body(r, reversed, values, &copier, time);
  NodeList nexts = {0}, kept = {0};
  FOR_EACH (state, &r->states) {
    if (state->carrier >= 0)
      PUSH(r->arena, &nexts, state->is_read ? *g++ : zeros_like(reversed->states.items[state->carrier]));
  }
  FOR_EACH (inflow, &r->inflows) {
    if (inflow->user) inflow->result = kept.count;
    PUSH(r->arena, inflow->user ? &kept : &nexts,
         inflow->user ? *g++ : added_to(reversed->states.items[inflow->result], *g++));
    if (inflow->collecting == BY_MULTIPLYING)
      PUSH(r->arena, &kept, copy_or_itself(&copier, inflow->user->operands[0]));
  }
  return close_loop(reversed, &nexts, &kept);
}

// A state that is never read may end with another number of elements. It has then been replaced, and `g` is
// 0.
static Node *resized(Node *g, const Shape *shape) {
  if (shape_equal(&g->shape, shape)) return g;
  Expr count = shape_count(&g->shape), zero = graph_integer(g->graph, 0);
  g = op_reshape(g, &(Shape){shape->pool, 1, {count}});
  return op_reshape(nd_pad_axis(g, 0, zero, expr_sub(shape_count(shape), count), PAD_CONSTANT, NULL), shape);
}

void pass_loop(Backward *backward, Node *end, Node *const *result_gradients) {
  Reversal r = {backward, backward->arena, end, end->operands[0], .result_gradients = result_gradients};
  Scalar goes_on;
  r.is_branch = ends_while(end) && node_uniform_value(loop_value(end, 0), &goes_on) && !goes_on.u;
  r.counter = ends_while(end) ? while_counter(r.loop) : r.loop->attributes.symbol;
  r.count = r.loop->attributes.symbol->symbol->extent;
  list_body(&r);
  list_inflows(&r);
  if (!r.is_branch) stack_states(&r);
  OpenLoop reversed = open_reversed(&r);
  NodeList results = run_reversed(&r, &reversed);
  FOR_EACH (state, &r.states) {
    if (state->carrier >= 0 && is_active(backward, state->initial))
      accumulate(backward, state->initial, resized(results.items[state->carrier], &state->initial->shape));
  }
  FOR_EACH (inflow, &r.inflows)
    accumulate(backward, inflow->outer, collected(&r, &results, reversed.states.count, inflow));
}

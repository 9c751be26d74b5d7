// Backpropagation through time. The loop runs once more to keep its states. Then a second loop goes through
// them from last to first, computes the body again from each, and differentiates that.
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
  Backward *backward;
  Arena *arena;
  const Node *end;
  Node *loop;
  Expr count;
  int state_count, kept_count;
  NodeList body;  // without its own states
  LIST(Inflow) inflows;
} Reversal;

// What op_loop_end takes and gives.
typedef struct {
  Node *loop;
  NodeList states, nexts, kept;
  Node **results;
} NewLoop;

Node *inner_loop(Node *a, Node *b) { return loop_encloses(a, b) ? b : a; }

static Node *state_at(const Reversal *r, int i) { return r->end->operands[1 + 2 * i]; }
static Node *next_at(const Reversal *r, int i) { return r->end->operands[2 + 2 * i]; }
static Node *kept_at(const Reversal *r, int i) { return r->end->operands[1 + 2 * r->state_count + i]; }
static bool is_inside(const Reversal *r, const Node *node) { return loop_encloses(r->loop, node->loop); }

static Node *add_state(const Reversal *r, NewLoop *made, Node *initial) {
  PUSH(r->arena, &made->states, op_loop_state(made->loop, initial));
  return made->states.items[made->states.count - 1];
}

static void finish(const Reversal *r, NewLoop *made) {
  made->results = NEW_ARRAY(r->arena, Node *, made->states.count + made->kept.count);
  op_loop_end(made->loop, made->states.items, made->nexts.items, made->states.count, made->kept.items,
              made->kept.count, made->results);
}

// ---- Copies of the body ----

static void list_body(Reversal *r) {
  NodeList nodes = graph_nodes_since(r->arena, r->end->operands, r->end->operand_count, r->loop->id);
  FOR_EACH (node, &nodes) {
    bool is_own_state = (*node)->op == OP_LOOP_STATE && (*node)->loop == r->loop;
    if (is_inside(r, *node) && !is_own_state) PUSH(r->arena, &r->body, *node);
  }
}

static Copier copier_into(const Reversal *r, Node *loop, Expr time) {
  Copier copier = copier_new(r->arena, loop->graph);
  copier_set(&copier, r->loop, loop);
  rewriter_replace(&copier.sizes, r->loop->attributes.symbol, time);
  return copier;
}

// A node from outside stands for itself, unless it has been given a marker.
static Node *copy_or_itself(Copier *copier, Node *node) {
  if (!copier_get(copier, node)) copier_set(copier, node, node);
  return copier_get(copier, node);
}

// The copy stays in the original's layer, which its errors and its rule need.
static void copy_in_place(Copier *copier, const Node *node) {
  Layer *layer = copier->to->layer;
  for (int i = 0; i < node->dependency_count; i++) copy_or_itself(copier, node->operands[i]);
  if (node->op == OP_LOOP) copy_or_itself(copier, node->loop);
  map_put(copier->arena, &copier->layers, node->layer, node->layer);
  copier_copy(copier, node);
  copier->to->layer = layer;
}

// Each state as each iteration found it.
static Node **stacked_states(const Reversal *r) {
  NewLoop again = {.loop = op_loop(r->loop->graph, r->count, r->loop->loop)};
  Copier copier = copier_into(r, again.loop, again.loop->attributes.symbol);
  for (int i = 0; i < r->state_count; i++)
    copier_set(&copier, state_at(r, i), add_state(r, &again, state_at(r, i)->operands[1]));
  FOR_EACH (node, &r->body) copy_in_place(&copier, *node);
  for (int i = 0; i < r->state_count; i++)
    PUSH(r->arena, &again.nexts, copy_or_itself(&copier, next_at(r, i)));
  again.kept = again.states;
  if (r->state_count) finish(r, &again);
  return r->state_count ? again.results + r->state_count : NULL;
}

// ---- What flows in from outside ----

static bool flows_in(const Reversal *r, const Node *node) {
  return !is_inside(r, node) && is_active(r->backward, node);
}

static Expr start_at(const Reversal *r, const Node *slice, Expr time) {
  return expr_substitute(slice->attributes.slice.start, &r->loop->attributes.symbol, &time, 1);
}

// How far a slice of one element moves in an iteration; NULL unless that is a number other than 0.
static Expr steady_step(const Reversal *r, const Node *slice) {
  Expr counter = r->loop->attributes.symbol, first = start_at(r, slice, graph_integer(slice->graph, 0));
  Expr step = expr_sub(start_at(r, slice, graph_integer(slice->graph, 1)), first);
  if (!expr_is(node_size(slice, slice->attributes.axis), 1) || !expr_is_constant(step) || !step->value)
    return NULL;
  return slice->attributes.slice.start == expr_add(first, expr_mul(step, counter)) ? step : NULL;
}

static Collecting collecting_for(const Reversal *r, const Node *user) {
  if (user->loop != r->loop) return BY_SUMMING;
  if (user->op == OP_SLICE && flows_in(r, user->operands[0]) && steady_step(r, user)) return BY_STACKING;
  bool is_plain_product = user->op == OP_MATMUL && user->shape.rank == 2;
  return is_plain_product && flows_in(r, user->operands[1]) ? BY_MULTIPLYING : BY_SUMMING;
}

static void mark_if_it_flows_in(Reversal *r, Copier *copier, Node *node) {
  if (!flows_in(r, node) || copier_get(copier, node)) return;
  copier_set(copier, node, op_marker(node));
  PUSH(r->arena, &r->inflows, (Inflow){BY_SUMMING, node, .marker = copier_get(copier, node)});
}

// Copies the body with a marker wherever a gradient is to be collected.
static void copy_with_markers(Reversal *r, Copier *copier, Expr time) {
  FOR_EACH (item, &r->body) {
    Node *node = *item;
    Collecting collecting = collecting_for(r, node);
    if (collecting == BY_SUMMING) {
      for (int i = 0; i < node->operand_count; i++) mark_if_it_flows_in(r, copier, node->operands[i]);
      copy_in_place(copier, node);
      continue;
    }
    Node *outer = node->operands[collecting == BY_MULTIPLYING];
    Node *copy = collecting == BY_MULTIPLYING ? op_matmul(copier_get(copier, node->operands[0]), outer)
                                              : nd_part(outer, node->attributes.axis, start_at(r, node, time),
                                                        graph_integer(node->graph, 1));
    copier_set(copier, node, op_marker(copy));
    PUSH(r->arena, &r->inflows, (Inflow){collecting, outer, node, .marker = copier_get(copier, node)});
  }
  for (int i = 1; i < r->end->operand_count; i++) mark_if_it_flows_in(r, copier, r->end->operands[i]);
}

static void collect(const Reversal *r, NewLoop *reversed, const Copier *copier, Inflow *inflow, Node *g) {
  if (inflow->collecting == BY_SUMMING) {
    inflow->result = reversed->states.count;
    PUSH(r->arena, &reversed->nexts, nd_add(add_state(r, reversed, zeros_like(g)), g));
    return;
  }
  inflow->result = reversed->kept.count;
  PUSH(r->arena, &reversed->kept, g);
  if (inflow->collecting == BY_MULTIPLYING)
    PUSH(r->arena, &reversed->kept, copier_get(copier, inflow->user->operands[0]));
}

static Node *collected(const Reversal *r, const NewLoop *reversed, const Inflow *inflow) {
  if (inflow->collecting == BY_SUMMING) return reversed->results[inflow->result];
  Node *const *stacks = reversed->results + reversed->states.count + inflow->result;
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

// Its first states are the gradients of the float states, whose markers come first among `xs`.
static void reverse_body(Reversal *r, NewLoop *reversed, Node *const *stacks, Node *const *result_gradients) {
  Expr time = expr_sub(expr_plus(r->count, -1), reversed->loop->attributes.symbol);
  Copier copier = copier_into(r, reversed->loop, time);
  NodeList xs = {0}, ys = {0}, seeds = {0};
  for (int i = 0; i < r->state_count; i++)
    copier_set(&copier, state_at(r, i), op_marker(row_at(stacks[i], time)));
  copy_with_markers(r, &copier, time);
  for (int i = 0; i < r->state_count; i++) {
    if (!dtype_is_float(state_at(r, i)->dtype)) continue;
    PUSH(r->arena, &xs, copier_get(&copier, state_at(r, i)));
    PUSH(r->arena, &ys, copy_or_itself(&copier, next_at(r, i)));
    PUSH(r->arena, &seeds,
         add_state(r, reversed, result_gradients[i] ? result_gradients[i] : zeros_like(state_at(r, i))));
  }
  for (int i = 0; i < r->kept_count; i++) {
    if (!result_gradients[r->state_count + i]) continue;
    PUSH(r->arena, &ys, copy_or_itself(&copier, kept_at(r, i)));
    PUSH(r->arena, &seeds, row_at(result_gradients[r->state_count + i], time));
  }
  int carried = xs.count;
  FOR_EACH (inflow, &r->inflows) PUSH(r->arena, &xs, inflow->marker);
  Node **gradients = NEW_ARRAY(r->arena, Node *, xs.count);
  differentiate(ys.items, seeds.items, ys.count, xs.items, xs.count, gradients);
  for (int i = 0; i < xs.count; i++) {
    Node *g = gradients[i] ? gradients[i] : zeros_like(xs.items[i]);
    if (i < carried) PUSH(r->arena, &reversed->nexts, g);
    if (i >= carried) collect(r, reversed, &copier, &r->inflows.items[i - carried], g);
  }
}

void pass_loop(Backward *backward, Node *end, Node *const *result_gradients) {
  Reversal r = {backward, backward->arena, end, end->operands[0], .state_count = end->attributes.number};
  r.count = r.loop->attributes.symbol->symbol->extent;
  r.kept_count = end->operand_count - 1 - 2 * r.state_count;
  list_body(&r);
  Node **stacks = stacked_states(&r), *outer = r.loop->loop;
  for (int i = 0; i < r.state_count + r.kept_count; i++)
    if (result_gradients[i]) outer = inner_loop(outer, result_gradients[i]->loop);
  NewLoop reversed = {.loop = op_loop(end->graph, r.count, outer)};
  reverse_body(&r, &reversed, stacks, result_gradients);
  finish(&r, &reversed);
  for (int i = 0, carried = 0; i < r.state_count; i++)
    if (dtype_is_float(state_at(&r, i)->dtype))
      accumulate(backward, state_at(&r, i)->operands[1], reversed.results[carried++]);
  FOR_EACH (inflow, &r.inflows) accumulate(backward, inflow->outer, collected(&r, &reversed, inflow));
}

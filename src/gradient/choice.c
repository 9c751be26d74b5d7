// The branch that a `where` did not choose adds exactly 0, even where its derivative is NaN or infinite.
//
// A gradient that has passed a `where` comes with bools that say where it was chosen. A rule is linear in its
// gradient, so those bools go through the same movements, and through `or` in place of arithmetic. No rule
// needs to know of them.
#include <math.h>

#include "gradient/backward.h"
#include "ops/draft.h"

typedef struct {
  Arena *arena;
  Map chosen;        // from each float node that depends on the gradient to its bools
  bool spoils_zero;  // the gradient meets a factor or divisor that may make its 0 a NaN
} Tracker;

static Node *chosen_in(const Tracker *tracker, const Node *node) { return map_get(&tracker->chosen, node); }

// What does not depend on the gradient is a coefficient, or zeros.
static Node *chosen_or_none(const Tracker *tracker, const Node *node) {
  Node *chosen = chosen_in(tracker, node);
  return chosen ? chosen : nd_full(node->graph, TG_BOOL, &node->shape, 0);
}

static bool keeps_zero(const Tracker *tracker, const Node *node) {
  switch (node->op) {
    case OP_CAST:
    case OP_NEG:
    case OP_ADD:
    case OP_SUB:
    case OP_WHERE: return true;
    case OP_MUL:
    case OP_DIV: {
      double number = 0;
      Node *other = node->operands[chosen_in(tracker, node->operands[0]) != NULL];
      return known_number(other, &number) && isnormal((float)number);
    }
    default: return false;
  }
}

static Node *through_elementwise(Tracker *tracker, const Node *node) {
  tracker->spoils_zero |= !keeps_zero(tracker, node);
  Node *first = chosen_or_none(tracker, node->operands[node->op == OP_WHERE]);
  Node *last = chosen_or_none(tracker, node->operands[node->operand_count - 1]);
  if (node->op == OP_WHERE) {
    first = op_binary(OP_AND, first, node->operands[0]);
    last = op_binary(OP_AND, last, op_unary(OP_NOT, node->operands[0]));
  }
  return op_binary(OP_OR, first, last);
}

// The same primitive on bools, with the same indices. Whatever it combines, any will do.
static Node *through_movement(Tracker *tracker, const Node *node) {
  Node **operands = COPY_ARRAY(tracker->arena, Node *, node->operands, node->operand_count);
  for (int i = 0; i < node->operand_count; i++)
    if (dtype_is_float(operands[i]->dtype)) operands[i] = chosen_or_none(tracker, operands[i]);
  Node draft = node_draft(node->graph, node->op, TG_BOOL, &node->shape, operands, node->operand_count);
  draft.attributes = node->attributes;
  tracker->spoils_zero |= node->attributes.combine == OP_MUL;
  if (node->op == OP_REDUCE || node->op == OP_SCAN || node->op == OP_SCATTER)
    draft.attributes.combine = OP_MAX;
  return node_finish(&draft);
}

static bool depends_on_gradient(const Tracker *tracker, const Node *node) {
  for (int i = 0; i < node->operand_count; i++)
    if (chosen_in(tracker, node->operands[i])) return true;
  return false;
}

// False if the choice is lost there. Past a product or a loop it would cost more than it says.
static bool track(Tracker *tracker, Node *node) {
  if (node->op == OP_RULE || !depends_on_gradient(tracker, node)) return true;
  bool is_control = node_class(node) == CLASS_CONTROL && !node_is_marker(node);
  if (is_control || node->op == OP_MATMUL || node->op == OP_CONV || node->op == OP_FOURIER ||
      (node->loop && node->loop->end))
    return false;
  if (!dtype_is_float(node->dtype)) return true;
  Node *chosen = node_is_marker(node)                    ? chosen_or_none(tracker, node->operands[0])
                 : node_class(node) == CLASS_ELEMENTWISE ? through_elementwise(tracker, node)
                                                         : through_movement(tracker, node);
  map_put(tracker->arena, &tracker->chosen, node, chosen);
  return true;
}

Gradient carry_choice(Arena *arena, Gradient from, Node *made) {
  if (!from.chosen) return (Gradient){made, NULL};
  Tracker tracker = {.arena = arena_child(arena)};
  Node *tap = node_unrounded(from.value);
  map_put(tracker.arena, &tracker.chosen, tap, from.chosen);
  NodeList nodes = graph_nodes_since(tracker.arena, &made, 1, tap->id + 1);
  bool is_known = true;
  for (int i = 0; is_known && i < nodes.count; i++) is_known = track(&tracker, nodes.items[i]);
  Node *chosen = is_known ? chosen_in(&tracker, made) : NULL;
  arena_free(tracker.arena);
  return (Gradient){chosen && tracker.spoils_zero ? only_where(chosen, made) : made, chosen};
}

#include "control/variation.h"

#include "control/loop.h"

static bool is_loop_value(const Node *node) {
  return node->op == OP_LOOP_STATE || node->op == OP_LOOP_RESULT || node->op == OP_CARRIED;
}

// Of the loop that a state or a result belongs to.
static const Node *end_for(const Node *value) {
  return is_loop_end(value->operands[0]) ? value->operands[0] : value->operands[0]->end;
}

static int number_of(const Node *end, const Node *value) {
  return value->op == OP_LOOP_STATE ? loop_state_number(end, value) : value->attributes.number;
}

// Rows that have finished keep their states while the others go on.
bool loop_value_varies(const Variation *v, const Node *end, int number) {
  return varies(v, end->operands[0]) || varies(v, loop_value(end, number)) ||
         (number < loop_state_count(end) && varies(v, loop_initial(end, number)));
}

static bool should_vary(const Variation *v, const Node *node) {
  if (node->op == OP_KEY) return true;
  if (is_loop_end(node)) return false;
  if (is_loop_value(node)) return loop_value_varies(v, end_for(node), number_of(end_for(node), node));
  if (node->end) return ends_while(node->end) && loop_value_varies(v, node->end, 0);
  for (int i = 0; i < node->operand_count; i++)
    if (varies(v, node->operands[i])) return true;
  return false;
}

Variation variation_of(const Body *body) {
  Variation v = {.body = body};
  FOR_EACH (placeholder, &body->placeholders) map_add(body->arena, &v.varying, *placeholder);
  for (bool has_grown = true; has_grown;) {
    has_grown = false;
    FOR_EACH (node, &body->nodes) {
      if (!varies(&v, *node) && should_vary(&v, *node)) has_grown = map_add(body->arena, &v.varying, *node);
    }
  }
  return v;
}

// A WHILE carries bare elements, so rows can be told apart only in a value that keeps one shape.
static bool keeps_shape(const Variation *v, const Node *carried) {
  const Node *end = end_for(carried);
  int number = carried->attributes.number, rank = carried->shape.rank;
  const Shape *next = &loop_value(end, number)->shape;
  if (number < loop_state_count(end))
    return shape_equal(&carried->shape, next) && shape_equal(&loop_initial(end, number)->shape, next);
  if (!rank || varies(v, end->operands[0])) return false;
  Shape row = shape_of(next->pool, carried->shape.sizes + 1, rank - 1);
  return shape_equal(&row, next);
}

static bool has_uniform_states(const Node *end) {
  if (loop_value_count(end) > loop_state_count(end)) return false;
  for (int i = 0; i < loop_state_count(end); i++)
    if (!shape_equal(&loop_initial(end, i)->shape, &loop_value(end, i)->shape)) return false;
  return true;
}

static bool has_batched_form(const Variation *v, const Node *node) {
  switch (node->op) {
    case OP_MEASURE:
    case OP_CALLBACK: return false;
    case OP_CONV: return !varies(v, node->operands[1]);
    case OP_WHILE: return has_uniform_states(node->end);
    case OP_CARRIED: return keeps_shape(v, node);
    default: return true;
  }
}

bool can_batch(const Variation *v) {
  FOR_EACH (node, &v->body->nodes) {
    if (varies(v, *node) && !has_batched_form(v, *node)) return false;
  }
  return true;
}

// Folds of elementwise primitives. For floats, x*0 and x + 0 are not among them: NaN and -0 tell.
#include "ops/fold/fold.h"

static Node *apply(Op op, tg_dtype dtype, Node *const *operands) {
  Node draft =
      node_draft(operands[0]->graph, op, dtype, &operands[0]->shape, operands, op_traits[op].operand_count);
  return node_finish(&draft);
}

static Node *product(Node *a, Node *b) { return apply(OP_MUL, a->dtype, (Node *[]){a, b}); }

static Node *ones_like(const Node *x) {
  uint64_t element = 0;
  scalar_store(x->dtype, &element, scalar_identity(OP_MUL, x->dtype));
  return node_repeated(x->graph, x->dtype, &x->shape, &element);
}

static bool is_everywhere(const Node *node, int number) {
  Scalar value;
  if (!node_uniform_value(node, &value)) return false;
  if (dtype_is_float(node->dtype)) return value.f == number;
  return value.i == number && (number >= 0 || dtype_is_signed(node->dtype));
}

static Node *fold_power(Node *x, const Node *exponent) {
  if (is_everywhere(exponent, -1)) return apply(OP_DIV, x->dtype, (Node *[]){ones_like(x), x});
  if (is_everywhere(exponent, 0)) return ones_like(x);
  if (is_everywhere(exponent, 1)) return x;
  if (is_everywhere(exponent, 2)) return product(x, x);
  if (is_everywhere(exponent, 3)) return product(product(x, x), x);
  return is_everywhere(exponent, 4) ? product(product(x, x), product(x, x)) : NULL;
}

// x op y, where y alone decides: it leaves x as it is, or absorbs it.
static Node *fold_by_right_operand(Op op, Node *x, Node *y) {
  bool is_exact = !dtype_is_float(x->dtype), is_bool = x->dtype == TG_BOOL;
  switch (op) {
    case OP_MUL:
      if (is_exact && is_everywhere(y, 0)) return y;
      return is_everywhere(y, 1) ? x : NULL;
    case OP_DIV: return is_everywhere(y, 1) ? x : NULL;
    case OP_POW: return fold_power(x, y);
    case OP_AND:
      if (is_everywhere(y, 0)) return y;
      return is_bool && is_everywhere(y, 1) ? x : NULL;
    case OP_OR:
      if (is_bool && is_everywhere(y, 1)) return y;
      return is_everywhere(y, 0) ? x : NULL;
    case OP_ADD:
    case OP_SUB:
    case OP_XOR:
    case OP_SHIFT_LEFT:
    case OP_SHIFT_RIGHT: return is_exact && is_everywhere(y, 0) ? x : NULL;
    default: return NULL;
  }
}

static Node *fold_binary(Op op, Node *a, Node *b) {
  if (a == b && (op == OP_MIN || op == OP_MAX || op == OP_AND || op == OP_OR)) return a;
  Node *folded = fold_by_right_operand(op, a, b);
  bool commutes = op == OP_ADD || op == OP_MUL || op == OP_AND || op == OP_OR || op == OP_XOR;
  return !folded && commutes ? fold_by_right_operand(op, b, a) : folded;
}

static Node *fold_algebra(const Node *draft) {
  Node *const *operands = draft->operands;
  switch (draft->op) {
    case OP_NEG:
    case OP_NOT: return operands[0]->op == draft->op ? operands[0]->operands[0] : NULL;
    case OP_WHERE:
      if (operands[1] == operands[2] || is_everywhere(operands[0], 1)) return operands[1];
      return is_everywhere(operands[0], 0) ? operands[2] : NULL;
    default: return draft->operand_count == 2 ? fold_binary(draft->op, operands[0], operands[1]) : NULL;
  }
}

// What a node is an expansion of, or NULL.
static Node *unexpanded(const Node *node) {
  if (node->op == OP_EXPAND) return node->operands[0];
  Scalar value;
  if (!node_uniform_value(node, &value)) return NULL;
  Node *expanded = node_repeated(node->graph, node->dtype, &node->shape, node->attributes.constant.data);
  return expanded->op == OP_EXPAND ? expanded->operands[0] : expanded;
}

// The least that all the sources expand to, on the way to `size`.
static Expr common_size(Node *const *sources, int count, int axis, Expr size) {
  Expr common = node_size(sources[0], axis);
  for (int i = 1; i < count; i++) {
    Expr other = node_size(sources[i], axis);
    if (other != common && !expr_is(other, 1)) common = expr_is(common, 1) ? other : size;
  }
  return common;
}

// f(expand(a), expand(b)) = expand(f(a, b))
static Node *fold_before_expanding(const Node *draft) {
  int count = draft->operand_count;
  bool expands = false;
  for (int i = 0; i < count; i++) expands |= draft->operands[i]->op == OP_EXPAND;
  if (!expands) return NULL;
  Node *sources[3] = {0};
  for (int i = 0; i < count; i++) {
    sources[i] = unexpanded(draft->operands[i]);
    if (!sources[i]) return NULL;
  }
  Shape shape = draft->shape;
  for (int axis = 0; axis < shape.rank; axis++)
    shape.sizes[axis] = common_size(sources, count, axis, shape.sizes[axis]);
  if (shape_equal(&shape, &draft->shape)) return NULL;
  for (int i = 0; i < count; i++) sources[i] = node_moved(OP_EXPAND, sources[i], &shape);
  return node_moved(OP_EXPAND, apply(draft->op, draft->dtype, sources), &draft->shape);
}

Node *fold_elementwise(Node *draft) {
  if (node_class(draft) != CLASS_ELEMENTWISE) return NULL;
  Node *folded = fold_algebra(draft);
  return folded ? folded : fold_before_expanding(draft);
}

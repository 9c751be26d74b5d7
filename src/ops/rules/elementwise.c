// The type rules of elementwise primitives.
#include "ops/halves.h"
#include "ops/rules/check.h"

static void check_arity(Op op, int count) {
  bool is_plain = (unsigned)op < OP_COUNT && op != OP_CAST && op != OP_BITCAST;
  if (!is_plain || op_traits[op].op_class != CLASS_ELEMENTWISE || op_traits[op].operand_count != count)
    raise_error(TG_ERROR_ARGUMENT, "primitive %d is not elementwise with %d operands", (int)op, count);
}

static Node *elementwise(Op op, tg_dtype dtype, Node **operands, int count) {
  Shape shape = operands[0]->shape;
  for (int i = 1; i < count; i++) agree_on_shape(&shape, ALL_AXES, operands[0], operands[i]);
  for (int i = 0; i < count; i++) operands[i] = with_shape(operands[i], &shape);
  Node draft = node_draft(operands[0]->graph, op, dtype, &shape, operands, count);
  return node_finish(&draft);
}

Node *op_unary(Op op, Node *x) {
  check_arity(op, 1);
  check_operand(op, x);
  return elementwise(op, x->dtype, &x, 1);
}

Node *op_binary(Op op, Node *a, Node *b) {
  check_arity(op, 2);
  check_same_dtype(a, b);
  check_operand(op, a);
  bool compares = op == OP_EQUAL || op == OP_LESS || op == OP_LESS_EQUAL;
  return elementwise(op, compares ? TG_BOOL : a->dtype, (Node *[]){a, b}, 2);
}

Node *op_where(Node *condition, Node *then, Node *otherwise) {
  if (condition->dtype != TG_BOOL)
    raise_error(TG_ERROR_DTYPE, "a condition must be bool, not %s", node_type_text(condition));
  check_same_dtype(then, otherwise);
  return elementwise(OP_WHERE, then->dtype, (Node *[]){condition, then, otherwise}, 3);
}

Node *op_cast(Node *x, tg_dtype dtype) {
  check_dtype(dtype);
  if (x->dtype == dtype) return x;
  return dtype_is_half(dtype) ? op_nominal(op_cast(x, TG_F32), dtype) : elementwise(OP_CAST, dtype, &x, 1);
}

Node *op_bitcast(Node *x, tg_dtype dtype) {
  check_dtype(dtype);
  check_operand(OP_BITCAST, x);
  if (dtype == TG_BOOL || dtype_bytes(dtype) != dtype_bytes(x->dtype))
    raise_error(TG_ERROR_DTYPE, "cannot read the bits of %s as %s, which is not a number of the same width",
                node_type_text(x), dtype_name(dtype));
  x = op_rounded(x, x->dtype);
  return x->dtype == dtype ? x : elementwise(OP_BITCAST, dtype, &x, 1);
}

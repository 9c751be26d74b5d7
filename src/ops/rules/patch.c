// A choice that nearly always goes one way.
#include "ops/draft.h"

Node *op_patch(Node *condition, Node *rare, Node *usual) {
  Node *choice = op_where(condition, rare, usual);
  if (choice->op != OP_WHERE) return choice;
  Node draft = node_draft(choice->graph, OP_WHERE, choice->dtype, &choice->shape, choice->operands, 3);
  draft.attributes.number = 1;
  return node_intern(&draft);
}

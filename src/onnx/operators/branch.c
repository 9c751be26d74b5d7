// If. Unless import knows the condition, each branch is a WHILE of one iteration or none, and the second
// passes on what the first has made.
#include "onnx/iteration.h"

typedef struct {
  Operation *op;
  Node *condition;
  Form *forms;  // of the outputs
  bool has_forms, has_widened;
} Choice;

// What a branch leaves behind: its tensors, and those of their sizes that only it knows.
typedef struct {
  NodeList tensors;
  ExprList inner_sizes;
} Branch;

static const Content *import_branch(Operation *op, bool holds) {
  OnnxGraph *graph = required_attribute(op, holds ? "then_branch" : "else_branch", ATTRIBUTE_GRAPH)->graph;
  return import_subgraph(op, graph, NULL, 0, op->output_count);
}

static Branch pack_outputs(Choice *choice, const Content *outputs) {
  Operation *op = choice->op;
  Branch branch = {0};
  for (int i = 0; i < op->output_count; i++) {
    if (!choice->has_forms) choice->forms[i] = form_of(outputs[i]);
    choice->has_widened |= form_widen(&choice->forms[i], form_of(outputs[i]));
    content_pack(op->arena, op->graph, outputs[i], choice->forms[i], &branch.tensors);
  }
  choice->has_forms = true;
  FOR_EACH (tensor, &branch.tensors) {
    for (int axis = 0; axis < (*tensor)->shape.rank; axis++)
      if (changes_in_open_while(op->arena, op->graph, node_size(*tensor, axis)))
        PUSH(op->arena, &branch.inner_sizes, node_size(*tensor, axis));
  }
  return branch;
}

// The values are the condition, and then, kept from the one iteration, the tensors and their inner sizes.
static Node *build_branch(Choice *choice, bool holds, Branch *branch) {
  Operation *op = choice->op;
  Node *condition = holds ? choice->condition : op_unary(OP_NOT, choice->condition);
  Node *loop = op_while(&condition, 1);
  *branch = pack_outputs(choice, import_branch(op, holds));
  NodeList values = {0};
  PUSH(op->arena, &values, nd_scalar(op->graph, TG_BOOL, 0));
  FOR_EACH (tensor, &branch->tensors) PUSH(op->arena, &values, *tensor);
  FOR_EACH (size, &branch->inner_sizes) PUSH(op->arena, &values, nd_size_value(op->graph, TG_I64, *size));
  return op_while_end(loop, values.items, values.count);
}

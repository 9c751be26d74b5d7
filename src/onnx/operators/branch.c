// If. Unless import knows the condition, each branch is a WHILE of one iteration or none. The first keeps its
// results, and the second has them as its states, which it replaces if it runs.
#include "onnx/iteration.h"

typedef struct {
  Operation *op;
  Node *condition;
  Expr holds;
  Form *forms;  // of the outputs
  bool has_forms, has_widened;
  bool differs;   // in what only a variant can choose: a rank, or whether an optional is empty
  int importing;  // 1 or 0 while the branch for that condition is being imported; else -1
} Choice;

static const Content *import_branch(Operation *op, bool holds) {
  OnnxGraph *graph = required_attribute(op, holds ? "then_branch" : "else_branch", ATTRIBUTE_GRAPH)->graph;
  return import_subgraph(op, graph, NULL, 0, op->output_count);
}

static NodeList branch_tensors(Choice *choice, bool holds) {
  Operation *op = choice->op;
  choice->importing = holds;
  const Content *outputs = import_branch(op, holds);
  choice->importing = -1;
  NodeList tensors = {0};
  for (int i = 0; i < op->output_count; i++) {
    Form form = form_of(outputs[i]);
    if (!choice->has_forms) choice->forms[i] = form;
    choice->differs |= (form.kind == FORM_NOTHING) != (choice->forms[i].kind == FORM_NOTHING);
    choice->has_widened |= form_widen(&choice->forms[i], form);
    content_pack(op->arena, op->graph, outputs[i], choice->forms[i], &tensors);
  }
  choice->has_forms = true;
  return tensors;
}

// Ends a branch that runs `runs` times, and fills in its tensors' shapes as they are known outside it.
static Node *end_branch(const Operation *op, Node *loop, Expr runs, const NodeList *tensors, Shape *shapes) {
  NodeList values = {0};
  LIST(Expr *) inner_sizes = {0};
  PUSH(op->arena, &values, nd_scalar(op->graph, TG_BOOL, 0));
  FOR_EACH (tensor, tensors) PUSH(op->arena, &values, *tensor);
  for (int i = 0; i < tensors->count; i++) {
    shapes[i] = tensors->items[i]->shape;
    for (Expr *size = shapes[i].sizes; size < shapes[i].sizes + shapes[i].rank; size++) {
      if (!changes_in_open_while(op->arena, op->graph, *size)) continue;
      PUSH(op->arena, &inner_sizes, size);
      PUSH(op->arena, &values, nd_size_value(op->graph, TG_I64, *size));
    }
  }
  Node *end = op_while_end(loop, values.items, values.count);
  for (int i = 0; i < inner_sizes.count; i++) {
    Node *kept = op_carried(end, 1 + tensors->count + i, &(Shape){op->graph->pool, 1, {runs}});
    *inner_sizes.items[i] = op_measure_size(nd_reduce(OP_ADD, kept, 1, false));
  }
  return end;
}

static void require_alike(Choice *choice, const NodeList *first, const NodeList *second) {
  for (int i = 0; i < first->count && i < second->count; i++) {
    const Node *a = first->items[i], *b = second->items[i];
    if (a->dtype == b->dtype && a->shape.rank == b->shape.rank) continue;
    choice->differs = a->dtype == b->dtype;
    raise_error(choice->differs ? TG_ERROR_SHAPE : TG_ERROR_DTYPE, "one branch gives %s, and the other %s",
                node_type_text(a), node_type_text(b));
  }
}

static void set_results(const Choice *choice, Node *end, Shape *first, const Shape *second, int count) {
  Operation *op = choice->op;
  Node **results = NEW_ARRAY(op->arena, Node *, count);
  for (int i = 0; i < count; i++) {
    for (int axis = 0; axis < first[i].rank; axis++)
      first[i].sizes[axis] = expr_select(choice->holds, first[i].sizes[axis], second[i].sizes[axis]);
    results[i] = op_carried(end, 1 + i, &first[i]);
  }
  Node *const *next = results;
  for (int i = 0; i < op->output_count; i++)
    set_content(op, i, content_unpack(op->arena, choice->forms[i], &next));
}

static bool build_choice(void *data) {
  Choice *choice = data;
  Operation *op = choice->op;
  Node *loop = op_while(&choice->condition, 1);
  NodeList first = branch_tensors(choice, true), initials = {0};
  Shape *first_shapes = NEW_ARRAY(op->arena, Shape, first.count),
        *second_shapes = NEW_ARRAY(op->arena, Shape, first.count);
  Node *end = end_branch(op, loop, choice->holds, &first, first_shapes);
  PUSH(op->arena, &initials, op_unary(OP_NOT, choice->condition));
  for (int i = 0; i < first.count; i++) {
    Expr count = expr_select(choice->holds, shape_count(&first_shapes[i]), graph_integer(op->graph, 0));
    PUSH(op->arena, &initials, op_carried(end, 1 + i, &(Shape){op->graph->pool, 1, {count}}));
  }
  loop = op_while(initials.items, initials.count);
  NodeList second = branch_tensors(choice, false);
  if (choice->has_widened) return false;
  require_alike(choice, &first, &second);
  end = end_branch(op, loop, expr_not(choice->holds), &second, second_shapes);
  set_results(choice, end, first_shapes, second_shapes, first.count);
  return true;
}

static void take_branch(Operation *op, bool holds) {
  const Content *outputs = import_branch(op, holds);
  for (int i = 0; i < op->output_count; i++) set_content(op, i, outputs[i]);
}

// False when import must know which branch is taken. If one is invalid, the other is all there is to build.
static bool choose_in_call(Choice *choice) {
  tg_error error;
  for (; !attempt(choice->op, build_choice, choice, &error); choice->has_widened = false) {
    if (!error.code) continue;
    if (choice->importing < 0 && error.code == TG_ERROR_SHAPE && choice->differs) return false;
    if (choice->importing < 0) raise_again(&error);
    fail_where_reached(choice->op, choice->importing ? choice->holds : expr_not(choice->holds), &error);
    take_branch(choice->op, !choice->importing);
    break;
  }
  return true;
}

Node *onnx_if(Operation *op) {
  if (!op->inputs[0]) raise_error(TG_ERROR_DTYPE, "the condition must be a tensor");
  Node *condition = as_condition(op->inputs[0]);
  Choice choice = {op, condition, op_measure(condition), NEW_ARRAY(op->arena, Form, op->output_count),
                   .importing = -1};
  if (!expr_is_constant(choice.holds) && choose_in_call(&choice)) return op->outputs[0];
  const char *role = choice.differs ? "the condition, since the branches differ in rank," : "the condition";
  take_branch(op, known_size(op, choice.holds, role));
  return op->outputs[0];
}

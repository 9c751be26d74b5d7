// Turns a primitive on formulas into a formula, so that shape arithmetic costs nothing in a call.
#include "ops/fold/fold.h"
#include "ops/fold/formula.h"

// Past this many parts, an element is left to kernels. That also bounds the depth of expressions.
enum { LARGEST_FORMULA = 256 };

// Each of these gives the draft's element at `indices`, or NULL.

static Expr elementwise_element(const Node *draft, const Expr *indices) {
  Expr operands[3] = {0};
  for (int i = 0; i < draft->operand_count; i++) {
    operands[i] = formula_at(draft->operands[i], indices);
    if (!operands[i]) return NULL;
  }
  tg_dtype dtype = draft->operands[draft->operand_count - 1]->dtype;
  return formula_apply(draft->graph, draft->op, dtype, draft->dtype, operands);
}

static Expr movement_element(const Node *draft, const Expr *indices) {
  View view = node_view(draft);
  Expr inner[MAX_RANK];
  for (int axis = 0; axis < view.source.rank; axis++)
    inner[axis] = expr_substitute_indices(view.indices[axis], indices, draft->shape.rank);
  Expr element = formula_at(draft->operands[0], inner);
  if (!element || draft->op != OP_PAD) return element;
  Expr fill = formula_at(draft->operands[1], indices);
  if (!fill) return NULL;
  return expr_select(expr_substitute_indices(view.valid, indices, draft->shape.rank), element, fill);
}

static Expr concat_element(const Node *draft, const Expr *indices) {
  int axis = draft->attributes.axis;
  Expr inner[MAX_RANK], element = NULL, start = node_size(draft, axis);
  for (int i = 0; i < draft->shape.rank; i++) inner[i] = indices[i];
  for (int i = draft->operand_count; i--;) {
    Expr end = start;
    start = i ? expr_sub(end, node_size(draft->operands[i], axis)) : graph_integer(draft->graph, 0);
    inner[axis] = expr_sub(indices[axis], start);
    Expr here = formula_at(draft->operands[i], inner);
    if (!here) return NULL;
    element = element ? expr_select(expr_less(indices[axis], end), here, element) : here;
    if (!expr_is_within(element, LARGEST_FORMULA)) return NULL;
  }
  return element;
}

static Expr gather_element(const Node *draft, const Expr *indices) {
  Expr inner[MAX_RANK];
  for (int i = 1; i < draft->operand_count; i++) inner[i - 1] = formula_at(draft->operands[i], indices);
  return formula_at(draft->operands[0], inner);
}

static Expr reduce_element(const Node *draft, const Expr *indices) {
  const Node *x = draft->operands[0];
  Op combine = draft->attributes.combine;
  Shape reduced = x->shape;
  for (int axis = 0; axis < reduced.rank; axis++)
    if (!has_axis(draft->attributes.axes, axis)) reduced.sizes[axis] = graph_integer(x->graph, 1);
  if (!has_at_most(&reduced, SHORT_COUNT)) return NULL;
  Expr total = NULL, inner[MAX_RANK];
  for (int64_t i = 0; i < constant_count(&reduced); i++) {
    indices_at(&reduced, i, inner);
    for (int axis = 0; axis < reduced.rank; axis++)
      if (!has_axis(draft->attributes.axes, axis)) inner[axis] = indices[axis];
    Expr next = formula_at(x, inner);
    total =
        total && next ? formula_apply(x->graph, combine, x->dtype, x->dtype, (Expr[]){total, next}) : next;
    if (!total || !expr_is_within(total, LARGEST_FORMULA)) return NULL;
  }
  return total;
}

typedef Expr ElementRule(const Node *draft, const Expr *indices);

static ElementRule *rule_for(const Node *draft) {
  switch (draft->op) {
    case OP_CONCAT: return concat_element;
    case OP_GATHER: return draft->attributes.axes ? NULL : gather_element;
    case OP_REDUCE: return reduce_element;
    case OP_CONTIGUOUS: return NULL;
    // Loading from a table is cheaper than searching it, and formula_at sees through the view.
    case OP_EXPAND: return draft->operands[0]->op == OP_CONSTANT ? NULL : movement_element;
    default:
      if (node_class(draft) == CLASS_MOVEMENT) return movement_element;
      return node_class(draft) == CLASS_ELEMENTWISE ? elementwise_element : NULL;
  }
}

static Expr element_of(const Node *draft, const Expr *indices) {
  Expr element = rule_for(draft)(draft, indices);
  return element && expr_is_within(element, LARGEST_FORMULA) ? element : NULL;
}

static Node *as_one_formula(const Node *draft) {
  Expr indices[MAX_RANK];
  all_indices(&draft->shape, indices);
  Expr formula = element_of(draft, indices);
  return formula ? node_from_formula(draft->graph, draft->dtype, &draft->shape, formula) : NULL;
}

// The entries of a shape have little in common, so each simplifies far better alone.
static Node *element_by_element(const Node *draft) {
  Expr values[SHORT_COUNT], indices[MAX_RANK];
  for (int64_t i = 0; i < constant_count(&draft->shape); i++) {
    indices_at(&draft->shape, i, indices);
    values[i] = element_of(draft, indices);
    if (!values[i]) return NULL;
  }
  return node_from_values(draft->graph, draft->dtype, &draft->shape, values);
}

static Node *as_formula(void *draft) {
  return has_at_most(&((Node *)draft)->shape, SHORT_COUNT) ? element_by_element(draft)
                                                           : as_one_formula(draft);
}

Node *fold_to_formula(Node *draft) {
  if (dtype_is_float(draft->dtype) || !rule_for(draft)) return NULL;
  for (int i = 0; i < draft->operand_count; i++)
    if (!may_be_formula(draft->operands[i])) return NULL;
  return unless_overflow(as_formula, draft);
}

// Finds the indices of gathers and scatters that need no check for each element, which makes them views.
#include "base/integer.h"
#include "ops/fold/fold.h"
#include "ops/fold/formula.h"

// A longer formula that is not linear costs more than loading and checking an index.
enum { LARGEST_INDEX_FORMULA = 48 };

typedef struct {
  Graph *graph;
  const Node *indices;
  Expr size;
  Expr in_range;  // the condition under which the result of `settle` is valid
} Settling;

Node *known_index(Graph *graph, const Shape *shape, Expr formula) {
  Node draft = node_draft(graph, OP_FORMULA, TG_I64, shape, NULL, 0);
  draft.attributes.formula = formula;
  return node_intern(&draft);
}

static bool proves_negative(Expr e) { return expr_proves_nonnegative(expr_plus(expr_times(e, -1), -1)); }

// Counts a negative index from the end; NULL when the sign may differ from element to element.
static Expr wrapped(Expr index, Expr size) {
  if (expr_proves_nonnegative(index)) return index;
  Expr from_end = expr_add(index, size);
  if (proves_negative(index)) return from_end;
  return index->indices ? NULL
                        : expr_select(expr_less(index, expr_constant(index->pool, 0)), from_end, index);
}

// Then its bounds are reached, and a guard on them rejects no call that is valid.
static bool is_monotonic(Expr index, int rank) {
  for (int slot = 0; slot < rank; slot++) {
    Expr coefficient = NULL, rest = NULL;
    if (!(index->indices & bit(slot))) continue;
    if (!expr_split_linear(index, slot, &coefficient, &rest) || coefficient->indices) return false;
    if (!expr_proves_nonnegative(coefficient) && !expr_proves_nonnegative(expr_times(coefficient, -1)))
      return false;
  }
  return true;
}

// The condition that all values of the index are in range; NULL when no guard can say that.
static Expr range_condition(const Settling *settling, Expr index) {
  Graph *graph = settling->graph;
  Expr last = expr_plus(settling->size, -1), zero = graph_integer(graph, 0);
  if (expr_proves_nonnegative(index) && expr_proves_nonnegative(expr_sub(last, index)))
    return expr_is_within(index, LARGEST_INDEX_FORMULA) ? graph_integer(graph, 1) : NULL;
  if (!is_monotonic(index, settling->indices->shape.rank) || index->has_counters) return NULL;
  Expr low = expr_proves_nonnegative(index) ? zero : expr_lower_bound(index, index->indices);
  Expr high = expr_upper_bound(index, index->indices);
  if (!low || !high) return NULL;
  Expr above_start = expr_less_equal(zero, low);
  return expr_and(above_start, expr_less_equal(high, last));
}

static Expr settle_formula(Settling *settling, Expr formula) {
  Expr index = formula ? wrapped(formula, settling->size) : NULL;
  Expr condition = index ? range_condition(settling, index) : NULL;
  if (!condition) return NULL;
  settling->in_range = expr_and(settling->in_range, condition);
  return index;
}

// Entries picked from a shape need follow no pattern.
static Expr settle_one_by_one(Settling *settling) {
  Expr values[SHORT_COUNT];
  int count = 0;
  if (!node_values(settling->indices, values, SHORT_COUNT, &count) || !count) return NULL;
  for (int i = 0; i < count; i++) {
    values[i] = settle_formula(settling, values[i]);
    if (!values[i]) return NULL;
  }
  return formula_of_values(&settling->indices->shape, values);
}

static Node *settle(void *argument) {
  Settling *settling = argument;
  const Shape *shape = &settling->indices->shape;
  Expr index = settle_formula(settling, node_formula(settling->indices));
  if (!index) index = settle_one_by_one(settling);
  return index ? known_index(settling->graph, shape, index) : NULL;
}

// The first of a few indices that is certainly out of range, or else the extreme of a formula that is.
static Expr bad_index(const Node *indices, Expr size) {
  Expr values[SHORT_COUNT], formula = node_formula(indices);
  int count = 0;
  if (!node_values(indices, values, SHORT_COUNT, &count) && formula) {
    values[count++] = expr_upper_bound(formula, formula->indices);
    values[count++] = expr_lower_bound(formula, formula->indices);
  }
  for (int i = 0; i < count; i++)
    if (values[i] &&
        (expr_proves_nonnegative(expr_sub(values[i], size)) || proves_negative(expr_add(values[i], size))))
      return values[i];
  return NULL;
}

void refuse_indices(const Node *draft, int axis) {
  const Node *source = draft->operands[0];
  Expr index = bad_index(draft->operands[1 + axis], node_size(source, axis));
  raise_error(TG_ERROR_INDEX, "%s%s is out of range for axis %d of %s", index ? "index " : "an index",
              index ? expr_brief(&draft->graph->arena, index) : "", axis, node_type_text(source));
}

int settle_indices(Node *draft) {
  Graph *graph = draft->graph;
  const Node *source = draft->operands[0];
  int bad_axis = -1;
  for (int axis = 0; axis < source->shape.rank; axis++) {
    const Node *indices = draft->operands[1 + axis];
    if (!has_axis(draft->attributes.axes, axis) || !may_be_formula(indices)) continue;
    Settling settling = {graph, indices, node_size(source, axis), graph_integer(graph, 1)};
    Node *settled = unless_overflow(settle, &settling);
    if (!settled) continue;
    Expr condition = expr_or(empty_condition(&indices->shape), settling.in_range);
    if (expr_is(condition, 0)) {
      bad_axis = axis;
      continue;
    }
    if (!expr_is(condition, 1))
      require(graph_conditions(graph), condition, "an index is out of range for axis %d of %s", axis,
              node_type_text(source));
    draft->operands[1 + axis] = settled;
    draft->attributes.axes &= ~(AxisSet)bit(axis);
  }
  return bad_axis;
}

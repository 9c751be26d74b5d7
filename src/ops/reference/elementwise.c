// Formulas and elementwise primitives, a run of elements at a time: weights are folded here too.
#include "base/integer.h"
#include "ops/reference/value.h"

enum { RUN = 256 };

// Whether the index appears at most once in each term, and in nothing but sums and products.
static bool is_linear_in(Expr e, int slot) {
  if (!(e->indices & bit(slot)) || e->kind == EXPR_INDEX) return true;
  if (e->kind != EXPR_SUM && e->kind != EXPR_PRODUCT) return false;
  int uses = 0;
  for (int i = 0; i < e->operand_count; i++) {
    if (!is_linear_in(e->operands[i], slot)) return false;
    uses += (e->operands[i]->indices & bit(slot)) != 0;
  }
  return e->kind == EXPR_SUM || uses == 1;
}

void evaluate_formula(const Evaluation *task) {
  Strided *result = task->result;
  value_allocate(result);
  if (!value_count(result)) return;
  Expr formula = task->node->attributes.formula;
  int64_t position[INDEX_SLOTS] = {0};
  Bindings bindings = task->bindings;
  bindings.indices = position;
  int last = max_int(result->rank - 1, 0);
  bool is_linear = is_linear_in(formula, last);
  char *element = result->data;
  uint64_t value = 0, rise = 0;
  do {
    if (!is_linear || position[last] < 2) rise = (uint64_t)expr_evaluate(formula, &bindings) - value;
    value += rise;
    scalar_store(result->dtype, element, (Scalar){.u = value});
    element += dtype_bytes(result->dtype);
  } while (advance(position, result->sizes, result->rank));
}

// The commonest cases, whose rounding can be left to the store. False for the rest.
static bool apply_to_float_run(Op op, Scalar *a, const Scalar *b, int count) {
  switch (op) {
    case OP_CAST: return true;
    case OP_ADD:
      for (int i = 0; i < count; i++) a[i].f += b[i].f;
      return true;
    case OP_SUB:
      for (int i = 0; i < count; i++) a[i].f -= b[i].f;
      return true;
    case OP_MUL:
      for (int i = 0; i < count; i++) a[i].f *= b[i].f;
      return true;
    default: return false;
  }
}

// Leaves the results in the first run.
static void apply_to_run(const Node *node, Scalar runs[][RUN], int count) {
  tg_dtype dtype = node->operands[node->operand_count - 1]->dtype;
  bool is_float = dtype_is_float(dtype) && dtype_is_float(node->dtype);
  if (is_float && apply_to_float_run(node->op, runs[0], runs[1], count)) return;
  for (int i = 0; i < count; i++) {
    Scalar operands[3] = {{0}};
    for (int j = 0; j < node->operand_count; j++) operands[j] = runs[j][i];
    runs[0][i] = scalar_apply(node->op, dtype, node->dtype, operands);
  }
}

void evaluate_elementwise(const Evaluation *task) {
  const Node *node = task->node;
  if (node->op == OP_BITCAST) {
    value_share(task->result, task->operands[0]);
    task->result->dtype = node->dtype;
    return;
  }
  value_allocate(task->result);
  const Strided *values[4] = {task->result};
  for (int i = 0; i < node->operand_count; i++) values[1 + i] = task->operands[i];
  Scalar runs[3][RUN] = {{{0}}};
  for (Rows rows = rows_begin(values, 1 + node->operand_count); rows.length; rows_next(&rows)) {
    for (int64_t start = 0; start < rows.length; start += RUN) {
      int count = (int)min_i64(RUN, rows.length - start);
      for (int i = 1; i <= node->operand_count; i++)
        scalars_load(values[i]->dtype, row_element(&rows, i, start), rows.steps[i], runs[i - 1], count);
      apply_to_run(node, runs, count);
      scalars_store(node->dtype, row_element(&rows, 0, start), rows.steps[0], runs[0], count);
    }
  }
}

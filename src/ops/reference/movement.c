// Movements and concatenation. Most only change the steps.
#include "base/integer.h"
#include "ops/reference/value.h"

// The caller checks the guards; this keeps one who did not from reading outside a tensor.
static void check_guarded(const Evaluation *task, bool holds) {
  if (!holds)
    raise_error(TG_ERROR_GUARD, "the sizes of a %s do not fit its operand", op_traits[task->node->op].name);
}

static bool is_inside(int64_t first, int64_t last, int64_t size) {
  return min_i64(first, last) >= 0 && max_i64(first, last) < size;
}

// Keeps the result's sizes.
static void look_into(Strided *result, const Strided *x) {
  Strided sized = *result;
  value_share(result, x);
  result->rank = sized.rank;
  for (int axis = 0; axis < sized.rank; axis++) result->sizes[axis] = sized.sizes[axis];
}

static void expand(const Evaluation *task, Strided *result, const Strided *x) {
  look_into(result, x);
  for (int axis = 0; axis < x->rank; axis++) {
    check_guarded(task, x->sizes[axis] == 1 || x->sizes[axis] == result->sizes[axis]);
    if (x->sizes[axis] == 1) result->steps[axis] = 0;
  }
}

static void slice(const Evaluation *task, Strided *result, const Strided *x) {
  const Attributes *attributes = &task->node->attributes;
  int axis = attributes->axis;
  int64_t start = expr_evaluate(attributes->slice.start, &task->bindings);
  int64_t step = result->sizes[axis] > 1 ? expr_evaluate(attributes->slice.step, &task->bindings) : 0;
  check_guarded(task, is_inside(start, start + (result->sizes[axis] - 1) * step, x->sizes[axis]));
  look_into(result, x);
  result->data += start * x->steps[axis];
  result->steps[axis] *= step;
}

static void window(const Evaluation *task, Strided *result, const Strided *x) {
  const Attributes *attributes = &task->node->attributes;
  int axis = attributes->axis;
  int64_t windows = result->sizes[axis], size = result->sizes[x->rank];
  int64_t stride = windows > 1 ? expr_evaluate(attributes->window.stride, &task->bindings) : 0;
  int64_t dilation = size > 1 ? expr_evaluate(attributes->window.dilation, &task->bindings) : 0;
  check_guarded(task, is_inside(0, (windows - 1) * stride + (size - 1) * dilation, x->sizes[axis]));
  look_into(result, x);
  result->steps[axis] = x->steps[axis] * stride;
  result->steps[x->rank] = x->steps[axis] * dilation;
}

static void pad(const Evaluation *task, Strided *result, const Strided *x) {
  int axis = task->node->attributes.axis;
  int64_t before = expr_evaluate(task->node->attributes.pad_before, &task->bindings);
  value_allocate(result);
  value_fill(result, task->operands[1]->data);
  int64_t first = max_i64(before, 0), end = min_i64(before + x->sizes[axis], result->sizes[axis]);
  if (first >= end) return;
  Strided to = value_slice(result, axis, first, end - first);
  Strided from = value_slice(x, axis, first - before, end - first);
  value_copy(&to, &from);
}

void evaluate_movement(const Evaluation *task) {
  Strided *result = task->result;
  const Strided *x = task->operands[0];
  if (!value_count(result)) {
    value_wrap(result, NULL);
    return;
  }
  switch (task->node->op) {
    case OP_EXPAND: expand(task, result, x); break;
    case OP_SLICE: slice(task, result, x); break;
    case OP_WINDOW: window(task, result, x); break;
    case OP_PAD: pad(task, result, x); break;
    case OP_PERMUTE:
      look_into(result, x);
      for (int axis = 0; axis < x->rank; axis++)
        result->steps[axis] = x->steps[task->node->attributes.order[axis]];
      break;
    case OP_RESHAPE:
    case OP_CONTIGUOUS:
      check_guarded(task, value_count(result) == value_count(x));
      value_reshape(result, x);
      break;
    case ANY_BUT_MOVEMENT: raise_misplaced(task->node->op);
  }
}

void evaluate_concat(const Evaluation *task) {
  int axis = task->node->attributes.axis;
  value_allocate(task->result);
  int64_t start = 0;
  for (int i = 0; i < task->node->operand_count; i++) {
    const Strided *part = task->operands[i];
    check_guarded(task, start + part->sizes[axis] <= task->result->sizes[axis]);
    Strided to = value_slice(task->result, axis, start, part->sizes[axis]);
    value_copy(&to, part);
    start += part->sizes[axis];
  }
}

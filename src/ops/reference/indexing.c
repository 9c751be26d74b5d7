// Gather and scatter.
#include <inttypes.h>
#include <string.h>

#include "ops/reference/value.h"

// Walks `listed`, the result of a gather or the updates of a scatter, beside the index tensors.
static Rows index_rows(const Evaluation *task, const Strided *listed) {
  int rank = task->operands[0]->rank;
  const Strided *values[MAX_WALKED] = {listed};
  for (int i = 1; i <= rank; i++) values[i] = task->operands[i];
  return rows_begin(values, 1 + rank);
}

static char *indexed_element(const Evaluation *task, const Strided *indexed, const Rows *rows, int64_t i) {
  char *element = indexed->data;
  for (int axis = 0; axis < indexed->rank; axis++) {
    tg_dtype dtype = task->operands[1 + axis]->dtype;
    int64_t size = indexed->sizes[axis], index = scalar_load(dtype, row_element(rows, 1 + axis, i)).i;
    bool wraps = index < 0 && dtype_is_signed(dtype) && has_axis(task->node->attributes.axes, axis);
    int64_t position = wraps ? index + size : index;
    if (position < 0 || position >= size)
      raise_error(TG_ERROR_INDEX, "index %" PRId64 " is out of range for axis %d, whose size is %" PRId64,
                  index, axis, size);
    element += position * indexed->steps[axis];
  }
  return element;
}

void evaluate_gather(const Evaluation *task) {
  value_allocate(task->result);
  size_t bytes = (size_t)dtype_bytes(task->result->dtype);
  for (Rows rows = index_rows(task, task->result); rows.length; rows_next(&rows))
    for (int64_t i = 0; i < rows.length; i++)
      memcpy(row_element(&rows, 0, i), indexed_element(task, task->operands[0], &rows, i), bytes);
}

static void update(Op combine, tg_dtype dtype, char *element, const char *with) {
  if (combine == OP_SCATTER) {
    memcpy(element, with, (size_t)dtype_bytes(dtype));
    return;
  }
  Scalar operands[] = {scalar_load(dtype, element), scalar_load(dtype, with)};
  scalar_store(dtype, element, scalar_apply(combine, dtype, dtype, operands));
}

void evaluate_scatter(const Evaluation *task) {
  Strided *result = task->result;
  value_allocate(result);
  value_copy(result, task->operands[0]);
  for (Rows rows = index_rows(task, task->operands[1 + result->rank]); rows.length; rows_next(&rows))
    for (int64_t i = 0; i < rows.length; i++)
      update(task->node->attributes.combine, result->dtype, indexed_element(task, result, &rows, i),
             row_element(&rows, 0, i));
}

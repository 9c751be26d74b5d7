// The public functions that compute the values of tensors.

#include "base/array.h"
#include "context/expr.h"
#include "engine/lazy/realization.h"
#include "tgjit/lazy.h"

static const Elements *try_computing(Realization *realization, tg_error *error) {
  Trap trap;
  if (TRAPPED(&trap, error)) return NULL;
  const Elements *results = realization_compute(realization);
  trap_leave(&trap);
  return results;
}

static const Elements *compute_once(Realization *realization, tg_error *error) {
  realization->context->builders++;
  const Elements *results = try_computing(realization, error);
  realization->context->builders--;
  return results;
}

static tg_context *checked_context(tg_tensor *const *tensors, int count, tg_error *error) {
  Trap trap;
  if (TRAPPED(&trap, error)) return NULL;
  tg_context *context = check_same_context(tensors, count, "tensor");
  if (!context) raise_error(TG_ERROR_ARGUMENT, "there is no tensor to realize");
  trap_leave(&trap);
  return context;
}

static const tg_error RESULTS_LOST = {TG_ERROR_MEMORY,
                                      "out of memory for the results, after the variables were assigned"};

// The results lie in `scratch`, or in the graph.
static const Elements *compute(Arena *scratch, tg_tensor *const *tensors, int count,
                               const tg_realize_options *options, tg_read_options reading, bool *has_assigned,
                               tg_error *error) {
  Realization realization = {
      checked_context(tensors, count, error), scratch, tensors, count, {0}, reading, has_assigned};
  tg_context *context = realization.context;
  if (!context) return NULL;
  if (!copy_options(&realization.options, sizeof realization.options, options)) {
    set_error(error, TG_ERROR_ARGUMENT, "the options' size is not that of a tg_realize_options");
    return NULL;
  }
  context->realizations++;
  if (!context->running) context->is_cancelled = false;
  const Elements *results = compute_once(&realization, error);
  if (!results && error->code == TG_ERROR_MEMORY && !*has_assigned) {
    arena_free(scratch);
    if (context_make_room(context)) results = compute_once(&realization, error);
  }
  if (!results && *has_assigned) *error = RESULTS_LOST;
  return results;
}

// The limit had room for the elements before the run. Refusing their layer now would not undo it.
static tg_tensor *constants_after_assigning(tg_context *context, const Elements *results, int count) {
  context->graph->byte_limit = SIZE_MAX;
  tg_tensor *first = constants_from(context, results, count);
  context->graph->byte_limit = context->memory_limit;
  return first->error ? tensor_poisoned(context, &RESULTS_LOST) : first;
}

tg_tensor *tg_realize_all(tg_tensor *const *tensors, int count, const tg_realize_options *options) {
  for (int i = 0; tensors && i < count; i++)
    if (!tensors[i] || tensors[i]->error) return tensor_pass_on(tensors[i]);
  tg_context *context = tensors && count > 0 ? tensors[0]->context : NULL;
  tg_error error;
  Arena scratch = {0};
  bool has_assigned = false;
  const Elements *results =
      compute(&scratch, tensors, count, options, (tg_read_options){.share = true}, &has_assigned, &error);
  tg_tensor *first =
      !results ? tensor_poisoned(context, &error)
               : (has_assigned ? constants_after_assigning : constants_from)(context, results, count);
  arena_free(&scratch);
  return first;
}

tg_tensor *tg_realize(tg_tensor *tensor) { return tg_realize_all(&tensor, 1, NULL); }

tg_status tg_tensor_read_with(tg_tensor *tensor, const tg_read_options *options, tg_array *array,
                              tg_error *error) {
  if (!array) return set_error(error, TG_ERROR_ARGUMENT, "there is no array to fill");
  *array = (tg_array){0};
  tg_read_options reading = {0};
  if (!copy_options(&reading, sizeof reading, options))
    return set_error(error, TG_ERROR_ARGUMENT, "the options' size is not that of a tg_read_options");
  tg_error own;
  Arena scratch = {0};
  const Elements *result = compute(&scratch, &tensor, 1, NULL, reading, &(bool){false}, &own);
  if (result) {
    *array = result->array;
    array->owner = blob_retain(result->blob);
    array->release = blob_release;
  }
  arena_free(&scratch);
  return result ? TG_OK : copy_error(error, &own);
}

tg_status tg_tensor_read(tg_tensor *tensor, tg_array *array, tg_error *error) {
  return tg_tensor_read_with(tensor, NULL, array, error);
}

static tg_status refuse_item(const char *type, tg_error *error) {
  return set_error(error, TG_ERROR_SHAPE, "item: expected one element, got %s", type);
}

// Known sizes are checked first, so that a refusal carries out no assignment.
tg_status tg_tensor_item(tg_tensor *tensor, double *value, tg_error *error) {
  if (!value) return set_error(error, TG_ERROR_ARGUMENT, "the place for the value is NULL");
  for (int axis = 0; axis < tg_tensor_rank(tensor); axis++) {
    Expr size = node_size(tensor->node, axis);
    if (expr_is_constant(size) && size->value != 1) return refuse_item(tg_tensor_shape_text(tensor), error);
  }
  tg_array array;
  tg_status status = tg_tensor_read(tensor, &array, error);
  if (!status && tg_array_count(&array) != 1) status = refuse_item(array_type_text(&array).text, error);
  if (!status) *value = scalar_cast(scalar_load(array.dtype, array.data), array.dtype, TG_F64).f;
  tg_array_release(&array);
  return status;
}

const char *tg_tensor_text(tg_tensor *tensor) {
  if (!tensor || tensor->error) return tensor_or_poison(tensor)->error->message;
  tg_error error;
  tg_array array;
  tg_read_options options = {sizeof options, .skip_assignments = true, .share = true};
  char *values = tg_tensor_read_with(tensor, &options, &array, &error) ? NULL : tg_array_text(&array, &error);
  const char *text = scope_text(tensor->context, values ? values : error.message);
  tg_text_free(values);
  tg_array_release(&array);
  return text ? text : NO_MEMORY_ERROR.message;
}

tg_status tg_tensor_compare(tg_tensor *tensor, tg_array expected, double relative, double absolute,
                            tg_error *error) {
  tg_array actual;
  tg_read_options options = {sizeof options, .share = true};
  tg_status status = tg_tensor_read_with(tensor, &options, &actual, error);
  if (!status) status = tg_array_compare(&actual, &expected, relative, absolute, error);
  tg_array_release(&actual);
  return status;
}

void tg_context_cancel(tg_context *context) {
  if (!context) return;
  context->cancellers++;
  context->is_cancelled = true;
  tg_call_cancel(context->running);
  context->cancellers--;
}

// Compares two arrays within a tolerance, and describes the worst difference.
#include <inttypes.h>
#include <math.h>

#include "base/array.h"
#include "base/float_mode.h"
#include "base/number_text.h"

typedef struct {
  const tg_array *actual, *expected;
  double relative, absolute;
  int64_t differing, worst;  // a count, and a row-major position
  long double worst_excess;
} Comparison;

static int64_t index_along(const tg_array *array, int axis, int64_t position) {
  for (int inner = array->rank - 1; inner > axis; inner--) position /= array->sizes[inner];
  return position % array->sizes[axis];
}

static Scalar element_at(const tg_array *array, int64_t position) {
  int64_t offset = 0;
  for (int axis = array->rank - 1; axis >= 0; position /= array->sizes[axis--])
    offset += position % array->sizes[axis] * array->strides[axis];
  return scalar_load(array->dtype, (const char *)array->data + offset * dtype_bytes(array->dtype));
}

// A long double holds every 64-bit integer exactly.
static long double value_at(const tg_array *array, int64_t position) {
  Scalar value = element_at(array, position);
  if (dtype_is_float(array->dtype)) return value.f;
  return dtype_is_signed(array->dtype) ? (long double)value.i : (long double)value.u;
}

// How far the difference passes the tolerance. Infinities and NaN match only themselves.
static long double excess_at(const Comparison *comparison, int64_t position) {
  long double actual = value_at(comparison->actual, position),
              expected = value_at(comparison->expected, position);
  if (actual == expected || (isnan(actual) && isnan(expected))) return 0;
  if (!isfinite(actual) || !isfinite(expected)) return INFINITY;
  return fabsl(actual - expected) - (comparison->absolute + comparison->relative * fabsl(expected));
}

static void describe(Text *text, const void *subject) {
  const Comparison *comparison = subject;
  const tg_array *actual = comparison->actual, *expected = comparison->expected;
  text_append(text, "%" PRId64 " of %" PRId64 " elements differ; the worst, at [", comparison->differing,
              tg_array_count(actual));
  for (int axis = 0; axis < actual->rank; axis++)
    text_append(text, "%s%" PRId64, axis ? ", " : "", index_along(actual, axis, comparison->worst));
  text_append(text, "], is ");
  text_append_number(text, actual->dtype, element_at(actual, comparison->worst));
  text_append(text, " and should be ");
  text_append_number(text, expected->dtype, element_at(expected, comparison->worst));
}

static tg_status compare_elements(Comparison *comparison, tg_error *error) {
  for (int64_t position = 0, count = tg_array_count(comparison->actual); position < count; position++) {
    long double excess = excess_at(comparison, position);
    comparison->differing += excess > 0;
    if (!(excess > comparison->worst_excess)) continue;
    comparison->worst = position;
    comparison->worst_excess = excess;
  }
  if (!comparison->differing) return TG_OK;
  char *description = text_for_user(describe, comparison, NULL);
  set_error(error, TG_ERROR_MISMATCH, "%s", description ? description : "the elements differ");
  tg_text_free(description);
  return TG_ERROR_MISMATCH;
}

static tg_status compare_arrays(Comparison *comparison, tg_error *error) {
  const tg_array *actual = comparison->actual, *expected = comparison->expected;
  if (!actual || !expected) return set_error(error, TG_ERROR_ARGUMENT, "an array to compare is NULL");
  if (!(comparison->relative >= 0 && comparison->absolute >= 0))
    return set_error(error, TG_ERROR_ARGUMENT, "a tolerance is negative or NaN");
  tg_status status = array_validate(actual, error);
  if (!status) status = array_validate(expected, error);
  if (status) return status;
  if (!array_same_shape(actual, expected))
    return set_error(error, TG_ERROR_SHAPE, "the shapes differ: %s should be %s",
                     array_type_text(actual).text, array_type_text(expected).text);
  return compare_elements(comparison, error);
}

tg_status tg_array_compare(const tg_array *actual, const tg_array *expected, double relative, double absolute,
                           tg_error *error) {
  int depth = float_mode_enter();
  tg_status status = compare_arrays(&(Comparison){actual, expected, relative, .absolute = absolute}, error);
  float_mode_leave(depth);
  return status;
}

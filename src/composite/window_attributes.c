#include "composite/window_attributes.h"

_Static_assert(TG_MAX_SPATIAL_RANK == MAX_SPATIAL_RANK, "the options are copied axis by axis");
_Static_assert((int)TG_PADDING_SAME_UPPER == PADDING_SAME_UPPER &&
                   (int)TG_PADDING_SAME_LOWER == PADDING_SAME_LOWER,
               "public choices are cast to inner ones");
const char *const padding_rules[] = {"explicit", "same_upper", "same_lower", NULL};

void read_per_axis(const Application *use, int attribute, int64_t *values) {
  Attribute list = use->values[attribute];
  int rank = spatial_rank(use->operands[0]);
  if (!list.integers) return;
  if (list.count != 1 && (list.count < rank || list.count > MAX_SPATIAL_RANK))
    raise_error(TG_ERROR_ARGUMENT, "'%s': expected 1 or %d values, got %d",
                use->op->attributes[attribute].name, rank, list.count);
  for (int i = 0; i < rank; i++) values[i] = list.integers[list.count == 1 ? 0 : i];
}

WindowOptions window_of(const Application *use) {
  WindowOptions window = {.padding = (PaddingRule)integer_at(use, PADDING)};
  read_per_axis(use, STRIDES, window.strides);
  read_per_axis(use, DILATIONS, window.dilations);
  read_per_axis(use, BEFORE, window.before);
  read_per_axis(use, AFTER, window.after);
  return window;
}

// Makes up elements, and shows them.
#include "elements.h"

#include <inttypes.h>
#include <stdlib.h>

#include "terminal.h"

enum { PREVIEW_COUNT = 6 };

void elements_generate(const tg_array *array, uint64_t seed) {
  bool is_float = array->dtype >= TG_F16 && array->dtype <= TG_F64;
  for (int64_t i = 0, count = tg_array_count(array); i < count; i++) {
    seed = seed * 6364136223846793005U + 1442695040888963407U;  // Knuth's 64-bit generator
    tg_array_set_number(array, i, is_float ? (double)(seed >> 56) / 128 - 1 : 1);
  }
}

static char *element_text(const tg_array *array, int64_t index) {
  int64_t integer = tg_array_integer(array, index);
  if (array->dtype == TG_BOOL) return text_new("%s", integer ? "true" : "false");
  if (array->dtype == TG_U64) return text_new("%" PRIu64, (uint64_t)integer);
  if (array->dtype < TG_F16) return text_new("%" PRId64, integer);
  return text_new("%.*g",
                  array->dtype == TG_F16    ? 4
                  : array->dtype == TG_BF16 ? 3
                                            : 6,
                  tg_array_number(array, index));
}

// Takes `item` over.
static void append(char **text, const char *separator, char *item) {
  text_append(text, separator, item);
  free(item);
}

char *elements_preview(const tg_array *array) {
  char *text = text_new("%s[", tg_dtype_name(array->dtype));
  for (int axis = 0; axis < array->rank; axis++)
    append(&text, axis ? ", " : "", text_new("%" PRId64, array->sizes[axis]));
  text_append(&text, "", "]");
  int64_t count = tg_array_count(array);
  for (int64_t i = 0; i < count && i < PREVIEW_COUNT; i++)
    append(&text, i ? " " : " = ", element_text(array, i));
  if (count > PREVIEW_COUNT) text_append(&text, " ", "...");
  return text;
}

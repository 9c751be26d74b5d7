// Loads a .npy file, and reads and prints its elements.
#include "library.h"
#include "tgjit/io.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
  limit_allocations();
  tg_array array;
  tg_error error = {0};
  if (tg_npy_load(file_of(bytes, count), &array, &error)) {
    require_refusal(&error);
    return 0;
  }
  REQUIRE((size_t)tg_array_count(&array) <= count);
  touch_elements(&array);
  tg_text_free(tg_array_text(&array, NULL));
  tg_array_release(&array);
  return 0;
}

// Opens a safetensors file, and reads every array and all metadata.
#include "library.h"
#include "tgjit/io.h"

static void read_entry(const tg_safetensors *file, const char *name, size_t file_bytes) {
  tg_array array;
  tg_error error = {0};
  if (tg_safetensors_read(file, name, &array, &error)) {
    require_refusal(&error);
    return;
  }
  // The sanitizer does not know where a mapped file ends.
  REQUIRE((size_t)tg_array_count(&array) <= file_bytes / tg_dtype_size(array.dtype));
  touch_elements(&array);
  tg_array_release(&array);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
  limit_allocations();
  tg_error error = {0};
  tg_safetensors *file = tg_safetensors_open(file_of(bytes, count), &error);
  if (!file) {
    require_refusal(&error);
    return 0;
  }
  for (int i = 0; i < tg_safetensors_count(file); i++) read_entry(file, tg_safetensors_name(file, i), count);
  for (int i = 0; tg_safetensors_metadata_key(file, i); i++)
    REQUIRE(tg_safetensors_metadata(file, tg_safetensors_metadata_key(file, i)));
  tg_safetensors_close(file);
  return 0;
}

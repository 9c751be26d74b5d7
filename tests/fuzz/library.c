// For the targets that call the library.
#include "library.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"

static bool is_modest(size_t bytes) { return bytes <= 64 << 20; }

void limit_allocations(void) { memory_set_hook(is_modest); }

void require_refusal(const tg_error *error) {
  if (error->code == TG_ERROR_INTERNAL) fprintf(stderr, "%s\n", error->message);
  REQUIRE(error->code != TG_OK && error->code != TG_ERROR_INTERNAL && *error->message);
}

const char *file_of(const uint8_t *bytes, size_t count) {
  static int file = -1;
  static char path[32];
  if (file < 0) file = memfd_create("input", 0);
  REQUIRE(file >= 0 && ftruncate(file, 0) == 0 && pwrite(file, bytes, count, 0) == (ssize_t)count);
  snprintf(path, sizeof path, "/proc/self/fd/%d", file);
  return path;
}

void touch_elements(const tg_array *array) {
  const volatile char *elements = array->data;
  size_t bytes = (size_t)tg_array_count(array) * tg_dtype_size(array->dtype);
  for (size_t i = 0; i < bytes; i++) (void)elements[i];
}

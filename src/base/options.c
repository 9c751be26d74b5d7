#include "base/options.h"

#include <string.h>

bool copy_options(void *own, size_t own_size, const void *given) {
  enum { LARGEST_OPTIONS = 4096 };
  memset(own, 0, own_size);
  if (!given) return true;
  size_t size = *(const size_t *)given;
  if (size < sizeof size || size > LARGEST_OPTIONS) return false;
  for (size_t i = own_size; i < size; i++)
    if (((const char *)given)[i]) return false;
  memcpy(own, given, size < own_size ? size : own_size);
  return true;
}

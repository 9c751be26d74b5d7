// Jansson's values, in code that raises.
#pragma once

#include <jansson.h>

#include "base/arena.h"

static inline void json_release(void *value) { json_decref(value); }

// Hands a new value to the arena. NULL stands for a failed allocation.
static inline json_t *json_own(Arena *owner, json_t *value) {
  if (!value) raise_out_of_memory();
  arena_defer(owner, json_release, value);
  return value;
}

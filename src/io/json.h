// Jansson's values, in code that raises.
#pragma once

#include <errno.h>
#include <jansson.h>

#include "base/arena.h"

static inline void json_release(void *value) { json_decref(value); }

// Hands a new value to the arena. NULL stands for a failed allocation.
static inline json_t *json_own(Arena *owner, json_t *value) {
  if (!value) raise_out_of_memory();
  arena_defer(owner, json_release, value);
  return value;
}

// NULL, with `fault` filled, where the text is to blame. Jansson's own report calls most failed allocations a
// syntax error.
static inline json_t *json_parse(Arena *owner, const char *text, size_t length, json_error_t *fault) {
  errno = 0;
  json_t *value = json_loadb(text, length, JSON_REJECT_DUPLICATES, fault);
  return value || errno == ENOMEM ? json_own(owner, value) : NULL;
}

// Strings that public functions hand to their callers.
#include <string.h>

#include "base/arena.h"
#include "base/memory.h"

static char *write_and_copy(Arena *arena, TextWriter *write, const void *subject, tg_error *error) {
  Trap trap;
  if (TRAPPED(&trap, error)) return NULL;
  Text text = {.arena = arena};
  write(&text, subject);
  char *copy = memory_allocate(text.length + 1);
  if (!copy) raise_out_of_memory();
  memcpy(copy, text_string(&text), text.length);
  trap_leave(&trap);
  return copy;
}

char *text_for_user(TextWriter *write, const void *subject, tg_error *error) {
  Arena arena = {0};
  char *copy = write_and_copy(&arena, write, subject, error);
  arena_free(&arena);
  return copy;
}

void tg_text_free(char *text) { memory_free(text); }

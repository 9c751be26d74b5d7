#include "engine/training/storages.h"

#include <stdlib.h>

static int compare_addresses(const void *left, const void *right) {
  uintptr_t a = (uintptr_t)*(Variable *const *)left, b = (uintptr_t)*(Variable *const *)right;
  return (a > b) - (a < b);
}

static void unlock(void *variable) { variable_unlock(variable); }

void lock_storages(Arena *scratch, const StorageList *storages, bool writes) {
  if (!storages->count) return;
  Variable **sorted = COPY_ARRAY(scratch, Variable *, storages->items, storages->count);
  qsort((void *)sorted, (size_t)storages->count, sizeof(Variable *), compare_addresses);
  for (int i = 0; i < storages->count; i++) {
    if (i > 0 && sorted[i] == sorted[i - 1]) continue;
    variable_lock(sorted[i], writes);
    arena_defer(scratch, unlock, sorted[i]);
    tg_error error;
    if (variable_place(sorted[i], &cpu_device, NULL, &error)) raise_again(&error);
  }
}

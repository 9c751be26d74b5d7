// Asking about the kernel cache, and clearing it.
#include <errno.h>
#include <string.h>

#include "base/memory.h"
#include "jit/cache/store.h"
#include "tgjit/cache.h"

char *tg_cache_folder(void) {
  KernelStore store;
  store_from_environment(&store);
  size_t bytes = strlen(store.folder) + 1;
  char *text = *store.folder ? memory_allocate(bytes) : NULL;
  return text ? memcpy(text, store.folder, bytes) : NULL;
}

int64_t tg_cache_limit(void) {
  KernelStore store;
  store_from_environment(&store);
  return store_is_on(&store) ? store.limit : 0;
}

static tg_status trim_all(int64_t most_bytes, StoreUsage *usage, tg_error *error) {
  KernelStore store;
  store_from_environment(&store);
  for (int shard = 0; *store.folder && shard < STORE_SHARDS; shard++) {
    int failure = store_trim(&store, shard, most_bytes, usage);
    if (failure)
      return set_error(error, failure == ENOMEM ? TG_ERROR_MEMORY : TG_ERROR_IO,
                       "cannot %s the cache in '%.800s': %s", most_bytes ? "read" : "clear", store.folder,
                       strerror(failure));
  }
  return TG_OK;
}

tg_status tg_cache_usage(int64_t *kernels, int64_t *bytes, tg_error *error) {
  StoreUsage usage = {0};
  tg_status status = trim_all(INT64_MAX, &usage, error);
  if (kernels) *kernels = usage.entries;
  if (bytes) *bytes = usage.bytes;
  return status;
}

tg_status tg_cache_clear(tg_error *error) { return trim_all(0, &(StoreUsage){0}, error); }

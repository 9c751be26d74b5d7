// The files of the kernel cache: one an entry, named by its key, in sixteen subfolders that are each kept
// within their share of the limit. Nothing here raises, and a failure only means that an entry is missing.
#pragma once

#include <limits.h>
#include <stdint.h>

#include "base/arena.h"

enum { STORE_SHARDS = 16 };

typedef struct {
  uint64_t high, low;
} StoreKey;

typedef struct {
  char folder[PATH_MAX];  // empty when the environment names none
  int64_t limit;          // in bytes; 0 when the cache is off
} KernelStore;

void store_from_environment(KernelStore *store);
static inline bool store_is_on(const KernelStore *store) { return store->limit > 0 && *store->folder; }
static inline int store_shard(StoreKey key) { return (int)(key.high >> 60); }

// Memory for memory_free, or NULL. Only what this user wrote, and nobody else could change, is read.
void *store_read(const KernelStore *store, StoreKey key, size_t *bytes);
void store_write(const KernelStore *store, StoreKey key, const void *head, size_t head_bytes,
                 const void *body, size_t body_bytes);

typedef struct {
  int64_t entries, bytes;
} StoreUsage;

// Removes the entries that were used longest ago until the shard takes at most `most_bytes`, and adds what is
// left to `usage`. Returns 0, or an errno.
int store_trim(const KernelStore *store, int shard, int64_t most_bytes, StoreUsage *usage);

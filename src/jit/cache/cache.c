#include "jit/cache/cache.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/integer.h"
#include "base/memory.h"
#include "jit/cache/store.h"

// What stands before the object in an entry.
typedef struct {
  StoreKey key;
  uint64_t checksum;
} Header;

// All that decides an object's bytes.
static StoreKey key_of(Arena *arena, const Target *target, const Code *code) {
  Fingerprint words = ir_fingerprint(arena, code->function);
  XXH128_hash_t hash = XXH3_128bits(words.items, sizeof(uint64_t) * (size_t)words.count);
  const char *text = arena_format(arena, "%016lx%016lx %s %s %s %s %s %d", hash.high64, hash.low64,
                                  code->name, backend_identity(arena), target->triple, target->cpu,
                                  target->features, target->vector_bytes);
  hash = XXH3_128bits(text, strlen(text));
  return (StoreKey){hash.high64, hash.low64};
}

static Header header_of(StoreKey key, const void *object, size_t bytes) {
  return (Header){key, XXH3_64bits(object, bytes)};
}

static bool fetch(Arena *arena, const KernelStore *store, StoreKey key, Code *code) {
  size_t bytes = 0;
  char *entry = store_read(store, key, &bytes);
  if (!entry) return false;
  arena_defer(arena, memory_free, entry);
  if (bytes <= sizeof(Header)) return false;
  code->object = entry + sizeof(Header);
  code->object_bytes = bytes - sizeof(Header);
  Header expected = header_of(key, code->object, code->object_bytes);
  return memcmp(entry, &expected, sizeof expected) == 0;
}

static void keep(const KernelStore *store, const StoreKey *keys, const Code *codes, int count) {
  uint64_t shards = 0;
  for (int i = 0; i < count; i++) {
    Header header = header_of(keys[i], codes[i].object, codes[i].object_bytes);
    store_write(store, keys[i], &header, sizeof header, codes[i].object, codes[i].object_bytes);
    shards |= bit(store_shard(keys[i]));
  }
  for (int shard = 0; shard < STORE_SHARDS; shard++)
    if (shards & bit(shard)) store_trim(store, shard, store->limit / STORE_SHARDS, &(StoreUsage){0});
}

int cache_compile(Arena *arena, const Target *target, Code *codes, int count, int threads) {
  KernelStore *store = NEW(arena, KernelStore);
  store_from_environment(store);
  Code *missing = NEW_ARRAY(arena, Code, count), **places = NEW_ARRAY(arena, Code *, count);
  StoreKey *keys = NEW_ARRAY(arena, StoreKey, count);
  int misses = 0;
  for (Code *code = codes; code < codes + count; code++) {
    if (store_is_on(store)) keys[misses] = key_of(code->function->arena, target, code);
    if (store_is_on(store) && fetch(arena, store, keys[misses], code)) continue;
    places[misses] = code;
    missing[misses++] = *code;
  }
  if (misses) backend_compile(arena, target, missing, misses, EMIT_OBJECT, threads);
  for (int i = 0; i < misses; i++) *places[i] = missing[i];
  if (store_is_on(store)) keep(store, keys, missing, misses);
  return count - misses;
}

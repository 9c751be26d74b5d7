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

static StoreKey key_of(const char *identity, const Code *code) {
  Arena *arena = code->function->arena;
  Fingerprint words = ir_fingerprint(arena, code->function);
  XXH128_hash_t hash = XXH3_128bits(words.items, sizeof(uint64_t) * (size_t)words.count);
  const char *text = arena_format(arena, "%016lx%016lx %s %s", hash.high64, hash.low64, code->name, identity);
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

static const KernelStore *open_store(Arena *arena) {
  KernelStore *store = NEW(arena, KernelStore);
  store_from_environment(store);
  return store_is_on(store) ? store : NULL;
}

CodeList cache_fetch(Arena *arena, const char *identity, const CodeList *codes) {
  const KernelStore *store = open_store(arena);
  CodeList missing = {0};
  FOR_EACH (code, codes) {
    if (!store || !fetch(arena, store, key_of(identity, *code), *code)) PUSH(arena, &missing, *code);
  }
  return missing;
}

void cache_keep(Arena *arena, const char *identity, const CodeList *codes) {
  const KernelStore *store = open_store(arena);
  uint64_t shards = 0;
  for (int i = 0; store && i < codes->count; i++) {
    const Code *code = codes->items[i];
    Header header = header_of(key_of(identity, code), code->object, code->object_bytes);
    store_write(store, header.key, &header, sizeof header, code->object, code->object_bytes);
    shards |= bit(store_shard(header.key));
  }
  for (int shard = 0; store && shard < STORE_SHARDS; shard++)
    if (shards & bit(shard)) store_trim(store, shard, store->limit / STORE_SHARDS, &(StoreUsage){0});
}

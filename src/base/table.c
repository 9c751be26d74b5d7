#include "base/table.h"

#include <string.h>

typedef struct TableEntry {
  uint64_t hash;
  const void *item;
} TableEntry;

uint64_t hash_bytes(const void *bytes, size_t count) {
  uint64_t hash = count;
  for (size_t at = 0; at < count; at += sizeof(uint64_t)) {
    uint64_t word = 0;
    memcpy(&word, (const char *)bytes + at, count - at < sizeof word ? count - at : sizeof word);
    hash = hash_mix(hash, word);
  }
  return hash;
}

uint64_t hash_string(const char *string) { return hash_bytes(string, strlen(string)); }

// The entry that matches, or the free one where it would go. With no `matches`, equal hashes do.
static TableEntry *probe(const Table *table, uint64_t hash, TableMatch *matches, const void *key) {
  for (size_t at = hash_mix(0, hash);; at++) {
    TableEntry *entry = &table->entries[at & (table->capacity - 1)];
    if (!entry->item || (entry->hash == hash && (!matches || matches(entry->item, key)))) return entry;
  }
}

static bool never(const void *item, const void *key) {
  (void)item;
  (void)key;
  return false;
}

static void make_room(Arena *arena, Table *table) {
  if (2 * table->count < table->capacity) return;
  Table larger = {.count = table->count, .capacity = table->capacity ? 2 * table->capacity : 16};
  larger.entries = NEW_ARRAY(arena, TableEntry, larger.capacity);
  for (size_t i = 0; i < table->capacity; i++)
    if (table->entries[i].item) *probe(&larger, table->entries[i].hash, never, NULL) = table->entries[i];
  *table = larger;
}

static void put(Arena *arena, Table *table, TableEntry added, TableMatch *matches) {
  make_room(arena, table);
  TableEntry *entry = probe(table, added.hash, matches, NULL);
  table->count += !entry->item;
  *entry = added;
}

void *table_find(const Table *table, uint64_t hash, TableMatch *matches, const void *key) {
  return table->count ? (void *)probe(table, hash, matches, key)->item : NULL;
}

void table_add(Arena *arena, Table *table, uint64_t hash, const void *item) {
  put(arena, table, (TableEntry){hash, item}, never);
}

// A pointer is its own hash.
void *map_get(const Map *map, const void *key) { return table_find(&map->table, (uintptr_t)key, NULL, NULL); }

void map_put(Arena *arena, Map *map, const void *key, const void *value) {
  put(arena, &map->table, (TableEntry){(uintptr_t)key, value}, NULL);
}

bool map_add(Arena *arena, Map *map, const void *key) {
  if (map_get(map, key)) return false;
  map_put(arena, map, key, key);
  return true;
}

typedef struct {
  const char *name;
  const void *value;
} Named;

static bool has_name(const void *item, const void *name) {
  return strcmp(((const Named *)item)->name, name) == 0;
}

void *name_map_get(const NameMap *map, const char *name) {
  const Named *named = table_find(&map->table, hash_string(name), has_name, name);
  return named ? (void *)named->value : NULL;
}

void name_map_put(Arena *arena, NameMap *map, const char *name, const void *value) {
  Named *named = table_find(&map->table, hash_string(name), has_name, name);
  if (!named) {
    named = NEW(arena, Named);
    named->name = name;
    table_add(arena, &map->table, hash_string(name), named);
  }
  named->value = value;
}

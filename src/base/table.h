// Hash tables inside an arena. A zeroed one is empty. They offer no iteration, so that no result can
// depend on an address.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"

static inline uint64_t hash_mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15U + 1;
  return hash ^ (hash >> 29);
}

uint64_t hash_bytes(const void *bytes, size_t count);
uint64_t hash_string(const char *string);

// A set of items that carry their own keys, as hash-consing needs.
typedef struct {
  struct TableEntry *entries;
  size_t count, capacity;
} Table;

typedef bool TableMatch(const void *item, const void *key);

// NULL when no item with this hash matches.
void *table_find(const Table *table, uint64_t hash, TableMatch *matches, const void *key);
void table_add(Arena *arena, Table *table, uint64_t hash, const void *item);

// From a pointer, by identity, to a pointer that is not NULL.
typedef struct {
  Table table;
} Map;

void *map_get(const Map *map, const void *key);
void map_put(Arena *arena, Map *map, const void *key, const void *value);
// For a map that serves as a set: false when the key was there already.
bool map_add(Arena *arena, Map *map, const void *key);

// From a string, which must outlive the map, to a pointer that is not NULL.
typedef struct {
  Table table;
} NameMap;

void *name_map_get(const NameMap *map, const char *name);
void name_map_put(Arena *arena, NameMap *map, const char *name, const void *value);

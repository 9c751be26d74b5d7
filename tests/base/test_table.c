// Hash tables.
#include "base/table.h"
#include "support/trapped_test.h"

static bool same_int(const void *a, const void *b) { return *(const int *)a == *(const int *)b; }

TrappedTest(table, tells_apart_items_with_one_hash) {
  Table table = {0};
  int items[100], missing = 100;
  for (int i = 0; i < 100; i++) {
    items[i] = i;
    table_add(arena, &table, 7, &items[i]);
  }
  for (int i = 0; i < 100; i++) cr_expect_eq(table_find(&table, 7, same_int, &i), &items[i]);
  cr_expect_null(table_find(&table, 7, same_int, &missing));
}

TrappedTest(table, maps_replace_their_values) {
  Map map = {0};
  char keys[100] = {0};
  cr_expect_null(map_get(&map, keys));
  for (int i = 0; i < 100; i++) map_put(arena, &map, &keys[i], &keys[99 - i]);
  map_put(arena, &map, keys, keys);
  cr_expect_eq(map_get(&map, keys), keys);
  cr_expect_eq(map_get(&map, &keys[40]), &keys[59]);
  cr_expect_eq(map.table.count, 100);
}

TrappedTest(table, names_match_by_content) {
  NameMap map = {0};
  name_map_put(arena, &map, "x", "first");
  name_map_put(arena, &map, arena_format(arena, "x"), "second");
  cr_expect_str_eq(name_map_get(&map, "x"), "second");
  cr_expect_null(name_map_get(&map, ""));
}

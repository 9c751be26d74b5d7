// The search for overlaps, against trying every pair.
#include <criterion/criterion.h>

#include "base/table.h"
#include "runtime/spans.h"

enum { MOST = 40, ROOM = 600 };

typedef struct {
  size_t start, bytes;
} Extent;

static bool overlap(Extent a, Extent b) {
  return a.bytes && b.bytes && a.start < b.start + b.bytes && b.start < a.start + a.bytes;
}

static void try_extents(const Extent *extents, int count) {
  static const char memory[2 * ROOM];
  Spans spans = {(Span[MOST]){{0}}, 0};
  for (int i = 0; i < count; i++) spans_add(&spans, memory + extents[i].start, extents[i].bytes, i);
  spans_sort(&spans);
  for (int i = 0; i < count; i++) {
    bool has_any = false;
    for (int j = 0; j < count; j++) has_any |= j != i && overlap(extents[i], extents[j]);
    int found = spans_find(&spans, memory + extents[i].start, extents[i].bytes, i);
    if (found == NO_SPAN ? has_any : found == i || !overlap(extents[i], extents[found]))
      cr_assert_fail("span %d of %d: found %d", i, count, found);
  }
}

Test(spans, an_overlap_is_found_exactly_where_there_is_one) {
  uint64_t noise = 1;
  for (int round = 0; round < 2000; round++) {
    Extent extents[MOST];
    for (int i = 0; i < MOST; i++) {
      noise = hash_mix(noise, (uint64_t)i);
      extents[i] = (Extent){(noise >> 8) % ROOM, (noise >> 32) % (i == 3 && round % 2 ? ROOM : 12)};
    }
    try_extents(extents, round % (MOST + 1));
  }
}

// Arenas, lists and text.
#include <stdalign.h>
#include <stdint.h>

#include "base/memory.h"
#include "support/trapped_test.h"

TrappedTest(arena, gives_zeroed_aligned_memory) {
  for (size_t bytes = 1; bytes < 1 << 20; bytes *= 3) {
    char *memory = arena_allocate(arena, bytes, 1);
    cr_expect_eq((uintptr_t)memory % alignof(max_align_t), 0);
    cr_expect(!memory[0] && !memory[bytes - 1]);
    memset(memory, 1, bytes);
  }
  expect_raises(TG_ERROR_MEMORY, "out of memory", arena_allocate(arena, SIZE_MAX / 2, 4));
}

static void append_one(void *digits) { *(int *)digits = *(int *)digits * 10 + 1; }
static void append_two(void *digits) { *(int *)digits = *(int *)digits * 10 + 2; }

TrappedTest(arena, cleans_up_in_reverse) {
  int digits = 0;
  arena_defer(arena, append_one, &digits);
  arena_defer(arena, append_two, &digits);
  arena_free(arena);
  cr_expect_eq(digits, 21);
}

static bool refuse(size_t bytes) { return bytes == 0; }

TrappedTest(arena, cleans_up_at_once_when_it_cannot_defer) {
  static int digits;
  memory_set_hook(refuse);
  expect_raises(TG_ERROR_MEMORY, "out of memory", arena_defer(arena, append_one, &digits));
  memory_set_hook(NULL);
  cr_expect_eq(digits, 1);
}

TrappedTest(arena, lists_and_text_grow) {
  LIST(int) list = {0};
  Text text = {.arena = arena};
  cr_expect_str_eq(text_string(&text), "");
  for (int i = 0; i < 12; i++) PUSH(arena, &list, i);
  FOR_EACH (item, &list) text_append(&text, "%d,", *item);
  cr_expect_str_eq(text_string(&text), "0,1,2,3,4,5,6,7,8,9,10,11,");
}

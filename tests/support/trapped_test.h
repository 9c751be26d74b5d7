// Tests of code that raises errors.
#pragma once

#include <criterion/criterion.h>
#include <string.h>

#include "base/arena.h"

// A test whose body gets an `arena`, and fails with the message of any error that it does not expect.
#define TrappedTest(suite, name)                            \
  static void suite##_##name##_body(Arena *arena);          \
  Test(suite, name) { run_trapped(suite##_##name##_body); } \
  static void suite##_##name##_body(__attribute__((unused)) Arena *arena)

static inline void run_trapped(void (*body)(Arena *)) {
  static Arena arena;
  static tg_error error;
  Trap trap;
  if (TRAPPED(&trap, &error)) cr_assert_fail("unexpected error %d: %s", error.code, error.message);
  body(&arena);
  trap_leave(&trap);
  arena_free(&arena);
}

// The statement raises `status`, with `text` in its message.
#define expect_raises(status, text, ...)                                                       \
  do {                                                                                         \
    static tg_error raised;                                                                    \
    Trap expecting;                                                                            \
    if (TRAPPED(&expecting, &raised)) {                                                        \
      cr_expect_eq(raised.code, status, "error %d: %s", raised.code, raised.message);          \
      cr_expect(strstr(raised.message, text), "'%s' does not say '%s'", raised.message, text); \
      break;                                                                                   \
    }                                                                                          \
    __VA_ARGS__;                                                                               \
    trap_leave(&expecting);                                                                    \
    cr_expect_fail("no error from %s", #__VA_ARGS__);                                          \
  } while (0)

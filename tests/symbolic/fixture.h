// A pool for each test, and checks that speak in text. Criterion runs every test in its own process.
#pragma once

#include <criterion/criterion.h>
#include <string.h>

#include "base/integer.h"
#include "symbolic/pool.h"

static Arena arena;
static ExprPool *pool;
static __attribute__((unused)) Trap fixture_trap;
static __attribute__((unused)) tg_error fixture_error;
static uint64_t random_state;

static inline void set_up(void) { pool = expr_pool_new(&arena); }
static inline void tear_down(void) { arena_free(&arena); }

static inline Expr parse(const char *text) { return expr_parse(pool, text); }
static inline Expr number(int64_t value) { return expr_constant(pool, value); }
static inline const char *text_of(Expr e) { return e ? expr_text(&arena, e) : "NULL"; }

// Makes the parser read `name` as an index.
static inline Expr declare_index(const char *name, int slot, const char *extent) {
  Expr index = expr_index(slot, parse(extent));
  name_map_put(&arena, &pool->symbols, name, index);
  return index;
}

#define EXPECT_EXPR(actual, expected_text)                                                         \
  do {                                                                                             \
    Expr actual_ = (actual), expected_ = parse(expected_text);                                     \
    cr_expect(actual_ == expected_, "%s is %s, not %s", #actual, text_of(actual_), expected_text); \
  } while (0)

#define EXPECT_SAME(text, expected_text) EXPECT_EXPR(parse(text), expected_text)

#define EXPECT_RAISES(expected_code, fragment, ...)                                             \
  do {                                                                                          \
    fixture_error = (tg_error){0};                                                              \
    if (!TRAPPED(&fixture_trap, &fixture_error)) {                                              \
      __VA_ARGS__;                                                                              \
      trap_leave(&fixture_trap);                                                                \
    }                                                                                           \
    cr_expect(fixture_error.code == (expected_code) && strstr(fixture_error.message, fragment), \
              "%s gave error %d: %s", #__VA_ARGS__, fixture_error.code, fixture_error.message); \
  } while (0)

static inline void seed_random(int seed) { random_state = hash_mix(0x5eed, (uint64_t)seed); }

// Inclusive.
static inline int random_between(int low, int high) {
  random_state = hash_mix(random_state, 1) + 0x632be59bd9b4e019U;
  return low + (int)((random_state >> 20) % (uint64_t)(high - low + 1));
}

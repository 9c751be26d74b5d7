// Random expressions, each built beside its plain values at many points.
#include "symbolic/fixture.h"

#ifndef ROUNDS
#define ROUNDS 400
#endif

enum { SYMBOLS = 4, SLOTS = 3, POINTS = 40, TERMS = 40, LARGEST_VALUE = 1000000 };

typedef struct {
  Expr expr;
  int64_t values[POINTS];
} Term;

// Three sizes, a symbol that may be negative, and indices; the terms made so far.
typedef struct {
  Expr symbols[SYMBOLS], extents[SLOTS];
  int64_t symbol_values[POINTS][SYMBOLS], indices[POINTS][SLOTS];
  Term terms[TERMS];
  int count;
} World;

static World world;

TestSuite(properties, .fini = tear_down);

static int64_t value_at(Expr e, int point) {
  return expr_evaluate(e,
                       &(Bindings){world.symbols, world.symbol_values[point], SYMBOLS, world.indices[point]});
}

static Term term_of(Expr e) {
  Term term = {.expr = e};
  for (int point = 0; point < POINTS; point++) term.values[point] = value_at(e, point);
  return term;
}

static bool draw_point(int point, int slots) {
  int largest = random_between(0, 3) ? 6 : 40;
  for (int k = 0; k < SYMBOLS; k++)
    world.symbol_values[point][k] = random_between(k == 3 ? -largest : 0, largest);
  for (int slot = 0; slot < slots; slot++) {
    int extent = (int)value_at(world.extents[slot], point);
    if (extent <= 0) return false;
    world.indices[point][slot] = random_between(0, 3) ? random_between(0, extent - 1) : extent - 1;
  }
  return true;
}

static void start_world(int seed, int slots) {
  static const char *const extents[] = {"a", "b",  "a*b",       "a + b",     "c - 2", "4",
                                        "8", "24", "min(c, 5)", "(c + 1)/2", "4*a"};
  tear_down();
  set_up();
  seed_random(seed);
  world = (World){.symbols = {parse("a"), parse("b"), parse("c")}};
  world.symbols[3] = expr_fresh_symbol(pool, (Symbol){.name = "s"}, (Interval){INT64_MIN, INT64_MAX});
  name_map_put(&arena, &pool->symbols, "s", world.symbols[3]);
  for (int slot = 0; slot < slots; slot++)
    world.extents[slot] = parse(extents[random_between(0, COUNT_OF(extents) - 1)]);
  for (int point = 0; point < POINTS;) point += draw_point(point, slots);
  for (int k = 0; k < SYMBOLS; k++) world.terms[world.count++] = term_of(world.symbols[k]);
  for (int slot = 0; slot < slots; slot++) {
    world.terms[world.count++] = term_of(world.extents[slot]);
    world.terms[world.count++] = term_of(expr_index(slot, world.extents[slot]));
  }
}

static Term random_operand(void) {
  static const int constants[] = {0, 1, 2, 2, 3, 4, 4, 6, 8, 12, 32, -1, -2, -5};
  if (random_between(0, 3) == 0)
    return term_of(number(constants[random_between(0, COUNT_OF(constants) - 1)]));
  return world.terms[random_between(0, world.count - 1)];
}

typedef enum {
  ADD,
  SUB,
  MUL,
  DIV,
  MOD,
  MIN,
  MAX,
  LESS,
  LESS_EQUAL,
  EQUAL,
  AND,
  OR,
  NOT,
  SELECT,
  SCALE_AND_ADD,
  REJOIN
} Operator;

static Expr build(Operator op, Expr a, Expr b, Expr c) {
  static Expr (*const binary[])(Expr, Expr) = {expr_add,        expr_sub,   expr_mul, expr_div,
                                               expr_mod,        expr_min,   expr_max, expr_less,
                                               expr_less_equal, expr_equal, expr_and, expr_or};
  switch (op) {
    case NOT: return expr_not(a);
    case SELECT: return expr_select(a, b, c);
    case SCALE_AND_ADD: return expr_add(expr_mul(a, b), c);
    case REJOIN: return expr_add(expr_mul(expr_mod(expr_div(a, b), c), b), expr_mod(a, b));
    default: return binary[op](a, b);
  }
}

static int64_t compute(Operator op, int64_t a, int64_t b, int64_t c) {
  switch (op) {
    case ADD: return a + b;
    case SUB: return a - b;
    case MUL: return a * b;
    case DIV: return floor_div(a, b);
    case MOD: return floor_mod(a, b);
    case MIN: return min_i64(a, b);
    case MAX: return max_i64(a, b);
    case LESS: return a < b;
    case LESS_EQUAL: return a <= b;
    case EQUAL: return a == b;
    case AND: return a && b;
    case OR: return a || b;
    case NOT: return !a;
    case SELECT: return a ? b : c;
    case SCALE_AND_ADD: return a * b + c;
    default: return floor_mod(floor_div(a, b), c) * b + floor_mod(a, b);
  }
}

static void grow_world(void) {
  while (world.count < TERMS) {
    Operator op = (Operator)random_between(ADD, random_between(0, 2) ? REJOIN : MOD);
    Term a = random_operand(), b = random_operand(), c = random_operand(), result;
    bool is_small = a.expr->size + b.expr->size + c.expr->size < 120;
    for (int point = 0; point < POINTS; point++) {
      result.values[point] = compute(op, a.values[point], b.values[point], c.values[point]);
      is_small &= llabs(result.values[point]) < LARGEST_VALUE;
    }
    if (!is_small) continue;
    result.expr = build(op, a.expr, b.expr, c.expr);
    world.terms[world.count++] = result;
  }
}

// Criterion's own checks are too slow for an inner loop.
#define CHECK(holds, term, other) \
  if (!(holds))                   \
  cr_assert_fail("seed %d: %s fails for %s and %s", seed, #holds, text_of((term)->expr), text_of(other))

static void for_random_terms(int slots, void (*check)(int seed, const Term *term)) {
  for (int seed = 0; seed < ROUNDS; seed++) {
    start_world(seed, slots);
    grow_world();
    for (int k = 0; k < TERMS; k++) check(seed, &world.terms[k]);
  }
}

static void check_value(int seed, const Term *term) {
  Expr e = term->expr;
  bool proved = expr_proves_nonnegative(e);
  for (int point = 0; point < POINTS; point++) {
    int64_t value = term->values[point];
    CHECK(value_at(e, point) == value, term, number(value));
    CHECK(e->bounds.low <= value && value <= e->bounds.high, term, number(value));
    CHECK(!proved || value >= 0, term, number(value));
  }
}

Test(properties, simplifying_keeps_values_of_sizes) { for_random_terms(0, check_value); }
Test(properties, simplifying_keeps_values_with_indices) { for_random_terms(SLOTS, check_value); }

static void check_bounds(int seed, const Term *term) {
  uint64_t slots = (uint64_t)random_between(1, 7);
  Expr low = expr_lower_bound(term->expr, slots), high = expr_upper_bound(term->expr, slots);
  Expr always = expr_for_all(expr_not(expr_not(term->expr)));
  for (int point = 0; point < POINTS; point++) {
    CHECK(!low || (!(low->indices & slots) && value_at(low, point) <= term->values[point]), term, low);
    CHECK(!high || (!(high->indices & slots) && value_at(high, point) >= term->values[point]), term, high);
    CHECK(!always->indices && (!value_at(always, point) || term->values[point]), term, always);
  }
}

Test(properties, symbolic_bounds_enclose) { for_random_terms(SLOTS, check_bounds); }

static void check_text(int seed, const Term *term) {
  const char *text = text_of(term->expr);
  if (strstr(text, "...")) return;
  Expr again = parse(text);
  for (int point = 0; point < POINTS; point++)
    CHECK(value_at(again, point) == term->values[point], term, again);
}

Test(properties, text_reads_back) { for_random_terms(0, check_text); }

static void check_substitution(int seed, const Term *term) {
  int point = random_between(0, POINTS - 1), slot = random_between(0, SLOTS - 1);
  Expr fixed = expr_substitute_index(term->expr, slot, number(world.indices[point][slot]));
  CHECK(value_at(fixed, point) == term->values[point], term, fixed);
}

Test(properties, substituting_keeps_values) { for_random_terms(SLOTS, check_substitution); }

// A condition that holds at the point.
static Expr random_truth(int point) {
  Term a = random_operand(), b = random_operand();
  if (random_between(0, 1)) return expr_equal(a.expr, expr_plus(b.expr, a.values[point] - b.values[point]));
  return a.values[point] < b.values[point] ? expr_less(a.expr, b.expr) : expr_less_equal(b.expr, a.expr);
}

Test(properties, true_assumptions_are_accepted_and_keep_values) {
  for (int seed = 0; seed < ROUNDS; seed++) {
    start_world(seed, seed % 2);
    grow_world();
    int point = random_between(0, POINTS - 1);
    Rewriter rewriter = {.arena = &arena, .pool = pool};
    for (int k = random_between(1, 4); k > 0; k--) {
      Expr truth = random_truth(point);
      if (!truth->indices) cr_assert(rewriter_assume(&rewriter, truth), "seed %d: %s", seed, text_of(truth));
    }
    for (const Term *term = world.terms; term < world.terms + TERMS; term++) {
      Expr rewritten = expr_rewrite(&rewriter, term->expr);
      CHECK(value_at(rewritten, point) == term->values[point], term, rewritten);
    }
  }
}

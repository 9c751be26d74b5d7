// Integer expressions over sizes and indices. They are immutable and hash-consed, so equal
// expressions are the same pointer, and every constructor simplifies. They denote mathematical
// integers: a constant that overflows raises TG_ERROR_LIMIT, and evaluation reports overflow.
// Conditions are expressions whose value is 0 or 1.
//
// An expression with an index means something only while that index is inside its extent. Building
// and proving change the pool; evaluating, printing and copying out of it do not, so threads may share those.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/table.h"

typedef struct ExprPool ExprPool;
typedef const struct ExprNode *Expr;
typedef LIST(Expr) ExprList;

typedef enum {
  EXPR_CONSTANT,     // value
  EXPR_SYMBOL,       // symbol: known once a call is bound
  EXPR_INDEX,        // slot: a loop variable, with 0 <= it < operands[0]
  EXPR_SUM,          // value + the sum of coefficients[i] * operands[i]; no operand is a sum
  EXPR_PRODUCT,      // two or more operands, none a sum, a product or a constant
  EXPR_DIV,          // floor(a / b); 0 where b is 0
  EXPR_MOD,          // a - b * floor(a / b); 0 where b is 0
  EXPR_MIN,          // two operands
  EXPR_MAX,          // two operands
  EXPR_NONNEGATIVE,  // a >= 0
  EXPR_ZERO,         // a == 0
  EXPR_NONZERO,      // a != 0
  EXPR_AND,          // two or more conditions, none an AND
  EXPR_OR,           // two or more conditions, none an OR
  EXPR_SELECT,       // condition, then, otherwise
} ExprKind;
#define ANY_CONDITION EXPR_NONNEGATIVE... EXPR_OR  // NOLINT(bugprone-macro-parentheses): a label

// Inclusive. INT64_MIN and INT64_MAX stand for no bound.
typedef struct {
  int64_t low, high;
} Interval;

typedef struct {
  const char *name;
  Expr extent;   // for the counter of a loop, 0 <= it < extent; else NULL
  void *source;  // what computes it during a call (a graph node); NULL if the caller binds it
} Symbol;

enum { INDEX_SLOTS = 64, EXPR_SAMPLES = 4 };
// Building past these raises TG_ERROR_LIMIT, so a recursive walk needs no check of its own.
enum { EXPR_MAX_DEPTH = 1000, EXPR_MAX_TERMS = 8192, EXPR_MAX_FACTORS = 64 };

struct ExprNode {
  ExprKind kind;
  int id;  // order of creation, by which operands are sorted
  ExprPool *pool;
  Interval bounds;
  uint64_t indices;       // bit s is set when it uses the index in slot s
  bool has_symbols;       // an index's extent does not count as a use, here or below
  bool has_sources;       // it uses a symbol that has a source
  bool has_counters;      // it uses a symbol that has an extent
  bool divisor_positive;  // DIV and MOD: the value only matters where b > 0
  int slot;
  int64_t value;
  const Symbol *symbol;
  int operand_count;
  const Expr *operands;
  const int64_t *coefficients;
  int depth;
  int size;  // of the tree that it unfolds to; saturates
  // Its values at a few fixed points, which refute most false claims before the prover starts.
  int64_t samples[EXPR_SAMPLES];
  unsigned sampled;  // bit s is set when it has a meaning at point s
};

// The pool lives in `arena`, and is freed with it.
ExprPool *expr_pool_new(Arena *arena);

// ---- Building ----

Expr expr_constant(ExprPool *pool, int64_t value);
// A size, so at least 0. One name is one symbol; any text may be a name.
Expr expr_symbol(ExprPool *pool, const char *name);
// A size that is not known yet: a new symbol, named "?1", "?2" and so on.
Expr expr_unknown(ExprPool *pool);
// A size that `source` reads from data: a new symbol, which parsing finds as "measured_1" and so on.
Expr expr_measured(ExprPool *pool, void *source, Interval bounds);
// A symbol that differs from every other, whatever its name.
Expr expr_fresh_symbol(ExprPool *pool, Symbol symbol, Interval bounds);
// An index over an extent of 1 is the constant 0.
Expr expr_index(int slot, Expr extent);

Expr expr_add(Expr a, Expr b);
Expr expr_sub(Expr a, Expr b);
Expr expr_mul(Expr a, Expr b);  // distributes over sums
Expr expr_div(Expr a, Expr b);
Expr expr_mod(Expr a, Expr b);
// For divisors that are positive wherever the result is used, as are the sizes of a tensor that has
// elements. Common factors cancel, and a / b * b + a % b is a.
Expr expr_div_positive(Expr a, Expr b);
Expr expr_mod_positive(Expr a, Expr b);
// a / b when b divides a as a polynomial, else NULL: (p*t + t) / t is p + 1, even where t is 0.
Expr expr_exact_quotient(Expr a, Expr b);
Expr expr_min(Expr a, Expr b);
Expr expr_max(Expr a, Expr b);

Expr expr_plus(Expr a, int64_t b);
Expr expr_times(Expr a, int64_t b);
Expr expr_ceil_div(Expr a, int64_t b);  // b > 0
Expr expr_round_up(Expr a, int64_t b);  // b > 0

Expr expr_less(Expr a, Expr b);
Expr expr_less_equal(Expr a, Expr b);
Expr expr_equal(Expr a, Expr b);
Expr expr_not(Expr condition);
Expr expr_and(Expr a, Expr b);
Expr expr_or(Expr a, Expr b);
Expr expr_select(Expr condition, Expr then, Expr otherwise);

// ---- Asking ----

static inline bool expr_is_constant(Expr e) { return e->kind == EXPR_CONSTANT; }
static inline bool expr_is(Expr e, int64_t value) { return expr_is_constant(e) && e->value == value; }
bool expr_is_unknown(Expr e);
// Whether `part` is `e`, or an operand at any depth.
bool expr_contains(Expr e, Expr part);

// False means "not proved".
bool expr_proves_nonnegative(Expr e);
// An expression without the indices in `slots` that is at most (at least) `e` for all their values;
// exact where `e` is linear in them with coefficients of known sign. NULL when there is none.
Expr expr_lower_bound(Expr e, uint64_t slots);
Expr expr_upper_bound(Expr e, uint64_t slots);
// A condition without indices or loop counters, under which `condition` holds for all their values, of
// which there may be none. As exact as the bounds above.
Expr expr_for_all(Expr condition);
// Splits `e` into coefficient * index + rest, where neither part uses the slot; false when the index
// appears in another way. The coefficient is 0 when it does not appear.
bool expr_split_linear(Expr e, int slot, Expr *coefficient, Expr *rest);
// Appends the symbols of `e` that `symbols` does not hold yet.
void expr_collect_symbols(Arena *arena, Expr e, ExprList *symbols);

// ---- Rewriting ----

// Replaces, all at once, the index in each slot below `count` whose entry is not NULL.
Expr expr_substitute_indices(Expr e, const Expr *values, int count);
Expr expr_substitute_index(Expr e, int slot, Expr value);
// Replaces, all at once, each of `parts` (symbols or indices) by the value at its position.
Expr expr_substitute(Expr e, const Expr *parts, const Expr *values, int count);

// Copies expressions into a pool, which may be their own, replacing parts and simplifying again.
// Named symbols keep their names; a fresh symbol from another pool needs a replacement.
typedef struct {
  Arena *arena;
  ExprPool *pool;
  Map replacements;  // from a part, as it stands before or after rewriting, to an expression in `pool`
  Map memo;
  struct Knowledge *knowledge;  // what follows from the conditions assumed so far, or NULL
} Rewriter;

void rewriter_replace(Rewriter *rewriter, Expr part, Expr replacement);
Expr expr_rewrite(Rewriter *rewriter, Expr e);
// Makes the rewriter exploit a condition, which it rewrites first: the condition becomes 1 and its
// negation 0, and an equality, where it can be solved, replaces its more complex side by the other.
// False, with nothing changed, when the condition cannot hold beside those assumed before.
bool rewriter_assume(Rewriter *rewriter, Expr condition);

// ---- Evaluating, printing, parsing ----

typedef struct {
  const Expr *symbols;
  const int64_t *symbol_values;
  int symbol_count;
  const int64_t *indices;  // by slot
} Bindings;

// Raises on overflow and on a symbol without a value.
int64_t expr_evaluate(Expr e, const Bindings *bindings);
// The value at the pool's examples, which are the sizes of the one call that a graph is traced for. False if
// there are none, or a symbol has none.
bool expr_example(Expr e, int64_t *value);
// Notes that what is being built is right only under a condition that the examples meet.
void expr_rely_on_examples(Expr condition);
// The value with every symbol at `symbol_value`, saturating, for cost models. `indices` may be NULL
// for all 0.
int64_t expr_estimate(Expr e, int64_t symbol_value, const int64_t *indices);

// As people write it, such as "2*n + 1" or "seq <= 512"; indices print as i0, i1 and so on.
// Cut short, with "...", at 4 KiB.
const char *expr_text(Arena *arena, Expr e);
// For messages. A size deep in a model can be pages long, and is then just "...".
static inline bool expr_is_brief(Expr e) { return e->size <= 40; }
static inline const char *expr_brief(Arena *arena, Expr e) {
  return expr_is_brief(e) ? expr_text(arena, e) : "...";
}
// Raises TG_ERROR_FORMAT with the column and the cause.
Expr expr_parse(ExprPool *pool, const char *text);
// Expressions between commas, optionally in square brackets; may be empty.
ExprList expr_parse_list(Arena *arena, ExprPool *pool, const char *text);

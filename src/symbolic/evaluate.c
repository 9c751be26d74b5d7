// The value of an expression: exact, estimated, or at the sample points.
#include "symbolic/evaluate.h"

#include "base/integer.h"
#include "symbolic/pool.h"
#include "symbolic/walk.h"

// Where the values of operands come from. Results saturate, and `overflowed` records that one did.
typedef struct Evaluator {
  int64_t (*value_of)(struct Evaluator *evaluator, Expr e);
  bool overflowed;
  int sample;
  Walk *walk;
  const Bindings *bindings;
  int64_t symbol_value;  // for every symbol, when `estimates`
  bool estimates;
  const NameMap *examples;  // in place of bindings; a symbol without one counts as an overflow
} Evaluator;

static int64_t narrow(Evaluator *evaluator, __int128 value) {
  if (value >= INT64_MIN && value <= INT64_MAX) return (int64_t)value;
  evaluator->overflowed = true;
  return value < 0 ? INT64_MIN : INT64_MAX;
}

static int64_t operand(Evaluator *evaluator, Expr e, int position) {
  return evaluator->value_of(evaluator, e->operands[position]);
}

static int64_t compute_sum(Evaluator *evaluator, Expr e) {
  __int128 sum = e->value;
  for (int i = 0; i < e->operand_count; i++)
    sum += narrow(evaluator, (__int128)e->coefficients[i] * operand(evaluator, e, i));
  return narrow(evaluator, sum);
}

static int64_t compute_product(Evaluator *evaluator, Expr e) {
  int64_t product = 1;
  for (int i = 0; i < e->operand_count; i++)
    product = narrow(evaluator, (__int128)product * operand(evaluator, e, i));
  return product;
}

static int64_t compute_quotient(Evaluator *evaluator, int64_t a, int64_t b) {
  return b == -1 ? narrow(evaluator, -(__int128)a) : floor_div(a, b);
}

static bool has_operand_that_is(Evaluator *evaluator, Expr e, bool truth) {
  for (int i = 0; i < e->operand_count; i++)
    if ((operand(evaluator, e, i) != 0) == truth) return true;
  return false;
}

static int64_t example_of(Evaluator *evaluator, const Symbol *symbol) {
  const int64_t *example = symbol->source ? NULL : name_map_get(evaluator->examples, symbol->name);
  evaluator->overflowed |= !example;
  return example ? *example : 0;
}

static int64_t value_of_symbol(Evaluator *evaluator, Expr symbol) {
  if (evaluator->estimates) return evaluator->symbol_value;
  if (evaluator->examples) return example_of(evaluator, symbol->symbol);
  const Bindings *bindings = evaluator->bindings;
  for (int i = 0; bindings && i < bindings->symbol_count; i++)
    if (bindings->symbols[i] == symbol) return bindings->symbol_values[i];
  raise_error(TG_ERROR_ARGUMENT, "the symbol '%s' has no value", symbol->symbol->name);
}

static int64_t value_of_index(const Evaluator *evaluator, int slot) {
  if (evaluator->bindings && evaluator->bindings->indices) return evaluator->bindings->indices[slot];
  if (evaluator->estimates) return 0;
  raise_error(TG_ERROR_ARGUMENT, "the index i%d has no value", slot);
}

static int64_t compute(Evaluator *evaluator, Expr e) {
  switch (e->kind) {
    case EXPR_CONSTANT: return e->value;
    case EXPR_SUM: return compute_sum(evaluator, e);
    case EXPR_PRODUCT: return compute_product(evaluator, e);
    case EXPR_NONNEGATIVE: return operand(evaluator, e, 0) >= 0;
    case EXPR_ZERO: return operand(evaluator, e, 0) == 0;
    case EXPR_NONZERO: return operand(evaluator, e, 0) != 0;
    case EXPR_AND: return !has_operand_that_is(evaluator, e, false);
    case EXPR_OR: return has_operand_that_is(evaluator, e, true);
    case EXPR_SELECT: return operand(evaluator, e, operand(evaluator, e, 0) ? 1 : 2);
    case EXPR_DIV: return compute_quotient(evaluator, operand(evaluator, e, 0), operand(evaluator, e, 1));
    case EXPR_MOD: return floor_mod(operand(evaluator, e, 0), operand(evaluator, e, 1));
    case EXPR_MIN: return min_i64(operand(evaluator, e, 0), operand(evaluator, e, 1));
    case EXPR_MAX: return max_i64(operand(evaluator, e, 0), operand(evaluator, e, 1));
    case EXPR_INDEX: return value_of_index(evaluator, e->slot);
    case EXPR_SYMBOL: break;
  }
  return value_of_symbol(evaluator, e);
}

// ---- With bindings ----

static Visited visit_for_value(Walk *walk, Expr e) {
  Evaluator *evaluator = walk->state;
  evaluator->walk = walk;
  return (Visited){.value = compute(evaluator, e)};
}

static int64_t walked_value(Evaluator *evaluator, Expr e) { return walk_into(evaluator->walk, e).value; }

int64_t expr_evaluate(Expr e, const Bindings *bindings) {
  Evaluator evaluator = {.value_of = walked_value, .bindings = bindings};
  int64_t value = walk_from(e, visit_for_value, &evaluator).value;
  if (evaluator.overflowed) raise_error(TG_ERROR_LIMIT, "the value of an expression does not fit in 64 bits");
  return value;
}

bool expr_example(Expr e, int64_t *value) {
  if (!e->pool->examples || e->indices) return false;
  Evaluator evaluator = {.value_of = walked_value, .examples = &e->pool->examples->values};
  *value = walk_from(e, visit_for_value, &evaluator).value;
  return !evaluator.overflowed;
}

void expr_rely_on_examples(Expr condition) {
  Examples *examples = condition->pool->examples;
  const char *text = expr_text(condition->pool->arena, condition);
  if (expr_is_constant(condition) || name_map_get(&examples->is_guard, text)) return;
  text = arena_format(examples->arena, "%s", text);
  PUSH(examples->arena, &examples->guards, text);
  name_map_put(examples->arena, &examples->is_guard, text, text);
}

int64_t expr_estimate(Expr e, int64_t symbol_value, const int64_t *indices) {
  Evaluator evaluator = {.value_of = walked_value,
                         .bindings = &(Bindings){.indices = indices},
                         .symbol_value = symbol_value,
                         .estimates = true};
  return walk_from(e, visit_for_value, &evaluator).value;
}

// ---- At the sample points ----
// Sizes are 1, small, and twice large; indices are first, last, either, and anywhere.

static int64_t sample_size(Expr symbol, int sample) {
  uint64_t noise = hash_mix(hash_string(symbol->symbol->name), (uint64_t)sample) >> 8;
  int64_t size = sample == 0 ? 1 : sample == 1 ? 2 + (int64_t)(noise % 8) : 600 + (int64_t)(noise % 1000);
  return clamp_i64(size, symbol->bounds.low, symbol->bounds.high);
}

static int64_t sample_index(int slot, int64_t extent, int sample) {
  if (sample == 3) return (int64_t)((hash_mix(1, (uint64_t)slot) >> 8) % (uint64_t)extent);
  return sample == 1 || (sample == 2 && slot % 2) ? extent - 1 : 0;
}

static int64_t sampled_value(Evaluator *evaluator, Expr e) {
  if (!(e->sampled & bit(evaluator->sample))) evaluator->overflowed = true;
  return e->samples[evaluator->sample];
}

static bool take_sample(struct ExprNode *node, int sample) {
  Evaluator evaluator = {.value_of = sampled_value, .sample = sample};
  if (node->kind == EXPR_SYMBOL && !node->symbol->extent) {
    node->samples[sample] = sample_size(node, sample);
  } else if (node->kind == EXPR_SYMBOL || node->kind == EXPR_INDEX) {
    int64_t extent = sampled_value(&evaluator, node->symbol ? node->symbol->extent : node->operands[0]);
    if (extent <= 0) return false;
    node->samples[sample] = sample_index(node->slot, extent, sample);
  } else {
    if (node->divisor_positive && operand(&evaluator, node, 1) <= 0) return false;
    node->samples[sample] = compute(&evaluator, node);
  }
  return !evaluator.overflowed;
}

void take_samples(struct ExprNode *node) {
  for (int sample = 0; sample < EXPR_SAMPLES; sample++)
    if (take_sample(node, sample)) node->sampled |= 1U << sample;
}

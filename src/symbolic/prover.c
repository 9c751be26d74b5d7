// The prover. It writes a goal as coefficient * atom + rest, finds the sign of the coefficient, and puts
// a bound in the atom's place, until intervals settle what is left. Samples cut off the false goals.
#include "symbolic/prover.h"

#include "base/integer.h"
#include "symbolic/factor.h"

enum { PROOF_EFFORT = 192, GATHERING_EFFORT = 128, LARGEST_BOUNDED_QUOTIENT = 256 };

typedef struct {
  Expr facts[MAX_FACTS];  // each is at least 0
  int fact_count;
  uint64_t facts_in_use;  // on the way to the current goal; using one twice would go in circles
  unsigned points;        // the samples at which all facts hold
  int effort;
} Proof;

// ---- Facts ----

typedef struct {
  Expr *positives;
  int count, effort;
} Gathering;

static void gather(Gathering *gathering, Expr e) {
  if (gathering->effort-- <= 0) return;
  Expr positive = e->divisor_positive ? e->operands[1] : fixed_extent(e);
  bool is_news = positive && !expr_is_constant(positive) && gathering->count < MAX_FACTS;
  for (int i = 0; i < gathering->count && is_news; i++) is_news = gathering->positives[i] != positive;
  if (is_news) gathering->positives[gathering->count++] = positive;
  // A branch or a clause may have no meaning where another one decides.
  if (e->kind == EXPR_SELECT || is_condition(e)) return;
  for (int i = 0; i < e->operand_count; i++) gather(gathering, e->operands[i]);
}

int implied_positives(Expr e, Expr positives[MAX_FACTS]) {
  Gathering gathering = {.effort = GATHERING_EFFORT};
  gathering.positives = positives;
  gather(&gathering, e);
  return gathering.count;
}

// The samples at which `e` has a meaning and is at least `least`.
static unsigned points_reaching(Expr e, int64_t least) {
  unsigned points = 0;
  for (int i = 0; i < EXPR_SAMPLES; i++) points |= (unsigned)(e->samples[i] >= least) << i;
  return points & e->sampled;
}

static bool is_refuted(Expr goal, unsigned points) {
  return goal->bounds.high < 0 || (points & goal->sampled & ~points_reaching(goal, 0));
}

static void add_fact(Proof *proof, Expr fact) {
  for (int i = 0; i < proof->fact_count; i++)
    if (proof->facts[i] == fact) return;
  if (fact && proof->fact_count < MAX_FACTS) proof->facts[proof->fact_count++] = poly_primitive(fact);
}

static void add_positive(Proof *proof, Expr e) {
  if (e->bounds.low >= 1 || proof->effort-- <= 0) return;
  add_fact(proof, poly_affine(e, 1, -1));
  if (term_count(e) != 1 || constant_term(e) != 0 || coefficient_at(e, 0) < 0) return;
  e = term_at(e, 0);
  for (int i = 0; i < e->operand_count; i++) {
    Expr operand = e->operands[i];
    // a*b >= 1 with a >= 0,  min(a, b) >= 1,  max(a, b) >= 1 with b <= 0  ->  a >= 1
    if ((e->kind == EXPR_PRODUCT && operand->bounds.low >= 0) || e->kind == EXPR_MIN ||
        (e->kind == EXPR_MAX && e->operands[1 - i]->bounds.high <= 0))
      add_positive(proof, operand);
  }
}

// ---- Replacing an atom ----

static bool search(Proof *proof, Expr goal);

// The goal is coefficient * atom + rest.
typedef struct {
  Proof *proof;
  Expr atom, coefficient, rest;
  bool falls;  // as the atom grows, so that an upper bound must take its place, and not a lower one
} Step;

static bool holds_at(const Step *step, Expr value) {
  return search(step->proof, poly_add(poly_mul(step->coefficient, value), step->rest));
}

// At value / scale, for scale >= 1. The goal is an integer, so exceeding -1 is enough.
static bool holds_at_ratio(const Step *step, Expr value, Expr scale) {
  Expr scaled_rest = poly_affine(poly_mul(poly_affine(step->rest, 1, 1), scale), 1, -1);
  return search(step->proof, poly_add(poly_mul(step->coefficient, value), scaled_rest));
}

static bool holds_by_interval(const Step *step) {
  int64_t end = step->falls ? step->atom->bounds.high : step->atom->bounds.low;
  return end != INT64_MIN && end != INT64_MAX && holds_at(step, expr_constant(step->atom->pool, end));
}

// a - d < d * (a / d) <= a, and a / d moves with a.
static bool holds_by_quotient(const Step *step) {
  Expr atom = step->atom, a = atom->operands[0], d = atom->operands[1];
  if (atom->divisor_positive) {
    if (a->indices && atom->size <= LARGEST_BOUNDED_QUOTIENT &&
        holds_at(step, (step->falls ? expr_upper_bound : expr_lower_bound)(atom, atom->indices)))
      return true;
    if (holds_at_ratio(step, step->falls ? a : poly_affine(poly_sub(a, d), 1, 1), d)) return true;
  }
  return step->falls && search(step->proof, a) && holds_at(step, a);
}

// a % d < d, and a % d <= a for a >= 0.
static bool holds_by_remainder(const Step *step) {
  Expr a = step->atom->operands[0], d = step->atom->operands[1];
  if (!step->falls) return false;
  if (step->atom->divisor_positive ? holds_at(step, poly_affine(d, 1, -1))
                                   : search(step->proof, d) && holds_at(step, d))
    return true;
  return search(step->proof, a) && holds_at(step, a);
}

static bool holds_by_operands(const Step *step) {
  Expr atom = step->atom, extent = fixed_extent(atom);
  if (extent) return step->falls && holds_at(step, poly_affine(extent, 1, -1));
  if (atom->kind == EXPR_DIV) return holds_by_quotient(step);
  if (atom->kind == EXPR_MOD) return holds_by_remainder(step);
  // min(a, b) <= a, and max(a, b) >= a.
  return atom->kind == (step->falls ? EXPR_MIN : EXPR_MAX) &&
         (holds_at(step, atom->operands[0]) || holds_at(step, atom->operands[1]));
}

// A fact k * atom + t >= 0 bounds the atom by -t / k.
static bool holds_by_facts(const Step *step) {
  Proof *proof = step->proof;
  for (int i = 0; i < proof->fact_count; i++) {
    int64_t k = poly_coefficient(proof->facts[i], step->atom);
    if (k == 0 || (k < 0) != step->falls || (proof->facts_in_use & bit(i))) continue;
    Expr t = poly_sub(proof->facts[i], poly_affine(step->atom, k, 0));
    proof->facts_in_use ^= bit(i);
    bool holds = holds_at_ratio(step, poly_affine(t, k < 0 ? 1 : -1, 0),
                                expr_constant(step->atom->pool, k < 0 ? -k : k));
    proof->facts_in_use ^= bit(i);
    if (holds) return true;
  }
  return false;
}

// A minimum, a maximum or a selection is one of its last two operands.
static bool holds_in_both_cases(const Step *step) {
  Expr atom = step->atom;
  return (atom->kind == EXPR_MIN || atom->kind == EXPR_MAX || atom->kind == EXPR_SELECT) &&
         holds_at(step, atom->operands[atom->operand_count - 2]) &&
         holds_at(step, atom->operands[atom->operand_count - 1]);
}

static bool holds_without(Proof *proof, Expr goal, Expr atom) {
  Linear linear = poly_split(goal, atom);
  Step step = {proof, atom, linear.coefficient, linear.rest, .falls = !search(proof, linear.coefficient)};
  if (step.falls && !search(proof, poly_affine(linear.coefficient, -1, 0))) return holds_in_both_cases(&step);
  return holds_by_operands(&step) || holds_in_both_cases(&step) || holds_by_facts(&step) ||
         holds_by_interval(&step);
}

static bool search(Proof *proof, Expr goal) {
  if (!goal) return false;
  if (goal->bounds.low >= 0) return true;
  if (is_refuted(goal, proof->points) || proof->effort-- <= 0) return false;
  goal = poly_primitive(goal);
  for (int i = 0; i < proof->fact_count; i++)
    if (poly_same_terms(goal, proof->facts[i], 1) && constant_term(goal) >= constant_term(proof->facts[i]))
      return true;
  for (Expr atom = poly_next_atom(goal, NULL); atom && proof->effort > 0; atom = poly_next_atom(goal, atom)) {
    proof->effort--;
    if (holds_without(proof, goal, atom)) return true;
  }
  return false;
}

bool prove_given(Expr goal, const Expr *positives, int count) {
  if (!goal) return false;
  if (goal->bounds.low >= 0) return true;
  Proof proof = {.points = goal->sampled, .effort = GATHERING_EFFORT};
  for (int i = 0; i < count; i++) proof.points &= points_reaching(positives[i], 1);
  if (is_refuted(goal, proof.points)) return false;
  Expr implied[MAX_FACTS];
  int implied_count = implied_positives(goal, implied);
  for (int i = 0; i < count; i++) add_positive(&proof, positives[i]);
  for (int i = 0; i < implied_count; i++) add_positive(&proof, implied[i]);
  proof.effort = PROOF_EFFORT;
  return search(&proof, goal);
}

bool expr_proves_nonnegative(Expr e) {
  if (!e) return false;
  if (e->bounds.low >= 0) return true;
  if (is_refuted(e, e->sampled)) return false;
  Question question = {ASK_PROOF, e, 0};
  const Answer *answer = pool_recall(question);
  return answer ? answer->first : pool_remember(question, prove_given(e, NULL, 0) ? e : NULL, NULL);
}

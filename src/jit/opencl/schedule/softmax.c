#include "jit/opencl/schedule/softmax.h"

#include "jit/opencl/schedule/schedule.h"

// Wider results take several work-groups, each of which computes the scores again.
enum { WIDEST_RESULT = 256 };

typedef enum {
  FREE,       // owes nothing to the scores
  LOGIT,      // any function of one score
  PEAK,       // the largest logit of a row
  GAP,        // a logit less that
  WEIGHT,     // its exponential
  TOTAL,      // of a row's weights
  INVERSE,    // of that
  SHARE,      // a weight over the total
  IS_NUMBER,  // whether a share is not NaN
  IS_NAN,
  CLEARED,  // a share, or 0 for a NaN
  RESULT,   // any function of one element of the second product
  OTHER,
} Role;

typedef struct {
  Terms *terms;
  Attention *attention;
  Expr rows, keys;
  Map roles;  // by buffer and by term
  const Nest *nest;
  bool is_proved;
} Proof;

static Role role_of(const Proof *p, const void *subject) {
  return (Role)(uintptr_t)map_get(&p->roles, subject);
}

static void set_role(Proof *p, const void *subject, Role role) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (role) map_put(p->terms->arena, &p->roles, subject, (void *)(uintptr_t)role);
}

static bool is_of_row(Role role) { return role == PEAK || role == TOTAL || role == INVERSE; }
static bool is_number(Term term, double value) {
  return term->kind == TERM_CONSTANT && term->value.f == value;
}
static Expr position_in(const Proof *p, int end) { return nest_position(p->terms->pool, p->nest, 0, end); }

static Expr row_in(const Proof *p) {
  for (int end = 0; end <= p->nest->rank; end++)
    if (nest_count(p->terms->pool, p->nest, 0, end) == p->rows) return position_in(p, end);
  return NULL;
}

// ---- Terms ----

static Role role_in_softmax(const Proof *p, Term term) {
  const Term *x = term->operands;
  Role a = role_of(p, x[0]), b = term->operand_count > 1 ? role_of(p, x[1]) : FREE;
  switch (term->op) {
    case OP_SUB: return x[0]->buffer && x[0]->buffer == p->attention->logits && b == PEAK ? GAP : OTHER;
    case OP_EXP: return a == GAP ? WEIGHT : OTHER;
    case OP_DIV: return b != TOTAL ? OTHER : a == WEIGHT ? SHARE : is_number(x[0], 1) ? INVERSE : OTHER;
    case OP_MUL: return (a == WEIGHT && b == INVERSE) || (a == INVERSE && b == WEIGHT) ? SHARE : OTHER;
    case OP_EQUAL: return a == SHARE && b == SHARE ? IS_NUMBER : OTHER;
    case OP_NOT: return a == IS_NUMBER ? IS_NAN : OTHER;
    case OP_WHERE:
      if (a != IS_NAN && a != IS_NUMBER) return OTHER;
      return is_number(x[a == IS_NAN ? 1 : 2], 0) && role_of(p, x[a == IS_NAN ? 2 : 1]) == SHARE ? CLEARED
                                                                                                 : OTHER;
    default: return OTHER;
  }
}

static Role role_of_reduction(Proof *p, Term term) {
  Term body = term->operands[0];
  if (term->op == OP_ADD && role_of(p, body) == WEIGHT) return TOTAL;
  if (term->op != OP_MAX || role_of(p, body) != LOGIT || body->kind != TERM_LOAD || body->dtype != TG_F32 ||
      p->attention->logits)
    return OTHER;
  p->attention->logits = body->buffer;
  return PEAK;
}

static Role role_of_term(Proof *p, Term term) {
  if (term->kind == TERM_LOAD) {
    Role role = role_of(p, term->buffer);
    Expr place = is_of_row(role) ? row_in(p) : position_in(p, nest_axis_count(p->nest));
    return role == FREE || term->expr == place ? role : OTHER;
  }
  if (term->kind == TERM_REDUCE) return role_of_reduction(p, term);
  uint64_t roles = 0;
  for (int i = 0; i < term->operand_count; i++) roles |= bit(role_of(p, term->operands[i])) & ~bit(FREE);
  if (!roles) return FREE;
  if (term->kind != TERM_APPLY) return OTHER;
  return roles == bit(LOGIT) ? LOGIT : roles == bit(RESULT) ? RESULT : role_in_softmax(p, term);
}

// ---- Nests ----

static bool is_dense(const Proof *p, const Store *store) {
  return store->offset == position_in(p, p->nest->rank) && store->buffer->writers.count == 1;
}

// Terms are shared among nests, in which the same load may be in place or not.
static void follow_terms(Proof *p, const Nest *nest) {
  p->nest = nest;
  FOR_EACH (part, &nest->parts) {
    Role role = role_of_term(p, *part);
    p->is_proved &= role != OTHER;
    set_role(p, *part, role);
  }
}

static void follow_map(Proof *p, Nest *nest) {
  Attention *a = p->attention;
  ExprPool *pool = p->terms->pool;
  follow_terms(p, nest);
  Role role = role_of(p, nest->stores.items[0].value);
  Expr each = role == RESULT ? a->result->extents[a->result->rank - 1] : p->keys;
  bool reduces = nest->depth_rank > 0;
  p->is_proved &= role != FREE && row_in(p) && !nest->condition && (!reduces || is_of_row(role)) &&
                  nest_count(pool, nest, 0, nest_axis_count(nest)) ==
                      (is_of_row(role) && !reduces ? p->rows : expr_mul(p->rows, each)) &&
                  (role == RESULT || nest->stores.count == 1);
  FOR_EACH (store, &nest->stores) set_role(p, store->buffer, is_dense(p, store) ? role : OTHER);
  if (role == LOGIT) PUSH(p->terms->arena, &a->before, nest);
  if (role == RESULT) PUSH(p->terms->arena, &a->after, nest);
}

static void follow_product(Proof *p, Nest *nest) {
  Attention *a = p->attention;
  follow_terms(p, nest);
  p->is_proved &= nest->left->dtype == TG_F32 && !product_has_inner_batch(nest) && !a->scores;
  a->scores = nest;
  p->rows = nest_count(p->terms->pool, nest, 0, nest->rank - 1);
  p->keys = nest->extents[nest->rank - 1];
  set_role(p, nest->stores.items[0].buffer, is_dense(p, &nest->stores.items[0]) ? LOGIT : OTHER);
}

static void follow_result(Proof *p, Nest *nest) {
  p->nest = nest;
  Role role = nest->left->buffer ? role_of(p, nest->left->buffer) : OTHER;
  Expr row = position_in(p, nest->rank - 1), width = nest->extents[nest->rank - 1];
  p->is_proved &= !p->attention->result && (role == SHARE || role == CLEARED) && nest->depth_rank == 1 &&
                  nest->extents[nest->rank] == p->keys && row == row_in(p) &&
                  !product_has_inner_batch(nest) &&
                  nest->left->expr == expr_add(expr_mul(row, p->keys), nest_index(nest, nest->rank)) &&
                  (!expr_is_constant(width) || width->value <= WIDEST_RESULT);
  p->attention->result = nest;
  p->attention->clears_nan = role == CLEARED;
  set_role(p, nest->stores.items[0].buffer, is_dense(p, &nest->stores.items[0]) ? RESULT : OTHER);
}

// Of what the nest stores, unless it follows the second product.
static bool stays_inside(const Proof *p, const NestList *nests, const Nest *writer) {
  const Buffer *buffer = writer->stores.items[0].buffer;
  if (writer == p->attention->result ||
      (writer->kind == NEST_MAP && role_of(p, writer->stores.items[0].value) == RESULT))
    return true;
  int loads = 0;
  FOR_EACH (nest, nests) {
    FOR_EACH (part, &(*nest)->parts) loads += (*part)->buffer == buffer;
  }
  return !buffer->escapes && loads == buffer->loads;
}

bool find_attention(Terms *terms, const NestList *nests, Attention *attention) {
  *attention = (Attention){0};
  Proof p = {terms, attention,
             .is_proved = nests->count && nests->items[0]->in_chain && nests->items[0]->kind == NEST_PRODUCT};
  for (int i = 0; p.is_proved && i < nests->count; i++) {
    Nest *nest = nests->items[i];
    p.is_proved = nest->kind == NEST_PRODUCT || nest->kind == NEST_MAP;
    if (p.is_proved) (nest->kind == NEST_MAP ? follow_map : i ? follow_result : follow_product)(&p, nest);
  }
  FOR_EACH (nest, nests) p.is_proved = p.is_proved && stays_inside(&p, nests, *nest);
  return p.is_proved && attention->result;
}

bool is_plain_attention(Terms *terms, const NestList *nests) {
  return find_attention(terms, nests, &(Attention){0});
}

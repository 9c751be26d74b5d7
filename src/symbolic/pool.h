// The pool behind expressions: it holds one node per form, and the answers to costly questions.
#pragma once

#include "symbolic/expr.h"

// The sizes of the one call that a graph is traced for. They outlive a pool, so they hold no expression.
typedef struct {
  Arena *arena;
  NameMap values;             // from a symbol's name to an int64_t
  LIST(const char *) guards;  // the conditions that have been taken for granted, since the values meet them
  NameMap is_guard;
} Examples;

struct ExprPool {
  Arena *arena;
  Table nodes, answers;
  NameMap symbols;
  NameMap measured;  // symbols with a source, which text can name
  int node_count, unknown_count, measured_count;
  Expr zero, one;
  Examples *examples;  // or NULL
};

// The node with this pool, kind, slot, value, flag, operands and coefficients. Nothing is simplified.
Expr pool_intern(const struct ExprNode *form);
Expr pool_node(ExprKind kind, const Expr *operands, int count);

typedef enum {
  ASK_PROOF,
  ASK_DIVISION,
  ASK_POSITIVE_DIVISION,
  ASK_MIN,
  ASK_MAX,
  ASK_NONNEGATIVE,
  ASK_ZERO,
  ASK_NOT,
  ASK_LOWER_BOUND,
  ASK_UPPER_BOUND,
  ASK_LOWER_BOUND_OVER_COUNTERS,
  ASK_UPPER_BOUND_OVER_COUNTERS,
} Topic;

typedef struct {
  Topic topic;
  Expr subject;
  uint64_t detail;  // the id of a second operand, or a set of slots
} Question;

typedef struct {
  Question question;
  Expr first, second;
} Answer;

// NULL when the question is new.
const Answer *pool_recall(Question question);
// Returns `first`. Either may be NULL.
Expr pool_remember(Question question, Expr first, Expr second);

// The exclusive limit of an index or a loop counter; NULL for anything else, and for a limit that
// moves with other indices, since substituting those leaves it behind.
static inline Expr fixed_extent(Expr e) {
  Expr extent = e->kind == EXPR_INDEX ? e->operands[0] : e->kind == EXPR_SYMBOL ? e->symbol->extent : NULL;
  return extent && !extent->indices ? extent : NULL;
}

static inline bool is_condition(Expr e) { return e->kind >= EXPR_NONNEGATIVE && e->kind <= EXPR_OR; }
static inline bool is_division(Expr e) { return e->kind == EXPR_DIV || e->kind == EXPR_MOD; }

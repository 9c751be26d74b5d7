// Terms: how one element is computed, as a function of the indices of a loop nest. They are
// hash-consed, so that equal work is one term.
#pragma once

#include "ops/graph.h"

typedef struct Nest Nest;
typedef LIST(Nest *) NestList;

// Index slots: a nest's axes, then indices that come from data, then two for vectorising.
enum {
  MAX_AXES = 40,
  FIRST_LOOKUP_SLOT = MAX_AXES,
  VECTOR_SLOT = INDEX_SLOTS - 2,
  LANE_SLOT = INDEX_SLOTS - 1
};

typedef enum {
  BUFFER_INPUT,
  BUFFER_OUTPUT,
  BUFFER_CONSTANT,
  BUFFER_VARIABLE,
  BUFFER_CARRIED,
  BUFFER_TEMPORARY
} BufferKind;

typedef struct {
  BufferKind kind;
  tg_dtype dtype;
  Expr count;
  int port;            // of an input or output
  const Node *source;  // of a constant, a variable or what a WHILE carries
  NestList writers;
  int loads;            // the terms that read it, in all nests, once grouping has begun
  bool escapes;         // it is needed outside the one group that writes it, so thread scratch will not do
  bool is_overwritten;  // by scatters, so that a view of it would not keep its values
  bool outlasts_iteration;  // what one iteration of a loop writes must survive the next
} Buffer;

typedef enum {
  TERM_CONSTANT,  // value
  TERM_FORMULA,   // expr
  TERM_LOAD,      // buffer[expr]
  TERM_APPLY,     // an elementwise op of the operands
  TERM_CHOOSE,    // expr ? operands[0] : operands[1], of which only the chosen one touches memory
  TERM_LOOKUP,    // operands[1], with operands[0], wrapped and checked against expr, as the index in `slot`
  TERM_REDUCE,    // operands[0], combined by op over the nest's depth axes
} TermKind;

typedef const struct TermNode *Term;
typedef LIST(Term) TermList;

struct TermNode {
  TermKind kind;
  tg_dtype dtype;
  Op op;
  int slot;
  bool is_padding;  // a choice that goes the first way except at borders
  Scalar value;
  Expr expr;
  Buffer *buffer;
  const Layer *layer;  // of a lookup, to blame for a bad index
  int operand_count;
  Term operands[3];
  uint64_t indices;  // the slots that it uses
};

typedef struct {
  Arena *arena;
  ExprPool *pool;
  Table terms;
} Terms;

Term term_constant(Terms *terms, tg_dtype dtype, Scalar value);
Term term_formula(Terms *terms, tg_dtype dtype, Expr formula);
Term term_load(Terms *terms, Buffer *buffer, Expr offset);
Term term_apply(Terms *terms, Op op, tg_dtype dtype, const Term *operands, int count);
Term term_choose(Terms *terms, Expr condition, Term then, Term otherwise, bool is_padding);
Term term_lookup(Terms *terms, const Layer *layer, Term index, int slot, Expr extent, Term body);
Term term_reduce(Terms *terms, Op combine, Term body);

// Like expr_substitute_indices. Terms that share `memo` stay shared.
Term term_substitute(Terms *terms, Map *memo, Term term, const Expr *values, int count);
// Appends the parts of `term` that are not in `seen`, operands first.
void term_collect(Arena *arena, Map *seen, Term term, TermList *parts);
// About how many simple instructions these parts take.
int64_t terms_cost(const TermList *parts);

// A trace takes a lazy graph apart: its structure becomes a key, and its sizes, values and variables lists.
// A program made from one trace (replay.h) then serves others with that key.
#pragma once

#include "engine/lazy/realization.h"

typedef enum {
  TRACED_OPERATION,  // applied again by name
  TRACED_DRAW,       // the same, with its seed and its number as values
  TRACED_CONSTANTS,
  TRACED_VARIABLE,
  TRACED_SCALAR,
  TRACED_FULL,
} TracedKind;

typedef struct {
  const Layer *layer;
  TracedKind kind;
  bool is_exponent;  // a scalar that stays in the code, since small powers become products
  int first_size, first_value, variable;
  const char *subscripts;  // of an index, with symbols in place of its numbers
} TracedLayer;

typedef struct {
  const Realization *realization;
  LIST(TracedLayer) layers;
  Map positions;  // from a Layer to its TracedLayer
  LIST(uint64_t) key;
  LIST(int64_t) sizes;  // of constants, and in attributes
  LIST(tg_array) values;
  LIST(Variable *) variables;
} Trace;

// The symbol that stands for an entry of `sizes` is named this, and then its position.
#define SIZE_PREFIX "size#"

// Raises for a graph that cannot be replayed, or whose conditions fail.
void trace_record(Trace *trace, const Realization *realization);
bool holds_subscripts(const Layer *layer, const Attribute *option);
int trace_position(const Trace *trace, const Layer *layer);
// With the user's symbols, and the magnitudes of `sizes` for those that stand for them. Raises.
int64_t trace_evaluate(const Trace *trace, Expr e);
// The same for a condition. One on a measured size is left to the call.
bool trace_allows(const Trace *trace, Expr condition);
// The position in `sizes`; -1 for any other expression.
int size_symbol_position(Expr e);

// How the symbols of declared shapes follow from the sizes that a caller gives.
#pragma once

#include "shape/shape.h"

// That axis of that shape has the size coefficient * symbol + rest, where `rest` uses only earlier symbols.
typedef struct {
  Expr symbol, rest;
  int64_t coefficient;
  int shape, axis;
} SolvedSymbol;

typedef LIST(SolvedSymbol) SolvedSymbols;

// Symbols that no size fixes in this way are left out.
SolvedSymbols shapes_solve(Arena *arena, const Shape *shapes, int count);

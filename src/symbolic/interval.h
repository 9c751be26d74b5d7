// Constant bounds of a node, from those of its operands.
#pragma once

#include "symbolic/expr.h"

Interval interval_of(Expr e);
// Of a variable with 0 <= it < extent.
Interval interval_below(Expr extent);

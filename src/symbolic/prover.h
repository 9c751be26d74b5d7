// Proofs that an expression is at least 0. False means "not proved", as it does for a NULL goal.
#pragma once

#include "symbolic/expr.h"

enum { MAX_FACTS = 32 };

// Where each of `positives` is at least 1.
bool prove_given(Expr goal, const Expr *positives, int count);
// Lists, with bounded effort, what is at least 1 wherever `e` has a meaning: the extents of its indices
// and counters, and its positive divisors.
int implied_positives(Expr e, Expr positives[MAX_FACTS]);

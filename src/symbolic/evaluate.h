// What the pool needs of the evaluator.
#pragma once

#include "symbolic/expr.h"

// Fills `samples` and `sampled` from those of the operands.
void take_samples(struct ExprNode *node);

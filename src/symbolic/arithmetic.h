// The last step in building a sum.
#pragma once

#include "symbolic/expr.h"

// Puts quotients and remainders together again. Raises TG_ERROR_LIMIT when `sum` is NULL.
Expr recombine(Expr sum);

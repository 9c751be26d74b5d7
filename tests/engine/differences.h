// Checks first and second derivatives against finite differences, in f64, at several sizes of one program.
#pragma once

#include "support/model.h"

// An input, whose shape may begin with a mark for its values: '+' from 0.5 to 1.5, '>' from 1.5 to 2.5, '#'
// for the integers 0 and 1, '?' for bools. Without one they lie between -0.9 and 0.9. "-" gives NULL.
tg_tensor *marked_input(const char *shape);
void fill_marked(const tg_array *array, char mark);
// Of `y`, with respect to every float input so far. Commas separate the sets of symbols: "n=2 m=3, n=4 m=1".
// Returns how many compilations that took.
int64_t check_derivatives(const char *what, tg_tensor *y, const char *symbol_sets);

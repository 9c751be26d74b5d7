// Makes loops and branches of bodies.
#pragma once

#include "control/body.h"

// The placeholders are states and rows, in any order, and at least one is a row. The first results are the
// states' next values. Gives the states' last values, and then the other results stacked.
NodeList nd_scan_body(const Body *body, bool reverse);
// Both have the same states. Gives their last values.
NodeList nd_while(const Body *condition, const Body *body);
// Both have the same placeholder, and results of the same dtypes.
NodeList nd_branch(const Body *then, const Body *otherwise);

// How many rows each of the body's placeholders for rows has. Requires those numbers to be equal.
Expr common_row_count(const Body *body);
// The tensor of whose rows it is one, with that many.
Node *rows_of(const Node *placeholder, Expr count);

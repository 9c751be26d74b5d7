// Maps: a body that was written for one row runs on all rows at once.
#pragma once

#include "control/body.h"

// The placeholders are rows. Gives the results of all rows, stacked. A body that reads sizes from its row, or
// has a callback or filters of its own, goes through the rows in a loop.
NodeList nd_map(const Body *body);
// Applies a rule whose `batch_rank` is not 0, a row at a time as it seems to the rule.
void apply_batched_rule(const RuleUse *use, Node **gradients);

// Merges maps that run one after another over the same elements, as the steps of an optimiser do, so that
// their arithmetic and their traffic to memory overlap.
#pragma once

#include "jit/fusion/nest.h"

// One nest that stores what both do, or NULL.
Nest *nests_merged(Terms *terms, const Nest *first, const Nest *second);

// Rewrites a graph into the forms that OpenCL's schedules are good at.
#pragma once

#include "jit/rewrite/weights.h"

// Convolutions become products over channels-last windows. Float weights are turned so that their columns lie
// side by side, at their own width. Quantised ones stay as they are, and are widened as a product fetches
// them.
Computation prepare_for_opencl(Weights *weights, const Computation *source);

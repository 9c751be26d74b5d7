// Saving a run's outputs under names that came from the model.
#pragma once

#include "workload.h"

// Writes each output to an .npy file of its own, directly inside `folder`, which is made if need be.
// Returns the paths; the caller frees each of them, and the list.
char **save_outputs(const Workload *workload, const char *folder);

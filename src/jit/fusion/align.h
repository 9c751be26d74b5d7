// Decides whether nests can share a kernel: each must read of the others only what the same thread
// has just computed.
#pragma once

#include "jit/fusion/fusion.h"

enum { MAX_GROUP_NESTS = 32, MAX_GROUP_BUFFERS = 128 };

// The nests are in order. On success `group` has its kind, rows and columns, and each nest its row rank;
// on failure only the last nest has changed, and says why.
bool align_nests(Terms *terms, const FusionLimits *limits, const NestList *nests, Group *group);

// Object code through the disk cache.
#pragma once

#include "jit/llvm/backend.h"

// Like backend_compile, for those codes that the cache does not hold. Returns how many it held.
int cache_compile(Arena *arena, const Target *target, Code *codes, int count, int threads);

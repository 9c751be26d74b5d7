// The back end for CPUs:
//
//   target.c    what a processor has
//   format.c    the formats of products, and the layout of their panels
//   prepare/    convolutions as products, Winograd's method, and packed weights
//   schedule/   from groups to the loop IR
//   llvm/       from there to machine code
#pragma once

#include "jit/backend.h"
#include "jit/cpu/llvm/llvm.h"

const Backend *cpu_backend(Arena *arena, Target target);
// Of such a back end.
const Target *cpu_target(const Backend *backend);

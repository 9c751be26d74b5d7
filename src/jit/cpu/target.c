#include "jit/cpu/target.h"

enum { KB = 1024 };

// The cache sizes are the smallest in common use with each instruction set. They are not read from the
// machine, because block sizes decide the order of sums, which should depend on the target alone.
static const Target targets[] = {
    [ISA_SSE] = {.vector_bytes = 16, .registers = 16, .l2_bytes = 256 * KB},
    [ISA_AVX2] = {.vector_bytes = 32, .registers = 16, .l2_bytes = 512 * KB, .extensions = EXTENSION_FMA},
    [ISA_AVX512] = {.vector_bytes = 64, .registers = 32, .l2_bytes = 1024 * KB, .extensions = EXTENSION_FMA},
    [ISA_NEON] = {.vector_bytes = 16, .registers = 32, .l2_bytes = 512 * KB, .extensions = EXTENSION_FMA},
};

Target target_for_isa(Isa isa) {
  Target target = targets[isa];
  target.isa = isa;
  target.l1_bytes = 32 * KB;
  // Unrolled for NEON, the loop has its loads paired up, and runs out of registers.
  target.unroll = isa == ISA_NEON ? 1 : 4;
  return target;
}

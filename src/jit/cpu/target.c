#include "jit/cpu/target.h"

enum { KB = 1024 };
enum { OF_NEON = EXTENSION_FMA | EXTENSION_HALVES, OF_AVX = OF_NEON | EXTENSION_PAIRS };
enum { OF_AVX512 = OF_AVX | EXTENSION_COMPRESS };

// The cache sizes are the smallest in common use with each instruction set. They are not read from the
// machine, because block sizes decide the order of sums, which should depend on the target alone.
static const Target targets[] = {
    [ISA_SSE] = {.vector_bytes = 16, .registers = 16, .l2_bytes = 256 * KB},
    [ISA_AVX2] = {.vector_bytes = 32, .registers = 16, .l2_bytes = 512 * KB, .extensions = OF_AVX},
    [ISA_AVX512] = {.vector_bytes = 64, .registers = 32, .l2_bytes = 1024 * KB, .extensions = OF_AVX512},
    [ISA_NEON] = {.vector_bytes = 16, .registers = 32, .l2_bytes = 512 * KB, .extensions = OF_NEON},
};

const char *quads_feature(Isa isa) {
  static const char *const features[] = {
      [ISA_AVX2] = "avxvnni", [ISA_AVX512] = "avx512vnni", [ISA_NEON] = "dotprod"};
  return features[isa];
}

Target target_for_isa(Isa isa, bool has_quads) {
  Target target = targets[isa];
  if (has_quads) target.extensions |= isa == ISA_NEON ? EXTENSION_SIGNED_QUADS : EXTENSION_MIXED_QUADS;
  target.extensions |= EXTENSION_DOUBLES;
  target.isa = isa;
  target.l1_bytes = 32 * KB;
  // Unrolled for NEON, the loop has its loads paired up, and runs out of registers.
  target.unroll = isa == ISA_NEON ? 1 : 4;
  return target;
}

// What the compiler knows of a processor. Schedules ask this, and never test for one by name.
#pragma once

#include "base/arena.h"
#include "base/dtype.h"

typedef enum { ISA_SSE, ISA_AVX2, ISA_AVX512, ISA_NEON } Isa;

typedef struct {
  const char *triple, *cpu, *features;  // as LLVM spells them
  bool runs_here;
  Isa isa;
  bool has_fma;
  int vector_bytes;
  int registers;
  int64_t l1_bytes, l2_bytes;
  // The register tile of a contraction.
  int tile_rows, tile_vectors;
  int tile_unroll;  // steps of depth in its inner loop
} Target;

// Fills in all that follows from the instruction set.
Target target_for_isa(Isa isa);

// `cpu` is an LLVM processor name, or NULL for this machine's. Raises when the name is not known.
Target target_detect(Arena *arena, const char *cpu);

static inline int target_lanes(const Target *target, tg_dtype dtype) {
  return target->vector_bytes / dtype_bytes(dtype);
}

// The columns of a register tile, which is also the width in which right operands are packed.
static inline int target_panel(const Target *target, tg_dtype dtype) {
  return target->tile_vectors * target_lanes(target, dtype);
}

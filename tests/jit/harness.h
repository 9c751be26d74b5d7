// Compiles graphs of primitives for any target description, and runs them between guard pages.
// Every function raises, and what it makes is freed with the arena.
#pragma once

#include "engine/program/program.h"
#include "jit/cpu/cpu.h"
#include "support/random_graph.h"

typedef enum {
  FLAVOUR_NATIVE,
  FLAVOUR_BASELINE,  // on x86, the processor "x86-64-v2": no FMA, no masks
  // Other instruction sets' vectors and tiles, which LLVM legalises for this machine.
  FLAVOUR_AVX512,
  FLAVOUR_NEON,
  FLAVOUR_COUNT,
  // The first OpenCL device, with each kind's tiles. It counts as one unit, so that small sizes meet all
  // tiles.
  FLAVOUR_OPENCL_CPU,
  FLAVOUR_OPENCL_GPU,
  FLAVOUR_OPENCL_WITHOUT_F64,
} Flavour;

Target target_of_flavour(Arena *arena, Flavour flavour);
Computation computation_of_nodes(Arena *arena, const NodeList *inputs, const NodeList *outputs);

// It has one thread. If its budget is raised, even the smallest step is cut into parts.
tg_program *compile_nodes(Arena *arena, const NodeList *inputs, const NodeList *outputs, Flavour flavour);

typedef enum { ENDS_AT_GUARD, STARTS_AT_GUARD, UNALIGNED, POSITION_COUNT } Position;

// Fills `outputs`, which lie at `position` as the program's copies of the inputs do.
void run_guarded(Arena *arena, tg_program *program, const Dense *inputs, Position position, Dense *outputs);

// NULL if the seed's graph, compiled, agrees with the evaluator at several sizes; else how it differs.
const char *check_random_graph(Arena *arena, uint64_t seed, Flavour flavour);

// A random graph's compiled result equals the reference evaluator's.
#include <stdlib.h>

#include "jit/harness.h"
#include "support/trapped_test.h"

// TGJIT_TEST_SEEDS asks for a longer run. Each flavour has graphs of its own.
static void check_seeds(Arena *arena, Flavour flavour, uint64_t usual) {
  const char *text = getenv("TGJIT_TEST_SEEDS");
  uint64_t count = text ? strtoull(text, NULL, 10) : usual;
  for (uint64_t i = 0; i < count; i++, arena_free(arena)) {
    uint64_t seed = i * FLAVOUR_COUNT + flavour;
    const char *difference = check_random_graph(arena, seed, flavour);
    if (difference) cr_assert_fail("seed %d: %s", (int)seed, difference);
  }
}

TrappedTest(random_graphs, on_this_machine) { check_seeds(arena, FLAVOUR_NATIVE, 100); }
TrappedTest(random_graphs, on_the_baseline) { check_seeds(arena, FLAVOUR_BASELINE, 40); }
TrappedTest(random_graphs, with_the_schedules_of_avx512) { check_seeds(arena, FLAVOUR_AVX512, 30); }
TrappedTest(random_graphs, with_the_schedules_of_neon) { check_seeds(arena, FLAVOUR_NEON, 40); }
TrappedTest(opencl, random_graphs_with_a_cpus_tiles) { check_seeds(arena, FLAVOUR_OPENCL_CPU, 4); }
TrappedTest(opencl, random_graphs_with_a_gpus_tiles) { check_seeds(arena, FLAVOUR_OPENCL_GPU, 6); }

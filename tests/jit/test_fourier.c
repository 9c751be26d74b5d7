// The Fourier kernel against the reference evaluator, at every vector width.
#include <math.h>

#include "jit/harness.h"
#include "ops/build.h"
#include "ops/reference.h"
#include "support/trapped_test.h"

static void check_length(Arena *arena, tg_program *program, Node *x, Node *y, int64_t length) {
  enum { ROWS = 3 };
  int64_t count = ROWS * length * 2;
  float *values = NEW_ARRAY(arena, float, count);
  for (int64_t i = 0; i < count; i++) values[i] = (float)sin((double)(i * i));
  Dense input = {TG_F32, 3, {ROWS, length, 2}, values}, got, expected;
  ReferenceCall call = {&x, &input, 1, .symbols = {&x->shape.sizes[1], &length, .symbol_count = 1}};
  reference_evaluate(arena, &call, &y, 1, &expected);
  run_guarded(arena, program, &input, length % 2 ? ENDS_AT_GUARD : STARTS_AT_GUARD, &got);
  for (int64_t i = 0; i < count; i++) {
    double error = fabsf(((const float *)got.data)[i] - ((const float *)expected.data)[i]);
    if (!(error <= 2e-6 * sqrt((double)length))) cr_assert_fail("%g off at length %d", error, (int)length);
  }
}

static void check_lengths(Arena *arena, Flavour flavour) {
  Graph *graph = graph_new(arena);
  Shape shape = {
      graph->pool, 3, {graph_integer(graph, 3), expr_symbol(graph->pool, "n"), graph_integer(graph, 2)}};
  Node *x = op_input(graph, "x", TG_F32, &shape), *y = op_fourier(x);
  tg_program *program = compile_nodes(arena, &(NodeList){&x, 1, 1}, &(NodeList){&y, 1, 1}, flavour);
  for (int64_t length = 0; length < 500; length += length < 130 ? 1 : 35)
    check_length(arena, program, x, y, length);
}

TrappedTest(fourier, agrees_with_the_definition) {
  for (Flavour flavour = 0; flavour < FLAVOUR_COUNT; flavour++) check_lengths(arena, flavour);
}

TrappedTest(opencl, fourier) {
  for (Flavour flavour = FLAVOUR_OPENCL_CPU; flavour <= FLAVOUR_OPENCL_WITHOUT_F64; flavour++)
    check_lengths(arena, flavour);
}

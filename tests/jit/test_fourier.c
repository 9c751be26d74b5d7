// The Fourier kernel against the reference evaluator, at every vector width.
#include <math.h>

#include "base/integer.h"
#include "composite/movement.h"
#include "jit/harness.h"
#include "ops/reference.h"
#include "support/trapped_test.h"

enum { ROWS = 3, ROWS_PAST_A_BATCH = 17 };

static void check_length(Arena *arena, tg_program *program, Node *x, Node *y, int64_t length) {
  int64_t rows = length % 50 == 22 ? ROWS_PAST_A_BATCH : ROWS, count = rows * length * 2;
  float *values = NEW_ARRAY(arena, float, count);
  for (int64_t i = 0; i < count; i++) values[i] = (float)sin((double)(i * i));
  Dense input = {TG_F32, 3, {rows, length, 2}, values}, got, expected;
  ReferenceCall call = {&x, &input, 1, .symbols = {x->shape.sizes, input.sizes, .symbol_count = 2}};
  reference_evaluate(arena, &call, &y, 1, &expected);
  run_guarded(arena, program, &input, length % 2 ? ENDS_AT_GUARD : STARTS_AT_GUARD, &got);
  for (int64_t i = 0; i < rows * expected.sizes[1] * expected.sizes[2]; i++) {
    double error = fabsf(((const float *)got.data)[i] - ((const float *)expected.data)[i]);
    if (!(error <= 2e-6 * sqrt((double)length)))
      cr_assert_fail("%g off at length %d, in kind %d", error, (int)length, y->attributes.number);
  }
}

static void check_lengths(Arena *arena, Flavour flavour, FourierKind kind) {
  Graph *graph = graph_new(arena);
  Expr length = expr_symbol(graph->pool, "n"), zero = graph_integer(graph, 0), two = graph_integer(graph, 2);
  Shape shape = {graph->pool, 3, {expr_symbol(graph->pool, "rows"), length, two}};
  Node *x = op_input(graph, "x", TG_F32, &shape), *given = x;
  if (kind == FOURIER_OF_REAL) given = nd_part(x, 2, zero, graph_integer(graph, 1));
  if (kind == FOURIER_TO_REAL) given = nd_part(x, 1, zero, expr_plus(expr_div(length, two), 1));
  Node *y = op_fourier(given, kind, length);
  tg_program *program = compile_nodes(arena, &(NodeList){&x, 1, 1}, &(NodeList){&y, 1, 1}, flavour);
  for (int64_t n = fourier_is_real(kind); n < 500; n += n < 130 ? 1 : 35)
    check_length(arena, program, x, y, n);
  static const int64_t long_lengths[] = {513, 525, 1029, 1042, 1050};
  for (int i = 0; flavour < FLAVOUR_COUNT && i < COUNT_OF(long_lengths); i++)
    check_length(arena, program, x, y, long_lengths[i]);
}

TrappedTest(fourier, agrees_with_the_definition) {
  for (Flavour flavour = 0; flavour < FLAVOUR_COUNT; flavour++)
    check_lengths(arena, flavour, FOURIER_FORWARD);
}

TrappedTest(fourier, of_other_kinds) {
  for (FourierKind kind = FOURIER_INVERSE; kind <= FOURIER_TO_REAL; kind++)
    check_lengths(arena, (Flavour)(kind % FLAVOUR_COUNT), kind);
}

TrappedTest(opencl, fourier) {
  for (Flavour flavour = FLAVOUR_OPENCL_CPU; flavour <= FLAVOUR_OPENCL_WITHOUT_F64; flavour++)
    check_lengths(arena, flavour, FOURIER_FORWARD);
  for (FourierKind kind = FOURIER_INVERSE; kind <= FOURIER_TO_REAL; kind++)
    check_lengths(arena, FLAVOUR_OPENCL_CPU, kind);
}

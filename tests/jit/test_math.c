// The inline elementary functions of f32, against libm's of f64.
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "base/integer.h"
#include "jit/harness.h"
#include "ops/build.h"
#include "support/trapped_test.h"

// The greatest error, in units in the last place of the true result.
static const struct {
  Op op;
  double (*exact)(double);
  double bound;
} functions[] = {
    {OP_EXP, exp, 1.5}, {OP_LOG, log, 1}, {OP_TANH, tanh, 7},
    {OP_ERF, erf, 7},   {OP_SIN, sin, 1}, {OP_COS, cos, 1},
};

static tg_program *compile_function(Arena *arena, Op op, Flavour flavour) {
  Graph *graph = graph_new(arena);
  Shape shape = shape_of(graph->pool, TG_ITEMS(Expr, expr_symbol(graph->pool, "n")));
  Node *x = op_input(graph, "x", TG_F32, &shape), *y = op_unary(op, x);
  return compile_nodes(arena, &(NodeList){&x, 1, 1}, &(NodeList){&y, 1, 1}, flavour);
}

static const float *apply(Arena *arena, tg_program *program, const float *x, int64_t count) {
  Dense y;
  run_guarded(arena, program, &(Dense){TG_F32, 1, {count}, x}, ENDS_AT_GUARD, &y);
  return y.data;
}

static double error_in_places(float got, double exact) {
  if (isnan(exact) || isnan(got)) return isnan(exact) && isnan(got) ? 0 : INFINITY;
  if (isinf((float)exact)) return got == (float)exact ? 0 : INFINITY;
  return fabs(got - exact) / ldexp(1, max_int(ilogb(exact), FLT_MIN_EXP - 1) - (FLT_MANT_DIG - 1));
}

// Takes every 1021st bit pattern, or every one that TGJIT_TEST_STRIDE says.
static void check_errors(Arena *arena, Flavour flavour) {
  const char *text = getenv("TGJIT_TEST_STRIDE");
  int64_t stride = text ? strtoll(text, NULL, 10) : 1021, count = (1LL << 32) / stride;
  float *x = NEW_ARRAY(arena, float, count);
  for (int64_t i = 0; i < count; i++) memcpy(&x[i], &(uint32_t){(uint32_t)(i * stride)}, sizeof(float));
  for (int f = 0; f < COUNT_OF(functions); f++) {
    Arena *scratch = arena_child(arena);
    const float *y = apply(scratch, compile_function(scratch, functions[f].op, flavour), x, count);
    double worst = 0, where = 0;
    for (int64_t i = 0; i < count; i++) {
      double error = error_in_places(y[i], functions[f].exact(x[i]));
      if (error > worst) where = x[i], worst = error;
    }
    const char *report =
        arena_format(arena, "%s: %.2f ULP at %a", op_traits[functions[f].op].name, worst, where);
    cr_log_info("%s", report);
    cr_expect_leq(worst, functions[f].bound, "%s", report);
    arena_free(scratch);
  }
}

TrappedTest(math, errors_on_this_machine) { check_errors(arena, FLAVOUR_NATIVE); }
TrappedTest(math, errors_without_fma) { check_errors(arena, FLAVOUR_BASELINE); }

TrappedTest(math, log_is_correctly_rounded_at_powers_of_two) {
  enum { LOWEST = FLT_MIN_EXP - FLT_MANT_DIG, COUNT = FLT_MAX_EXP - LOWEST };
  float x[COUNT];
  for (int i = 0; i < COUNT; i++) x[i] = ldexpf(1, LOWEST + i);
  for (Flavour flavour = FLAVOUR_NATIVE; flavour <= FLAVOUR_BASELINE; flavour++) {
    const float *y = apply(arena, compile_function(arena, OP_LOG, flavour), x, COUNT);
    for (int i = 0; i < COUNT; i++) cr_expect_eq(y[i], (float)log((double)x[i]), "log(%a) is %a", x[i], y[i]);
  }
}

TrappedTest(math, tanh_and_erf_reach_one_exactly) {
  const float x[] = {10, -10, 10.5F, -77, 1e20F, -FLT_MAX, INFINITY, -INFINITY};
  for (Flavour flavour = FLAVOUR_NATIVE; flavour <= FLAVOUR_BASELINE; flavour++) {
    for (Op op = OP_TANH; op <= OP_ERF; op++) {
      const float *y = apply(arena, compile_function(arena, op, flavour), x, COUNT_OF(x));
      for (int i = 0; i < COUNT_OF(x); i++)
        cr_expect_eq(y[i], copysignf(1, x[i]), "%s(%g) is %a", op_traits[op].name, x[i], y[i]);
    }
  }
}

// Where the reduction of the argument cancels most.
TrappedTest(math, sin_and_cos_near_their_zeros) {
  enum { COUNT = 1 << 20 };
  float *x = NEW_ARRAY(arena, float, COUNT);
  for (int i = 0; i < COUNT; i++) x[i] = (float)(i * M_PI_2);
  for (int f = 0; f < COUNT_OF(functions); f++) {
    if (functions[f].op < OP_SIN) continue;
    const float *y = apply(arena, compile_function(arena, functions[f].op, FLAVOUR_NATIVE), x, COUNT);
    for (int i = 0; i < COUNT; i++)
      if (error_in_places(y[i], functions[f].exact(x[i])) > functions[f].bound) cr_assert_fail("at %a", x[i]);
  }
}

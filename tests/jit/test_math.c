// The inline elementary functions, against libm's of the next wider type.
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "base/integer.h"
#include "jit/harness.h"
#include "ops/build.h"
#include "support/random_graph_steps.h"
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

static tg_program *compile_for(Arena *arena, tg_dtype dtype, Op op, Flavour flavour) {
  Graph *graph = graph_new(arena);
  Shape shape = shape_of(graph->pool, TG_ITEMS(Expr, expr_symbol(graph->pool, "n")));
  Node *x = op_input(graph, "x", dtype, &shape), *y = op_unary(op, x);
  return compile_nodes(arena, &(NodeList){&x, 1, 1}, &(NodeList){&y, 1, 1}, flavour);
}

static tg_program *compile_function(Arena *arena, Op op, Flavour flavour) {
  return compile_for(arena, TG_F32, op, flavour);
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

// Of f32, every 1021st bit pattern is taken, or every one that TGJIT_TEST_STRIDE says.
static int64_t sample_stride(void) {
  const char *text = getenv("TGJIT_TEST_STRIDE");
  return text ? strtoll(text, NULL, 10) : 1021;
}

static int64_t sample_count(void) { return (1LL << 32) / sample_stride(); }

static void check_errors(Arena *arena, Flavour flavour) {
  int64_t stride = sample_stride(), count = sample_count();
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
TrappedTest(opencl, errors_of_functions) { check_errors(arena, FLAVOUR_OPENCL_CPU); }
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

// Ordinary numbers of all sizes, with a special one here and there.
static float operand_sample(uint64_t *state) {
  const float special[] = {0, -0.0F, 1, -1, 2, 3, -3, 0.5F, INFINITY, -INFINITY, NAN, FLT_MAX, FLT_TRUE_MIN};
  uint64_t bits = draw_bits(state);
  float any = 0;
  memcpy(&any, &bits, sizeof any);
  if (isnan(any)) any = NAN;  // widening would hide that it signals
  bits >>= 32;
  return bits % 4 == 0   ? special[bits / 4 % COUNT_OF(special)]
         : bits % 4 == 1 ? any
                         : ldexpf((float)(bits >> 8), -16 - (int)(bits / 4 % 12));
}

static void check_pow_and_fmod(Arena *arena, Flavour flavour) {
  enum { COUNT = 200001 };
  float *a = NEW_ARRAY(arena, float, COUNT), *b = NEW_ARRAY(arena, float, COUNT);
  uint64_t state = 1;
  for (int i = 0; i < COUNT; i++) a[i] = operand_sample(&state), b[i] = operand_sample(&state);
  Graph *graph = graph_new(arena);
  Shape shape = shape_of(graph->pool, TG_ITEMS(Expr, expr_symbol(graph->pool, "n")));
  Node *x[] = {op_input(graph, "a", TG_F32, &shape), op_input(graph, "b", TG_F32, &shape)};
  Node *y[] = {op_binary(OP_POW, x[0], x[1]), op_binary(OP_REM, x[0], x[1])};
  Dense inputs[] = {{TG_F32, 1, {COUNT}, a}, {TG_F32, 1, {COUNT}, b}}, got[2];
  run_guarded(arena, compile_nodes(arena, &(NodeList){x, 2, 2}, &(NodeList){y, 2, 2}, flavour), inputs,
              ENDS_AT_GUARD, got);
  for (int i = 0; i < COUNT; i++) {
    double exact[] = {pow((double)a[i], (double)b[i]), fmod((double)a[i], (double)b[i])},
           bounds[] = {0.51, 0};
    for (int k = 0; k < 2; k++) {
      float result = ((const float *)got[k].data)[i];
      if (error_in_places(result, exact[k]) > bounds[k] ||
          (result == 0 && !signbit(result) != !signbit(exact[k])))
        cr_assert_fail("%s(%a, %a) is %a", op_traits[y[k]->op].name, a[i], b[i], result);
    }
  }
}

TrappedTest(math, pow_and_fmod_on_this_machine) { check_pow_and_fmod(arena, FLAVOUR_NATIVE); }
TrappedTest(math, pow_and_fmod_without_fma) { check_pow_and_fmod(arena, FLAVOUR_BASELINE); }

// ---- f64 ----

static const double *apply_wide(Arena *arena, Op op, Flavour flavour, const double *x, int64_t count) {
  Dense y;
  run_guarded(arena, compile_for(arena, TG_F64, op, flavour), &(Dense){TG_F64, 1, {count}, x}, ENDS_AT_GUARD,
              &y);
  return y.data;
}

static double wide_error_in_places(double got, long double exact) {
  if (isnan(exact) || isnan(got)) return isnan(exact) && isnan(got) ? 0 : INFINITY;
  if (isinf((double)exact)) return got == (double)exact ? 0 : INFINITY;
  return (double)(fabsl(got - exact) /
                  ldexpl(1, max_int(ilogbl(exact), DBL_MIN_EXP - 1) - (DBL_MANT_DIG - 1)));
}

static const struct {
  Op op;
  long double (*exact)(long double);
  double bound;
} wide_functions[] = {
    {OP_EXP, expl, 1}, {OP_LOG, logl, 1}, {OP_TANH, tanhl, 2.5}, {OP_SIN, sinl, 1}, {OP_COS, cosl, 1}};

static double wide_sample(int64_t i) {
  enum { KINDS = 7 };
  uint64_t bits = (uint64_t)i * 0x9e3779b97f4a7c15;
  double fraction = ldexp((double)bits, -64), x = 0;
  int choice = (int)(i / KINDS % 52);
  switch (i % KINDS) {
    case 0: return ldexp(fraction, -1022 - choice);
    case 1: return fraction * 1460 - 748;  // all that exp does not saturate at
    case 2: return fraction * 4 - 1;
    case 3: return ldexp(fraction - 0.5, choice - 28);
    case 4: return floor(fraction * 0x1p19) * M_PI_2 * (1 + ldexp(choice > 0, -choice));  // near zeros
    case 5: return 1 + ldexp(fraction - 0.5, -choice);
    default: memcpy(&x, &bits, sizeof x); return x;
  }
}

static void check_wide_errors(Arena *arena, Flavour flavour) {
  const double special[] = {0,
                            -0.0,
                            1,
                            -1,
                            INFINITY,
                            -INFINITY,
                            NAN,
                            DBL_MAX,
                            -DBL_MAX,
                            DBL_MIN,
                            DBL_TRUE_MIN,
                            1 + DBL_EPSILON,
                            1 - DBL_EPSILON / 2,
                            0x1.62e42fefa39efp9,
                            0x1.62e42fefa39fp9,
                            -1418,
                            -1e4};
  int64_t count = sample_count() / 8;
  double *x = NEW_ARRAY(arena, double, count);
  for (int64_t i = 0; i < count; i++) x[i] = i < COUNT_OF(special) ? special[i] : wide_sample(i);
  for (int f = 0; f < COUNT_OF(wide_functions); f++) {
    Op op = wide_functions[f].op;
    const double *y = apply_wide(arena, op, flavour, x, count);
    double worst = 0, where = 0;
    for (int64_t i = 0; i < count; i++) {
      double error = wide_error_in_places(y[i], wide_functions[f].exact(x[i]));
      if (y[i] == 0 && !signbit(y[i]) != !signbit(wide_functions[f].exact(x[i]))) error = INFINITY;
      if (error > worst) where = x[i], worst = error;
    }
    const char *report = arena_format(arena, "%s: %.2f ULP at %a", op_traits[op].name, worst, where);
    cr_log_info("%s", report);
    cr_expect_leq(worst, wide_functions[f].bound, "%s", report);
  }
}

TrappedTest(math, f64_errors_on_this_machine) { check_wide_errors(arena, FLAVOUR_NATIVE); }
TrappedTest(math, f64_errors_without_fma) { check_wide_errors(arena, FLAVOUR_BASELINE); }

TrappedTest(math, f64_log_is_correctly_rounded_at_powers_of_two) {
  enum { LOWEST = DBL_MIN_EXP - DBL_MANT_DIG, COUNT = DBL_MAX_EXP - LOWEST };
  double x[COUNT];
  for (int i = 0; i < COUNT; i++) x[i] = ldexp(1, LOWEST + i);
  for (Flavour flavour = FLAVOUR_NATIVE; flavour <= FLAVOUR_BASELINE; flavour++) {
    const double *y = apply_wide(arena, OP_LOG, flavour, x, COUNT);
    for (int i = 0; i < COUNT; i++) cr_expect_eq(y[i], log(x[i]), "log(%a) is %a", x[i], y[i]);
  }
}

TrappedTest(opencl, f32_needs_no_f64) {
  const float x[] = {0.5F, -3, 1000};
  const float *y = apply(arena, compile_function(arena, OP_SIN, FLAVOUR_OPENCL_WITHOUT_F64), x, COUNT_OF(x));
  for (int i = 0; i < COUNT_OF(x); i++) cr_expect_leq(error_in_places(y[i], sin((double)x[i])), 4);

  Graph *graph = graph_new(arena);
  Node *wide = op_input(graph, "x", TG_F64, &(Shape){.pool = graph->pool}), *root = op_unary(OP_SQRT, wide);
  expect_raises(
      TG_ERROR_UNSUPPORTED, "opencl:0 has no f64",
      compile_nodes(arena, &(NodeList){&wide, 1, 1}, &(NodeList){&root, 1, 1}, FLAVOUR_OPENCL_WITHOUT_F64));
}

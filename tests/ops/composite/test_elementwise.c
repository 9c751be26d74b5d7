// Promotion, broadcasting, arithmetic, activations, and tensors made from nothing.
#include "bench.h"

TestSuite(composite_elementwise, .init = bench_open, .fini = bench_close);

Test(composite_elementwise, promotion_follows_the_table) {
  static const tg_dtype cases[][3] = {
      {TG_BOOL, TG_U8, TG_U8},   {TG_I8, TG_U8, TG_I16},  {TG_I8, TG_U16, TG_I32},  {TG_I64, TG_U8, TG_I64},
      {TG_I32, TG_U32, TG_I64},  {TG_U8, TG_U64, TG_U64}, {TG_I64, TG_F16, TG_F16}, {TG_F16, TG_BF16, TG_F32},
      {TG_BF16, TG_F64, TG_F64}, {TG_I16, TG_I32, TG_I32}};
  for (int i = 0; i < COUNT_OF(cases); i++) {
    cr_expect_eq(promote_dtypes(cases[i][0], cases[i][1]), cases[i][2]);
    cr_expect_eq(promote_dtypes(cases[i][1], cases[i][0]), cases[i][2]);
  }
  EXPECT_RAISES(promote_dtypes(TG_I8, TG_U64), TG_ERROR_DTYPE, "u64 and i8");
}

Test(composite_elementwise, operands_broadcast) {
  bind_symbol("n", 2);
  Node *column = input(TG_I32, "n, 1", NUMBERS(10, 20)), *row = input(TG_F32, "3", NUMBERS(1, 2, 15));
  EXPECT(nd_add(column, row), "f32[n, 3]", 11, 12, 25, 21, 22, 35);
  EXPECT(nd_where(nd_greater(column, row), row, column), "f32[n, 3]", 1, 2, 10, 1, 2, 15);
  EXPECT_RAISES(nd_add(row, noise("2")), TG_ERROR_SHAPE, "[3]");
}

Test(composite_elementwise, a_symbolic_size_of_one_broadcasts) {
  bind_symbol("n", 1);
  bind_symbol("m", 3);
  EXPECT(nd_mul(input(TG_F32, "n", NUMBERS(2)), input(TG_F32, "m", NUMBERS(1, 2, 3))), NULL, 2, 4, 6);
}

Test(composite_elementwise, division_is_pythons) {
  Node *a = input(TG_I32, "6", NUMBERS(7, -7, 7, -7, -6, 5)),
       *b = input(TG_I32, "6", NUMBERS(2, 2, -2, -2, 3, 0));
  EXPECT(nd_floor_div(a, b), "i32[6]", 3, -4, -4, 3, -2, 0);
  EXPECT(nd_mod(a, b), "i32[6]", 1, 1, -1, -1, 0, 0);
  EXPECT(nd_div(a, b), "f32[6]", 3.5, -3.5, -3.5, 3.5, -2, INFINITY);
  a = input(TG_F64, "5", NUMBERS(1, -7.5, 7.5, 1, -1));
  b = input(TG_F64, "5", NUMBERS(0.1, 2, -2, 0, INFINITY));
  EXPECT(nd_floor_div(a, b), "f64[5]", 9, -4, -4, INFINITY, -1);
  EXPECT(nd_mod(a, b), "f64[5]", 0.1, 0.5, -0.5, NAN, INFINITY);
}

Test(composite_elementwise, special_values) {
  Node *x = input(TG_F32, "5", NUMBERS(-2.5, 0, 1.5, NAN, -INFINITY));
  EXPECT(nd_sign(x), "f32[5]", -1, 0, 1, NAN, -1);
  EXPECT(nd_trunc(x), NULL, -2, 0, 1, NAN, -INFINITY);
  EXPECT(nd_is_nan(x), "bool[5]", 0, 0, 0, 1, 0);
  EXPECT(nd_is_inf(x), NULL, 0, 0, 0, 0, 1);
  EXPECT(nd_greater_equal(x, nd_number(x, 0)), NULL, 0, 1, 1, 0, 0);
  EXPECT(nd_clip(x, nd_number(x, -1), nd_number(x, 1)), NULL, -1, 0, 1, NAN, -1);
  EXPECT(nd_relu(x), NULL, 0, 0, 1.5, NAN, 0);
  EXPECT(nd_logical_not(x), NULL, 0, 1, 0, 0, 0);
}

Test(composite_elementwise, small_and_large_arguments_keep_their_precision) {
  Node *tiny = input(TG_F32, "2", NUMBERS(1e-10, -1e-6));
  EXPECT(nd_div(nd_log1p(tiny), tiny), NULL, 1, 1.0000005);
  EXPECT(nd_div(nd_expm1(tiny), tiny), NULL, 1, 0.9999995);
  Node *huge = input(TG_F32, "3", NUMBERS(-1000, 1000, INFINITY));
  EXPECT(nd_softplus(huge), NULL, 0, 1000, INFINITY);
  EXPECT(nd_sigmoid(huge), NULL, 0, 1, 1);
  EXPECT(nd_expm1(huge), NULL, -1, INFINITY, INFINITY);
  EXPECT(nd_log1p(huge), NULL, NAN, log(1001), INFINITY);
}

Test(composite_elementwise, activations_match_their_formulas) {
  for (int i = -8; i <= 8; i++) {
    double v = i * 0.45;
    Node *x = input(TG_F64, "", NUMBERS(v));
    EXPECT(nd_sigmoid(x), "f64[]", 1 / (1 + exp(-v)));
    EXPECT(nd_silu(x), NULL, v / (1 + exp(-v)));
    EXPECT(nd_gelu(x), NULL, v / 2 * erfc(-v / sqrt(2)));
    EXPECT(nd_gelu_tanh(x), NULL, v / 2 * (1 + tanh(sqrt(2 / M_PI) * (v + 0.044715 * v * v * v))));
    EXPECT(nd_mish(x), NULL, v * tanh(log(1 + exp(v))));
    EXPECT(nd_softsign(x), NULL, v / (1 + fabs(v)));
    EXPECT(nd_leaky_relu(x, 0.1), NULL, v < 0 ? v / 10 : v);
    EXPECT(nd_selu(x, 2, 3), NULL, v < 0 ? 6 * expm1(v) : 3 * v);
    EXPECT(nd_celu(x, 2), NULL, v < 0 ? 2 * expm1(v / 2) : v);
    EXPECT(nd_hard_swish(x), NULL, v * fmin(fmax(v + 3, 0), 6) / 6);
    EXPECT(nd_tan(x), NULL, tan(v));
  }
  EXPECT(nd_sigmoid(input(TG_F16, "1", NUMBERS(0))), "f16[1]", 0.5);
  EXPECT(nd_sigmoid(input(TG_I8, "1", NUMBERS(0))), "f32[1]", 0.5);
}

Test(composite_elementwise, ranges_and_triangles) {
  bind_symbol("n", 3);
  Graph *graph = bench.graph;
  EXPECT(nd_arange(graph, TG_I32, size_of("1"), size_of("2*n"), size_of("2")), "i32[n]", 1, 3, 5);
  EXPECT(nd_arange(graph, TG_F32, size_of("n"), size_of("-2"), size_of("-2")), NULL, 3, 1, -1);
  EXPECT_ALL(nd_arange(graph, TG_I64, size_of("5"), size_of("n"), size_of("1")), NULL, 0);
  EXPECT(nd_triangle_mask(graph, size_of("2"), size_of("n"), size_of("n - 2"), false), "bool[2, n]", 1, 1, 0,
         1, 1, 1);
  EXPECT(nd_triangle(input(TG_I32, "2, 2", NUMBERS(1, 2, 3, 4)), size_of("0"), true), NULL, 1, 2, 0, 4);
  EXPECT(nd_eye(graph, TG_F32, size_of("2"), size_of("n"), size_of("1")), NULL, 0, 1, 0, 0, 0, 1);
  EXPECT_RAISES(nd_arange(graph, TG_I32, size_of("0"), size_of("n"), size_of("0")), TG_ERROR_SHAPE, "step");
}

static double mean_of(Node *x) {
  return evaluate(nd_mean(op_cast(x, TG_F64), all_axes(x->shape.rank), false)).at[0];
}

// Each bound is at least four standard errors wide.
Test(composite_elementwise, random_numbers_have_their_distributions) {
  bind_symbol("n", 100);
  Graph *graph = bench.graph;
  Shape shape = shape_from("n, 100");
  Node *normal = nd_normal(graph, TG_F32, &shape, 0, 1, (Draw){.seed = 1, .number = 0});
  cr_expect_float_eq(mean_of(normal), 0, 0.04);
  cr_expect_float_eq(mean_of(nd_square(normal)), 1, 0.06);
  cr_expect_float_eq(mean_of(nd_less(normal, nd_number(normal, 1))), 0.8413, 0.015);
  cr_expect_float_eq(
      mean_of(nd_mul(normal, nd_normal(graph, TG_F32, &shape, 0, 1, (Draw){.seed = 1, .number = 1}))), 0,
      0.04);
  cr_expect_float_eq(
      mean_of(nd_mul(normal, nd_normal(graph, TG_F32, &shape, 0, 1, (Draw){.seed = 0, .number = 0}))), 0,
      0.04);

  Node *dice = nd_uniform(graph, TG_I8, &shape, -2, 4, (Draw){.seed = 1, .number = 2});
  for (int face = -3; face <= 4; face++)
    cr_expect_float_eq(mean_of(nd_equal(dice, nd_number(dice, face))), face < -2 || face > 3 ? 0 : 1.0 / 6,
                       0.015);
  Node *coarse = nd_uniform(graph, TG_BF16, &shape, 2, 4, (Draw){.seed = 1, .number = 3});
  cr_expect_float_eq(mean_of(coarse), 3, 0.03);
  cr_expect_eq(mean_of(nd_less(coarse, nd_number(coarse, 4))), 1);
  EXPECT_RAISES(nd_uniform(graph, TG_U8, &shape, 0, 257, (Draw){0}), TG_ERROR_ARGUMENT, "too wide for u8");
}

Test(composite_elementwise, a_draw_does_not_depend_on_folding) {
  bind_symbol("n", 2);
  Shape fixed = shape_from("2, 3"), symbolic = shape_from("n, 3");
  Values folded = evaluate(nd_uniform(bench.graph, TG_F64, &fixed, 0, 1, (Draw){.seed = 7, .number = 7}));
  EXPECT_ALL(nd_uniform(bench.graph, TG_F64, &symbolic, 0, 1, (Draw){.seed = 7, .number = 7}), folded.at, 6);
}

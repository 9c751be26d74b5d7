// Each typed function reaches its operation with its arguments in the right places.
#include "builders.h"

static tg_tensor *x;  // f32[n, 3]

static void open_with_matrix(void) {
  open_context();
  bind_symbol("n", 2);
  x = fed(TG_F32, "n, 3", NUMBERS(1, 2, 3, 6, 5, 4));
}

TestSuite(typed_builders, .init = open_with_matrix, .fini = close_context);

Test(typed_builders, creation) {
  int16_t elements[] = {1, 2, 3, 4};
  tg_array array = tg_array_wrap(elements, TG_I16, TG_SIZES(2, 2));
  tg_tensor *plain = tg_constant(context, array);
  array.strides[0] = 1;
  array.strides[1] = 2;
  tg_tensor *transposed = tg_constant(context, array);
  memset(elements, 0, sizeof elements);
  EXPECT_TENSOR(plain, "i16[2, 2]", 1, 2, 3, 4);
  EXPECT_TENSOR(transposed, "i16[2, 2]", 1, 3, 2, 4);
  EXPECT_TENSOR(tg_full(context, TG_BF16, "n", 1.5), "bf16[n]", 1.5, 1.5);
  EXPECT_TENSOR(tg_ones_sized(context, TG_BOOL, NULL, 0), "bool[]", 1);
  EXPECT_TENSOR(tg_zeros(context, TG_U8, ""), "u8[]", 0);
  EXPECT_TENSOR(tg_arange(context, TG_I32, NULL, parsed("n"), NULL), "i32[n]", 0, 1);
  EXPECT_TENSOR(tg_eye(context, TG_F32, parsed("n"), NULL), "f32[n, n]", 1, 0, 0, 1);
  EXPECT_TENSOR(tg_normal(context, TG_F64, "1", 3, 0), "f64[1]", 3);
  EXPECT_TENSOR(tg_uniform(context, TG_I32, "n", 7, 8), "i32[n]", 7, 7);
}

Test(typed_builders, draws_differ_and_a_seed_repeats_them) {
  tg_context_seed(context, 5);
  Values first = evaluate(built(tg_randn(context, "n")));
  cr_expect_neq(evaluate(built(tg_randn(context, "n"))).at[0], first.at[0]);
  tg_context_seed(context, 6);
  cr_expect_neq(evaluate(built(tg_randn(context, "n"))).at[0], first.at[0]);
  tg_context_seed(context, 5);
  EXPECT_ALL(built(tg_randn(context, "n")), first.at, 2);
}

Test(typed_builders, binary_operations) {
  static const struct {
    tg_tensor *(*function)(tg_tensor *, tg_tensor *);
    double want;
  } cases[] = {{tg_add, -5},        {tg_sub, -9},         {tg_mul, -14},        {tg_div, -3.5},
               {tg_floor_div, -4},  {tg_mod, 1},          {tg_fmod, -1},        {tg_pow, 49},
               {tg_minimum, -7},    {tg_maximum, 2},      {tg_equal, 0},        {tg_not_equal, 1},
               {tg_less, 1},        {tg_less_equal, 1},   {tg_greater, 0},      {tg_greater_equal, 0},
               {tg_logical_and, 1}, {tg_logical_or, 1},   {tg_logical_xor, 0},  {tg_bitwise_and, 0},
               {tg_bitwise_or, -5}, {tg_bitwise_xor, -5}, {tg_shift_left, -28}, {tg_shift_right, -2}};
  tg_tensor *a = fed(TG_I32, "", NUMBERS(-7)), *b = fed(TG_I32, "", NUMBERS(2));
  for (int i = 0; i < COUNT_OF(cases); i++) EXPECT_TENSOR(cases[i].function(a, b), NULL, cases[i].want);
}

Test(typed_builders, unary_operations) {
  const double v = 1.5, sigmoid = 1 / (1 + exp(-v)), softplus = log1p(exp(v));
  const struct {
    tg_tensor *(*function)(tg_tensor *);
    double want;
  } cases[] = {{tg_neg, -v},
               {tg_abs, v},
               {tg_sign, 1},
               {tg_square, v * v},
               {tg_floor, 1},
               {tg_ceil, 2},
               {tg_trunc, 1},
               {tg_round, 2},
               {tg_reciprocal, 1 / v},
               {tg_sqrt, sqrt(v)},
               {tg_rsqrt, 1 / sqrt(v)},
               {tg_exp, exp(v)},
               {tg_expm1, expm1(v)},
               {tg_log, log(v)},
               {tg_log1p, log1p(v)},
               {tg_sin, sin(v)},
               {tg_cos, cos(v)},
               {tg_tan, tan(v)},
               {tg_tanh, tanh(v)},
               {tg_erf, erf(v)},
               {tg_is_nan, 0},
               {tg_is_inf, 0},
               {tg_logical_not, 0},
               {tg_relu, v},
               {tg_selu, 1.0507010 * v},
               {tg_sigmoid, sigmoid},
               {tg_silu, v * sigmoid},
               {tg_gelu, 1.3997892},
               {tg_gelu_tanh, 1.3995716},
               {tg_softplus, softplus},
               {tg_softsign, 0.6},
               {tg_mish, v * tanh(softplus)},
               {tg_hard_sigmoid, 0.75},
               {tg_hard_swish, 1.125}};
  tg_tensor *a = fed(TG_F32, "", NUMBERS(v));
  for (int i = 0; i < COUNT_OF(cases); i++) EXPECT_TENSOR(cases[i].function(a), NULL, cases[i].want);
  EXPECT_TENSOR(tg_leaky_relu(tg_neg(a), 2), NULL, -3);
  EXPECT_TENSOR(tg_elu(tg_neg(a), 2), NULL, 2 * expm1(-v));
  EXPECT_TENSOR(tg_bitcast(a, TG_U32), "u32[]", 0x3fc00000);
  EXPECT_TENSOR(tg_clip(x, NULL, a), NULL, 1, v, v, v, v, v);
}

Test(typed_builders, subscripts) {
  EXPECT_TENSOR(tg_index(x, "n/2:, ::-1"), NULL, 4, 5, 6);
  EXPECT_TENSOR(tg_index(x, " ..., None, -1 ,"), "f32[n, 1]", 3, 4);
  EXPECT_TENSOR(tg_index(x, "0, :min(n, 5)"), NULL, 1, 2);
  EXPECT_TENSOR(tg_index(x, ""), "f32[n, 3]", 1, 2, 3, 6, 5, 4);
  EXPECT_POISON(tg_index(x, "0, 0, 0"), TG_ERROR_SHAPE, "too many");
  EXPECT_POISON(tg_index(x, "..., ..."), TG_ERROR_FORMAT, "only one");
  EXPECT_POISON(tg_index(x, ":::"), TG_ERROR_FORMAT, "two colons");
  EXPECT_POISON(tg_index(x, ", 1"), TG_ERROR_FORMAT, "expected");
}

Test(typed_builders, movements) {
  tg_tensor *row = tg_slice(x, 0, NULL, parsed("1"), NULL), *pair = fed(TG_I32, "2", NUMBERS(1, 2));
  EXPECT_TENSOR(tg_transpose(tg_reshape(x, "-1, n"), TG_ALL_AXES), "f32[n, 3]", 1, 3, 5, 2, 6, 4);
  EXPECT_TENSOR(tg_flatten(tg_swap_axes(x, 0, -1), 0, -1), "f32[3*n]", 1, 6, 2, 5, 3, 4);
  EXPECT_TENSOR(tg_flip(tg_squeeze(row, TG_AXES(0)), TG_ALL_AXES), "f32[3]", 3, 2, 1);
  EXPECT_TENSOR(tg_pad(pair, "n", "1", TG_PAD_CONSTANT, 7), "i32[n + 3]", 7, 7, 1, 2, 7);
  EXPECT_TENSOR(tg_tile(pair, "n, 1"), "i32[n, 2]", 1, 2, 1, 2);
  EXPECT_TENSOR(tg_repeat(pair, parsed("n"), 0), NULL, 1, 1, 2, 2);
  EXPECT_TENSOR(tg_concat(TG_LIST(pair, pair), 0), "i32[4]", 1, 2, 1, 2);
  EXPECT_TENSOR(tg_stack(TG_LIST(pair, pair), 1), "i32[2, 2]", 1, 1, 2, 2);
  EXPECT_TENSOR(tg_tril(x, NULL), NULL, 1, 0, 0, 6, 5, 0);
  EXPECT_TENSOR(tg_triu(x, parsed("1")), NULL, 0, 2, 3, 0, 0, 4);
  cr_expect_eq(tg_result_count(tg_split_evenly(x, 3, 1)), 3);
  EXPECT_TENSOR(tg_result(tg_split(x, "n - 1, 1", 0), 1), "f32[1, 3]", 6, 5, 4);
}

Test(typed_builders, indexing) {
  tg_tensor *last = tg_integer(context, -1), *peaks = tg_argmax(x, 1, true), *nine = tg_scalar(context, 9);
  EXPECT_TENSOR(tg_take(x, last, 1), "f32[n]", 3, 4);
  EXPECT_TENSOR(tg_take_along_axis(x, peaks, 1), NULL, 3, 6);
  EXPECT_TENSOR(tg_gather_nd(x, peaks, 1), NULL, 3, 6);
  EXPECT_TENSOR(tg_put(x, last, nine, 1, TG_SCATTER_ADD), NULL, 1, 2, 12, 6, 5, 13);
  EXPECT_TENSOR(tg_put_along_axis(x, peaks, nine, 1, TG_SCATTER_REPLACE), NULL, 1, 2, 9, 9, 5, 4);
  EXPECT_TENSOR(tg_scatter_nd(x, tg_reshape(last, "1"), nine, TG_SCATTER_MAX), NULL, 1, 2, 3, 9, 9, 9);
}

Test(typed_builders, reductions) {
  tg_tensor *large = tg_greater(x, tg_integer(context, 2));
  EXPECT_TENSOR(tg_sum(x, TG_AXES(-1), true), "f32[n, 1]", 6, 15);
  EXPECT_TENSOR(tg_product(x, TG_ALL_AXES, false), "f32[]", 720);
  EXPECT_TENSOR(tg_min(x, TG_AXES(1), false), NULL, 1, 4);
  EXPECT_TENSOR(tg_max(x, TG_AXES(1), false), NULL, 3, 6);
  EXPECT_TENSOR(tg_any(large, TG_AXES(1), false), "bool[n]", 1, 1);
  EXPECT_TENSOR(tg_all(large, TG_AXES(1), false), "bool[n]", 0, 1);
  EXPECT_TENSOR(tg_mean(x, TG_AXES(1), false), NULL, 2, 5);
  EXPECT_TENSOR(tg_variance(x, TG_AXES(0), false, 1), "f32[3]", 12.5, 4.5, 0.5);
  EXPECT_TENSOR(tg_log_sum_exp(tg_log(x), TG_ALL_AXES, false), NULL, log(21));
  EXPECT_TENSOR(tg_argmin(x, 1, false), NULL, 0, 2);
  EXPECT_TENSOR(tg_cumsum(x, 0), NULL, 1, 2, 3, 7, 7, 7);
  EXPECT_TENSOR(tg_cumprod(x, 0), NULL, 1, 2, 3, 6, 10, 12);
  EXPECT_TENSOR(tg_sort(x, 1, true), NULL, 3, 2, 1, 6, 5, 4);
  EXPECT_TENSOR(tg_argsort(x, 1, false), NULL, 0, 1, 2, 2, 1, 0);
  EXPECT_TENSOR(tg_result(tg_top_k(x, parsed("1"), 1, true), 1), "i64[n, 1]", 2, 0);
}

Test(typed_builders, layers) {
  tg_tensor *y = fed(TG_F32, "1, 2, 2", NUMBERS(1, 7, 1, -1));
  tg_tensor *scale = fed(TG_F32, "2", NUMBERS(2, 3)), *bias = fed(TG_F32, "2", NUMBERS(10, 20));
  EXPECT_TENSOR(tg_linear(x, x, bias), NULL, 24, 48, 38, 97);
  EXPECT_TENSOR(tg_softmax(tg_log(scale), 0), NULL, 0.4, 0.6);
  EXPECT_TENSOR(tg_log_softmax(tg_log(scale), 0), NULL, log(0.4), log(0.6));
  EXPECT_TENSOR(tg_layer_norm(y, scale, bias, 1, 7), NULL, 9.5, 23.75, 9.5, 17.75);
  EXPECT_TENSOR(tg_rms_norm(y, scale, -1, 0), NULL, 0.4, 4.2, 2, -3);
  EXPECT_TENSOR(tg_instance_norm(y, scale, bias, 0), NULL, 8, 12, 23, 17);
  EXPECT_TENSOR(tg_group_norm(y, scale, bias, 2, 0), NULL, 8, 12, 23, 17);
  EXPECT_TENSOR(tg_batch_norm(y, bias, tg_square(scale), scale, NULL, 0), NULL, -9, -3, -19, -21);
  tg_tensor *zeros = tg_zeros(context, TG_F32, "n, 4");
  tg_attention_options causal = {sizeof causal, .causal = true};
  EXPECT_TENSOR(tg_attention(zeros, zeros, x, &causal), "f32[n, 3]", 1, 2, 3, 3.5, 3.5, 3.5);
}

Test(typed_builders, images) {
  tg_tensor *image = tg_reshape(x, "1, 1, n, 3"), *filter = fed(TG_F32, "1, 1, 1, 2", NUMBERS(1, 10));
  tg_conv_options conv = {sizeof conv, .strides = {1, 2}, .before = {0, 1}, .output_padding = {0, 1}};
  EXPECT_TENSOR(tg_conv(image, filter, NULL, NULL), "f32[1, 1, n, 2]", 21, 32, 56, 45);
  EXPECT_TENSOR(tg_conv(image, filter, NULL, &conv), NULL, 10, 32, 60, 45);
  EXPECT_TENSOR(tg_conv_transpose(image, filter, NULL, &conv), NULL, 10, 2, 20, 3, 30, 0, 60, 5, 50, 4, 40,
                0);
  tg_pool_options pool = {sizeof pool, .before = {0, 1}, .count_include_pad = true};
  EXPECT_TENSOR(tg_average_pool(image, TG_SIZES(2), &pool), NULL, 1.75, 3.5);
  pool = (tg_pool_options){sizeof pool, .ceil_mode = true};
  EXPECT_TENSOR(tg_max_pool(image, TG_SIZES(1, 2), &pool), NULL, 2, 3, 6, 4);
  EXPECT_TENSOR(tg_global_max_pool(image), NULL, 6);
  EXPECT_TENSOR(tg_global_average_pool(image), NULL, 3.5);
  EXPECT_TENSOR(tg_resize(filter, "3", TG_RESIZE_LINEAR, TG_COORDINATES_ALIGN_CORNERS), "f32[1, 1, 1, 3]", 1,
                5.5, 10);
  EXPECT_TENSOR(tg_resize(filter, "3", TG_RESIZE_NEAREST, TG_COORDINATES_ASYMMETRIC), NULL, 1, 1, 10);
}

Test(typed_builders, recurrent_layers) {
  tg_tensor *steps = fed(TG_F32, "n, 1, 1", NUMBERS(1, 2)), *one = tg_ones(context, TG_F32, "1, 1");
  tg_recurrent_options options = {sizeof options, .initial_hidden = one, .reverse = true};
  EXPECT_TENSOR(tg_rnn(steps, one, one, &options), "f32[n, 1, 1]", tanh(1 + tanh(3)), tanh(3));
  // With zero weights every gate is a half, and every candidate 0.
  tg_tensor *three = tg_zeros(context, TG_F32, "3, 1"), *four = tg_zeros(context, TG_F32, "4, 1");
  EXPECT_TENSOR(tg_result(tg_gru(steps, three, three, &options), 1), "f32[1, 1]", 0.25);
  options.initial_cell = one;
  options.lengths = tg_ones(context, TG_I32, "1");
  EXPECT_TENSOR(tg_result(tg_lstm(steps, four, four, &options), 2), "f32[1, 1]", 0.5);
  EXPECT_POISON(tg_gru(steps, three, three, &options), TG_ERROR_ARGUMENT, "at most 7 operands");
}

// The boundary of the public builders: poison, positions, layers, scalars, and operations by name.
#include "base/memory.h"
#include "builders.h"

TestSuite(builders, .init = open_context, .fini = close_context);

Test(builders, a_tensor_describes_itself) {
  tg_tensor *x = tg_input(context, "x", TG_F16, "batch, 784");
  cr_expect_eq(tg_tensor_status(x, NULL), TG_OK);
  cr_expect_eq(tg_tensor_context(x), context);
  cr_expect_eq(tg_tensor_dtype(x), TG_F16);
  cr_expect_eq(tg_tensor_rank(x), 2);
  cr_expect_str_eq(tg_tensor_name(x), "x");
  cr_expect_str_eq(tg_tensor_shape_text(x), "[batch, 784]");
  cr_expect(tg_expr_same(tg_tensor_size(x, -2), parsed("batch")));
  cr_expect_neq(tg_expr_status(tg_tensor_size(x, 2), NULL), TG_OK);
  cr_expect_eq(tg_tensor_rank(tg_zeros(context, TG_F32, tg_tensor_shape_text(x))), 2);
  cr_expect_null(tg_tensor_name(tg_relu(x)));
  tg_tensor *y = tg_named(tg_relu(x), "y");
  cr_expect_str_eq(tg_tensor_name(y), "y");
  cr_expect_str_eq(y->layer->name, "y");
}

Test(builders, the_first_error_travels_with_its_position) {
  tg_tensor *x = tg_input(context, "x", TG_F32, "n, 3"), *w = tg_ones(context, TG_F32, "4, 5");
  int line = __LINE__ + 1;
  tg_tensor *bad = tg_relu(tg_matmul(x, w));
  tg_tensor *later = tg_named(tg_result(tg_add(tg_softmax(bad, 9), x), 3), "y");
  const char *want = arena_format(
      &bench.arena, "%s:%d: matmul(f32[n, 3], f32[4, 5]): the inner sizes differ: 3 and 4", __FILE__, line);
  cr_expect_str_eq(later->error->message, want);
  cr_expect_eq(tg_tensor_rank(later), -1);
  cr_expect_null(tg_dtype_name(tg_tensor_dtype(later)));
  EXPECT_POISON(tg_zeros_sized(context, TG_F32, TG_EXPRS(tg_tensor_size(later, 0))), TG_ERROR_SHAPE, want);
  cr_expect_eq(tg_tensor_status(tg_relu(x), NULL), TG_OK);
}

Test(builders, a_binding_gives_its_own_position) {
  tg_tensor *x = tg_input(context, "x", TG_F32, "3");
  EXPECT_POISON(tg_locate((tg_reshape)(x, "2"), "model.py", 7), TG_ERROR_SHAPE,
                "model.py:7: reshape(f32[3]): ");
  cr_expect_null(strstr(tg_relu((tg_reshape)(x, "2"))->error->message, __FILE__));
}

Test(builders, each_call_is_one_layer) {
  tg_tensor *x = tg_input(context, "x", TG_F32, "n, 3");
  int layers = context->graph->layer_count, line = __LINE__ + 1;
  tg_tensor *y = tg_softmax(tg_reshape(x, "n, 3"), -1);
  cr_expect_eq(context->graph->layer_count, layers + 2);
  cr_expect_str_eq(y->layer->op, "softmax");
  cr_expect_eq(y->layer->position.line, line);
  Layer *reshape = y->layer->inputs.items[0].layer;
  cr_expect_str_eq(reshape->op, "reshape");
  cr_expect_str_eq(reshape->position.file, __FILE__);
  cr_expect_eq(reshape->inputs.items[0].layer, x->layer);
}

Test(builders, bad_arguments_poison) {
  tg_tensor *x = tg_input(context, "x", TG_F32, "1, 2, 3");
  EXPECT_POISON(NULL, TG_ERROR_ARGUMENT, "NULL");
  EXPECT_POISON(tg_relu(NULL), TG_ERROR_ARGUMENT, "NULL");
  EXPECT_POISON(tg_zeros(NULL, TG_F32, "1"), TG_ERROR_ARGUMENT, "context");
  EXPECT_POISON(tg_add(NULL, x), TG_ERROR_ARGUMENT, "'a' is NULL");
  EXPECT_POISON(tg_concat(TG_LIST(x, NULL), 0), TG_ERROR_ARGUMENT, "'parts' is NULL");
  EXPECT_POISON(tg_input(context, NULL, TG_F32, "1"), TG_ERROR_ARGUMENT, "'name': it is required");
  EXPECT_POISON(tg_input(context, "y", TG_F32, "2, +"), TG_ERROR_FORMAT, "'shape'");
  EXPECT_POISON(tg_input(context, "y", TG_F32, "-1"), TG_ERROR_SHAPE, "negative");
  EXPECT_POISON(tg_cast(x, (tg_dtype)13), TG_ERROR_ARGUMENT, "got 13");
  EXPECT_POISON(tg_sum(x, NULL, 2, false), TG_ERROR_ARGUMENT, "'axes'");
  EXPECT_POISON(tg_bitwise_not(x), TG_ERROR_DTYPE, "f32");
  EXPECT_POISON(tg_unsqueeze(x, TG_AXES(0, 1, 2, 3, 4, 5, 6, 7, 8, 9)), TG_ERROR_LIMIT, "13");
  EXPECT_POISON(tg_pad(x, "1", "1", TG_PAD_EDGE, 0), TG_ERROR_SHAPE, "expected 3 widths");
  EXPECT_POISON(tg_result(x, 1), TG_ERROR_ARGUMENT, "input has 1");
  EXPECT_POISON(tg_conv(x, x, NULL, &(tg_conv_options){.groups = 1}), TG_ERROR_ARGUMENT, "size is not set");
  tg_context *other = tg_context_new(NULL);
  EXPECT_POISON(tg_add(x, tg_scalar(other, 1)), TG_ERROR_ARGUMENT, "another context");
  tg_context_free(other);
}

Test(builders, options_may_be_older_or_newer) {
  struct {
    tg_context_options known;
    int64_t future;
  } newer = {{.size = sizeof newer}, 0};
  tg_context *from_newer = tg_context_new(&newer.known);
  tg_context *from_older =
      tg_context_new(&(tg_context_options){.size = sizeof(size_t), .device = (tg_device)5});
  cr_expect(from_newer && from_older);
  tg_context_free(from_newer);
  tg_context_free(from_older);
  newer.future = 1;
  cr_expect_null(tg_context_new(&newer.known));
}

Test(builders, a_scalar_takes_its_partners_dtype) {
  bind_symbol("n", 2);
  tg_tensor *bytes = fed(TG_U8, "n", NUMBERS(0, 255)), *halves = tg_cast(bytes, TG_F16);
  tg_tensor *one = tg_integer(context, 1), *half = tg_scalar(context, 0.5);
  EXPECT_TENSOR(tg_add(bytes, one), "u8[n]", 1, 0);
  EXPECT_TENSOR(tg_mul(half, bytes), "f32[n]", 0, 127.5);
  EXPECT_TENSOR(tg_mul(halves, tg_add(half, one)), "f16[n]", 0, 382.5);
  EXPECT_TENSOR(tg_div(bytes, tg_integer(context, 510)), "f32[n]", 0, 0.5);
  EXPECT_TENSOR(tg_where(bytes, one, half), "f32[n]", 0.5, 1);
  EXPECT_TENSOR(tg_add(halves, tg_cast(half, TG_F64)), "f64[n]", 0.5, 255.5);
  tg_tensor *root = tg_sqrt(tg_from_expr(context, tg_tensor_size(bytes, 0)));
  EXPECT_TENSOR(tg_mul(tg_cast(bytes, TG_F64), root), "f64[n]", 0, 255 * M_SQRT2);
  EXPECT_TENSOR(tg_broadcast_to(half, "n"), "f32[n]", 0.5, 0.5);
  EXPECT_POISON(tg_add(bytes, tg_integer(context, 256)), TG_ERROR_DTYPE, "256 does not fit in u8");
  EXPECT_POISON(tg_add(tg_cast(bytes, TG_U64), tg_neg(one)), TG_ERROR_DTYPE, "-1 does not fit");
}

Test(builders, operations_apply_by_name) {
  tg_tensor *x = fed(TG_F32, "1, 3", NUMBERS(1, 2, 3));
  tg_attribute *before = tg_attribute_integers(context, "before", TG_SIZES(0, 1));
  tg_attribute *after = tg_attribute_exprs(context, "after", TG_EXPRS(parsed("0"), parsed("1")));
  tg_attribute *wrap = tg_attribute_text(context, "mode", "wrap"),
               *nine = tg_attribute_integer(context, "value", 9);
  EXPECT_TENSOR(tg_apply(context, "pad", TG_LIST(x), TG_ATTRIBUTES(wrap, after, before)), "f32[1, 5]", 3, 1,
                2, 3, 1);
  EXPECT_TENSOR(tg_apply(context, "pad", TG_LIST(x), TG_ATTRIBUTES(before, after, nine)), NULL, 9, 1, 2, 3,
                9);
  EXPECT_TENSOR(tg_apply(context, "sum", TG_LIST(x), NULL, 0), "f32[]", 6);
  EXPECT_TENSOR(
      tg_apply(context, "cast", TG_LIST(x), TG_ATTRIBUTES(tg_attribute_text(context, "dtype", "i8"))),
      "i8[1, 3]", 1, 2, 3);
  EXPECT_POISON(tg_apply(context, "nothing", TG_LIST(x), NULL, 0), TG_ERROR_ARGUMENT,
                "nothing(f32[1, 3]): there is no");
  EXPECT_POISON(tg_apply(context, "relu", TG_LIST(x, x), NULL, 0), TG_ERROR_ARGUMENT, "at most 1");
  EXPECT_POISON(tg_apply(context, "relu", TG_LIST(x), TG_ATTRIBUTES(wrap)), TG_ERROR_ARGUMENT,
                "no attribute 'mode'");
  EXPECT_POISON(tg_apply(context, "pad", TG_LIST(x), TG_ATTRIBUTES(wrap, wrap)), TG_ERROR_ARGUMENT, "twice");
  tg_attribute *mirror = tg_attribute_text(context, "mode", "mirror");
  EXPECT_POISON(tg_apply(context, "pad", TG_LIST(x), TG_ATTRIBUTES(before, after, mirror)), TG_ERROR_ARGUMENT,
                "one of constant, edge, reflect, wrap; got mirror");
}

Test(builders, the_table_lists_its_entries) {
  for (int i = 0; tg_op_at(i); i++) cr_expect_eq(tg_op_find(tg_op_name(tg_op_at(i))), tg_op_at(i));
  const tg_op *conv = tg_op_find("conv");
  cr_expect_str_eq(tg_op_operand_name(conv, 2), "bias");
  cr_expect_eq(tg_op_required_operands(conv), 2);
  cr_expect_str_eq(tg_op_attribute_name(conv, 2), "padding");
  cr_expect_eq(tg_op_attribute_kind(conv, 2), TG_ATTRIBUTE_CHOICE);
  cr_expect_str_eq(tg_op_attribute_choice(conv, 2, TG_PADDING_SAME_LOWER), "same_lower");
  cr_expect_null(tg_op_attribute_choice(conv, 2, 3));
  cr_expect(!tg_op_attribute_is_required(conv, 2) && !tg_op_is_variadic(conv));
}

static tg_attribute *awkward_attribute(const tg_op *op, int index) {
  static const int64_t integers[] = {0, 1, 1, 2, -1, 3, INT32_MAX, INT64_MAX, INT64_MIN};
  static const char *const texts[] = {"", "1", "n", "1, 1", "0, -1", "n, 2, -n", "2, 2, 2", "1, 0, 1, 1"};
  const char *name = tg_op_attribute_name(op, index);
  if (noise_below(3)) return tg_attribute_integer(context, name, integers[noise_below(COUNT_OF(integers))]);
  return tg_attribute_text(context, name, texts[noise_below(COUNT_OF(texts))]);
}

Test(builders, awkward_arguments_give_a_tensor_or_a_users_error) {
  static const char *const shapes[] = {"",        "0",       "n",          "2, 2",      "n, 1",
                                       "2, 2, 2", "n, 2, m", "1, 2, m, n", "2, 2, 0, 1"};
  static const tg_dtype dtypes[] = {TG_F32, TG_F32, TG_F16, TG_I64, TG_U8, TG_BOOL};
  for (int i = 0; tg_op_at(i); i++) {
    const tg_op *op = tg_op_at(i);
    for (int trial = 0; trial < (tg_op_attribute_name(op, 0) ? 300 : 30); trial++) {
      tg_tensor *operands[16];
      tg_attribute *attributes[16];
      int operand_count = 0, attribute_count = 0;
      while (operand_count < tg_op_required_operands(op) ||
             (tg_op_operand_name(op, operand_count) && noise_below(2))) {
        int shape = noise_below(COUNT_OF(shapes)), dtype = noise_below(COUNT_OF(dtypes));
        const char *name = arena_format(&bench.arena, "x%d_%d", shape, dtype);
        operands[operand_count++] = tg_input(context, name, dtypes[dtype], shapes[shape]);
      }
      for (int j = 0; tg_op_attribute_name(op, j); j++)
        if (tg_op_attribute_is_required(op, j) || !noise_below(3))
          attributes[attribute_count++] = awkward_attribute(op, j);
      tg_tensor *result =
          tg_apply(context, tg_op_name(op), operands, operand_count, attributes, attribute_count);
      tg_error error;
      cr_assert_neq(tg_tensor_status(result, &error), TG_ERROR_INTERNAL, "%s", error.message);
    }
  }
}

static int allocations_left;

static bool count_down(size_t bytes) {
  (void)bytes;
  return allocations_left-- > 0;
}

Test(builders, running_out_of_memory_poisons_and_the_context_recovers) {
  tg_status status = TG_ERROR_MEMORY;
  for (int allowed = 0; status != TG_OK; allowed++) {
    allocations_left = allowed;
    memory_set_hook(count_down);
    tg_context *own = tg_context_new(NULL);
    tg_tensor *x = tg_input(own, "x", TG_F32, "n, 8");
    for (int i = 0; i < 20; i++) x = tg_softmax(tg_matmul(x, tg_randn(own, "8, 8")), -1);
    memory_set_hook(NULL);
    if (!own) continue;
    status = tg_tensor_status(x, NULL);
    cr_assert(status == TG_ERROR_MEMORY || (status == TG_OK && allowed > 0));
    cr_assert_eq(tg_tensor_status(tg_softmax(tg_input(own, "x", TG_F32, "n, 8"), -1), NULL), TG_OK);
    tg_context_free(own);
  }
}

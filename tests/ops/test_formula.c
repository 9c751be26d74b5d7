// Integer tensors as expressions, and gathers that become views.
#include "ops/fold/formula.h"
#include "ops/graph_fixture.h"

static Node *integers(Graph *graph, const char *shape, const char *elements) {
  return constant_from(graph, TG_I64, shape, elements);
}

static Node *take(Node *x, Node *indices) { return op_gather(x, &indices, NULL); }

GraphTest(formula, shape_gather_unsqueeze_concat) {
  Node *shape = sizes_from(graph, "n, m, 12");
  Node *first = op_reshape(take(shape, integers(graph, "", "0")), shape_from(graph, "1"));
  Node *rest = take(shape, integers(graph, "3", "-1 1 2"));
  expect_values(op_concat((Node *[]){first, integers(graph, "1", "-1"), rest}, 3, 0), "n, -1, 12, m, 12");
  cr_expect_eq(op_measure(op_reduce(OP_MUL, shape, 1)), size_from(graph, "12*n*m"));
  cr_expect_eq(take(shape, integers(graph, "", "2"))->op, OP_CONSTANT);
  cr_expect_eq(graph_conditions(graph)->guards.count, 0);
  expect_raises(TG_ERROR_INDEX, "i64[3]", take(shape, integers(graph, "", "3")));
  expect_raises(TG_ERROR_INDEX, "i64[3]", take(shape, integers(graph, "", "-4")));
}

GraphTest(formula, minus_one_in_an_expand_becomes_one) {
  Node *shape = sizes_from(graph, "n, -1, m, -1"), *ones = filled_like(shape, 1);
  Node *is_kept = op_binary(OP_EQUAL, shape, op_binary(OP_MUL, ones, filled_like(shape, -1)));
  expect_values(op_where(is_kept, ones, shape), "n, 1, m, 1");
}

GraphTest(formula, extreme_constants_pass_through) {
  Node *ends = integers(graph, "2", "9223372036854775807 -9223372036854775808"), *n = sizes_from(graph, "n");
  Node *all = op_concat((Node *[]){ends, n, ends}, 3, 0), *picked = take(all, integers(graph, "3", "4 2 0"));
  Expr values[3];
  int count = 0;
  cr_assert(node_values(picked, values, 3, &count));
  cr_expect(expr_is(values[0], INT64_MIN) && values[1] == size_from(graph, "n") &&
            expr_is(values[2], INT64_MAX));
  cr_expect(expr_is(op_measure(sliced(all, 0, "1", "1", 1)), INT64_MIN));
  cr_expect(node_formula(ends));
  expect_elements(op_binary(OP_ADD, picked, filled_like(picked, 1)),
                  "[3] -9223372036854775807 4 -9223372036854775808");
  Node *sizes = sizes_from(graph, "n, n");
  expect_values(op_binary(OP_LESS, ends, sizes), "0, 1");
  expect_elements(op_binary(OP_MIN, ends, sizes), "[2] 3 -9223372036854775808");
  expect_elements(op_binary(OP_SUB, sizes, ends), "[2] -9223372036854775804 -9223372036854775805");
}

GraphTest(formula, division_truncates) {
  Node *a = sizes_from(graph, "n - 10, n + 4, n - 10, n"), *b = sizes_from(graph, "2, -m, -m, m - 2");
  Node *quotient = op_binary(OP_DIV, a, b), *remainder = op_binary(OP_REM, a, b);
  cr_expect(quotient->op == OP_FORMULA && remainder->op == OP_FORMULA);
  expect_elements(quotient, "[4] -3 -3 3 0");
  expect_elements(remainder, "[4] -1 1 -1 0");
}

GraphTest(formula, masks_and_movements_of_iotas_fold) {
  Node *rows = iota_from(graph, "n, m", 0), *columns = iota_from(graph, "n, m", 1);
  Node *mask = op_unary(OP_NOT, op_binary(OP_LESS, rows, columns));
  Expr one = graph_integer(graph, 1);
  Node *moved = op_pad(op_reshape(op_cast(mask, TG_I8), shape_from(graph, "-1")), 0, one, one,
                       op_scalar(graph, TG_I8, (Scalar){.i = 7}));
  cr_expect_eq(moved->op, OP_FORMULA);
  expect_elements(moved, "[8] 7 1 0 1 1 1 1 7");
  cr_expect_eq(op_contiguous(rows)->op, OP_CONTIGUOUS);
  cr_expect_eq(iota_from(graph, "3", 0), integers(graph, "3", "0 1 2"));
}

GraphTest(formula, what_may_wrap_is_left_to_kernels) {
  Node *iota = iota_from(graph, "n", 0), *hash = op_binary(OP_MUL, iota, filled_like(iota, 0x1p62));
  cr_expect_eq(hash->op, OP_MUL);
  expect_elements(op_binary(OP_LESS, hash, filled_like(hash, 0)), "[3] 0 0 1");
  Node *narrow = op_cast(op_binary(OP_MUL, iota, filled_like(iota, 100)), TG_I8);
  cr_expect_eq(narrow->op, OP_CAST);
  expect_elements(narrow, "[3] 0 100 -56");
  cr_expect_eq(op_cast(op_unary(OP_NEG, iota), TG_U64)->op, OP_CAST);
  cr_expect_eq(graph_conditions(graph)->guards.count, 0);
}

static bool ceilings_hold(Graph *graph, int64_t n, int64_t m) {
  Bindings symbols = {(Expr[]){size_from(graph, "n"), size_from(graph, "m")}, (int64_t[]){n, m}, 2, NULL};
  FOR_EACH (ceiling, &graph_conditions(graph)->ceilings)
    if (!expr_evaluate(ceiling->condition, &symbols)) return false;
  return true;
}

GraphTest(formula, a_fold_that_hides_a_product_leaves_a_ceiling) {
  Node *product = op_reduce(OP_MUL, sizes_from(graph, "n, m, 1024"), 1);
  expect_values(op_binary(OP_LESS, product, filled_like(product, 0)), "0");
  cr_expect(ceilings_hold(graph, 1 << 25, 1 << 26));
  cr_expect(!ceilings_hold(graph, 1 << 26, 1 << 26));
}

GraphTest(formula, a_quotient_times_its_divisor_has_no_lower_ceiling) {
  Node *iota = iota_from(graph, "n*m", 0), *m = op_expand(sizes_from(graph, "m"), &iota->shape);
  cr_expect_eq(op_binary(OP_MUL, op_binary(OP_DIV, iota, m), m)->op, OP_FORMULA);
  cr_expect(ceilings_hold(graph, 1, (int64_t)1 << 50));
}

GraphTest(formula, a_size_fits_an_i32_under_a_guard) {
  Node *narrow = op_cast(sizes_from(graph, "n, m"), TG_I32);
  cr_expect_eq(op_measure(op_reduce(OP_MUL, narrow, 1)), size_from(graph, "n*m"));
  cr_expect(guards_hold(graph, 1 << 15, 1 << 15));
  cr_expect(!guards_hold(graph, 1 << 16, 1 << 15));
}

GraphTest(formula, long_chains_stay_shallow) {
  Node *x = iota_from(graph, "n", 0);
  for (int i = 0; i < 3000; i++) {
    x = op_binary(OP_ADD, op_binary(OP_MUL, x, filled_like(x, 3)), filled_like(x, 1));
    x = op_binary(OP_REM, x, filled_like(x, 7));
  }
  expect_elements(x, "[3] 0 1 2");  // the step has period 6
}

GraphTest(formula, sizes_that_share_their_parts_cost_no_more_than_those_parts) {
  Expr size = expr_symbol(graph_integer(graph, 0)->pool, "n");
  for (int i = 0; i < 60; i++) {
    Expr other = expr_symbol(size->pool, arena_format(&graph->arena, "m%d", i));
    size = expr_select(expr_equal(size, other), expr_div(size, other), size);
  }
  Node *x = node_from_formula(graph, TG_I64, shape_from(graph, ""), size);
  cr_expect_eq(op_cast(x, TG_U32)->op, OP_CAST);
  cr_expect_eq(op_binary(OP_SUB, op_binary(OP_MAX, x, x), x)->op, OP_CONSTANT);
}

static Node *positions(Graph *graph) {
  int64_t table[512];
  for (int i = 0; i < 512; i++) table[i] = i;
  Node *first = sliced(op_constant(graph, TG_I64, shape_from(graph, "512, 1"), table), 0, "0", "n", 1);
  return op_expand(first, shape_from(graph, "n, m"));
}

GraphTest(formula, a_gather_by_an_even_table_is_a_guarded_view) {
  Node *rows =
      op_gather(input_from(graph, TG_F32, "100, m"), (Node *[]){positions(graph), NULL}, (int[]){0, 1});
  cr_assert_eq(rows->op, OP_GATHER);
  cr_expect_eq(rows->attributes.axes, 0);
  cr_expect(rows->operands[1]->op == OP_FORMULA && rows->operands[2]->op == OP_FORMULA);
  cr_expect(guards_hold(graph, 100, 1));
  cr_expect(!guards_hold(graph, 101, 1));
  cr_expect(guards_hold(graph, 101, 0));
}

GraphTest(formula, gather_nd_by_concatenated_ranges_is_a_view) {
  const Shape *shape = shape_from(graph, "n, m, 1"), *flat = shape_from(graph, "n, m");
  Node *ranges[] = {op_expand(iota_from(graph, "n, 1, 1", 0), shape),
                    op_expand(iota_from(graph, "1, m, 1", 1), shape)};
  Node *pairs = op_concat(ranges, 2, 2), *x = input_from(graph, TG_BOOL, "n, m");
  Node *indices[] = {op_reshape(sliced(pairs, 2, "0", "1", 1), flat),
                     op_reshape(sliced(pairs, 2, "1", "1", 1), flat)};
  cr_expect_eq(op_gather(x, indices, NULL), x);
  cr_expect_eq(graph_conditions(graph)->guards.count, 0);
}

GraphTest(formula, indices_of_either_sign_are_checked_at_run_time) {
  Node *iota = iota_from(graph, "n", 0), *x = data_from(graph, TG_F32, "m", "5 6");
  Node *picked = take(x, op_binary(OP_SUB, iota, filled_like(iota, 1)));
  cr_expect_eq(picked->attributes.axes, 1);
  expect_elements(picked, "[3] 6 5 6");
  cr_expect(guards_hold(graph, 0, 0));
  cr_expect(!guards_hold(graph, 1, 0));
}

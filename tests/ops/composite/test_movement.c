// Movements, indexing by tensors and reductions, on small tensors worked out by hand.
#include "bench.h"

static Node *matrix;  // i32[n, 3]

static void open_with_matrix(void) {
  bench_open();
  bind_symbol("n", 2);
  matrix = input(TG_I32, "n, 3", NUMBERS(1, 2, 3, 4, 5, 6));
}

TestSuite(composite_movement, .init = open_with_matrix, .fini = bench_close);

Test(composite_movement, axes) {
  EXPECT(nd_transpose(matrix, NULL, 0), "i32[3, n]", 1, 4, 2, 5, 3, 6);
  Node *wide = nd_unsqueeze(matrix, (int64_t[]){-1, 0}, 2);
  EXPECT(wide, "i32[1, n, 3, 1]", 1, 2, 3, 4, 5, 6);
  EXPECT(nd_move_axis(wide, 1, -1), "i32[1, 3, 1, n]", 1, 4, 2, 5, 3, 6);
  EXPECT(nd_move_axis(wide, 2, 0), "i32[3, 1, n, 1]", 1, 4, 2, 5, 3, 6);
  EXPECT(nd_squeeze(wide, unit_axes(wide)), "i32[n, 3]", 1, 2, 3, 4, 5, 6);
  EXPECT(nd_flatten(wide, 1, -2), "i32[1, 3*n, 1]", 1, 2, 3, 4, 5, 6);
  EXPECT(nd_flip(matrix, all_axes(2)), NULL, 6, 5, 4, 3, 2, 1);
  EXPECT_RAISES(nd_squeeze(matrix, one_axis(1, 2)), TG_ERROR_SHAPE, "of size 3");
  EXPECT_RAISES(nd_unsqueeze(matrix, (int64_t[]){0, -4}, 2), TG_ERROR_ARGUMENT, "twice");
  nd_squeeze(matrix, one_axis(0, 2));
  cr_expect_str_eq(failed_guard(bench.graph->layer), "cannot remove axis 0, of size n and not 1");
}

Test(composite_movement, slices) {
  EXPECT(nd_slice(matrix, -1, NULL, NULL, size_of("-2")), "i32[n, 2]", 3, 1, 6, 4);
  EXPECT(nd_slice(matrix, 0, size_of("n / 2"), size_of("99"), NULL), NULL, 4, 5, 6);
  EXPECT(nd_pick(matrix, 0, size_of("-1")), "i32[3]", 4, 5, 6);
  EXPECT_RAISES(nd_pick(matrix, 1, size_of("3")), TG_ERROR_SHAPE, "index 3 is out of range");
}

Test(composite_movement, padding) {
  Node *x = input(TG_I32, "n + 1", NUMBERS(1, 2, 3));
  Expr before = size_of("n"), after = size_of("5");
  EXPECT(nd_pad_axis(x, 0, before, after, PAD_CONSTANT, nd_number(x, 9)), NULL, 9, 9, 1, 2, 3, 9, 9, 9, 9, 9);
  EXPECT(nd_pad_axis(x, 0, before, after, PAD_EDGE, NULL), NULL, 1, 1, 1, 2, 3, 3, 3, 3, 3, 3);
  EXPECT(nd_pad_axis(x, 0, before, after, PAD_REFLECT, NULL), NULL, 3, 2, 1, 2, 3, 2, 1, 2, 3, 2);
  EXPECT(nd_pad_axis(x, 0, before, after, PAD_WRAP, NULL), NULL, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2);
  EXPECT(nd_pad_axis(x, 0, size_of("-1"), size_of("1"), PAD_CONSTANT, NULL), NULL, 2, 3, 0);
  EXPECT(nd_pad_axis(input(TG_I32, "n - 1", NUMBERS(7)), 0, before, before, PAD_REFLECT, NULL), NULL, 7, 7, 7,
         7, 7);
  EXPECT_RAISES(nd_pad_axis(noise("0"), 0, after, after, PAD_EDGE, NULL), TG_ERROR_SHAPE, "no elements");
}

Test(composite_movement, copies_and_joins) {
  Node *pair = input(TG_F32, "2", NUMBERS(1, 2));
  EXPECT(nd_tile(pair, (Expr[]){size_of("3"), size_of("1")}, 2), "f32[3, 2]", 1, 2, 1, 2, 1, 2);
  EXPECT(nd_tile(matrix, (Expr[]){size_of("n")}, 1), "i32[n, 3*n]", 1, 2, 3, 1, 2, 3, 4, 5, 6, 4, 5, 6);
  EXPECT(nd_repeat(pair, 0, size_of("n")), "f32[2*n]", 1, 1, 2, 2);
  EXPECT(nd_concat((Node *[]){matrix, nd_insert_axis(pair, 1)}, 2, -1), NULL, 1, 2, 3, 1, 4, 5, 6, 2);
  EXPECT(nd_stack((Node *[]){pair, nd_times(pair, 10)}, 2, -1), "f32[2, 2]", 1, 10, 2, 20);
  Node *parts[2];
  nd_split(matrix, 1, (Expr[]){size_of("1"), size_of("2")}, 2, parts);
  EXPECT(parts[1], "i32[n, 2]", 2, 3, 5, 6);
  nd_split(matrix, 0, NULL, 2, parts);
  EXPECT(parts[1], NULL, 4, 5, 6);
  EXPECT_RAISES(nd_split(matrix, 1, NULL, 2, parts), TG_ERROR_SHAPE, "3 into 2 equal parts");
}

Test(composite_movement, gathers) {
  Node *indices = input(TG_I64, "2, 1", NUMBERS(-1, 0));
  EXPECT(nd_take(matrix, indices, 0), "i32[2, 1, 3]", 4, 5, 6, 1, 2, 3);
  EXPECT(nd_take(matrix, indices, 1), "i32[n, 2, 1]", 3, 1, 6, 4);
  EXPECT(nd_gather_elements(matrix, indices, 0), "i32[2, 1]", 4, 1);
  EXPECT(nd_take_along_axis(matrix, indices, 0), "i32[2, 3]", 4, 5, 6, 1, 2, 3);
  EXPECT(nd_take_along_axis(matrix, indices, 1), NULL, 3, 4);
  EXPECT(nd_gather_nd(matrix, indices, 0), "i32[2, 3]", 4, 5, 6, 1, 2, 3);
  EXPECT(nd_gather_nd(matrix, indices, 1), "i32[n]", 3, 4);
  EXPECT(nd_gather_nd(matrix, input(TG_I32, "2", NUMBERS(1, 1)), 0), "i32[]", 5);
  EXPECT_RAISES(nd_take(matrix, noise("1"), 0), TG_ERROR_DTYPE, "integer indices");
  EXPECT_RAISES(nd_gather_nd(matrix, matrix, 0), TG_ERROR_SHAPE, "from 1 to 2");
}

Test(composite_movement, scatters) {
  Node *updates = input(TG_I32, "2", NUMBERS(10, 20));
  EXPECT(nd_put(matrix, input(TG_I64, "2", NUMBERS(2, 2)), updates, 1, OP_ADD), "i32[n, 3]", 1, 2, 33, 4, 5,
         36);
  EXPECT(nd_put_along_axis(matrix, input(TG_I64, "1, 2", NUMBERS(1, 0)), updates, 1, OP_SCATTER), NULL, 20,
         10, 3, 20, 10, 6);
  EXPECT(nd_scatter_nd(matrix, input(TG_I64, "2, 2", NUMBERS(0, 1, 1, -1)), updates, OP_MUL), NULL, 1, 20, 3,
         4, 5, 120);
}

Test(composite_movement, reductions) {
  AxisSet rows = one_axis(0, 2), columns = one_axis(-1, 2);
  EXPECT(nd_reduce(OP_ADD, matrix, rows, false), "i32[3]", 5, 7, 9);
  EXPECT(nd_reduce(OP_MUL, matrix, columns, true), "i32[n, 1]", 6, 120);
  EXPECT(nd_reduce(OP_ADD, nd_less(matrix, nd_number(matrix, 5)), rows | columns, false), "i64[]", 4);
  EXPECT(nd_mean(matrix, rows, false), "f32[3]", 2.5, 3.5, 4.5);
  EXPECT(nd_variance(nd_plus(matrix, 1e6), columns, false, 1), "f32[n]", 1, 1);
  EXPECT(nd_mean(noise("0"), all_axes(1), false), NULL, NAN);
  Node *extremes = input(TG_F32, "2, 2", NUMBERS(1000, 1000, -INFINITY, -INFINITY));
  EXPECT(nd_log_sum_exp(extremes, columns, false), NULL, 1000 + M_LN2, -INFINITY);
  EXPECT(nd_scan(OP_ADD, matrix, 1, false, false), NULL, 1, 3, 6, 4, 9, 15);
  EXPECT(nd_scan(OP_MUL, matrix, 1, true, true), NULL, 6, 3, 1, 30, 6, 1);
}

Test(composite_movement, order) {
  Node *x = input(TG_F32, "n, 4", NUMBERS(3, 7, 7, 1, 2, NAN, 9, NAN));
  EXPECT(nd_arg_extreme(OP_MAX, x, -1, false, false), "i64[n]", 1, 1);
  EXPECT(nd_arg_extreme(OP_MAX, x, -1, true, true), "i64[n, 1]", 2, 3);
  EXPECT(nd_arg_extreme(OP_MIN, x, -1, false, false), NULL, 3, 1);
  EXPECT(nd_sort(x, 1, false).values, NULL, 1, 3, 7, 7, 2, 9, NAN, NAN);
  EXPECT(nd_top_k(x, size_of("n"), 1, true).indices, "i64[n, n]", 1, 2, 1, 3);
  EXPECT(nd_top_k(x, size_of("1"), 1, false).values, NULL, 1, 2);
  EXPECT_RAISES(nd_top_k(x, size_of("5"), 1, true), TG_ERROR_SHAPE, "5 of 4");
  EXPECT_RAISES(nd_arg_extreme(OP_MIN, noise("0"), 0, false, false), TG_ERROR_SHAPE, "no elements");
}

// Folding of constants, identities and expands.
#include "ops/graph_fixture.h"

GraphTest(fold, small_static_nodes_become_constants) {
  Node *a = constant_from(graph, TG_F32, "2, 2", "1 2 3 4");
  cr_expect_eq(op_matmul(a, op_permute(a, (int[]){1, 0})),
               constant_from(graph, TG_F32, "2, 2", "5 11 11 25"));
  Node *row = constant_from(graph, TG_F32, "1, 2", "1 2"), *rows = op_expand(row, &a->shape);
  cr_expect(rows->op == OP_EXPAND && rows->is_static);
  cr_expect_eq(op_binary(OP_ADD, a, rows), constant_from(graph, TG_F32, "2, 2", "2 4 4 6"));
}

GraphTest(fold, large_static_nodes_are_left) {
  static const float zeros[2000];
  Node *weights = op_constant(graph, TG_F32, shape_from(graph, "2000"), zeros),
       *y = op_unary(OP_EXP, weights);
  cr_expect(y->op == OP_EXP && y->is_static);
  cr_expect_eq(sliced(weights, 0, "5", "2", 1), constant_from(graph, TG_F32, "2", "0 0"));
  Node *vast = op_full(graph, TG_F32, shape_from(graph, "1000000000000"), (Scalar){.f = 1});
  cr_expect_eq(op_reduce(OP_ADD, vast, 1)->op, OP_REDUCE);
}

GraphTest(fold, identities_go) {
  Node *x = input_from(graph, TG_F32, "n, 2, 3"), *one = filled_like(x, 1);
  cr_expect_eq(op_binary(OP_MUL, one, x), x);
  cr_expect_eq(op_binary(OP_DIV, x, one), x);
  cr_expect_eq(op_cast(x, TG_F32), x);
  cr_expect_eq(op_reshape(op_reshape(x, shape_from(graph, "-1")), &x->shape), x);
  cr_expect_eq(op_permute(op_permute(x, (int[]){1, 2, 0}), (int[]){2, 0, 1}), x);
  cr_expect_eq(op_permute(op_permute(x, (int[]){1, 0, 2}), (int[]){0, 2, 1}),
               op_permute(x, (int[]){1, 2, 0}));
  cr_expect_eq(sliced(x, 0, "0", "n", 1), x);
  cr_expect_eq(op_concat((Node *[]){input_from(graph, TG_F32, "0, 2, 3"), x}, 2, 0), x);
  cr_expect_eq(sliced(op_concat((Node *[]){one, x}, 2, 0), 0, "n", "n", 1), x);
}

GraphTest(fold, what_would_change_a_float_stays) {
  Node *x = data_from(graph, TG_F32, "3", "nan -0 inf");
  expect_elements(op_binary(OP_MUL, x, filled_like(x, 0)), "[3] nan -0 nan");
  expect_elements(op_binary(OP_ADD, x, filled_like(x, 0)), "[3] nan 0 inf");
  expect_elements(op_binary(OP_DIV, filled_like(x, 1), x), "[3] nan -inf 0");
}

GraphTest(fold, uniform_conditions_decide) {
  Node *mask = input_from(graph, TG_BOOL, "n"), *yes = filled_like(mask, 1), *no = filled_like(mask, 0);
  Node *a = input_from(graph, TG_F32, "n"), *b = input_from(graph, TG_F32, "n");
  cr_expect_eq(op_where(yes, a, b), a);
  cr_expect_eq(op_where(op_unary(OP_NOT, yes), a, b), b);
  cr_expect_eq(op_binary(OP_AND, yes, mask), mask);
  cr_expect_eq(op_binary(OP_AND, mask, no), no);
  cr_expect_eq(op_binary(OP_OR, mask, yes), yes);
  Node *bits = input_from(graph, TG_I32, "n");
  cr_expect_eq(op_binary(OP_AND, bits, filled_like(bits, 1))->op, OP_AND);
}

GraphTest(fold, uniform_work_is_an_expanded_scalar) {
  Node *x = input_from(graph, TG_F32, "n, m");
  Node *y = op_unary(OP_SQRT, op_binary(OP_ADD, filled_like(x, 4), filled_like(x, 5)));
  cr_expect_eq(y, filled_like(x, 3));
  Scalar value;
  cr_expect(node_uniform_value(op_reshape(y, shape_from(graph, "-1")), &value) && value.f == 3);
  cr_expect(!node_uniform_value(x, &value));
}

GraphTest(fold, work_on_expands_is_done_before_expanding) {
  const Shape *shape = shape_from(graph, "n, m, 4");
  Node *column = op_expand(input_from(graph, TG_F32, "n, 1, 1"), shape);
  Node *row = op_expand(input_from(graph, TG_F32, "1, 1, 4"), shape), *sum = op_binary(OP_ADD, column, row);
  cr_assert_eq(sum->op, OP_EXPAND);
  expect_type(sum->operands[0], "f32[n, 1, 4]");
}

GraphTest(fold, small_powers_are_products) {
  Node *x = data_from(graph, TG_F32, "2", "-2 4");
  const char *powers[] = {"[2] -0.5 0.25", "[2] 1 1", "[2] -2 4", "[2] 4 16", "[2] -8 64", "[2] 16 256"};
  for (int exponent = -1; exponent <= 4; exponent++) {
    Node *power = op_binary(OP_POW, x, filled_like(x, exponent));
    cr_expect_neq(power->op, OP_POW);
    expect_elements(power, powers[exponent + 1]);
  }
  cr_expect_eq(op_binary(OP_POW, x, filled_like(x, 0.5))->op, OP_POW);
}

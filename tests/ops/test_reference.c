// The reference evaluator, against values worked out by hand.
#include "ops/graph_fixture.h"

static Node *unary(Graph *graph, Op op, tg_dtype dtype, const char *a) {
  return op_unary(op, data_from(graph, dtype, "4", a));
}

static Node *binary(Graph *graph, Op op, tg_dtype dtype, const char *a, const char *b) {
  return op_binary(op, data_from(graph, dtype, "4", a), data_from(graph, dtype, "4", b));
}

static Node *matrix(Graph *graph) { return data_from(graph, TG_F32, "m, n", "1 2 3 4 5 6"); }

GraphTest(reference, float_functions) {
  expect_elements(unary(graph, OP_ROUND, TG_F32, "0.5 1.5 -2.5 2.6"), "[4] 0 2 -2 3");
  expect_elements(unary(graph, OP_FLOOR, TG_F16, "0.5 -0.5 2 inf"), "[4] 0 -1 2 inf");
  expect_elements(unary(graph, OP_CEIL, TG_F64, "0.5 -0.5 2 nan"), "[4] 1 -0 2 nan");
  expect_elements(unary(graph, OP_SQRT, TG_F32, "9 0 -1 2"), "[4] 3 0 nan 1.41421");
  expect_elements(unary(graph, OP_EXP, TG_F32, "0 1 -inf 100"), "[4] 1 2.71828 0 inf");
  expect_elements(unary(graph, OP_LOG, TG_F32, "1 2 0 -1"), "[4] 0 0.693147 -inf nan");
  expect_elements(unary(graph, OP_TANH, TG_F32, "0 1 -inf 30"), "[4] 0 0.761594 -1 1");
  expect_elements(unary(graph, OP_ERF, TG_F32, "0 1 -inf 30"), "[4] 0 0.842701 -1 1");
  expect_elements(unary(graph, OP_SIN, TG_F32, "0 1 -1 inf"), "[4] 0 0.841471 -0.841471 nan");
  expect_elements(unary(graph, OP_COS, TG_F32, "0 1 -1 inf"), "[4] 1 0.540302 0.540302 nan");
  expect_elements(binary(graph, OP_REM, TG_F32, "5.5 -5.5 1 1", "2 2 0 inf"), "[4] 1.5 -1.5 nan 1");
  expect_elements(binary(graph, OP_POW, TG_F32, "4 -2 -2 nan", "0.5 5 0.5 0"), "[4] 2 -32 nan 1");
  expect_elements(binary(graph, OP_MIN, TG_F32, "nan 1 1 3", "1 nan 2 2"), "[4] nan nan 1 2");
  expect_elements(binary(graph, OP_MAX, TG_F32, "nan 1 1 3", "1 nan 2 2"), "[4] nan nan 2 3");
  expect_elements(binary(graph, OP_LESS_EQUAL, TG_F32, "nan 0 1 3", "nan -0 2 2"), "[4] 0 1 1 0");
}

GraphTest(reference, half_floats_round_after_each_operation) {
  expect_elements(binary(graph, OP_ADD, TG_F16, "2048 2048 65504 1", "1 3 16 1"), "[4] 2048 2052 inf 2");
  expect_elements(binary(graph, OP_ADD, TG_BF16, "256 256 1 1", "1 3 0.001 1"), "[4] 256 260 1 2");
  expect_elements(op_reduce(OP_ADD, data_from(graph, TG_F16, "3", "2048 1 1"), 1), "[1] 2050");
}

GraphTest(reference, integers_wrap_and_never_trap) {
  expect_elements(binary(graph, OP_ADD, TG_I8, "127 -128 1 0", "1 -1 1 0"), "[4] -128 127 2 0");
  expect_elements(binary(graph, OP_SUB, TG_U16, "0 5 1 0", "1 2 1 0"), "[4] 65535 3 0 0");
  expect_elements(binary(graph, OP_DIV, TG_I64, "-7 7 -9223372036854775808 7", "2 0 -1 -2"),
                  "[4] -3 0 -9223372036854775808 -3");
  expect_elements(binary(graph, OP_REM, TG_I32, "-7 7 -2147483648 7", "2 0 -1 -2"), "[4] -1 0 0 1");
  expect_elements(binary(graph, OP_POW, TG_I8, "3 -1 2 0", "5 -3 -1 0"), "[4] -13 -1 0 1");
  expect_elements(binary(graph, OP_SHIFT_LEFT, TG_I8, "1 1 1 3", "7 8 -1 1"), "[4] -128 0 0 6");
  expect_elements(binary(graph, OP_SHIFT_RIGHT, TG_I8, "-8 -8 8 8", "1 100 -1 2"), "[4] -4 -1 0 2");
  expect_elements(binary(graph, OP_LESS, TG_U64, "-1 1 0 2", "1 -1 0 3"), "[4] 0 1 0 1");
  expect_elements(binary(graph, OP_XOR, TG_BOOL, "0 1 0 1", "0 0 1 1"), "[4] 0 1 1 0");
  expect_elements(unary(graph, OP_ABS, TG_I8, "-128 -1 0 5"), "[4] -128 1 0 5");
  expect_elements(unary(graph, OP_NOT, TG_U8, "0 1 254 255"), "[4] 255 254 1 0");
  expect_elements(op_bitcast(data_from(graph, TG_F32, "", "1"), TG_U32), "[] 1065353216");
}

GraphTest(reference, movements) {
  Node *x = matrix(graph), *fill = data_from(graph, TG_F32, "", "9"), *turned = op_permute(x, (int[]){1, 0});
  Expr one = graph_integer(graph, 1), two = graph_integer(graph, 2);
  expect_elements(turned, "[3, 2] 1 4 2 5 3 6");
  expect_elements(op_reshape(turned, &x->shape), "[2, 3] 1 4 2 5 3 6");
  expect_elements(sliced(x, 1, "n - 1", "2", -2), "[2, 2] 3 1 6 4");
  expect_elements(op_expand(sliced(x, 1, "1", "1", 1), &x->shape), "[2, 3] 2 2 2 5 5 5");
  expect_elements(op_pad(x, 1, two, graph_integer(graph, -1), fill), "[2, 4] 9 9 1 2 9 9 4 5");
  expect_elements(op_pad(x, 1, graph_integer(graph, -4), two, fill), "[2, 1] 9 9");
  expect_elements(op_window(turned, 0, two, one, one), "[2, 2, 2] 1 2 4 5 2 3 5 6");
  expect_elements(op_window(x, 1, two, one, two), "[2, 1, 2] 1 3 4 6");
  expect_elements(op_concat((Node *[]){x, sliced(x, 1, "0", "1", 1)}, 2, 1), "[2, 4] 1 2 3 1 4 5 6 4");
}

GraphTest(reference, gather_and_scatter) {
  Node *x = matrix(graph), *columns = data_from(graph, TG_I32, "m, 2", "-1 0 1 1");
  Node *updates = data_from(graph, TG_F32, "m, 2", "10 20 30 40"), *indices[] = {NULL, columns};
  int follows[] = {0, 1};
  expect_elements(op_gather(x, indices, follows), "[2, 2] 3 1 5 5");
  expect_elements(op_scatter(x, indices, follows, updates, OP_SCATTER), "[2, 3] 20 2 10 4 40 6");
  expect_elements(op_scatter(x, indices, follows, updates, OP_ADD), "[2, 3] 21 2 13 4 75 6");
  Node *too_far = op_gather(x, (Node *[]){NULL, data_from(graph, TG_I8, "1", "-4")}, follows);
  expect_raises(TG_ERROR_INDEX, "index -4", elements_text(too_far));
  Node *vast = op_gather(x, (Node *[]){NULL, data_from(graph, TG_U64, "1", "-1")}, follows);
  expect_raises(TG_ERROR_INDEX, "out of range", elements_text(vast));
}

GraphTest(reference, reductions_scans_and_sorting) {
  Node *x = matrix(graph), *keys = data_from(graph, TG_F32, "6", "0 nan -0 inf -1 nan");
  expect_elements(op_reduce(OP_ADD, x, 1), "[1, 3] 5 7 9");
  expect_elements(op_reduce(OP_MUL, x, 2), "[2, 1] 6 120");
  expect_elements(op_reduce(OP_MIN, x, 3), "[1, 1] 1");
  expect_elements(op_reduce(OP_MAX, keys, 1), "[1] nan");
  expect_elements(op_reduce(OP_ADD, data_from(graph, TG_F32, "3", "1e8 1 -1e8"), 1), "[1] 1");
  expect_elements(op_scan(OP_ADD, x, 1), "[2, 3] 1 3 6 4 9 15");
  expect_elements(op_scan(OP_MUL, x, 0), "[2, 3] 1 2 3 4 10 18");
  expect_elements(op_argsort(keys, 0, false), "[6] 4 0 2 3 1 5");
  expect_elements(op_argsort(keys, 0, true), "[6] 1 5 3 0 2 4");
}

GraphTest(reference, products_and_convolutions) {
  Node *x = matrix(graph), *batches = data_from(graph, TG_I8, "2, 1, 2", "1 2 10 -10");
  expect_elements(op_matmul(x, op_permute(x, (int[]){1, 0})), "[2, 2] 14 32 32 77");
  expect_elements(op_matmul(batches, op_permute(batches, (int[]){0, 2, 1})), "[2, 1, 1] 5 -56");
  Expr one = graph_integer(graph, 1);
  Node *signal = op_reshape(x, shape_from(graph, "1, m, n")),
       *taps = data_from(graph, TG_F32, "2, 1, 2", "1 10 2 0");
  expect_elements(op_conv(signal, taps, &(ConvOptions){2, {1}, {2}, {one}, {one}}),
                  "[1, 2, 3] 20 31 2 0 8 10");
  Node *image = op_reshape(x, shape_from(graph, "1, 1, m, n"));
  Node *filter = data_from(graph, TG_F32, "1, 1, 2, 2", "1 10 100 1000");
  expect_elements(op_conv(image, filter, &(ConvOptions){1, {1, 2}, {1, 1}, {NULL}, {NULL, one}}),
                  "[1, 1, 1, 2] 5421 603");
}

GraphTest(reference, empty_tensors) {
  Node *none = data_from(graph, TG_F32, "m, n - 3", ""), *turned = op_permute(none, (int[]){1, 0});
  Expr one = graph_integer(graph, 1);
  expect_elements(op_unary(OP_EXP, none), "[2, 0]");
  expect_elements(op_reduce(OP_MAX, none, 2), "[2, 1] -inf -inf");
  expect_elements(op_reduce(OP_MUL, none, 3), "[1, 1] 1");
  expect_elements(op_matmul(none, turned), "[2, 2] 0 0 0 0");
  expect_elements(op_scan(OP_ADD, none, 0), "[2, 0]");
  expect_elements(op_pad(none, 1, one, graph_integer(graph, 0), data_from(graph, TG_F32, "", "7")),
                  "[2, 1] 7 7");
}

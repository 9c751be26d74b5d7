// Shape rules, their errors and guards, sharing, layers and dead code.
#include "ops/graph_fixture.h"

GraphTest(build, movements_have_their_shapes) {
  Node *x = input_from(graph, TG_F32, "n, 6");
  Expr one = graph_integer(graph, 1), two = graph_integer(graph, 2);
  Node *zero = op_scalar(graph, TG_F32, (Scalar){0});
  expect_type(op_reshape(x, shape_from(graph, "-1, 3")), "f32[2*n, 3]");
  expect_type(op_permute(x, (int[]){1, 0}), "f32[6, n]");
  expect_type(op_pad(x, 0, one, two, zero), "f32[n + 3, 6]");
  expect_type(op_window(x, 1, two, two, two), "f32[n, 2, 2]");
  expect_type(op_concat((Node *[]){x, x}, 2, 0), "f32[2*n, 6]");
  expect_type(op_reduce(OP_MAX, x, 1), "f32[1, 6]");
  expect_type(op_argsort(x, 1, false), "i64[n, 6]");
  cr_expect_eq(graph_conditions(graph)->guards.count, 0);
}

GraphTest(build, a_window_may_fall_short_by_one_stride) {
  Node *x = input_from(graph, TG_F32, "n");
  op_window(x, 0, graph_integer(graph, 5), graph_integer(graph, 2), graph_integer(graph, 1));
  cr_expect(guards_hold(graph, 3, 0));
  cr_expect(!guards_hold(graph, 2, 0));
}

GraphTest(build, convolutions_have_their_shapes) {
  Node *image = input_from(graph, TG_F32, "n, 4, m, 9"), *filters = input_from(graph, TG_F32, "6, 2, 3, 3");
  Expr one = graph_integer(graph, 1);
  ConvOptions options = {2, {1, 2}, {1, 2}, {one}, {one}};
  expect_type(op_conv(image, filters, &options), "f32[n, 6, m, 3]");
  expect_raises(TG_ERROR_SHAPE, "f32[6, 2, 3, 3]", op_conv(image, filters, &(ConvOptions){.groups = 1}));
  expect_raises(TG_ERROR_SHAPE, "4 groups", op_conv(image, filters, &(ConvOptions){.groups = 4}));
  expect_raises(TG_ERROR_SHAPE, "stride", op_conv(image, filters, &(ConvOptions){.groups = 2}));
}

GraphTest(build, errors_name_both_operands) {
  Node *a = input_from(graph, TG_F32, "n, 3"), *b = input_from(graph, TG_F32, "4, 5");
  Node *integers = input_from(graph, TG_I32, "n, 3");
  expect_raises(TG_ERROR_SHAPE, "f32[n, 3] and f32[4, 5]", op_matmul(a, b));
  expect_raises(TG_ERROR_SHAPE, "f32[n, 3] and f32[4, 5]", op_concat((Node *[]){a, b}, 2, 0));
  expect_raises(TG_ERROR_SHAPE, "ranks", op_binary(OP_ADD, a, input_from(graph, TG_F32, "3")));
  expect_raises(TG_ERROR_DTYPE, "f32[n, 3] and i32[n, 3]", op_binary(OP_ADD, a, integers));
}

GraphTest(build, errors_name_the_cause) {
  Node *a = input_from(graph, TG_F32, "n, 3"), *integers = input_from(graph, TG_I32, "n, 3");
  expect_raises(TG_ERROR_DTYPE, "exp takes floats, not i32[n, 3]", op_unary(OP_EXP, integers));
  expect_raises(TG_ERROR_DTYPE, "must be bool", op_where(integers, a, a));
  expect_raises(TG_ERROR_DTYPE, "same width", op_bitcast(a, TG_I64));
  expect_raises(TG_ERROR_DTYPE, "must be integers", op_gather(a, (Node *[]){a, a}, NULL));
  expect_raises(TG_ERROR_SHAPE, "no axis 2", op_reduce(OP_ADD, a, 4));
}

GraphTest(build, bad_sources_are_errors) {
  Node *a = input_from(graph, TG_F32, "n, 3");
  expect_raises(TG_ERROR_SHAPE, "negative", input_from(graph, TG_F32, "-2"));
  expect_raises(TG_ERROR_SHAPE, "constant sizes", constant_from(graph, TG_F32, "n", "1"));
  expect_raises(TG_ERROR_LIMIT, "too large", constant_from(graph, TG_F32, "4294967296, 4294967296", "1"));
  Node *stranger = input_from(graph_new(&graph->arena), TG_F32, "n, 3");
  expect_raises(TG_ERROR_ARGUMENT, "different graphs", op_binary(OP_ADD, a, stranger));
}

GraphTest(build, sizes_that_must_agree_are_guarded_and_written_alike) {
  Node *product = op_matmul(input_from(graph, TG_F32, "n, m"), input_from(graph, TG_F32, "4, 5"));
  expect_type(product->operands[0], "f32[n, 4]");
  cr_expect(guards_hold(graph, 1, 4));
  cr_expect(!guards_hold(graph, 1, 5));
}

GraphTest(build, equal_nodes_are_shared) {
  Node *x = input_from(graph, TG_F32, "4, 4");
  cr_expect_neq(x, input_from(graph, TG_F32, "4, 4"));
  cr_expect_eq(op_unary(OP_EXP, x), op_unary(OP_EXP, x));
  cr_expect_neq(op_scan(OP_ADD, x, 0), op_scan(OP_ADD, x, 1));
  cr_expect_neq(op_argsort(x, 0, true), op_argsort(x, 0, false));
  cr_expect_neq(sliced(x, 0, "0", "2", 1), sliced(x, 0, "1", "2", 1));
  cr_expect_eq(constant_from(graph, TG_F32, "2", "1 2"), constant_from(graph, TG_F32, "2", "1 2"));
  cr_expect_neq(constant_from(graph, TG_F32, "", "0"), constant_from(graph, TG_F32, "", "-0"));
}

GraphTest(build, large_constants_live_in_blobs_and_are_shared_by_address) {
  static const float zeros[2000];
  Node *weights = op_constant(graph, TG_F32, shape_from(graph, "2000"), zeros);
  Blob *blob = weights->attributes.constant.blob;
  cr_assert(blob);
  cr_expect_eq(op_constant_in(graph, TG_F32, &weights->shape, blob, blob_data(blob)), weights);
  cr_expect_neq(op_constant(graph, TG_F32, &weights->shape, zeros), weights);
}

GraphTest(build, a_shared_node_leaves_its_guards_with_each_layer) {
  Node *x = input_from(graph, TG_F32, "n"), *first = op_reshape(x, shape_from(graph, "-1, 3"));
  Layer *layer = graph_begin_layer(graph, "reshape", NULL, (SourcePosition){0});
  cr_expect_eq(op_reshape(x, shape_from(graph, "-1, 3")), first);
  cr_expect_neq(first->layer, layer);
  cr_expect(guards_hold(graph, 6, 0));
  cr_expect(!guards_hold(graph, 7, 0));
}

GraphTest(build, layers_have_names_and_ancestors) {
  Layer *first = graph_begin_layer(graph, "softmax", "odds", (SourcePosition){"model.c", 12});
  graph_begin_layer(graph, "unused", NULL, (SourcePosition){0});
  Layer *last = graph_begin_layer(graph, "add", NULL, (SourcePosition){0});
  layer_add_input(graph, last, (LayerInput){first, 0});
  layer_add_input(graph, last, (LayerInput){first, 0});
  char text[40], cut[5];
  layer_describe(first, text, sizeof text);
  layer_describe(first, cut, sizeof cut);
  expect_text(text, "softmax 'odds' at model.c:12");
  expect_text(cut, "soft");
  expect_text(layer_name(&graph->arena, last), "add_3");
  LayerList live = graph_live_layers(&graph->arena, &last, 1);
  cr_expect(live.count == 2 && live.items[0] == first && live.items[1] == last);
}

GraphTest(build, dead_code_is_not_live) {
  Node *x = input_from(graph, TG_F32, "n"), *used = op_unary(OP_EXP, x);
  op_unary(OP_LOG, used);
  Node *root = op_binary(OP_ADD, used, x);
  NodeList live = graph_live_nodes(&graph->arena, &root, 1);
  cr_expect(live.count == 3 && live.items[0] == x && live.items[1] == used && live.items[2] == root);
}

GraphTest(build, a_chain_of_100000_nodes_is_walked_copied_and_evaluated) {
  Node *step = data_from(graph, TG_I32, "m", "1 2"), *total = step;
  for (int i = 1; i < 100000; i++) total = op_binary(OP_ADD, total, step);
  Copier copier = copier_new(&graph->arena, graph_new(&graph->arena));
  expect_elements(copy_all(&copier, total), "[2] 100000 200000");
}

GraphTest(build, a_graph_holds_a_limited_number_of_primitives) {
  Node *x = input_from(graph, TG_F32, "n");
  graph->node_count = MAX_NODES - 1;
  Node *last = op_unary(OP_EXP, x);
  cr_expect_eq(op_unary(OP_EXP, x), last);
  expect_raises(TG_ERROR_LIMIT, "more than 4194304 primitives", op_unary(OP_EXP, last));
}

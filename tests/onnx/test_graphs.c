// Graphs as exporters write them, and graphs that are not sound.
#include "writer.h"

TestSuite(onnx_graphs, .fini = free_models);

static Bytes x_vector(void) { return input("x", FLOAT, "n"); }

Test(onnx_graphs, each_node_is_a_layer_whatever_the_order) {
  Outcome outcome = import_bytes(MODEL(node_with("Add", "e,x", "y", string_field(3, "sum")),
                                       node("Exp", "x", "e"), x_vector(), output("y")));
  cr_assert_eq(outcome.error.code, TG_OK, "%s", outcome.error.message);
  const Layer *sum = outcome.model.outputs.items[0].layer;
  cr_expect_str_eq(sum->op, "Add");
  cr_expect_str_eq(sum->name, "sum");
  cr_assert_eq(sum->inputs.count, 2);
  cr_expect_str_eq(sum->inputs.items[0].layer->name, "e");
  cr_expect_eq(sum->inputs.items[1].layer, outcome.model.inputs.items[0].layer);
}

Test(onnx_graphs, a_long_chain_in_reverse_order) {
  enum { LENGTH = 100000 };
  Bytes *nodes = NEW_ARRAY(&arena, Bytes, LENGTH);
  for (int i = 0; i < LENGTH; i++)
    nodes[i] = node("Identity", arena_format(&arena, "%d", i + 1), arena_format(&arena, "%d", i));
  Node *y = imported(MODEL(join(nodes, LENGTH), input("100000", FLOAT, "n"), output("0")));
  cr_expect_eq(y->op, OP_INPUT);
}

Test(onnx_graphs, an_input_with_an_initializer_is_a_constant) {
  Outcome outcome = import_bytes(MODEL(input("w", FLOAT, "1"), x_vector(),
                                       initializer("w", FLOAT, "1", raw_data(BYTES_OF(float, 2))),
                                       node("Mul", "x,w", "y"), output("y")));
  cr_assert_eq(outcome.model.inputs.count, 1);
  cr_expect_str_eq(outcome.model.inputs.items[0].name, "x");
}

Test(onnx_graphs, placeholder_dimensions_are_independent) {
  const Shape *shape = &imported(MODEL(input("x", FLOAT, "?,?,-1,-1,_,_,,,x_0"), output("x")))->shape;
  cr_assert_eq(shape->rank, 9);
  for (int axis = 0; axis < shape->rank; axis++) {
    cr_expect_eq(shape->sizes[axis]->kind, EXPR_SYMBOL);
    for (int other = 0; other < axis; other++) cr_expect_neq(shape->sizes[axis], shape->sizes[other]);
  }
}

Test(onnx_graphs, a_name_is_one_symbol_even_if_it_reads_as_an_expression) {
  const Shape *shape = &imported(MODEL(input("x", FLOAT, "past,past + 1,past + 1"), output("x")))->shape;
  cr_expect_str_eq(shape->sizes[1]->symbol->name, "past + 1");
  cr_expect_eq(shape->sizes[1], shape->sizes[2]);
}

Test(onnx_graphs, stale_output_shapes_are_ignored) {
  Bytes stale = input("y", FLOAT, "7,7");
  Bytes as_output = JOIN(varint(12 << 3 | WIRE_BYTES), ((Bytes){stale.data + 1, stale.count - 1}));
  cr_expect_str_eq(node_type_text(imported(MODEL(x_vector(), node("Exp", "x", "y"), as_output))), "f32[n]");
}

Test(onnx_graphs, only_optional_inputs_may_be_omitted) {
  Bytes high = initializer("high", FLOAT, "", raw_data(BYTES_OF(float, 6)));
  cr_expect_eq(imported(MODEL(x_vector(), high, node("Clip", "x,,high", "y"), output("y")))->op, OP_MIN);
  EXPECT_ERROR(import_bytes(MODEL(x_vector(), node("Add", "x,", "y"), output("y"))), TG_ERROR_FORMAT,
               "Add 'y': input 1 is required");
  EXPECT_ERROR(import_bytes(MODEL(x_vector(), node("Exp", "x,x", "y"), output("y"))), TG_ERROR_FORMAT,
               "at most 1");
}

Test(onnx_graphs, all_that_is_unsupported_is_reported_together) {
  EXPECT_ERROR(import_bytes(MODEL(x_vector(), node("Warp", "x", "a"), node("Warp", "a", "b"),
                                  node_with("Exp", "b", "c", string_field(7, "com.example")),
                                  node_with("Exp", "c", "y", int_attribute("base", 2)),
                                  node("Unused", "x", "z"), output("y"))),
               TG_ERROR_UNSUPPORTED,
               "Warp (2 nodes), com.example.Exp (1 node), Exp with the attribute 'base' (1 node)");
}

Test(onnx_graphs, unsupported_values_are_refused_by_name) {
  EXPECT_ERROR(
      import_bytes(MODEL(x_vector(), node_with("Gelu", "x", "y", string_attribute("approximate", "fast")),
                         output("y"))),
      TG_ERROR_UNSUPPORTED, "approximate = 'fast'");
  EXPECT_ERROR(import_bytes(MODEL(x_vector(), input("axes", INT64, "1"), node("ReduceSum", "x,axes", "y"),
                                  output("y"))),
               TG_ERROR_VARIANT, "the axes must be known at import");
  EXPECT_ERROR(import_bytes(MODEL(input("x", STRING, "n"), output("x"))), TG_ERROR_UNSUPPORTED,
               "input 'x': element type string");
  EXPECT_ERROR(import_bytes(model_of(30, JOIN(x_vector(), output("x")))), TG_ERROR_UNSUPPORTED, "opset 30");
  EXPECT_ERROR(import_bytes(model_of(1000, JOIN(x_vector(), output("x")))), TG_ERROR_UNSUPPORTED,
               "opset 1000");
}

Test(onnx_graphs, faults_of_structure_are_named) {
  EXPECT_ERROR(
      import_bytes(MODEL(node("Exp", "b", "a"), node("Exp", "a", "b"), node("Exp", "a", "y"), output("y"))),
      TG_ERROR_FORMAT, "cycle: 'a' reads 'b' reads 'a'");
  EXPECT_ERROR(import_bytes(MODEL(x_vector(), node("Exp", "x", "y"), node("Log", "x", "y"), output("y"))),
               TG_ERROR_FORMAT, "'y' is made twice");
  EXPECT_ERROR(import_bytes(MODEL(node("Exp", "lost", "y"), output("y"))), TG_ERROR_FORMAT,
               "makes the tensor 'lost'");
  EXPECT_ERROR(import_bytes(MODEL(x_vector(), x_vector(), output("x"))), TG_ERROR_FORMAT,
               "'x' is defined twice");
  EXPECT_ERROR(import_bytes(MODEL(x_vector())), TG_ERROR_FORMAT, "no outputs");
}

Test(onnx_graphs, operands_that_disagree_name_the_node) {
  Bytes add =
      JOIN(input("a", FLOAT, "2"), node_with("Add", "a,b", "y", string_field(3, "/block/Add")), output("y"));
  EXPECT_ERROR(import_bytes(MODEL(add, input("b", FLOAT, "3"))), TG_ERROR_SHAPE, "Add '/block/Add'");
  EXPECT_ERROR(import_bytes(MODEL(add, input("b", INT64, "2"))), TG_ERROR_DTYPE, "f32[2] and i64[2]");
}

static Bytes choice_on_width(const char *sizes) {
  Bytes branches = JOIN(graph_attribute("then_branch", JOIN(node("Sin", "later", "s"), output("s"))),
                        graph_attribute("else_branch", JOIN(node("Cos", "later", "c"), output("c"))));
  return MODEL(input("x", FLOAT, sizes), integers("three", "3"),
               node_with("Shape", "x", "width", int_attribute("start", 1)),
               node("Equal", "width,three", "is_three"), node_with("If", "is_three", "y", branches),
               node("Exp", "x", "later"), output("y"));
}

Test(onnx_graphs, a_known_condition_picks_its_branch) {
  cr_expect_eq(imported(choice_on_width("n,3"))->op, OP_SIN);
  cr_expect_eq(imported(choice_on_width("n,4"))->op, OP_COS);
  cr_expect_eq(imported(choice_on_width("n,m"))->op, OP_CARRIED);
}

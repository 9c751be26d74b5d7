// Shape arithmetic becomes expressions at import, and leaves no work for a call.
#include "writer.h"

TestSuite(onnx_shapes, .fini = free_models);

typedef struct {
  Node *y;
  int guards, assumptions;
  int measures, other_nodes;  // the others are neither inputs, taps nor movements
} Folded;

static Folded fold(Bytes graph) {
  Outcome outcome = import_bytes(MODEL(graph, output("y")));
  cr_assert_eq(outcome.error.code, TG_OK, "%s", outcome.error.message);
  OnnxValue y = outcome.model.outputs.items[0];
  Folded folded = {.y = y.node};
  LayerList layers = graph_live_layers(&arena, &y.layer, 1);
  FOR_EACH (layer, &layers) {
    folded.guards += (*layer)->conditions.guards.count;
    folded.assumptions += (*layer)->conditions.assumptions.count;
  }
  NodeList nodes = graph_live_nodes(&arena, &y.node, 1);
  FOR_EACH (live, &nodes) {
    folded.measures += (*live)->op == OP_MEASURE;
    folded.other_nodes +=
        (*live)->op != OP_INPUT && (*live)->op != OP_MARKER && node_class(*live) != CLASS_MOVEMENT;
  }
  return folded;
}

static void expect_shape(Folded folded, const char *sizes) {
  ExprList list = expr_parse_list(&arena, folded.y->graph->pool, sizes);
  Shape shape = shape_of(folded.y->graph->pool, list.items, list.count);
  cr_expect(shape_equal(&folded.y->shape, &shape), "got %s", node_type_text(folded.y));
}

static Bytes concat(const char *inputs, const char *name) {
  return node_with("Concat", inputs, name, int_attribute("axis", 0));
}

// x, with its sizes as the vectors b and s.
static Bytes measured_input(void) {
  return JOIN(input("x", FLOAT, "batch,seq,384"), integers("0", "0"), integers("1", "1"),
              integers("-1", "-1"), node("Shape", "x", "sizes"), node("Gather", "sizes,0", "b"),
              node("Gather", "sizes,1", "s"));
}

Test(onnx_shapes, splitting_heads_needs_no_condition) {
  Folded folded = fold(JOIN(measured_input(), integers("heads", "-1,32"), concat("b,s,heads", "shape"),
                            node("Reshape", "x,shape", "y")));
  expect_shape(folded, "batch, seq, 12, 32");
  cr_expect_eq(folded.assumptions + folded.other_nodes, 0);
}

Test(onnx_shapes, a_constant_zero_copies_the_size) {
  expect_shape(fold(JOIN(measured_input(), integers("shape", "0,-1"), node("Reshape", "x,shape", "y"))),
               "batch, 384*seq");
}

Test(onnx_shapes, a_moved_size_is_assumed_not_to_be_zero) {
  Bytes swapped = JOIN(measured_input(), concat("s,b,-1", "shape"));
  cr_expect_eq(fold(JOIN(swapped, node("Reshape", "x,shape", "y"))).assumptions, 2);
  Folded literal = fold(JOIN(swapped, node_with("Reshape", "x,shape", "y", int_attribute("allowzero", 1))));
  expect_shape(literal, "seq, batch, 384");
  cr_expect_eq(literal.assumptions, 0);
}

Test(onnx_shapes, the_exporters_idiom_for_expand_folds) {
  Folded folded = fold(JOIN(measured_input(), input("token", FLOAT, "1,1,8"), concat("b,-1,-1", "wanted"),
                            node("Equal", "wanted,-1", "keeps"), node("Where", "keeps,1,wanted", "shape"),
                            node("Expand", "token,shape", "y")));
  expect_shape(folded, "batch, 1, 8");
  cr_expect_eq(folded.guards + folded.assumptions + folded.other_nodes, 0);
}

Test(onnx_shapes, slice_bounds_and_ranges_follow_the_sizes) {
  expect_shape(fold(JOIN(measured_input(), input("table", FLOAT, "512"), node("Slice", "table,0,s", "y"))),
               "min(seq, 512)");
  Folded range = fold(JOIN(measured_input(), node("Add", "s,b", "end"), node("Range", "b,end,1", "y")));
  expect_shape(range, "seq");
  cr_expect_eq(range.y->op, OP_FORMULA);
}

Test(onnx_shapes, a_float_range_over_a_size_is_not_measured) {
  Bytes to_float = int_attribute("to", FLOAT);
  Folded folded = fold(JOIN(measured_input(), node_with("Cast", "0", "start", to_float),
                            node_with("Cast", "s", "end", to_float), node_with("Cast", "1", "step", to_float),
                            node("Range", "start,end,step", "y")));
  expect_shape(folded, "seq");
  cr_expect_eq(folded.measures, 0);
}

Test(onnx_shapes, only_the_sizes_that_come_from_data_are_measured) {
  Folded folded = fold(JOIN(measured_input(), input("n", INT64, "1"), concat("b,n,1", "shape"),
                            node("ConstantOfShape", "shape", "y")));
  cr_expect_eq(folded.measures, 1);
  cr_expect_eq(node_size(folded.y, 0), expr_symbol(folded.y->graph->pool, "batch"));
  cr_expect(expr_is(node_size(folded.y, 2), 1));
}

Test(onnx_shapes, squeezing_all_guards_the_symbolic_sizes) {
  Folded folded = fold(JOIN(input("x", FLOAT, "n,1,3"), node("Squeeze", "x", "y")));
  expect_shape(folded, "n, 3");
  cr_expect_eq(folded.guards, 1);
}

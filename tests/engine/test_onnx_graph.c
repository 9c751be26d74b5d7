// Graphs of named nodes through the public API: building, ordering, checking, showing and saving.
#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/integer.h"
#include "base/memory.h"
#include "tgjit/tgjit.h"

static tg_context *context;
static tg_onnx_graph *graph;
static tg_error error;
static char folder[] = "/tmp/tgjit-graph-XXXXXX", path[64];

static void begin(void) {
  context = tg_context_new(NULL);
  graph = tg_onnx_graph_new(0);
  cr_assert(mkdtemp(folder));
  snprintf(path, sizeof path, "%s/m.onnx", folder);
}

static void end(void) {
  tg_onnx_graph_free(graph);
  tg_context_free(context);
  unlink(path);
  rmdir(folder);
}

TestSuite(onnx_graph, .init = begin, .fini = end);

#define EXPECT_FAILS(failed, status, words) \
  cr_expect((failed) && error.code == (status) && strstr(error.message, words), "%s", error.message)
#define FLOATS(...) ((float[]){__VA_ARGS__})

static tg_onnx_node *add(const char *name, const char *op, const char *a, const char *b, const char *output) {
  return tg_onnx_graph_add_node(graph, name, op, (const char *[]){a, b}, b ? 2 : 1, TG_NAMES(output));
}

static void expect_result(const tg_model *model, tg_array input, tg_array expected) {
  cr_assert(model, "%s", error.message);
  tg_program *program = tg_model_compile(model, NULL, &error);
  cr_assert(program, "%s", error.message);
  tg_call *call = tg_call_new(program);
  tg_call_set_input_at(call, 0, input);
  cr_assert_eq(tg_call_run(call, &error), TG_OK, "%s", error.message);
  cr_expect_eq(tg_array_compare(tg_call_output(call, 0), &expected, 1e-6, 0, &error), TG_OK, "%s",
               error.message);
  tg_call_free(call);
  tg_program_free(program);
}

// y = leaky_relu(x @ w) + transpose(transpose(x @ w)), backwards.
static void build_sound_graph(void) {
  tg_onnx_graph_add_output(graph, "y");
  add("join", "Add", "bent", "back", "y");
  tg_onnx_node_set_ints(add("turn back", "Transpose", "turned", NULL, "back"), "perm", TG_SIZES(1, 0));
  tg_onnx_node *bend = add("bend", "LeakyRelu", "h", NULL, "bent");
  tg_onnx_node_set_float(bend, "alpha", 0.25F);
  tg_onnx_node_set_float(bend, "alpha", 0.5F);
  add(NULL, "Transpose", "h", NULL, "turned");
  add("dense", "MatMul", "x", "w", "h");
  tg_array w = tg_array_wrap(FLOATS(1, 2, -3, -4), TG_F32, TG_SIZES(2, 2));
  w.strides[0] = 1;
  w.strides[1] = 2;
  tg_onnx_graph_add_initializer(graph, "w", w);
  tg_onnx_graph_add_input(graph, "x", TG_F32, "batch, 2");
}

Test(onnx_graph, is_built_in_any_order_and_imported) {
  build_sound_graph();
  int order[5], levels[5];
  cr_assert_eq(tg_onnx_graph_order(graph, order, levels, &error), TG_OK, "%s", error.message);
  cr_expect_arr_eq(order, ((int[]){4, 2, 3, 1, 0}), sizeof order);
  cr_expect_arr_eq(levels, ((int[]){3, 2, 1, 1, 0}), sizeof levels);
  cr_expect_str_eq(tg_onnx_node_input(tg_onnx_graph_node(graph, 4), 1), "w");
  cr_expect_null(tg_onnx_graph_node(graph, 5));
  tg_model *model = tg_onnx_graph_import(context, graph, NULL, &error);
  tg_onnx_graph_free(graph);
  graph = NULL;
  expect_result(model, tg_array_wrap(FLOATS(1, 1), TG_F32, TG_SIZES(1, 2)),
                tg_array_wrap(FLOATS(6, -10.5F), TG_F32, TG_SIZES(1, 2)));
}

Test(onnx_graph, has_subgraphs_strings_and_tensors) {
  tg_onnx_graph_add_input(graph, "x", TG_F32, "?");
  tg_onnx_graph_add_initializer(graph, "yes", tg_array_wrap(&(bool){true}, TG_BOOL, NULL, 0));
  tg_onnx_node *choice = add("choice", "If", "yes", NULL, "y");
  for (int i = 0; i < 2; i++) {
    tg_onnx_graph *branch = tg_onnx_node_set_graph(choice, i ? "else_branch" : "then_branch");
    tg_onnx_node_set_tensor(tg_onnx_graph_add_node(branch, NULL, "Constant", NULL, 0, TG_NAMES("pads")),
                            "value", tg_array_wrap((int64_t[]){1 - i, i}, TG_I64, TG_SIZES(2)));
    tg_onnx_node *pad =
        tg_onnx_graph_add_node(branch, NULL, "Pad", TG_NAMES("x", "pads", NULL), TG_NAMES("z"));
    tg_onnx_node_set_string(pad, "mode", "edge");
    tg_onnx_graph_add_output(branch, "z");
  }
  tg_onnx_graph_add_output(graph, "y");
  expect_result(tg_onnx_graph_import(context, graph, NULL, &error),
                tg_array_wrap(FLOATS(1, 2), TG_F32, TG_SIZES(2)),
                tg_array_wrap(FLOATS(1, 1, 2), TG_F32, TG_SIZES(3)));
}

Test(onnx_graph, keeps_the_first_bad_call) {
  tg_onnx_node_set_ints(add("n", "Relu", "x", NULL, "y"), "axes", NULL, 2);
  tg_onnx_graph_add_input(graph, "x", TG_F32, "2, +");
  tg_onnx_node_set_int(tg_onnx_graph_add_node(NULL, NULL, NULL, NULL, 0, NULL, 0), "axis", 1);
  EXPECT_FAILS(!tg_onnx_graph_check(graph, NULL, &error), TG_ERROR_ARGUMENT, "Relu 'n': attribute 'axes': ");
  EXPECT_FAILS(!tg_onnx_graph_import(context, NULL, NULL, &error), TG_ERROR_ARGUMENT, "NULL");
  EXPECT_FAILS(!tg_onnx_graph_open(NULL, &error), TG_ERROR_ARGUMENT, "NULL");
}

static void build_faulty_graph(void) {
  tg_onnx_graph_add_input(graph, "x", TG_F32, "n, 3");
  tg_onnx_graph_add_input(graph, "v", TG_F32, "4");
  add("same", "Relu", "x", NULL, "twice");
  add("same", "Neg", "x", NULL, "twice");
  add("orphan", "Add", "x", "ghost", "a");
  add(NULL, "Frobnicate", "x", NULL, "b");
  add(NULL, "Frobnicate", "b", NULL, "c");
  add("hen", "Add", "x", "egg", "chick");
  add("lay", "Relu", "chick", NULL, "egg");
  add("misfit", "Add", "x", "v", "d");
  add("after", "Relu", "d", NULL, "e");
  add("second misfit", "MatMul", "x", "v", "f");
  add("unused", "Mystery", "x", NULL, "g");
  const char *outputs[] = {"twice", "a", "c", "egg", "e", "f", "nowhere"};
  for (int i = 0; i < COUNT_OF(outputs); i++) tg_onnx_graph_add_output(graph, outputs[i]);
}

Test(onnx_graph, all_faults_come_together) {
  static const struct {
    tg_onnx_fault kind;
    bool is_warning;
    const char *words;
  } expected[] = {
      {TG_ONNX_DUPLICATE_NODE_NAME, true, "2 nodes are named 'same'"},
      {TG_ONNX_TWO_PRODUCERS, false, "'twice' is made twice, by Relu 'same' and by Neg 'same'"},
      {TG_ONNX_NO_PRODUCER, false, "'ghost', which Add 'orphan' reads"},
      {TG_ONNX_MISSING_OUTPUT, false, "'nowhere'"},
      {TG_ONNX_CYCLE, false, "Add 'hen', Relu 'lay'"},
      {TG_ONNX_UNKNOWN_OPERATOR, false, "Frobnicate (2 nodes)"},
      {TG_ONNX_UNKNOWN_OPERATOR, true, "Mystery (1 node)"},
      {TG_ONNX_SHAPE, false, "'misfit'"},
      {TG_ONNX_SHAPE, false, "'second misfit'"},
  };
  build_faulty_graph();
  tg_onnx_report *report = tg_onnx_graph_check(graph, NULL, &error);
  cr_assert_eq(tg_onnx_report_fault_count(report), COUNT_OF(expected));
  for (int i = 0; i < COUNT_OF(expected); i++) {
    const char *message = tg_onnx_report_message(report, i);
    cr_expect(tg_onnx_report_fault(report, i) == expected[i].kind && strstr(message, expected[i].words), "%s",
              message);
    cr_expect_eq(tg_onnx_report_is_warning(report, i), expected[i].is_warning, "%s", message);
  }
  cr_expect(!tg_onnx_report_is_sound(report) && !tg_onnx_report_output(report, 0));
  tg_onnx_report_free(report);
  cr_expect_eq(tg_onnx_graph_order(graph, NULL, NULL, NULL), TG_ERROR_FORMAT);
  char *tree = tg_onnx_graph_display(graph, NULL, TG_FORMAT_TREE, NULL, &error);
  cr_expect(strstr(tree, "hen: Add(x, egg)") && strstr(tree, "a cycle through"), "%s", tree);
  tg_text_free(tree);
  EXPECT_FAILS(!tg_onnx_graph_display(graph, NULL, TG_FORMAT_DOT, NULL, &error), TG_ERROR_FORMAT,
               "as a tree");
}

Test(onnx_graph, a_long_cycle_needs_no_deep_stack) {
  enum { LENGTH = 100000 };
  for (int i = 0; i < LENGTH; i++) {
    char from[16], to[16];
    snprintf(from, sizeof from, "%d", (i + 1) % LENGTH);
    snprintf(to, sizeof to, "%d", i);
    add(NULL, "Neg", from, NULL, to);
  }
  EXPECT_FAILS(tg_onnx_graph_order(graph, NULL, NULL, &error), TG_ERROR_FORMAT,
               "cycle through Neg '0', Neg '1'");
}

Test(onnx_graph, a_sound_graph_has_shapes_and_guards) {
  tg_onnx_graph_add_input(graph, "a", TG_F32, "n, k");
  tg_onnx_graph_add_input(graph, "b", TG_F32, "depth, n");
  add("product", "MatMul", "a", "b", "y");
  tg_onnx_graph_add_output(graph, "y");
  tg_onnx_report *report = tg_onnx_graph_check(graph, NULL, &error);
  cr_assert(tg_onnx_report_is_sound(report));
  cr_expect_str_eq(tg_onnx_report_input(report, 1), "b: f32[depth, n]");
  cr_expect_str_eq(tg_onnx_report_output(report, 0), "y: f32[n, n]");
  cr_expect_str_eq(tg_onnx_report_guard(report, 0), "k == depth, for product (MatMul)");
  tg_onnx_report_free(report);

  tg_array arrays[] = {tg_array_wrap(NULL, TG_F32, TG_SIZES(2, 3)),
                       tg_array_wrap(NULL, TG_F32, TG_SIZES(3, 5)),
                       tg_array_wrap(NULL, TG_F64, TG_SIZES(2, 3)), tg_array_wrap(NULL, TG_F32, TG_SIZES(2))};
  const char *names[] = {"a", "b", "c"};
  cr_expect_eq(tg_onnx_graph_check_inputs(graph, names + 1, arrays + 1, 1, &error), TG_OK);
  EXPECT_FAILS(tg_onnx_graph_check_inputs(graph, names, arrays, 2, &error), TG_ERROR_SHAPE, "'a' has n = 2");
  EXPECT_FAILS(tg_onnx_graph_check_inputs(graph, names, arrays + 2, 1, &error), TG_ERROR_DTYPE,
               "got f64[2, 3]");
  EXPECT_FAILS(tg_onnx_graph_check_inputs(graph, names, arrays + 3, 1, &error), TG_ERROR_SHAPE,
               "expected f32[n, k]");
  EXPECT_FAILS(tg_onnx_graph_check_inputs(graph, names + 2, arrays, 1, &error), TG_ERROR_ARGUMENT,
               "no input 'c'");
}

Test(onnx_graph, dimensions_that_are_wrongly_named_alike_can_be_separated) {
  tg_onnx_graph_add_input(graph, "x", TG_F32, "n, n");
  add(NULL, "Neg", "x", NULL, "y");
  tg_onnx_graph_add_output(graph, "y");
  tg_onnx_options options = {.size = sizeof options, .separate_dimensions = true};
  tg_model *model = tg_onnx_graph_import(context, graph, &options, &error);
  cr_expect_str_eq(tg_tensor_shape_text(tg_model_outputs(model)[0]), "[n, x_1]");
}

// ---- Saving ----

static int allocations_left;

static bool counts_down(size_t bytes) {
  (void)bytes;
  return allocations_left-- != 0;
}

Test(onnx_graph, memory_may_run_out_at_any_allocation) {
  tg_tensor *x = tg_input(context, "x", TG_F32, "n"), *y = tg_softmax(x, 0);
  for (int allowed = 0; allocations_left <= 0; allowed++) {
    allocations_left = allowed;
    memory_set_hook(counts_down);
    tg_onnx_graph_free(graph);
    graph = tg_onnx_graph_new(0);
    build_faulty_graph();
    tg_onnx_report *report = tg_onnx_graph_check(graph, NULL, &error);
    cr_assert(report ? tg_onnx_report_fault_count(report) == 9 : !graph || error.code == TG_ERROR_MEMORY,
              "%s", error.message);
    tg_onnx_report_free(report);
    tg_status status = tg_onnx_save(path, TG_LIST(x), TG_LIST(y), NULL, NULL);
    memory_set_hook(NULL);
    cr_assert(status == TG_OK || status == TG_ERROR_MEMORY);
  }
}

Test(onnx_graph, a_gradient_is_saved_with_the_present_values_of_variables) {
  tg_tensor *x = tg_input(context, "x", TG_F32, "2*n"), *w = tg_variable(tg_ones(context, TG_F32, ""), "w");
  cr_assert_eq(tg_variable_write(w, tg_array_wrap(FLOATS(3), TG_F32, NULL, 0), &error), TG_OK);
  tg_tensor *slope = tg_grad(tg_sum(tg_mul(tg_mul(x, x), w), NULL, 0, false), TG_LIST(x));
  cr_assert_eq(tg_onnx_save(path, TG_LIST(x), TG_LIST(slope), NULL, &error), TG_OK, "%s", error.message);
  expect_result(tg_onnx_load(context, path, NULL, &error), tg_array_wrap(FLOATS(1, -2), TG_F32, TG_SIZES(2)),
                tg_array_wrap(FLOATS(6, -12), TG_F32, TG_SIZES(2)));
  EXPECT_FAILS(tg_onnx_save(path, NULL, 0, TG_LIST(tg_assign(w, tg_neg(w))), NULL, &error),
               TG_ERROR_UNSUPPORTED, "assign to 'w'");
  EXPECT_FAILS(tg_onnx_save(path, NULL, 0, TG_LIST(slope), NULL, &error), TG_ERROR_ARGUMENT, "'x'");
  EXPECT_FAILS(tg_onnx_save(path, TG_LIST(x), TG_LIST(tg_named(slope, "x")), NULL, &error), TG_ERROR_ARGUMENT,
               "named 'x'");
  EXPECT_FAILS(tg_onnx_save(folder, TG_LIST(x), TG_LIST(slope), NULL, &error), TG_ERROR_IO, folder);
}

Test(onnx_graph, a_free_symbol_becomes_an_input) {
  tg_tensor *y = tg_arange(context, TG_I64, NULL, tg_expr_parse(context, "(count - 7) / 2 + 4"), NULL);
  cr_assert_eq(tg_onnx_save(path, NULL, 0, TG_LIST(y), NULL, &error), TG_OK, "%s", error.message);
  tg_model *model = tg_onnx_load(context, path, NULL, &error);
  cr_expect_str_eq(tg_tensor_name(tg_model_inputs(model)[0]), "count");
  expect_result(model, tg_array_wrap((int64_t[]){4}, TG_I64, NULL, 0),
                tg_array_wrap((int64_t[]){0, 1}, TG_I64, TG_SIZES(2)));
}

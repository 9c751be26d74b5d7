// Fixing what steers a model, and turning its initializers into variables.
#include <criterion/criterion.h>
#include <string.h>

#include "base/memory.h"
#include "context/context.h"
#include "tgjit/lazy.h"
#include "tgjit/onnx.h"
#include "tgjit/onnx_graph.h"
#include "tgjit/training.h"
#include "tgjit/variable.h"

static tg_context *context;
static tg_onnx_graph *graph;
static tg_program *program;
static tg_call *call;
static tg_error error;
static const float rows[] = {1, 2, 3, 4};

// h = x @ w + b
static void begin_model(void) {
  context = tg_context_new(NULL);
  graph = tg_onnx_graph_new(21);
  tg_onnx_graph_add_input(graph, "x", TG_F32, "n, 2");
  tg_onnx_graph_add_initializer(graph, "fc.w", tg_array_wrap((float[]){1, 0, 0, 1}, TG_F32, TG_SIZES(2, 2)));
  tg_onnx_graph_add_initializer(graph, "b", tg_array_wrap((float[]){0, 0}, TG_F32, TG_SIZES(2)));
  tg_onnx_graph_add_node(graph, NULL, "Gemm", TG_NAMES("x", "fc.w", "b"), TG_NAMES("h"));
  tg_onnx_graph_add_output(graph, "y");
}

static void free_all(void) {
  tg_call_free(call);
  tg_program_free(program);
  tg_onnx_graph_free(graph);
  tg_context_free(context);
}

TestSuite(onnx_options, .init = begin_model, .fini = free_all);

static void end_with_sum(void) {
  tg_onnx_graph_add_input(graph, "axes", TG_I64, "1");
  tg_onnx_graph_add_node(graph, NULL, "ReduceSum", TG_NAMES("h", "axes"), TG_NAMES("y"));
}

// Doubles h while it is not empty, three times at most, and keeps every step.
static void end_with_loop(void) {
  tg_onnx_graph_add_initializer(graph, "three", tg_array_wrap(&(int64_t){3}, TG_I64, NULL, 0));
  tg_onnx_node *loop =
      tg_onnx_graph_add_node(graph, NULL, "Loop", TG_NAMES("three", "", "h"), TG_NAMES("", "y"));
  tg_onnx_graph *body = tg_onnx_node_set_graph(loop, "body");
  tg_onnx_graph_add_input(body, "i", TG_I64, "");
  tg_onnx_graph_add_input(body, "c", TG_BOOL, "");
  tg_onnx_graph_add_input(body, "state", TG_F32, "n, 2");
  tg_onnx_graph_add_node(body, NULL, "Add", TG_NAMES("state", "state"), TG_NAMES("next"));
  tg_onnx_graph_add_node(body, NULL, "Size", TG_NAMES("next"), TG_NAMES("size"));
  tg_onnx_node_set_int(tg_onnx_graph_add_node(body, NULL, "Cast", TG_NAMES("size"), TG_NAMES("goes_on")),
                       "to", 9);
  tg_onnx_graph_add_output(body, "goes_on");
  tg_onnx_graph_add_output(body, "next");
  tg_onnx_graph_add_output(body, "state");
}

static tg_model *import_with(tg_onnx_options options) {
  options.size = sizeof options;
  return tg_onnx_graph_import(context, graph, &options, &error);
}

static void begin_call(tg_program *compiled) {
  program = compiled;
  cr_assert(program, "%s", error.message);
  call = tg_call_new(program);
  tg_call_set_input(call, "x", tg_array_wrap(rows, TG_F32, TG_SIZES(2, 2)));
}

static const float *run(void) {
  cr_assert_eq(tg_call_run(call, &error), TG_OK, "%s", error.message);
  return tg_call_output(call, 0)->data;
}

static int allocations_left;

static bool allow_allocation(size_t bytes) {
  (void)bytes;
  return allocations_left-- > 0;
}

// Fails each allocation of the run in turn.
static const float *run_short_of_memory(void) {
  tg_status status = TG_ERROR_MEMORY;
  for (int allowed = 0; status == TG_ERROR_MEMORY; allowed++) {
    allocations_left = allowed;
    memory_set_hook(allow_allocation);
    status = tg_call_run(call, &error);
    memory_set_hook(NULL);
  }
  cr_assert_eq(status, TG_OK, "%s", error.message);
  return tg_call_output(call, 0)->data;
}

Test(onnx_options, a_model_with_variants_names_its_input_and_outlives_the_context) {
  end_with_sum();
  tg_model *model = import_with((tg_onnx_options){0});
  cr_assert_eq(tg_model_input_count(model), 2);
  cr_expect_eq(tg_tensor_status(tg_model_outputs(model)[0], &error), TG_ERROR_VARIANT);
  cr_expect(strstr(error.message, "input 'axes'") && strstr(error.message, "tg_model_compile"), "%s",
            error.message);
  begin_call(tg_model_compile(model, NULL, &error));
  tg_context_free(context);
  context = NULL;
  int64_t axis = 0;
  tg_call_set_input(call, "axes", tg_array_wrap(&axis, TG_I64, TG_SIZES(1)));
  cr_expect_eq(run_short_of_memory()[1], 6);
  axis = 1;
  cr_expect_eq(run()[1], 7);
  axis = 0;
  allocations_left = 0;
  memory_set_hook(allow_allocation);
  cr_expect_eq(run()[1], 6);
  memory_set_hook(NULL);
}

Test(onnx_options, an_output_that_awaits_a_variant_can_be_kept) {
  end_with_sum();
  tg_scope_begin(context);
  tg_tensor *output = tg_scope_return(tg_model_outputs(import_with((tg_onnx_options){0}))[0]);
  for (int i = 0; i < 100; i++) tg_expr_text(tg_expr_parse(context, "a * b * c + d"));  // reuses freed memory
  cr_expect_eq(tg_tensor_status(output, &error), TG_ERROR_VARIANT);
  cr_expect(strstr(error.message, "input 'axes'"), "%s", error.message);
}

Test(onnx_options, inputs_and_symbols_can_be_fixed_ahead) {
  end_with_sum();
  tg_fixed_input axes = {"axes", tg_array_wrap(&(int64_t){1}, TG_I64, TG_SIZES(1))};
  tg_binding n = {"n", 2};
  tg_onnx_options options = {
      .fixed_inputs = &axes, .fixed_input_count = 1, .fixed_symbols = &n, .fixed_symbol_count = 1};
  begin_call(tg_model_compile(import_with(options),
                              &(tg_compile_options){sizeof(tg_compile_options), .forbid_variants = true},
                              &error));
  cr_expect(tg_program_input_count(program) == 1 && tg_port_size(tg_program_output(program, 0), 0) == 2);
  cr_expect_eq(run()[1], 7);
  n.name = "m";
  cr_expect(!import_with(options) && strstr(error.message, "cannot fix 'm'"), "%s", error.message);
  axes.value.dtype = TG_I32;
  cr_expect(!import_with(options) && error.code == TG_ERROR_DTYPE, "%s", error.message);
}

Test(onnx_options, variants_read_the_model_s_variables) {
  end_with_sum();
  tg_model *model = import_with((tg_onnx_options){.variables = (const char *[]){"b"}, .variable_count = 1});
  begin_call(tg_model_compile(model, NULL, &error));
  tg_variable_write(tg_model_variables(model)[0], tg_array_wrap((float[]){10, 20}, TG_F32, TG_SIZES(2)),
                    NULL);
  tg_call_set_input(call, "axes", tg_array_wrap(&(int64_t){0}, TG_I64, TG_SIZES(1)));
  cr_expect_eq(run()[1], 46);
}

Test(onnx_options, a_model_is_fine_tuned_from_an_inner_value) {
  tg_onnx_graph_add_node(graph, NULL, "Softmax", TG_NAMES("h"), TG_NAMES("y"));
  cr_expect_null(import_with((tg_onnx_options){.variables = (const char *[]){"w*"}, .variable_count = 1}));
  tg_model *model =
      import_with((tg_onnx_options){.variables = (const char *[]){"fc.*"}, .variable_count = 1});
  cr_assert_eq(tg_model_variable_count(model), 1);
  cr_expect_eq(tg_tensor_status(tg_model_value(model, "hidden"), NULL), TG_ERROR_ARGUMENT);
  tg_tensor *h = tg_model_value(model, "h");
  tg_optimizer *sgd = tg_sgd(tg_model_variables(model), 1, 0.01, NULL, &error);
  tg_tensor *step =
      tg_minimize(sgd, tg_mean_squared_error(h, tg_neg(tg_model_inputs(model)[0]), TG_REDUCTION_SUM));
  begin_call(tg_compile(tg_model_inputs(model), 1, TG_LIST(step), NULL, &error));
  tg_optimizer_free(sgd);
  cr_expect_eq(*run(), 120);
  // The gradient is 4 x'x.
  cr_expect_eq(tg_tensor_compare(tg_model_variables(model)[0],
                                 tg_array_wrap((float[]){0.6F, -0.56F, -0.56F, 0.2F}, TG_F32, TG_SIZES(2, 2)),
                                 0, 1e-6, &error),
               TG_OK, "%s", error.message);
  cr_expect_lt(*run(), 120);
}

Test(onnx_options, a_loop_with_a_condition_runs_and_has_a_gradient) {
  end_with_loop();
  tg_model *model = import_with((tg_onnx_options){.variables = (const char *[]){"*"}, .variable_count = 1});
  cr_assert(model, "%s", error.message);
  tg_tensor *y = tg_model_outputs(model)[0];
  tg_tensor *gradient =
      tg_grad(tg_mean_squared_error(y, tg_neg(y), TG_REDUCTION_SUM), tg_model_variables(model), 1);
  cr_expect(context_collect(context));
  begin_call(tg_compile(tg_model_inputs(model), 1, TG_LIST(y, gradient), NULL, &error));
  cr_expect_eq(run_short_of_memory()[11], 16);
  // The loss is 4 (1 + 4 + 16) |x w|², whose gradient is 168 x'x w.
  cr_expect_eq(((const float *)tg_call_output(call, 1)->data)[0], 1680);
}

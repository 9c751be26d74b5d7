// Every operation of the table is saved in f32, with its gradient, and loads back to the same results. As in
// tests/onnx/test_save.c, TGJIT_SAVED_CASES keeps the files for onnxruntime.
#include <stdio.h>
#include <unistd.h>

#include "base/integer.h"
#include "op_cases.h"

TestSuite(save, .init = model_open, .fini = model_close);

enum { MOST_OUTPUTS = 16 };

static const Case cases_without_gradients[] = {
    {"", "equal not_equal less less_equal greater greater_equal", "n,m|m", ""},
    {"", "is_nan is_inf argmin argmax argsort stop_gradient", "n,m", ""},
    {"", "is_finite sign_bit", "n,m", ""},
    {"", "nonzero", "?n,m", ""},
    {"", "searchsorted is_in", "#n|#m", ""},
    {"", "logical_not any all", "?n,m", ""},
    {"", "logical_and logical_or logical_xor", "?n,m|?m", ""},
    {"", "bitwise_and bitwise_or bitwise_xor shift_left shift_right floor_div mod pow", "#n,m|#m", ""},
    {"", "bitwise_not", "#n", ""},
    {"", "bitcast", "n", "dtype=i32"},
    {"", "one_hot", "#n", "classes=m+2"},
    {"", "zeros ones", "-", "dtype=f32|shape=n,m"},
    {"", "full", "-", "dtype=f32|shape=n,m|value=3"},
    {"", "arange", "-", "dtype=i32|start=n-7|stop=m|step=2"},
    {"", "eye", "-", "dtype=f32|rows=n|columns=m"},
    {"", "randn", "-", "shape=n,m"},
    {"", "normal", "-", "dtype=f32|shape=n,m"},
    {"", "uniform", "-", "dtype=i32|shape=n,m|low=-5|high=100"},
};

// What is no computation, or is refused.
static const char unsaved[] =
    " input constant scalar integer from_expr variable variable_zeros realize assign with grad vjp "
    "sgd_update adam_update dropout"
    " anew as_scalar loop_state each_row branch_on scan while_loop cond vmap ";

typedef struct {
  const char *stem;
  tg_tensor *outputs[MOST_OUTPUTS];
  int count;
} Saved;

static void add_outputs(Saved *saved, tg_tensor *y) {
  for (int i = 0; i < tg_result_count(y); i++) saved->outputs[saved->count++] = tg_result(y, i);
}

static void build(Saved *saved, const Case *c, const char *op) {
  tg_tensor *operands[MOST_OUTPUTS], *xs[MOST_OUTPUTS];
  int count = 0, x_count = 0;
  marked_input("n, m");
  for (char *rest = arena_format(&model.arena, "%s", c->operands); rest; count++) {
    operands[count] = marked_input(strsep(&rest, "|"));
    if (operands[count] && tg_tensor_dtype(operands[count]) == TG_F64)
      xs[x_count++] = operands[count] = tg_cast(operands[count], TG_F32);
  }
  tg_tensor *y = apply_case(c, op, operands, operands[0] ? count : 0);
  tg_error error;
  cr_assert_eq(tg_tensor_status(y, &error), TG_OK, "%s", error.message);
  add_outputs(saved, y);
  if (*c->family) add_outputs(saved, tg_vjp(y, y, xs, x_count));
}

static tg_array *inputs_at(int64_t n, int64_t m) {
  tg_array *arrays = NEW_ARRAY(&model.arena, tg_array, model.inputs.count);
  for (int i = 0; i < model.inputs.count; i++) {
    tg_tensor *input = model.inputs.items[i];
    int64_t sizes[TG_MAX_RANK];
    for (int axis = 0; axis < tg_tensor_rank(input); axis++)
      tg_expr_evaluate(tg_tensor_size(input, axis), (tg_binding[]){{"n", n}, {"m", m}}, 2, &sizes[axis],
                       NULL);
    arrays[i] = tg_array_wrap(NULL, tg_tensor_dtype(input), sizes, tg_tensor_rank(input));
    arrays[i].data = NEW_ARRAY(&model.arena, double, tg_array_count(&arrays[i]) + 1);
    fill_marked(&arrays[i], *tg_tensor_name(input));
  }
  return arrays;
}

// The reference evaluator is quicker than compiling, but cannot check the guards inside a loop.
static void run_again(const Saved *saved, const tg_model *again, const tg_array *values, tg_array *results) {
  tg_error error;
  int count = tg_model_input_count(again);
  tg_status status = tg_reference_evaluate(tg_model_inputs(again), values, count, tg_model_outputs(again),
                                           results, saved->count, NULL, 0, &error);
  if (status == TG_ERROR_UNSUPPORTED) {
    if (!model.program) model.program = tg_model_compile(again, NULL, &error);
    cr_assert(model.program, "%s: %s", saved->stem, error.message);
    if (!model.call) model.call = tg_call_new(model.program);
    for (int i = 0; i < count; i++) tg_call_set_input_at(model.call, i, values[i]);
    status = tg_call_run(model.call, &error);
    for (int i = 0; !status && i < saved->count; i++) results[i] = *tg_call_output(model.call, i);
  }
  cr_assert_eq(status, TG_OK, "%s: %s", saved->stem, error.message);
}

static void keep(const Saved *saved, int64_t call, const char *role, const tg_array *arrays, int count) {
  for (int i = 0; i < count; i++)
    tg_npy_save(arena_format(&model.arena, "%s.%d.%s%d.npy", saved->stem, (int)call, role, i), &arrays[i],
                NULL);
}

// Without a model that was loaded back, it keeps the arrays.
static void check_call(const Saved *saved, const tg_model *again, int64_t n, int64_t m) {
  tg_array *values = inputs_at(n, m), expected[MOST_OUTPUTS], results[MOST_OUTPUTS] = {{0}};
  tg_error error;
  cr_assert_eq(tg_reference_evaluate(model.inputs.items, values, model.inputs.count, saved->outputs, expected,
                                     saved->count, NULL, 0, &error),
               TG_OK, "%s: %s", saved->stem, error.message);
  if (again) {
    run_again(saved, again, values, results);
  } else {
    keep(saved, n, "in", values, model.inputs.count);
    keep(saved, n, "out", expected, saved->count);
  }
  for (int i = 0; i < saved->count; i++) {
    if (again)
      cr_expect_eq(tg_array_compare(&results[i], &expected[i], 1e-5, 1e-6, &error), TG_OK,
                   "%s, output %d: %s", saved->stem, i, error.message);
    tg_array_release(&expected[i]);
    tg_array_release(&results[i]);
  }
}

static void check_operation(const Case *c, const char *op, int number) {
  const char *folder = getenv("TGJIT_SAVED_CASES");
  Saved saved = {.stem = arena_format(&model.arena, "%s/op%d_%s", folder ? folder : "/tmp",
                                      folder ? number : getpid(), op)};
  build(&saved, c, op);
  const char *path = arena_format(&model.arena, "%s.onnx", saved.stem);
  tg_error error;
  cr_assert_eq(
      tg_onnx_save(path, model.inputs.items, model.inputs.count, saved.outputs, saved.count, NULL, &error),
      TG_OK, "%s: %s", op, error.message);
  tg_model *again = folder ? NULL : tg_onnx_load(model.context, path, NULL, &error);
  if (!folder) unlink(path);
  cr_assert(folder || again, "%s", error.message);
  check_call(&saved, again, 3, 2);
  check_call(&saved, again, 1, 5);
  check_call(&saved, again, 0, 1);
}

Test(save, every_operation_of_the_table) {
  char done[8192] = "";
  for (int i = 0; i < COUNT_OF(cases) + COUNT_OF(cases_without_gradients); i++) {
    const Case *c = i < COUNT_OF(cases) ? &cases[i] : &cases_without_gradients[i - COUNT_OF(cases)];
    char names[200], *rest = names;
    snprintf(names, sizeof names, "%s", c->ops);
    snprintf(done + strlen(done), sizeof done - strlen(done), " %s ", c->ops);
    for (const char *op = strsep(&rest, " "); op; op = strsep(&rest, " ")) {
      if (strcmp(op, "dropout") != 0) check_operation(c, op, i);
      model_close();
      model_open();
    }
  }
  for (int i = 0; tg_op_at(i); i++) {
    const char *word = arena_format(&model.arena, " %s ", tg_op_name(tg_op_at(i)));
    cr_expect(strstr(done, word) || strstr(unsaved, word), "%s has no case", word);
  }
}

// Runs model.onnx, or with EXPORTED its export, at two batch sizes. It is both C and C++.
#include <stdio.h>

#ifdef EXPORTED
#include "model.h"

static tg_program *load(tg_error *error) { return tg_program_load(&tgjit_model, NULL, error); }
#else
#include <tgjit/tgjit.h>

static tg_program *load(tg_error *error) {
  tg_context *context = tg_context_new(NULL);
  tg_model *model = tg_onnx_load(context, "model.onnx", NULL, error);
  tg_program *program = model ? tg_model_compile(model, NULL, error) : NULL;
  tg_context_free(context);
  return program;
}
#endif

static tg_status print_result(tg_call *call, int batch, tg_error *error) {
  static const float x[3][2] = {{1, 2}, {3, -4}, {5, 6}};
  tg_call_set_input(call, "x", tg_array_wrap(x, TG_F32, TG_SIZES(batch, 2)));
  if (tg_call_run(call, error)) return error->code;
  const tg_array *y = tg_call_output(call, 0);
  for (int i = 0; i < tg_array_count(y); i++) printf("%g\n", ((const float *)y->data)[i]);
  return TG_OK;
}

int main(void) {
  tg_error error;
  tg_program *program = load(&error);
  tg_call *call = program ? tg_call_new(program) : NULL;
  bool failed = !call || print_result(call, 1, &error) || print_result(call, 3, &error);
  if (failed) fputs(error.message, stderr);
  tg_call_free(call);
  tg_program_free(program);
  return failed;
}

// Computes the values of tensors.
#include "base/array.h"
#include "engine/api_tensor.h"
#include "tgjit/lazy.h"
#include "tgjit/program.h"

static tg_status run_into(tg_program *program, tg_array *array, tg_error *error) {
  tg_call *call = tg_call_new(program);
  tg_status status = call ? tg_call_run(call, error) : set_error(error, TG_ERROR_MEMORY, "out of memory");
  const tg_array *output = tg_call_output(call, 0);
  if (!status) status = tg_array_new(array, output->dtype, output->sizes, output->rank, error);
  if (!status) array_copy_row_major(array->data, output);
  tg_call_free(call);
  return status;
}

tg_status tg_tensor_read(tg_tensor *tensor, tg_array *array, tg_error *error) {
  tg_error own;
  if (!array) return set_error(error, TG_ERROR_ARGUMENT, "there is no array to fill");
  *array = (tg_array){0};
  tg_program *program = tg_compile(NULL, 0, &tensor, 1, NULL, &own);
  tg_status status = program ? run_into(program, array, &own) : own.code;
  tg_program_free(program);
  return status ? copy_error(error, &own) : TG_OK;
}

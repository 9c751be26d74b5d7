// Exporting, in a build that cannot compile for the CPU.
#include "base/error.h"
#include "tgjit/export.h"

static tg_status refuse(tg_error *error) {
  return set_error(error, TG_ERROR_UNSUPPORTED,
                   "an exported model is code for the CPU, and this build of tgjit has no such back end");
}

tg_status tg_export(const char *name, tg_tensor *const *inputs, int input_count, tg_tensor *const *outputs,
                    int output_count, const tg_export_options *options, tg_error *error) {
  (void)name, (void)inputs, (void)input_count, (void)outputs, (void)output_count, (void)options;
  return refuse(error);
}

tg_status tg_model_export(const char *name, const tg_model *model, const tg_export_options *options,
                          tg_error *error) {
  (void)name, (void)model, (void)options;
  return refuse(error);
}

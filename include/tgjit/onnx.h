/* Reading ONNX models into tensors, ready for tg_compile:
 *
 *   tg_model *model = tg_onnx_load(context, "model.onnx", NULL, &error);
 *   if (!model) return report(&error);
 *   tg_program *program = tg_compile(tg_model_inputs(model), tg_model_input_count(model),
 *                                    tg_model_outputs(model), tg_model_output_count(model), NULL, &error);
 */
#ifndef TGJIT_ONNX_H
#define TGJIT_ONNX_H

#include "tgjit/core.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The inputs and outputs of an imported graph. Its context owns it, and the thread that may use the
 * context may use it. A named dimension is the context's symbol of that name. */
typedef struct tg_model tg_model;

typedef struct tg_onnx_options {
  size_t size;
  /* The folder in which files of external data lie; none is read from outside it. Default: the folder of
   * the model's path. A model given as bytes can use external data only when this is set. */
  const char *data_folder;
} tg_onnx_options;

/* Maps the file and reads no weight, so the file and its external data must not change while the context
 * or a program compiled from it lives. NULL on failure, after which the context is still usable. */
TG_API tg_model *tg_onnx_load(tg_context *context, const char *path, const tg_onnx_options *options,
                              tg_error *error);
/* The same from memory, which is copied and stays the caller's. */
TG_API tg_model *tg_onnx_load_bytes(tg_context *context, const void *bytes, size_t byte_count,
                                    const tg_onnx_options *options, tg_error *error);

/* In the file's order, each under its name there. An input that has an initializer is a constant, and is
 * not listed. A NULL model has none. */
TG_API int tg_model_input_count(const tg_model *model);
TG_API int tg_model_output_count(const tg_model *model);
TG_API tg_tensor *const *tg_model_inputs(const tg_model *model);
TG_API tg_tensor *const *tg_model_outputs(const tg_model *model);

#ifdef __cplusplus
}
#endif

#endif

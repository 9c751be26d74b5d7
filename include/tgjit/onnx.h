/* Reading ONNX models into tensors, and compiling them:
 *
 *   tg_model *model = tg_onnx_load(context, "model.onnx", NULL, &error);
 *   if (!model) return report(&error);
 *   tg_program *program = tg_model_compile(model, NULL, &error);
 */
#ifndef TGJIT_ONNX_H
#define TGJIT_ONNX_H

#include "tgjit/program.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The inputs and outputs of an imported graph. The scope that loaded it owns it, and the thread that may use
 * the context may use it. A named dimension is the context's symbol of that name. */
typedef struct tg_model tg_model;

typedef struct tg_fixed_input {
  const char *name;
  tg_array value; /* copied */
} tg_fixed_input;

typedef struct tg_onnx_options {
  size_t size;
  /* The folder in which files of external data lie; none is read from outside it. Default: the folder of
   * the model's path. A model given as bytes can use external data only when this is set. */
  const char *data_folder;
  /* Inputs that become constants, and so are not listed, and dimensions that become numbers. */
  const tg_fixed_input *fixed_inputs;
  int fixed_input_count;
  const tg_binding *fixed_symbols;
  int fixed_symbol_count;
  /* Initializers that become variables (variable.h), with the file's values. A name that ends in `*` stands
   * for all that begin so, but for scalars and integers. */
  const char *const *variables;
  int variable_count;
  /* Only the first dimension of a name keeps it, and each later one is a symbol of its own, named after its
   * input and axis. Without this, the first call that gives one name two sizes compiles that as a variant. */
  bool separate_dimensions;
  /* For a file that was exported with a fixed batch: each names an input, and its axis that becomes the
   * symbol "batch". Loading fails, with its name, where a node needs the old size or would mix the rows. */
  const tg_binding *batch_axes;
  int batch_axis_count;
  /* The same for the first axis of the first input, and of each other that begins with that size. */
  bool free_batch;
} tg_onnx_options;

/* Leaves the weights in their files until they are needed, which fails if one has been written to since. A
 * compiled program needs no file. NULL on failure, after which the context is still usable. */
TG_API tg_model *tg_onnx_load(tg_context *context, const char *path, const tg_onnx_options *options,
                              tg_error *error);
/* The same from memory, which is copied and stays the caller's. */
TG_API tg_model *tg_onnx_load_bytes(tg_context *context, const void *bytes, size_t byte_count,
                                    const tg_onnx_options *options, tg_error *error);

/* In the file's order, each under its name there. An input that has an initializer is a constant, and is
 * not listed; see tg_program_optional_input. The model owns the lists. A NULL model has none. */
TG_API int tg_model_input_count(const tg_model *model);
TG_API int tg_model_output_count(const tg_model *model);
TG_API tg_tensor *const *tg_model_inputs(const tg_model *model);
/* Where an input's value or a dimension decides a rank, an axis or a window size, and has not been fixed,
 * the outputs are poisoned with TG_ERROR_VARIANT. tg_model_compile still compiles the model. */
TG_API tg_tensor *const *tg_model_outputs(const tg_model *model);
/* How to read an output of ai.onnx.ml whose type is no dtype. A ZipMap's maps are a matrix, with a row a map,
 * and the labels are the keys of its columns. Strings are i64 positions among the labels. */
typedef struct tg_labels {
  bool are_keys;
  int count;
  const int64_t *integers; /* one of these two is NULL */
  const char *const *texts;
} tg_labels;
/* NULL for any other output. The model owns them. */
TG_API const tg_labels *tg_model_output_labels(const tg_model *model, int index);
/* The paths of the files of external data that it reads, from index 0 on; NULL past the last. */
TG_API const char *tg_model_data_file(const tg_model *model, int index);
/* Those that the options chose, in the file's order. */
TG_API int tg_model_variable_count(const tg_model *model);
TG_API tg_tensor *const *tg_model_variables(const tg_model *model);
/* Any tensor of the main graph that an output depends on, by its name in the file; else a poisoned one. */
TG_API tg_tensor *tg_model_value(const tg_model *model, const char *name);

/* Compiles the outputs as a function of the inputs. If they are poisoned as above, each call picks a variant
 * by the values that decide it, which is compiled on first need; the 32 last used are kept, and share their
 * weights. The program's output ports then only repeat what the file declares (rank -1 where it has none),
 * and tg_call_output has the truth. A Squeeze without axes compiles a variant only for calls in which a
 * symbolic size is 1; the ports describe the others. NULL on failure. Free with tg_program_free. */
TG_API tg_program *tg_model_compile(const tg_model *model, const tg_compile_options *options,
                                    tg_error *error);

/* The operators that import supports, from index 0 on; NULL past the last. Those outside the default domain
 * come last, named like "com.microsoft.Gelu". The attributes are those of all opsets, between spaces. The
 * strings are static, and any thread may ask. */
TG_API const char *tg_onnx_operator_name(int index);
TG_API const char *tg_onnx_operator_attributes(int index);

#ifdef __cplusplus
}
#endif

#endif

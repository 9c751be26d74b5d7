/* Pictures of graphs, and reports on what the compiler makes of them. The text is for people and is not
 * frozen, except for JSON. Each function returns text to free with tg_text_free, or NULL on failure. */
#ifndef TGJIT_DISPLAY_H
#define TGJIT_DISPLAY_H

#include "tgjit/onnx.h"
#include "tgjit/program.h"
#include "tgjit/tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum tg_format {
  TG_FORMAT_TABLE = 0,
  TG_FORMAT_TREE = 1,
  TG_FORMAT_LEVELS = 2, /* which layers can run side by side */
  TG_FORMAT_MERMAID = 3,
  TG_FORMAT_DOT = 4,
  TG_FORMAT_JSON = 5,
  TG_FORMAT_GUARDS = 6,  /* what each call checks, and for which layer */
  TG_FORMAT_INDEX = 7,   /* the index and validity expressions of a view */
  TG_FORMAT_KERNELS = 8, /* what fused with what, and why each boundary is there */
  TG_FORMAT_LOOPS = 9,
  TG_FORMAT_LLVM_IR = 10,
  TG_FORMAT_ASSEMBLY = 11,
  TG_FORMAT_PASSES = 12 /* what the compiler holds after each of its passes */
} tg_format;

/* "table", "tree", "levels", "mermaid", "dot", "json", "guards", "index", "kernels", "loops", "ir", "asm",
 * "passes"; NULL past the last. */
TG_API const char *tg_format_name(tg_format format);
/* The compiler's passes, in order; NULL past the last. They may change in any release. */
TG_API const char *tg_pass_name(int index);

typedef struct tg_display_options {
  size_t size;
  /* Symbols to show as numbers; a name that the graph lacks is an error. */
  const tg_binding *symbols;
  int symbol_count;
  int width;                         /* of the terminal, in columns; default: no limit */
  bool left_to_right;                /* Mermaid and DOT */
  bool box_kernels;                  /* Mermaid and DOT: draw a box around the layers of each kernel */
  const tg_compile_options *compile; /* for whatever shows kernels */
  /* Inputs to show even if no output reads them, such as all those of a model. */
  tg_tensor *const *inputs;
  int input_count;
  const char *pass; /* TG_FORMAT_PASSES: show only this one */
} tg_display_options;

/* The layers that `outputs` descend from, as UTF-8. This JSON holds its weights, up to 64 MiB. */
TG_API char *tg_display(tg_tensor *const *outputs, int count, tg_format format,
                        const tg_display_options *options, tg_error *error);
/* Those of all live tensors. The outputs are the ones that nothing reads. */
TG_API char *tg_display_context(tg_context *context, tg_format format, const tg_display_options *options,
                                tg_error *error);

/* ---- Graphs as JSON files ---- */

/* Large weights go to `path` with ".safetensors" added, or to a new name if that file holds anything else: no
 * file of weights is ever changed. The save is atomic. */
TG_API tg_status tg_json_save(const char *path, tg_tensor *const *outputs, int count, tg_error *error);
/* The same for a model, which keeps the inputs that no output reads. */
TG_API tg_status tg_json_save_model(const char *path, const tg_model *model, tg_error *error);
/* Reads the file of weights too. NULL on failure. */
TG_API tg_model *tg_json_load(tg_context *context, const char *path, tg_error *error);
/* The same, for a graph that is to share inputs or variables with others. Each of `sources` that is not NULL
 * takes the place of the output at its index, which must be an input or a variable like it. */
TG_API tg_model *tg_json_load_sharing(tg_context *context, const char *path, tg_tensor *const *sources,
                                      int count, tg_error *error);

/* ---- The reference evaluator ---- */

/* Computes `outputs` slowly and plainly, with no compiler, to check a program against. `values` has one array
 * an input. Fills `results` with arrays to free with tg_array_release. No variable changes. */
TG_API tg_status tg_reference_evaluate(tg_tensor *const *inputs, const tg_array *values, int input_count,
                                       tg_tensor *const *outputs, tg_array *results, int output_count,
                                       const tg_binding *symbols, int symbol_count, tg_error *error);

#ifdef __cplusplus
}
#endif

#endif

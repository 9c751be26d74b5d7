/* Operations of one's own, which tg_apply then applies by name. */
#ifndef TGJIT_CUSTOM_H
#define TGJIT_CUSTOM_H

#include "tgjit/ops.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One use of an operation. The library fills it in, and may add fields at the end. */
typedef struct tg_op_arguments {
  void *data; /* the definition's */
  tg_context *context;
  tg_tensor *const *operands; /* scalars have taken the dtype of the others */
  int operand_count;
  tg_attribute *const *attributes; /* as they were given; see tg_attribute_name */
  int attribute_count;
} tg_op_arguments;

/* All but `run` are called while building, inside a scope of their own. They may be called again for the same
 * use, with symbols in place of sizes, so they must depend on nothing but their arguments. Those that fail
 * return a status and fill in `error->message`, or give a poisoned tensor. */
typedef struct tg_op_definition {
  size_t size;
  const char *name;
  int operand_count;
  int result_count; /* default: 1 */
  void *data;
  /* Optional. Called once, when no context or program needs `data` any more, even if registering fails. */
  void (*release)(void *data);

  /* Optional. Refuses arguments that the operation does not take. */
  tg_status (*check)(const tg_op_arguments *arguments, tg_error *error);
  /* Fills `results` with any tensors of the results' dtypes and shapes: an operand, say, or tg_zeros_sized.
   * Optional beside `compose`, whose results must then agree with it. */
  void (*shape)(const tg_op_arguments *arguments, tg_tensor **results);

  /* Give one of these two. `compose` builds the results from other operations, and so fuses. */
  void (*compose)(const tg_op_arguments *arguments, tg_tensor **results);
  /* `run` fills the results' elements during each call, on the caller's thread. All arrays are row-major and
   * borrowed. It must not use the calling program, or its variables. */
  tg_status (*run)(void *data, const tg_array *operands, const tg_array *results, tg_error *error);

  /* Optional. Fills one gradient an operand, given one for each result; NULL stands for zeros in `gradients`.
   * Without it a composition is differentiated as it stands, and differentiating `run` is an error. */
  void (*gradient)(const tg_op_arguments *arguments, tg_tensor *const *results,
                   tg_tensor *const *result_gradients, tg_tensor **gradients);
} tg_op_definition;

/* Copies the definition. It replaces an earlier one of its name, for later uses; a name that the library's
 * own table has had from the start is refused. */
TG_API tg_status tg_op_register(tg_context *context, const tg_op_definition *definition, tg_error *error);

#ifdef __cplusplus
}
#endif

#endif

/* For bindings that trace a function of their own language at its first call, as Python's jit does. */
#ifndef TGJIT_TRACING_H
#define TGJIT_TRACING_H

#include "tgjit/ops.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Says what symbols are in the call that is being traced, until the next use; a count of 0 ends that. Sizes
 * that meet in a broadcast are then required to do so as these do. So shapes stay as simple as the symbols,
 * and a call that broadcasts another way fails with TG_ERROR_SHAPE, and needs a trace of its own. */
TG_API tg_status tg_context_set_examples(tg_context *context, const tg_binding *examples, int count,
                                         tg_error *error);
/* Those requirements, as the texts of expressions, and NULL past the last. A program checks only those of its
 * own tensors, so the binding must check them all if it has looked at the shape of any other. */
TG_API const char *tg_context_example_guard(const tg_context *context, int index);

/* A number of rank 0, such as an input, as a scalar like tg_scalar's and tg_integer's. */
TG_API tg_tensor *tg_as_scalar(tg_tensor *x);
TG_API bool tg_is_scalar(const tg_tensor *tensor);
/* The inverse of tg_from_expr. Poisoned unless the tensor is an integer or a bool of rank 0 that depends on
 * the caller's symbols alone. */
TG_API tg_expr *tg_tensor_as_expr(const tg_tensor *tensor);

#ifdef __cplusplus
}
#endif

#ifndef TG_NO_SOURCE_POSITIONS
#define tg_as_scalar(...) TG_HERE(tg_as_scalar(__VA_ARGS__))
#endif

#endif

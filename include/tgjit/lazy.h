/* Lazy use: scopes that free tensors, and computing values without compiling by hand.
 *
 *   for (...) {
 *     tg_scope_begin(context);
 *     tg_tensor *y = tg_relu(tg_add(tg_constant(context, batch), bias));
 *     if (tg_tensor_read(y, &values, &error)) ...
 *     tg_scope_end(context);
 *   }
 */
#ifndef TGJIT_LAZY_H
#define TGJIT_LAZY_H

#include "tgjit/ops.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Scopes ----
 * Whatever a context hands out (tensors, expressions, views, attributes, models, text) belongs to the
 * innermost open scope, or else to the context. A tensor stays right when its operands are freed. */

/* Scopes nest, and beginning one cannot fail. Ending when none is open does nothing. */
TG_API void tg_scope_begin(tg_context *context);
TG_API void tg_scope_end(tg_context *context);
/* Ends the tensor's context's scope, and hands the tensor, which it returns, to the scope around it. */
TG_API tg_tensor *tg_scope_return(tg_tensor *tensor);

/* Has a tensor outlive every scope until one tg_release for each tg_keep, or until the context is freed.
 * Returns the tensor. Both take poisoned tensors and NULL. */
TG_API tg_tensor *tg_keep(tg_tensor *tensor);
TG_API void tg_release(tg_tensor *tensor);
TG_API tg_expr *tg_expr_keep(tg_expr *expr);
TG_API void tg_expr_release(tg_expr *expr);

/* ---- Values ----
 * These compile on first need, and reuse the code for work of the same structure at other sizes and values.
 * All but tg_tensor_text carry out the assignments that the tensors descend from, which read the old values.
 */

/* A constant with the tensor's present values and no history. The tensor itself does not change. */
TG_API tg_tensor *tg_realize(tg_tensor *tensor);

typedef struct tg_realize_options {
  size_t size;
  /* Values for symbols, such as the n of tg_zeros(context, TG_F32, "n"). */
  const tg_binding *symbols;
  int symbol_count;
} tg_realize_options;

/* Several in one run, which shares their common work: result i, see tg_result, is that of tensor i. */
TG_API tg_tensor *tg_realize_all(tg_tensor *const *tensors, int count, const tg_realize_options *options);
/* Realizes into a row-major array that is the caller's alone, and outlives the context; free it with
 * tg_array_release. On failure it is left empty. */
TG_API tg_status tg_tensor_read(tg_tensor *tensor, tg_array *array, tg_error *error);

typedef struct tg_read_options {
  size_t size;
  /* Gives the same values and changes no variable, as a display or a debugger must. */
  bool skip_assignments;
  /* Spares the copy of a constant's elements. Nothing may then write to the array. */
  bool share;
} tg_read_options;

TG_API tg_status tg_tensor_read_with(tg_tensor *tensor, const tg_read_options *options, tg_array *array,
                                     tg_error *error);
/* The value of a tensor with one element. */
TG_API tg_status tg_tensor_item(tg_tensor *tensor, double *value, tg_error *error);
/* The values as tg_array_text writes them, or else the error's message. It changes no variable. The innermost
 * scope owns the text. */
TG_API const char *tg_tensor_text(tg_tensor *tensor);
/* Realizes, and compares as tg_array_compare does. */
TG_API tg_status tg_tensor_compare(tg_tensor *tensor, tg_array expected, double relative, double absolute,
                                   tg_error *error);
/* Stops the realization in progress, if any. Any thread or a signal handler may call it. */
TG_API void tg_context_cancel(tg_context *context);

/* A constant that shares the array's memory if it is row-major, and otherwise copies it. The array's
 * `release` is called once it is no longer needed, perhaps by a program and even on failure; borrowed memory
 * must last that long. The elements must not change meanwhile. */
TG_API tg_tensor *tg_constant_shared(tg_context *context, tg_array array);

/* Writes one element, of the tensor's dtype, given its indices. */
typedef void tg_element_function(void *data, const int64_t *indices, void *element);
/* A constant, filled now and in row-major order. The sizes must be numbers. */
TG_API tg_tensor *tg_from_function(tg_context *context, tg_dtype dtype, const char *shape,
                                   tg_element_function *function, void *data);

/* ---- What a context holds ---- */

typedef enum tg_context_statistic_kind {
  TG_CONTEXT_LIVE_TENSORS = 0,
  TG_CONTEXT_BYTES = 1,        /* its graph, constants and variables */
  TG_CONTEXT_REALIZATIONS = 2, /* runs of tg_realize and the functions that call it */
  TG_CONTEXT_COMPILATIONS = 3  /* those among them that found no code to reuse */
} tg_context_statistic_kind;

/* Such as "live_tensors"; NULL past the last. */
TG_API const char *tg_context_statistic_name(tg_context_statistic_kind statistic);
TG_API int64_t tg_context_statistic(const tg_context *context, tg_context_statistic_kind statistic);

/* These three return how many there are, oldest first, and write up to `capacity` of them to `found`. The
 * first lists the tensors themselves, and makes none live longer. The last two make new ones, and return -1
 * when memory runs out or a tensor is poisoned. */
TG_API int tg_context_tensors(const tg_context *context, tg_tensor **found, int capacity);
/* The inputs, or the variables, that the tensors descend from. */
TG_API int tg_find_inputs(tg_tensor *const *tensors, int count, tg_tensor **found, int capacity);
TG_API int tg_find_variables(tg_tensor *const *tensors, int count, tg_tensor **found, int capacity);

/* ---- What made a tensor ---- */

/* The operation's name, such as "softmax", or an ONNX operator's; NULL for a poisoned tensor. */
TG_API const char *tg_tensor_op(const tg_tensor *tensor);
TG_API int tg_tensor_operand_count(const tg_tensor *tensor);
/* NULL for an operand that was left out, and past the last. */
TG_API tg_tensor *tg_tensor_operand(const tg_tensor *tensor, int index);
/* With the defaults filled in, and fit for tg_apply; NULL past the last. */
TG_API tg_attribute *tg_tensor_attribute(const tg_tensor *tensor, int index);

TG_API const char *tg_attribute_name(const tg_attribute *attribute);
/* As people write it: "-1", "[n, 3]", "reflect". */
TG_API const char *tg_attribute_value_text(const tg_attribute *attribute);
/* How many numbers or expressions it holds. */
TG_API int tg_attribute_count(const tg_attribute *attribute);
/* NaN, or a poisoned expression, when it holds no such thing at this index. */
TG_API double tg_attribute_as_number(const tg_attribute *attribute, int index);
TG_API tg_expr *tg_attribute_as_expr(const tg_attribute *attribute, int index);

#ifdef __cplusplus
}
#endif

#ifndef TG_NO_SOURCE_POSITIONS
#define tg_realize(...) TG_HERE(tg_realize(__VA_ARGS__))
#define tg_realize_all(...) TG_HERE(tg_realize_all(__VA_ARGS__))
#define tg_constant_shared(...) TG_HERE(tg_constant_shared(__VA_ARGS__))
#define tg_from_function(...) TG_HERE(tg_from_function(__VA_ARGS__))
#endif

#endif

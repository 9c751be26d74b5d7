/* Tensors: making them, asking about them, and applying operations by name.
 *
 * A tensor is an immutable recipe; tg_compile turns recipes into a program. It belongs to its context:
 * it lives as long as its scope (lazy.h), and one thread at a time may use them. Builders copy whatever
 * they are given. None returns NULL: after an error it returns a poisoned tensor, which carries that
 * first error through all later calls, so one check at the end is enough.
 *
 * A shape is text such as "batch, 2*n + 1, 784", in which every name is a symbol and "" has rank 0.
 * A function that takes such text, symbols and all, has a twin, ending in _sized, that takes expressions. */
#ifndef TGJIT_TENSOR_H
#define TGJIT_TENSOR_H

#include "tgjit/core.h"
#include "tgjit/expr.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Inputs and constants ---- */

TG_API tg_tensor *tg_input(tg_context *context, const char *name, tg_dtype dtype, const char *shape);
TG_API tg_tensor *tg_input_sized(tg_context *context, const char *name, tg_dtype dtype, tg_expr *const *sizes,
                                 int rank);
/* Copies the elements; the array stays the caller's. */
TG_API tg_tensor *tg_constant(tg_context *context, tg_array array);

/* Scalars have rank 0, and take the dtype of the tensor that they meet. Until then they are f64 and i64. */
TG_API tg_tensor *tg_scalar(tg_context *context, double value);
TG_API tg_tensor *tg_integer(tg_context *context, int64_t value);
/* The value that an expression has in each call, as an integer scalar. */
TG_API tg_tensor *tg_from_expr(tg_context *context, tg_expr *value);

TG_API tg_tensor *tg_full(tg_context *context, tg_dtype dtype, const char *shape, double value);
TG_API tg_tensor *tg_full_sized(tg_context *context, tg_dtype dtype, tg_expr *const *sizes, int rank,
                                double value);
TG_API tg_tensor *tg_zeros(tg_context *context, tg_dtype dtype, const char *shape);
TG_API tg_tensor *tg_zeros_sized(tg_context *context, tg_dtype dtype, tg_expr *const *sizes, int rank);
TG_API tg_tensor *tg_ones(tg_context *context, tg_dtype dtype, const char *shape);
TG_API tg_tensor *tg_ones_sized(tg_context *context, tg_dtype dtype, tg_expr *const *sizes, int rank);
/* Python's range. `start` may be NULL for 0, and `step` for 1. */
TG_API tg_tensor *tg_arange(tg_context *context, tg_dtype dtype, tg_expr *start, tg_expr *stop,
                            tg_expr *step);
/* `columns` may be NULL for a square. */
TG_API tg_tensor *tg_eye(tg_context *context, tg_dtype dtype, tg_expr *rows, tg_expr *columns);

/* ---- Random numbers ----
 * Each builder call is a distinct draw, fixed by the seed and the number of draws since it was set. Its
 * values are the same in every call of a program, on any number of threads. Not for cryptography. */

/* A new context has the seed 0. */
TG_API void tg_context_seed(tg_context *context, uint64_t seed);
/* Standard normal f32. */
TG_API tg_tensor *tg_randn(tg_context *context, const char *shape);
TG_API tg_tensor *tg_randn_sized(tg_context *context, tg_expr *const *sizes, int rank);
TG_API tg_tensor *tg_normal(tg_context *context, tg_dtype dtype, const char *shape, double mean,
                            double deviation);
TG_API tg_tensor *tg_normal_sized(tg_context *context, tg_dtype dtype, tg_expr *const *sizes, int rank,
                                  double mean, double deviation);
/* Floats or integers, with low <= value < high. */
TG_API tg_tensor *tg_uniform(tg_context *context, tg_dtype dtype, const char *shape, double low, double high);
TG_API tg_tensor *tg_uniform_sized(tg_context *context, tg_dtype dtype, tg_expr *const *sizes, int rank,
                                   double low, double high);
/* One of those draws, made anew by each call from the context's generator, as dropout's is. */
TG_API tg_tensor *tg_anew(tg_tensor *draw);

/* ---- Asking ---- */

/* TG_OK, or the error that a poisoned tensor carries. */
TG_API tg_status tg_tensor_status(const tg_tensor *tensor, tg_error *error);
/* NULL only for a tensor poisoned before a context was known, or when memory had run out. */
TG_API tg_context *tg_tensor_context(const tg_tensor *tensor);
/* For a poisoned tensor, a number that is no dtype. */
TG_API tg_dtype tg_tensor_dtype(const tg_tensor *tensor);
/* -1 for a poisoned tensor. */
TG_API int tg_tensor_rank(const tg_tensor *tensor);
/* A negative axis counts from the end. Poisoned when the tensor is, or the axis is out of range. */
TG_API tg_expr *tg_tensor_size(const tg_tensor *tensor, int axis);
/* "[batch, 784]", which the innermost scope owns and which is valid as a shape; "<error>" when poisoned. */
TG_API const char *tg_tensor_shape_text(const tg_tensor *tensor);
/* The name from tg_input, tg_variable or tg_named, which lives as long as the tensor; else NULL. */
TG_API const char *tg_tensor_name(const tg_tensor *tensor);

/* The same values under a name, which a program's output takes. The operation that made them takes it
 * too, in errors and profiles, unless it has one. */
TG_API tg_tensor *tg_named(tg_tensor *tensor, const char *name);

/* An operation with several results returns the first, from which these give the others. */
TG_API int tg_result_count(const tg_tensor *tensor);
TG_API tg_tensor *tg_result(tg_tensor *tensor, int index);

/* Records where a builder was called, for errors, and returns the tensor. Only the first position
 * counts. The macros in tgjit/positions.h call this; a binding passes its own language's position. */
TG_API tg_tensor *tg_locate(tg_tensor *tensor, const char *file, int line);

/* ---- Operations by name ----
 * Every builder here and in tgjit/ops.h is an entry of one table, under its name without "tg_". The
 * entries and their strings are static, and any thread may read them. */

typedef struct tg_op tg_op;

/* NULL past the last. The order is not stable from release to release. */
TG_API const tg_op *tg_op_at(int index);
/* NULL for an unknown name. */
TG_API const tg_op *tg_op_find(const char *name);
TG_API const char *tg_op_name(const tg_op *op);
/* A line on what it does, for people. */
TG_API const char *tg_op_summary(const tg_op *op);

/* NULL past the last operand. */
TG_API const char *tg_op_operand_name(const tg_op *op, int index);
/* The operands after these may be NULL or left out. */
TG_API int tg_op_required_operands(const tg_op *op);
/* Whether the last operand may be repeated, as in concat. It may then be optional too, as in index. */
TG_API bool tg_op_is_variadic(const tg_op *op);

/* What an attribute holds. Integers and expressions stand for each other where the value allows, text is
 * parsed as either, and a single value is a list of one. */
typedef enum tg_attribute_kind {
  TG_ATTRIBUTE_NONE = 0, /* past the last attribute */
  TG_ATTRIBUTE_FLAG = 1, /* the integer 0 or 1 */
  TG_ATTRIBUTE_INTEGER = 2,
  TG_ATTRIBUTE_INTEGERS = 3,
  TG_ATTRIBUTE_NUMBER = 4, /* a number or an integer */
  TG_ATTRIBUTE_EXPR = 5,
  TG_ATTRIBUTE_EXPRS = 6,
  TG_ATTRIBUTE_DTYPE = 7,  /* its name as text, or its number */
  TG_ATTRIBUTE_CHOICE = 8, /* one of tg_op_attribute_choice as text, or its index */
  TG_ATTRIBUTE_TEXT = 9,
  TG_ATTRIBUTE_ARRAY = 10
} tg_attribute_kind;

/* NULL past the last attribute. */
TG_API const char *tg_op_attribute_name(const tg_op *op, int index);
TG_API tg_attribute_kind tg_op_attribute_kind(const tg_op *op, int index);
TG_API bool tg_op_attribute_is_required(const tg_op *op, int index);
/* The default of an optional flag, integer, number, dtype or choice; NaN for any other attribute. */
TG_API double tg_op_attribute_default(const tg_op *op, int index);
/* NULL past the last choice. */
TG_API const char *tg_op_attribute_choice(const tg_op *op, int index, int choice);

/* ---- NumPy's conventions, for bindings ---- */

/* Whether the text "None" is taken for `axis`, and has the operation work on its flattened operands; and
 * whether that is what NumPy does when no axis is given. tg_apply's own default is always an axis. */
typedef enum tg_flattening {
  TG_NEVER_FLATTENS = 0,
  TG_FLATTENS = 1,
  TG_FLATTENS_BY_DEFAULT = 2
} tg_flattening;
TG_API tg_flattening tg_op_flattening(const tg_op *op);
/* The names of operands and attributes for which NumPy or PyTorch says `word`, such as "keep" for "keepdims",
 * from index 0 on; NULL past the last. */
TG_API const char *tg_op_synonym(const char *word, int index);
/* The dtype that a list of floats should take beside these operands, of which any may be NULL. */
TG_API tg_dtype tg_literal_dtype(tg_tensor *const *partners, int count);

/* A named value for tg_apply, which the innermost scope owns. Each copies its arguments, except for an
 * array's elements, which must last until tg_apply. A faulty one poisons the result of tg_apply. */
typedef struct tg_attribute tg_attribute;

#define TG_ATTRIBUTES(...) TG_ITEMS(tg_attribute *, __VA_ARGS__)

TG_API tg_attribute *tg_attribute_integer(tg_context *context, const char *name, int64_t value);
TG_API tg_attribute *tg_attribute_integers(tg_context *context, const char *name, const int64_t *values,
                                           int count);
TG_API tg_attribute *tg_attribute_number(tg_context *context, const char *name, double value);
TG_API tg_attribute *tg_attribute_exprs(tg_context *context, const char *name, tg_expr *const *values,
                                        int count);
TG_API tg_attribute *tg_attribute_text(tg_context *context, const char *name, const char *text);
TG_API tg_attribute *tg_attribute_array(tg_context *context, const char *name, tg_array array);

/* Attributes come in any order; those left out take their defaults. */
TG_API tg_tensor *tg_apply(tg_context *context, const char *op, tg_tensor *const *operands, int operand_count,
                           tg_attribute *const *attributes, int attribute_count);
/* The same for an entry of the table, even where a registered operation has its name. */
TG_API tg_tensor *tg_op_apply(tg_context *context, const tg_op *op, tg_tensor *const *operands,
                              int operand_count, tg_attribute *const *attributes, int attribute_count);

#ifdef __cplusplus
}
#endif

#endif

/* Variables: named storage that the tensors and programs which use it share, and keep alive.
 *
 * A call reads the values that they have when it begins. It carries out every assignment that its outputs
 * descend from, in place, once nothing can fail; a call that fails changes no variable. Calls that only read
 * a variable overlap, and one that assigns it has it alone. */
#ifndef TGJIT_VARIABLE_H
#define TGJIT_VARIABLE_H

#include "tgjit/ops.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Starts with the present values of `initial`, whose sizes must be numbers. Checkpoints use the name, which
 * may be NULL. */
TG_API tg_tensor *tg_variable(tg_tensor *initial, const char *name);
TG_API tg_tensor *tg_variable_zeros(tg_context *context, const char *name, tg_dtype dtype, const char *shape);
TG_API bool tg_is_variable(const tg_tensor *tensor);
/* Equal for all tensors of one variable, and for no other that lives; NULL for a tensor that is none. */
TG_API const void *tg_variable_identity(const tg_tensor *tensor);

/* Copies the array, which has the variable's dtype and shape, into it now. tg_tensor_read copies it out. Both
 * wait their turn among the calls that other threads are running. */
TG_API tg_status tg_variable_write(tg_tensor *variable, tg_array values, tg_error *error);

/* `value`, broadcast and converted to the variable, which a call that computes it also stores there. One
 * call cannot give a variable two different values. */
TG_API tg_tensor *tg_assign(tg_tensor *variable, tg_tensor *value);
/* `value`, and with it the assignments that `effects` descend from. */
TG_API tg_tensor *tg_with(tg_tensor *value, tg_tensor *const *effects, int count);

/* The variable behind dropout's masks, named "generator". tg_context_seed resets it. */
TG_API tg_tensor *tg_context_generator(tg_context *context);

#ifdef __cplusplus
}
#endif

#ifndef TG_NO_SOURCE_POSITIONS
#define tg_variable(...) TG_HERE(tg_variable(__VA_ARGS__))
#define tg_variable_zeros(...) TG_HERE(tg_variable_zeros(__VA_ARGS__))
#define tg_assign(...) TG_HERE(tg_assign(__VA_ARGS__))
#define tg_with(...) TG_HERE(tg_with(__VA_ARGS__))
#endif

#endif

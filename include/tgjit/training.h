/* Gradients, losses, the layers that behave differently in training, and optimisers. */
#ifndef TGJIT_TRAINING_H
#define TGJIT_TRAINING_H

#include "tgjit/variable.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Gradients ----
 * They are ordinary tensors, so they can be compiled, and differentiated again. An operation on the way that
 * has no rule is an error. Where `y` does not depend on an `x`, its gradient is zeros. */

/* Of `y`, which has one element, with respect to any float tensors: result i, see tg_result, is for xs[i]. */
TG_API tg_tensor *tg_grad(tg_tensor *y, tg_tensor *const *xs, int count);
/* Of sum(y * weights), with `weights` held fixed: the product of a vector and the Jacobian. */
TG_API tg_tensor *tg_vjp(tg_tensor *y, tg_tensor *weights, tg_tensor *const *xs, int count);
/* The same values, which gradients take for a constant. */
TG_API tg_tensor *tg_stop_gradient(tg_tensor *x);

/* ---- Losses ---- */

typedef enum tg_reduction { TG_REDUCTION_MEAN = 0, TG_REDUCTION_SUM = 1, TG_REDUCTION_NONE = 2 } tg_reduction;

/* The classes run along the last axis of `logits`. `targets` holds class numbers and lacks that axis, or
 * holds probabilities and has it. */
TG_API tg_tensor *tg_cross_entropy(tg_tensor *logits, tg_tensor *targets, tg_reduction reduction);
/* For class numbers. Those that equal `ignore_index` add nothing to the loss or its gradient, and the mean is
 * over the others: NaN, with a gradient of 0, if there are none. */
TG_API tg_tensor *tg_cross_entropy_ignoring(tg_tensor *logits, tg_tensor *targets, tg_reduction reduction,
                                            int64_t ignore_index);
TG_API tg_tensor *tg_mean_squared_error(tg_tensor *predictions, tg_tensor *targets, tg_reduction reduction);

/* ---- Layers with two modes ---- */

/* In training, zeroes each element with probability `rate` and scales the rest by 1 / (1 - rate). Each call
 * draws a new mask, which its gradients use too. Otherwise, `x`. */
TG_API tg_tensor *tg_dropout(tg_tensor *x, double rate, bool training);
/* tg_batch_norm, which is the evaluation mode, with the batch's own statistics. It moves the variables
 * `mean` and `variance`, unless they are NULL, towards those by the fraction `momentum`, as PyTorch does. */
TG_API tg_tensor *tg_batch_norm_training(tg_tensor *x, tg_tensor *mean, tg_tensor *variance, tg_tensor *scale,
                                         tg_tensor *bias, double epsilon, double momentum);

/* ---- Optimisers ---- As PyTorch defines them. */

/* Holds its parameters, its state and its learning rate, which are all variables. It outlives scopes; free
 * it before its context. The thread that may use that may use it, while others run its programs. */
typedef struct tg_optimizer tg_optimizer;

typedef struct tg_sgd_options {
  size_t size;
  double momentum, weight_decay;
  bool nesterov;
} tg_sgd_options;

typedef struct tg_adam_options {
  size_t size;
  /* Defaults: 0.9, 0.999 and 1e-8, for which TG_ZERO gives a true 0. */
  double beta1, beta2, epsilon;
  /* Adam adds it to the gradient, and has none by default. AdamW shrinks the weights, by default by 0.01. */
  double weight_decay;
} tg_adam_options;

/* For a field in which 0 asks for the default. */
#define TG_ZERO (-0.0)

/* NULL on failure. */
TG_API tg_optimizer *tg_sgd(tg_tensor *const *parameters, int count, double rate,
                            const tg_sgd_options *options, tg_error *error);
TG_API tg_optimizer *tg_adam(tg_tensor *const *parameters, int count, double rate,
                             const tg_adam_options *options, tg_error *error);
TG_API tg_optimizer *tg_adamw(tg_tensor *const *parameters, int count, double rate,
                              const tg_adam_options *options, tg_error *error);
/* Programs that update its parameters stay usable. NULL is allowed. */
TG_API void tg_optimizer_free(tg_optimizer *optimizer);

/* `loss`, with one update of the parameters: compile or realize it to take a step. */
TG_API tg_tensor *tg_minimize(tg_optimizer *optimizer, tg_tensor *loss);
/* The same from the caller's gradients, one a parameter, which may have been clipped, say. */
TG_API tg_tensor *tg_minimize_with(tg_optimizer *optimizer, tg_tensor *loss, tg_tensor *const *gradients,
                                   int count);
/* Holds from the next step on, with no compilation. */
TG_API tg_status tg_optimizer_set_rate(tg_optimizer *optimizer, double rate, tg_error *error);
/* The parameters, then the optimiser's own variables: all that a checkpoint needs. It owns the list. */
TG_API int tg_optimizer_variable_count(const tg_optimizer *optimizer);
TG_API tg_tensor *const *tg_optimizer_variables(const tg_optimizer *optimizer);

#ifdef __cplusplus
}
#endif

#ifndef TG_NO_SOURCE_POSITIONS
#define tg_grad(...) TG_HERE(tg_grad(__VA_ARGS__))
#define tg_vjp(...) TG_HERE(tg_vjp(__VA_ARGS__))
#define tg_stop_gradient(...) TG_HERE(tg_stop_gradient(__VA_ARGS__))
#define tg_cross_entropy(...) TG_HERE(tg_cross_entropy(__VA_ARGS__))
#define tg_cross_entropy_ignoring(...) TG_HERE(tg_cross_entropy_ignoring(__VA_ARGS__))
#define tg_mean_squared_error(...) TG_HERE(tg_mean_squared_error(__VA_ARGS__))
#define tg_dropout(...) TG_HERE(tg_dropout(__VA_ARGS__))
#define tg_batch_norm_training(...) TG_HERE(tg_batch_norm_training(__VA_ARGS__))
#define tg_minimize(...) TG_HERE(tg_minimize(__VA_ARGS__))
#define tg_minimize_with(...) TG_HERE(tg_minimize_with(__VA_ARGS__))
#endif

#endif

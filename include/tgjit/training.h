/* Gradients, losses, the layers that behave differently in training, and optimisers. */
#ifndef TGJIT_TRAINING_H
#define TGJIT_TRAINING_H

#include "tgjit/ranks.h"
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

/* The Euclidean norm of all their elements. */
TG_API tg_tensor *tg_global_norm(tg_tensor *const *xs, int count);
/* Result i is xs[i] * min(1, max_norm / (their global norm + 1e-6)). */
TG_API tg_tensor *tg_clip_by_global_norm(tg_tensor *const *xs, int count, double max_norm);

/* ---- Losses ---- */

typedef enum tg_reduction {
  TG_REDUCTION_MEAN = 0,
  TG_REDUCTION_SUM = 1,
  TG_REDUCTION_NONE = 2,
  TG_REDUCTION_COUNT = 3 /* what the mean divides the sum by */
} tg_reduction;

/* The classes run along the last axis of `logits`. `targets` holds class numbers and lacks that axis, or
 * holds probabilities and has it. */
TG_API tg_tensor *tg_cross_entropy(tg_tensor *logits, tg_tensor *targets, tg_reduction reduction);
/* For class numbers. Those that equal `ignore_index` add nothing to the loss or its gradient, and the mean is
 * over the others: NaN, with a gradient of 0, if there are none. */
TG_API tg_tensor *tg_cross_entropy_ignoring(tg_tensor *logits, tg_tensor *targets, tg_reduction reduction,
                                            int64_t ignore_index);

typedef struct tg_cross_entropy_options {
  size_t size;
  tg_reduction reduction;
  const int64_t *ignore_index; /* or NULL */
  /* The share of each target that is spread evenly over the classes. */
  double label_smoothing;
  /* NULL, or a factor for each class. With class numbers, the mean divides by the sum of the targets'. */
  tg_tensor *class_weights;
} tg_cross_entropy_options;

TG_API tg_tensor *tg_cross_entropy_with(tg_tensor *logits, tg_tensor *targets,
                                        const tg_cross_entropy_options *options);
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

/* More parameters, with a rate and options of their own. Those that it began with are group 0. The second is
 * for AdamW too. Steps that were built earlier leave the new parameters alone. */
TG_API tg_status tg_sgd_add_group(tg_optimizer *optimizer, tg_tensor *const *parameters, int count,
                                  double rate, const tg_sgd_options *options, tg_error *error);
TG_API tg_status tg_adam_add_group(tg_optimizer *optimizer, tg_tensor *const *parameters, int count,
                                   double rate, const tg_adam_options *options, tg_error *error);

/* What becomes of the gradients of all groups, in this order. 0 turns each off. */
typedef struct tg_step_options {
  size_t size;
  /* They and the loss are averaged over these ranks, each weighted by its batch. */
  tg_ranks *ranks;
  /* They are averaged over so many steps, each weighted by its batch, and only the last one updates. */
  int accumulate;
  /* They are clipped to this global norm. */
  double max_norm;
} tg_step_options;

/* For the steps that are built from now on. With ranks, this and adding a group are collective, and give all
 * of the optimiser's variables the values of rank 0. */
TG_API tg_status tg_optimizer_configure(tg_optimizer *optimizer, const tg_step_options *options,
                                        tg_error *error);

/* `loss`, with one update of the parameters: compile or realize it to take a step. */
TG_API tg_tensor *tg_minimize(tg_optimizer *optimizer, tg_tensor *loss);
/* The same from the caller's gradients, one a parameter. */
TG_API tg_tensor *tg_minimize_with(tg_optimizer *optimizer, tg_tensor *loss, tg_tensor *const *gradients,
                                   int count);
/* A batch's weight is what the one mean over it in the loss divides by. For any other loss, give a `weight`
 * of one element here. It and `gradients` may each be NULL. */
TG_API tg_tensor *tg_minimize_weighted(tg_optimizer *optimizer, tg_tensor *loss, tg_tensor *weight,
                                       tg_tensor *const *gradients, int count);
/* These hold from the next step on, with no compilation. With the first, each group keeps the ratio of its
 * rate to the optimiser's. The second changes that ratio, unless the optimiser's rate is 0. */
TG_API tg_status tg_optimizer_set_rate(tg_optimizer *optimizer, double rate, tg_error *error);
TG_API tg_status tg_optimizer_set_group_rate(tg_optimizer *optimizer, int group, double rate,
                                             tg_error *error);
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
#define tg_global_norm(...) TG_HERE(tg_global_norm(__VA_ARGS__))
#define tg_clip_by_global_norm(...) TG_HERE(tg_clip_by_global_norm(__VA_ARGS__))
#define tg_cross_entropy(...) TG_HERE(tg_cross_entropy(__VA_ARGS__))
#define tg_cross_entropy_ignoring(...) TG_HERE(tg_cross_entropy_ignoring(__VA_ARGS__))
#define tg_cross_entropy_with(...) TG_HERE(tg_cross_entropy_with(__VA_ARGS__))
#define tg_mean_squared_error(...) TG_HERE(tg_mean_squared_error(__VA_ARGS__))
#define tg_dropout(...) TG_HERE(tg_dropout(__VA_ARGS__))
#define tg_batch_norm_training(...) TG_HERE(tg_batch_norm_training(__VA_ARGS__))
#define tg_minimize(...) TG_HERE(tg_minimize(__VA_ARGS__))
#define tg_minimize_with(...) TG_HERE(tg_minimize_with(__VA_ARGS__))
#define tg_minimize_weighted(...) TG_HERE(tg_minimize_weighted(__VA_ARGS__))
#endif

#endif

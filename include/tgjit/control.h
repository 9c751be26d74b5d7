/* Loops, branches and maps. A body is built with the usual operations, from tensors that stand for each
 * iteration's values, and the function that ends it gives the results (see tg_result):
 *
 *   tg_tensor *total = tg_loop_state(zeros), *row = tg_each_row(x), *next = tg_add(total, row);
 *   tg_tensor *sum = tg_scan(&total, &next, 1, &row, 1, NULL, 0, false);
 *
 * Bodies nest, may use any tensor from outside, and have gradients. They may not assign variables, and their
 * own tensors have no values outside them. Each iteration and row draws its own random numbers. */
#ifndef TGJIT_CONTROL_H
#define TGJIT_CONTROL_H

#include "tgjit/ops.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A state starts as `initial`, and keeps its dtype and shape. */
TG_API tg_tensor *tg_loop_state(tg_tensor *initial);
/* x[i] in iteration i. */
TG_API tg_tensor *tg_each_row(tg_tensor *x);
/* What is built after this, on the way to a branch's results, runs only if that branch is taken. The
 * condition has one element. */
TG_API tg_tensor *tg_branch_on(tg_tensor *condition);

/* Goes through one or more `rows`, from the last if `reverse`. The results are the states' last values, and
 * then each of `outputs`, stacked in the order of the rows. */
TG_API tg_tensor *tg_scan(tg_tensor *const *states, tg_tensor *const *nexts, int state_count,
                          tg_tensor *const *rows, int row_count, tg_tensor *const *outputs, int output_count,
                          bool reverse);
/* Replaces the states by `nexts` for as long as they meet `condition`, and gives their last values. */
TG_API tg_tensor *tg_while_loop(tg_tensor *condition, tg_tensor *const *states, tg_tensor *const *nexts,
                                int count);
/* `then` or `otherwise`, whose shapes must agree. `branch` comes from tg_branch_on. */
TG_API tg_tensor *tg_cond(tg_tensor *branch, tg_tensor *const *then, tg_tensor *const *otherwise, int count);
/* What a scan without states gives, but computed for all rows at once. */
TG_API tg_tensor *tg_vmap(tg_tensor *const *rows, int row_count, tg_tensor *const *outputs, int output_count);

#ifdef __cplusplus
}
#endif

#ifndef TG_NO_SOURCE_POSITIONS
#define tg_loop_state(...) TG_HERE(tg_loop_state(__VA_ARGS__))
#define tg_each_row(...) TG_HERE(tg_each_row(__VA_ARGS__))
#define tg_branch_on(...) TG_HERE(tg_branch_on(__VA_ARGS__))
#define tg_scan(...) TG_HERE(tg_scan(__VA_ARGS__))
#define tg_while_loop(...) TG_HERE(tg_while_loop(__VA_ARGS__))
#define tg_cond(...) TG_HERE(tg_cond(__VA_ARGS__))
#define tg_vmap(...) TG_HERE(tg_vmap(__VA_ARGS__))
#endif

#endif

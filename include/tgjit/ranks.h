/* Work that several processes, the ranks, do together. tgjit_mpi.h makes the ranks of an MPI communicator.
 *
 * A call of a program with a sum over ranks is collective, as are the functions here that take a tg_error:
 * every rank makes the same ones in the same order, on one thread at a time. If one fails on any rank, all
 * get the same error, with the code TG_ERROR_RANK, no variable changes on any, and all can go on. */
#ifndef TGJIT_RANKS_H
#define TGJIT_RANKS_H

#include "tgjit/variable.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Its context owns it, and programs keep it alive. */
typedef struct tg_ranks tg_ranks;

/* How ranks reach each other. A function that fails returns a status, and fills in `error->message`. */
typedef struct tg_transport {
  size_t size;
  int rank, rank_count;
  void *data;
  /* Optional. Called once, when no context or program needs `data` any more, even if tg_ranks_new fails. */
  void (*release)(void *data);
  /* Of `count` elements of f32, f64 or i64. Every rank must get the same bits. */
  tg_status (*sum)(void *data, const void *own, void *total, int count, tg_dtype dtype, tg_error *error);
  tg_status (*broadcast)(void *data, void *bytes, int count, int root, tg_error *error);
} tg_transport;

/* Copies the transport, and sends nothing. NULL on failure. */
TG_API tg_ranks *tg_ranks_new(tg_context *context, const tg_transport *transport, tg_error *error);
/* This process's number, from 0. */
TG_API int tg_ranks_own(const tg_ranks *ranks);
TG_API int tg_ranks_count(const tg_ranks *ranks);

/* The sum of every rank's `x`, which has the same shape on all; bools add as i64. Gradients through it are
 * those of the sum of all ranks' objectives. */
TG_API tg_tensor *tg_sum_over_ranks(tg_ranks *ranks, tg_tensor *x);

/* With a NULL `failure`, waits for the others. A rank that cannot go on, for want of its data say, gives the
 * reason here in place of its next collective call, whichever that is. */
TG_API tg_status tg_ranks_agree(tg_ranks *ranks, const char *failure, tg_error *error);
/* Gives the variables the values that they have on rank `root`. */
TG_API tg_status tg_ranks_broadcast(tg_ranks *ranks, tg_tensor *const *variables, int count, int root,
                                    tg_error *error);
/* An ordinary checkpoint, so any number of ranks can resume from it. Only rank 0 touches the file. */
TG_API tg_status tg_ranks_save_checkpoint(tg_ranks *ranks, const char *path, tg_tensor *const *variables,
                                          int count, tg_error *error);
TG_API tg_status tg_ranks_load_checkpoint(tg_ranks *ranks, const char *path, tg_tensor *const *variables,
                                          int count, tg_error *error);

#ifdef __cplusplus
}
#endif

#ifndef TG_NO_SOURCE_POSITIONS
#define tg_sum_over_ranks(...) TG_HERE(tg_sum_over_ranks(__VA_ARGS__))
#endif

#endif

/* Makes the processes of an MPI communicator the ranks of tgjit/ranks.h. Link libtgjit_mpi. */
#ifndef TGJIT_MPI_H
#define TGJIT_MPI_H

#include <mpi.h>

#include "tgjit/ranks.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Collective, after MPI_Init. They use a duplicate of the communicator, so their messages never meet the
 * caller's, and they call MPI only on the thread that runs a call. NULL on failure. */
TG_API tg_ranks *tg_mpi_ranks(tg_context *context, MPI_Comm communicator, tg_error *error);

#ifdef __cplusplus
}
#endif

#endif

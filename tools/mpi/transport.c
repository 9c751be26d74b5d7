// A tg_transport over MPI.
#include <stdio.h>
#include <stdlib.h>

#include "tgjit_mpi.h"

static tg_status fail(tg_error *error, tg_status code, const char *message) {
  if (!error) return code;
  error->code = code;
  snprintf(error->message, sizeof error->message, "%s", message);
  return code;
}

static tg_status report(int result, tg_error *error) {
  if (result == MPI_SUCCESS) return TG_OK;
  char message[MPI_MAX_ERROR_STRING] = "MPI failed";
  MPI_Error_string(result, message, &(int){0});
  return fail(error, TG_ERROR_IO, message);
}

// At any other time, MPI would end the process.
static bool is_running(void) {
  int has_begun = 0, has_ended = 0;
  MPI_Initialized(&has_begun);
  MPI_Finalized(&has_ended);
  return has_begun && !has_ended;
}

static tg_status refuse_outside(tg_error *error) {
  return fail(error, TG_ERROR_ARGUMENT, "MPI is used before MPI_Init, or after MPI_Finalize");
}

static tg_status sum(void *communicator, const void *own, void *total, int count, tg_dtype dtype,
                     tg_error *error) {
  if (!is_running()) return refuse_outside(error);
  MPI_Datatype type = dtype == TG_F32 ? MPI_FLOAT : dtype == TG_F64 ? MPI_DOUBLE : MPI_INT64_T;
  return report(MPI_Allreduce(own, total, count, type, MPI_SUM, *(MPI_Comm *)communicator), error);
}

static tg_status broadcast(void *communicator, void *bytes, int count, int root, tg_error *error) {
  if (!is_running()) return refuse_outside(error);
  return report(MPI_Bcast(bytes, count, MPI_BYTE, root, *(MPI_Comm *)communicator), error);
}

static void release(void *communicator) {
  if (is_running()) MPI_Comm_free(communicator);
  free(communicator);
}

static tg_status check(MPI_Comm communicator, tg_error *error) {
  if (!is_running()) return refuse_outside(error);
  int joins_two_groups = 0;
  if (communicator != MPI_COMM_NULL) MPI_Comm_test_inter(communicator, &joins_two_groups);
  if (communicator == MPI_COMM_NULL || joins_two_groups)
    return fail(error, TG_ERROR_ARGUMENT, "the communicator is null, or an intercommunicator");
  return TG_OK;
}

tg_ranks *tg_mpi_ranks(tg_context *context, MPI_Comm communicator, tg_error *error) {
  if (check(communicator, error)) return NULL;
  MPI_Comm *own = malloc(sizeof(MPI_Comm));
  if (own ? report(MPI_Comm_dup(communicator, own), error) : fail(error, TG_ERROR_MEMORY, "out of memory")) {
    free((void *)own);
    return NULL;
  }
  MPI_Comm_set_errhandler(*own, MPI_ERRORS_RETURN);
  tg_transport transport = {
      .size = sizeof transport, .data = own, .release = release, .sum = sum, .broadcast = broadcast};
  MPI_Comm_rank(*own, &transport.rank);
  MPI_Comm_size(*own, &transport.rank_count);
  return tg_ranks_new(context, &transport, error);
}

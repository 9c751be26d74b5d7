#include "runtime/ranks.h"

#include <stdio.h>

#include "base/array.h"
#include "base/table.h"

enum { FAILED = -1, MOST_BYTES = 1 << 30 };

// ---- The transport ----

static tg_status lost(tg_error *cause, tg_error *error) {
  cause->message[sizeof cause->message - 1] = 0;
  return set_error(error, TG_ERROR_RANK, "the other ranks cannot be reached: %s", cause->message);
}

static size_t piece_at(size_t done, size_t bytes) {
  return bytes - done < MOST_BYTES ? bytes - done : MOST_BYTES;
}

static tg_status add_up(const Ranks *ranks, const char *own, char *total, size_t bytes, tg_dtype dtype,
                        tg_error *error) {
  const tg_transport *transport = &ranks->transport;
  tg_error cause = {TG_OK, "a sum failed"};
  for (size_t done = 0; done < bytes && !cause.code; done += MOST_BYTES) {
    int count = (int)(piece_at(done, bytes) / tg_dtype_size(dtype));
    IN_CALLERS_MODE(cause.code =
                        transport->sum(transport->data, own + done, total + done, count, dtype, &cause));
  }
  return cause.code ? lost(&cause, error) : TG_OK;
}

tg_status ranks_broadcast(const Ranks *ranks, void *bytes, size_t count, int root, tg_error *error) {
  const tg_transport *transport = &ranks->transport;
  tg_error cause = {TG_OK, "a broadcast failed"};
  for (size_t done = 0; done < count && !cause.code; done += MOST_BYTES)
    IN_CALLERS_MODE(cause.code = transport->broadcast(transport->data, (char *)bytes + done,
                                                      (int)piece_at(done, count), root, &cause));
  return cause.code ? lost(&cause, error) : TG_OK;
}

// ---- Votes ----

static tg_status hear_reason(const Ranks *ranks, int rank, const char *own_reason, tg_error *error) {
  char reason[sizeof error->message - sizeof " (on rank 2147483647)"] = {0};
  snprintf(reason, sizeof reason, "%s", own_reason);
  tg_status status = ranks_broadcast(ranks, reason, sizeof reason - 1, rank, error);
  return status ? status : set_error(error, TG_ERROR_RANK, "%s (on rank %d)", reason, rank);
}

// Each rank fills only its own place, so the sum shows every ballot to all.
static tg_status vote(Ranks *ranks, int64_t ballot, const char *reason, tg_error *error) {
  int count = ranks->transport.rank_count;
  ranks->ballots[ranks->transport.rank] = ballot;
  tg_status status = add_up(ranks, (const char *)ranks->ballots, (char *)ranks->tally,
                            (size_t)count * sizeof(int64_t), TG_I64, error);
  if (status) return status;
  for (int rank = 0; rank < count; rank++)
    if (ranks->tally[rank] == FAILED) return hear_reason(ranks, rank, reason, error);
  for (int rank = 1; rank < count; rank++) {
    if (ranks->tally[rank] != ranks->tally[0])
      return set_error(
          error, TG_ERROR_RANK,
          "ranks 0 and %d are at different collective calls, or their tensors differ in dtype or "
          "shape",
          rank);
  }
  return TG_OK;
}

tg_status ranks_vote(Ranks *ranks, uint64_t purpose, tg_error *error) {
  return vote(ranks, (int64_t)(purpose & INT64_MAX), "", error);
}

tg_status ranks_withdraw(Ranks *ranks, const char *reason, tg_error *error) {
  return vote(ranks, FAILED, reason, error);
}

tg_status ranks_share(Ranks *ranks, tg_error *failure) {
  if (!ranks || failure->code == TG_ERROR_RANK) return failure->code;
  return ranks_withdraw(ranks, failure->message, failure);
}

// ---- Callbacks ----

tg_status ranks_sum(void *ranks, const tg_array *own, const tg_array *total, tg_error *error) {
  uint64_t purpose = hash_mix(VOTE_TO_SUM, (uint64_t)own->dtype << 8);
  for (int axis = 0; axis < own->rank; axis++) purpose = hash_mix(purpose, (uint64_t)own->sizes[axis]);
  tg_status status = ranks_vote(ranks, purpose, error);
  return status ? status : add_up(ranks, own->data, total->data, array_bytes(own), own->dtype, error);
}

tg_status ranks_commit(void *ranks, const tg_array *none, const tg_array *nothing, tg_error *error) {
  (void)none, (void)nothing;
  return ranks_vote(ranks, VOTE_TO_COMMIT, error);
}

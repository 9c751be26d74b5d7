// What ranks say to each other. Every exchange begins with a vote, and a call's last vote comes just before
// it writes its first variable. So wherever a rank fails, the others' next message is a vote, which it joins.
//
// Every failure here has the code TG_ERROR_RANK, which says that no rank is left waiting.
#pragma once

#include "runtime/callback.h"
#include "tgjit/ranks.h"

struct Ranks {
  tg_transport transport;
  int64_t *ballots, *tally;  // each has a place for every rank
  Callback last_vote;
};

// The votes of ranks whose purposes differ fail too.
typedef enum {
  VOTE_TO_MEET,
  VOTE_TO_SUM,
  VOTE_TO_COMMIT,
  VOTE_TO_BROADCAST,
  VOTE_TO_SAVE,
  VOTE_TO_LOAD
} Purpose;

// `purpose` is one of those, or a hash that begins with one.
tg_status ranks_vote(Ranks *ranks, uint64_t purpose, tg_error *error);
// Joins the next vote with a failure of this rank's own. `reason` may be the error's message.
tg_status ranks_withdraw(Ranks *ranks, const char *reason, tg_error *error);
// The same for what has just failed, unless there are no ranks or they know.
tg_status ranks_share(Ranks *ranks, tg_error *failure);

// After a vote.
tg_status ranks_broadcast(const Ranks *ranks, void *bytes, size_t count, int root, tg_error *error);

// Callbacks, whose data are the Ranks.
tg_status ranks_sum(void *ranks, const tg_array *own, const tg_array *total, tg_error *error);
tg_status ranks_commit(void *ranks, const tg_array *none, const tg_array *nothing, tg_error *error);

// The public side of runtime/ranks.h.
#pragma once

#include "engine/custom/custom.h"
#include "runtime/ranks.h"

struct tg_ranks {
  Ranks protocol;  // first, so that either's address is the other's
  tg_context *context;
  const CustomOp *sum;  // which is registered with the context, and owns all this
  int64_t places[];     // for the ballots and the tally
};

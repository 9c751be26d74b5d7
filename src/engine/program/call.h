// What stands behind tg_call.
#pragma once

#include "engine/program/program.h"
#include "tgjit/stream.h"

struct tg_call {
  tg_program *program;
  Call call;
  tg_stream *stream;  // or NULL
  Variant *variant;   // the last that it used, of a program that has such

  tg_array *optional_inputs;
  bool *is_fed;  // for each of those
  // Calls of the program's siblings. All are kept, since a run may read the outputs of an earlier one.
  tg_call *detours, *next_detour;
  tg_call *detour;  // the one that stands in for this call, as it was last prepared; or NULL

  bool has_outputs, has_profile;
  tg_error pending;  // a setter's failure, for the next prepare or run to report
};

// Where a setter reports. NULL once one has failed, since only the first failure is kept.
static inline tg_error *call_error_to_fill(tg_call *call) {
  return call && !call->pending.code ? &call->pending : NULL;
}

tg_status refuse_name(tg_call *call, const char *role, const char *name);
tg_status refuse_carried(tg_call *call, const char *role, const tg_port *port);

// Sets the inputs that the call's stream carries, if it has one.
tg_status bind_stream(tg_call *call, tg_error *error);

// ---- Calls that the program's own ports do not fit ----

bool feeds_optional_inputs(const tg_call *call);
// Whether all that is wrong with the inputs' shapes may be that one name has several sizes.
bool needs_separate_dimensions(const tg_call *call);
// Prepares a call of a sibling with the same bindings, and makes it the call's detour.
tg_status take_detour(tg_call *call, tg_error *error);

#include "base/job.h"

static tg_status try_job(Arena *scratch, void (*job)(Arena *, void *), void *data, tg_error *error) {
  Trap trap;
  if (TRAPPED(&trap, error)) return error->code;
  job(scratch, data);
  trap_leave(&trap);
  return TG_OK;
}

tg_status run_with_scratch(void (*job)(Arena *scratch, void *data), void *data, tg_error *error) {
  Arena scratch = {0};
  tg_error own;
  tg_status status = try_job(&scratch, job, data, error ? error : &own);
  arena_free(&scratch);
  return status;
}

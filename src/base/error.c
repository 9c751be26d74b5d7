#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/float_mode.h"

static _Thread_local Trap *innermost_trap;
static _Thread_local tg_error caught;

static void format_error(tg_error *error, tg_status code, const char *format, va_list arguments) {
  if (!error) return;
  error->code = code;
  int depth = float_mode_enter();
  vsnprintf(error->message, sizeof error->message, format, arguments);
  float_mode_leave(depth);
}

tg_status set_error(tg_error *error, tg_status code, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  format_error(error, code, format, arguments);
  va_end(arguments);
  return code;
}

tg_status copy_error(tg_error *to, const tg_error *from) {
  if (to && to != from) *to = *from;
  return from->code;
}

void prefix_error(tg_error *error, const char *format, ...) {
  if (!error) return;
  tg_error prefix, cause = *error;
  va_list arguments;
  va_start(arguments, format);
  format_error(&prefix, cause.code, format, arguments);
  va_end(arguments);
  // A long name must not crowd out the cause.
  set_error(error, cause.code, "%.300s: %s", prefix.message, cause.message);
}

jmp_buf *trap_enter(Trap *trap, tg_error *error) {
  trap->error = error;
  trap->outer = innermost_trap;
  trap->float_depth = float_mode_enter();
  innermost_trap = trap;
  return &trap->landing;
}

const tg_error *caught_error(void) { return &caught; }

void trap_leave(Trap *trap) {
  innermost_trap = trap->outer;
  float_mode_leave(trap->float_depth);
}

void raise_again(const tg_error *error) {
  Trap *trap = innermost_trap;
  copy_error(trap->error ? trap->error : &caught, error);
  trap_leave(trap);
  longjmp(trap->landing, 1);
}

void raise_error(tg_status code, const char *format, ...) {
  tg_error error;
  va_list arguments;
  va_start(arguments, format);
  format_error(&error, code, format, arguments);
  va_end(arguments);
  raise_again(&error);
}

void raise_out_of_memory(void) { raise_error(TG_ERROR_MEMORY, "out of memory"); }

// Errors. Code that builds or compiles raises them, which unwinds to the nearest trap; what it
// allocated lives in arenas, which the trap's owner frees. Code on the path of a call returns them.
#pragma once

#include <setjmp.h>

#include "tgjit/core.h"

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

// Fills `error`, which may be NULL, and returns `code`.
PRINTF_LIKE(3) tg_status set_error(tg_error *error, tg_status code, const char *format, ...);
tg_status copy_error(tg_error *to, const tg_error *from);
// Puts "<text>: " before the message.
PRINTF_LIKE(2) void prefix_error(tg_error *error, const char *format, ...);

typedef struct Trap {
  jmp_buf landing;
  tg_error *error;
  struct Trap *outer;
  int float_depth;
} Trap;

// Catches what is raised on this thread, and holds it in the standard float mode, until trap_leave:
//
//   Trap trap;
//   if (TRAPPED(&trap, error)) return NULL;  // the trap is already left, and *error is filled
//   Node *result = build(graph);
//   trap_leave(&trap);
//
// A local that changes after TRAPPED has no defined value in the handler. So keep such functions tiny, and
// never pass a local of theirs as `error`: pass NULL, and ask for caught_error().
#define TRAPPED(trap, error) setjmp(*trap_enter(trap, error))
jmp_buf *trap_enter(Trap *trap, tg_error *error);
void trap_leave(Trap *trap);
// What this thread's last trap without an `error` caught.
const tg_error *caught_error(void);

// Every public function that can reach these sets a trap first.
PRINTF_LIKE(2) _Noreturn void raise_error(tg_status code, const char *format, ...);
_Noreturn void raise_again(const tg_error *error);
_Noreturn void raise_out_of_memory(void);

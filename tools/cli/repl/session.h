// The state of one REPL: its context and names, what is to be freed, and where errors go.
//
// Errors jump to the innermost session_try. Whatever is allocated on the way is deferred, so that
// unwinding to a mark frees it, with or without an error.
#pragma once

#define TG_NO_SOURCE_POSITIONS

#include <setjmp.h>
#include <signal.h>
#include <stdio.h>

#include "source.h"
#include "tgjit/tgjit.h"

typedef struct Value Value;

typedef struct {
  void (*release)(void *item);
  void *item;
} Deferred;

// What has happened in the present pass of a loop.
typedef struct {
  bool is_too_deep, has_replaced_parameter;
} LoopSigns;

// What the evaluator is in the middle of. An error restores it.
typedef struct {
  Place place;  // in the user's text, even while the prelude runs
  Value *locals;
  const struct Node *loop_target;  // of the innermost `for` of this function
  int depth, sources;              // of the evaluator, and of :source
  bool is_in_prelude, is_in_callback;
  bool is_quiet;  // inside a loop or a function, where statements show nothing
} Activity;

typedef struct {
  tg_context *context;
  Value *globals, *prelude;
  Value *rules;        // the custom gradients that the context knows
  Value *new_symbols;  // the names that the present statement has made symbols
  Value *tensors;      // all live ones, linked through a value that is none of them
  Activity now;

  Deferred *deferred;
  int deferred_count, deferred_capacity;
  jmp_buf *trap;
  Fault fault;
  bool has_waiting_fault;  // one in a callback, which the error that the library gives back stands for

  int64_t clock;   // orders the making of tensors; see history.c
  LoopSigns loop;  // the same
  int nameless;    // how many inputs and variables had no name
  struct {
    int loaded, live;
  } models;  // in the scope around those of statements
  int64_t compilations, calls;
  int64_t library_base[TG_CONTEXT_COMPILATIONS + 1];  // the context's counts at the last :reset

  volatile sig_atomic_t is_interrupted;
  tg_call *volatile running;
  bool is_quitting;
  int exit_status;
} Session;

// `device` is NULL for the default.
Session *session_new(const char *device);
void session_free(Session *session);
// Forgets every name, and starts random numbers and counts afresh.
void session_reset(Session *session);
// Parses and runs a source. On failure `fault` says why, unless `is_quitting`.
bool session_run(Session *session, Source *source);
// The same from inside a statement, so that it raises.
void run_source(Session *session, Source *source);
// Stops the statement in progress. A signal handler may call it.
void session_interrupt(Session *session);

// ---- Errors ----

// Returns false if `work` raised. Either way, what it deferred has been freed.
bool session_try(Session *session, void (*work)(Session *session, void *data), void *data);
// At the present place.
__attribute__((format(printf, 2, 3))) _Noreturn void refuse(Session *session, const char *format, ...);
// Raises the fault that is already there.
_Noreturn void refuse_again(Session *session);
void check_status(Session *session, tg_status status, const tg_error *error);
void check_interrupt(Session *session);
_Noreturn void quit(Session *session, int status);

// Goes around whatever can recurse, to raise before the stack runs out.
void descend(Session *session);
void ascend(Session *session);

// ---- Temporary memory ----

// Returns the item.
void *defer(Session *session, void (*release)(void *item), void *item);
int deferred_mark(const Session *session);
void unwind(Session *session, int mark);
// Frees what the library has handed out since the last time, but for what values keep.
void renew_scope(Session *session);

// These are deferred. The first is zeroed.
void *temporary(Session *session, size_t count, size_t size);
__attribute__((format(printf, 2, 3))) const char *formatted(Session *session, const char *format, ...);
tg_array *temporary_array(Session *session);

// Text that is written piece by piece to `stream`.
typedef struct {
  FILE *stream;
  char *text;
  size_t length;
} Writer;

Writer *writer_new(Session *session);
const char *writer_text(Writer *writer);

// Sessions, their errors and their temporary memory.
#include "session.h"

#include <stdarg.h>
#include <stdlib.h>

#include "../terminal.h"
#include "evaluate.h"
#include "prelude.h"

enum { DEPTH_LIMIT = 3000 };

// ---- Temporary memory ----

void *defer(Session *session, void (*release)(void *item), void *item) {
  if (session->deferred_count == session->deferred_capacity) {
    session->deferred_capacity = 2 * session->deferred_capacity + 64;
    session->deferred = reallocate(session->deferred, (size_t)session->deferred_capacity, sizeof(Deferred));
  }
  session->deferred[session->deferred_count++] = (Deferred){release, item};
  return item;
}

int deferred_mark(const Session *session) { return session->deferred_count; }

void unwind(Session *session, int mark) {
  while (session->deferred_count > mark) {
    Deferred last = session->deferred[--session->deferred_count];
    last.release(last.item);
  }
}

// A callback runs inside a scope of the library's.
void renew_scope(Session *session) {
  if (session->now.is_in_callback) return;
  tg_scope_end(session->context);
  if (session->models.loaded && !session->models.live) {
    session->models.loaded = 0;
    tg_scope_end(session->context);
    tg_scope_begin(session->context);
  }
  tg_scope_begin(session->context);
}

void *temporary(Session *session, size_t count, size_t size) {
  return defer(session, free, allocate(count, size));
}

const char *formatted(Session *session, const char *format, ...) {
  Writer *writer = writer_new(session);
  va_list arguments;
  va_start(arguments, format);
  vfprintf(writer->stream, format, arguments);
  va_end(arguments);
  return writer_text(writer);
}

static void release_array(void *array) { tg_array_release(array); }

tg_array *temporary_array(Session *session) {
  return defer(session, release_array, temporary(session, 1, sizeof(tg_array)));
}

static void close_writer(void *item) {
  Writer *writer = item;
  fclose(writer->stream);
  free(writer->text);
}

Writer *writer_new(Session *session) {
  Writer *writer = temporary(session, 1, sizeof *writer);
  writer->stream = open_memstream(&writer->text, &writer->length);
  if (!writer->stream) refuse(session, "out of memory");
  return defer(session, close_writer, writer);
}

const char *writer_text(Writer *writer) {
  fflush(writer->stream);
  return writer->text;
}

// ---- Errors ----

bool session_try(Session *session, void (*work)(Session *session, void *data), void *data) {
  jmp_buf trap, *outer = session->trap;
  Activity before = session->now;
  int mark = deferred_mark(session);
  volatile bool is_done = false;
  session->trap = &trap;
  if (!setjmp(trap)) {
    work(session, data);
    is_done = true;
  }
  session->trap = outer;
  session->now = before;
  unwind(session, mark);
  return is_done;
}

void refuse_again(Session *session) { longjmp(*session->trap, 1); }

void refuse(Session *session, const char *format, ...) {
  fault_locate(&session->fault, session->now.place);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(session->fault.message, sizeof session->fault.message, format, arguments);
  va_end(arguments);
  refuse_again(session);
}

void check_interrupt(Session *session) {
  if (session->is_interrupted) refuse(session, "interrupted");
}

void check_status(Session *session, tg_status status, const tg_error *error) {
  if (!status) return;
  if (session->has_waiting_fault) refuse_again(session);
  check_interrupt(session);
  refuse(session, "%s", error->message);
}

void quit(Session *session, int status) {
  session->is_quitting = true;
  session->exit_status = status;
  refuse(session, "quit");
}

void descend(Session *session) {
  check_interrupt(session);
  if (++session->now.depth > DEPTH_LIMIT)
    refuse(session, "calls, operators or lists are nested more than %d deep", DEPTH_LIMIT);
}

void ascend(Session *session) { session->now.depth--; }

void session_interrupt(Session *session) {
  session->is_interrupted = true;
  tg_context_cancel(session->context);
  tg_call *call = session->running;
  if (call) tg_call_cancel(call);
}

// ---- Running ----

void run_source(Session *session, Source *source) {
  const Node *block = parse(source, &session->fault);
  if (!block) refuse_again(session);
  Activity before = session->now;
  session->now.locals = NULL;
  execute_block(session, block);
  session->now = before;
}

static void run_with(Session *session, void *source) { run_source(session, source); }

// A statement that fails leaves no symbols behind.
bool session_run(Session *session, Source *source) {
  session->is_interrupted = session->has_waiting_fault = false;
  fault_clear(&session->fault);
  bool is_done = session_try(session, run_with, source);
  for (int i = 0; i < session->new_symbols->count; i++)
    container_remove(session->globals, session->new_symbols->keys[i]);
  container_clear(session->new_symbols);
  renew_scope(session);
  return is_done;
}

void session_reset(Session *session) {
  container_clear(session->globals);
  tg_context_seed(session->context, 0);
  session->nameless = 0;
  session->compilations = session->calls = 0;
  for (int i = TG_CONTEXT_REALIZATIONS; i <= TG_CONTEXT_COMPILATIONS; i++)
    session->library_base[i] = tg_context_statistic(session->context, i);
}

// What the prelude defines becomes the names that are always there.
static void load_prelude(Session *session) {
  Source *source = source_new("prelude.tg", 1, prelude_text, sizeof prelude_text);
  source->is_prelude = true;
  if (!session_run(session, source)) fail("prelude.tg: %s", session->fault.message);
  source_release(source);
  Value *empty = session->prelude;
  session->prelude = session->globals;
  session->globals = empty;
}

Session *session_new(const char *device) {
  Session *session = allocate(1, sizeof *session);
  session->context = tg_context_new(&(tg_context_options){sizeof(tg_context_options), .device_name = device});
  if (!session->context) fail("out of memory");
  tg_scope_begin(session->context);  // for models
  tg_scope_begin(session->context);
  session->tensors = value_new(session, VALUE_NONE);
  session->globals = value_new(session, VALUE_DICT);
  session->prelude = value_new(session, VALUE_DICT);
  session->rules = value_new(session, VALUE_DICT);
  session->new_symbols = value_new(session, VALUE_DICT);
  load_prelude(session);
  return session;
}

void session_free(Session *session) {
  unwind(session, 0);
  fault_clear(&session->fault);
  tg_context_free(session->context);
  free(session->deferred);
  free(session);
}

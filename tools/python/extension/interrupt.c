// A signal handler has no argument, so what it needs is static.
#include "interrupt.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#include "tgjit/lazy.h"

static _Atomic(Run *) main_run;
static atomic_int busy_handlers;
static void (*python_handler)(int);
static int64_t checked_at;  // in milliseconds

static void cancel_runs(int number) {
  busy_handlers++;
  python_handler(number);
  for (const Run *run = main_run; run; run = run->outer) {
    if (run->call) tg_call_cancel(run->call);
    if (run->context) tg_context_cancel(run->context);
  }
  busy_handlers--;
}

static bool is_pythons(void (*handler)(int)) {
  Dl_info its, pythons;
  return handler == python_handler ||
         (dladdr((void *)handler, &its) && dladdr((void *)PyErr_CheckSignals, &pythons) &&
          its.dli_fbase == pythons.dli_fbase);
}

// signal.signal replaces our handler, as notebooks do for each cell. Asking costs a system call, so short
// runs in a row share one. Another library's handler is left alone.
static void keep_handler_installed(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  int64_t milliseconds = (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
  if (milliseconds == checked_at) return;
  checked_at = milliseconds;
  struct sigaction action;
  if (sigaction(SIGINT, NULL, &action) || action.sa_flags & SA_SIGINFO || action.sa_handler == cancel_runs ||
      action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN || !is_pythons(action.sa_handler))
    return;
  python_handler = action.sa_handler;
  action.sa_handler = cancel_runs;
  sigaction(SIGINT, &action, NULL);
}

// Only there does Python handle signals.
static bool is_main_thread(void) {
  static _Thread_local bool is_known, is_main;
  if (!is_known) is_main = gettid() == getpid();
  is_known = true;
  return is_main;
}

void run_begin(Run *run) {
  if (is_main_thread()) {
    keep_handler_installed();
    run->outer = main_run;
    main_run = run;
  }
  run->thread = PyEval_SaveThread();
}

void run_end(Run *run) {
  if (main_run == run) {
    main_run = run->outer;
    while (busy_handlers) continue;  // one on another thread may still hold `run`
  }
  PyEval_RestoreThread(run->thread);
}

bool should_run_again(tg_status status) {
  return status == TG_ERROR_CANCELLED && !PyErr_Occurred() && PyErr_CheckSignals() == 0;
}

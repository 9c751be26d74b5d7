#include "runtime/helper.h"

#include <omp.h>
#include <stdlib.h>
#include <strings.h>

#include "base/float_mode.h"
#include "runtime/cores.h"

// Longer than most waits within a call. Then a helper gives way to other threads, and a caller asks why.
static const double spinning_seconds = 40e-6;
// Longer than a busy caller leaves between two calls.
static const double waking_seconds = 1e-3;

enum { SPINS_PER_LOOK_AT_THE_CLOCK = 64 };

static void relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

static bool is_in(const Helper *helper, HelperState state) {
  return atomic_load_explicit(&helper->state, memory_order_acquire) == state;
}

static bool change(Helper *helper, HelperState from, HelperState to) {
  return atomic_compare_exchange_strong(&helper->state, &from, to);
}

// Spins for a while, and tells whether the helper is still in this state.
static bool stays_in(const Helper *helper, HelperState state) {
  for (double end = 0;;) {
    for (int i = 0; i < SPINS_PER_LOOK_AT_THE_CLOCK; i++) {
      if (!is_in(helper, state)) return false;
      relax();
    }
    double now = omp_get_wtime();
    if (end == 0) end = now + spinning_seconds;
    if (now >= end) return true;
  }
}

static void sleep_on(sem_t *semaphore) {
  int cancelling = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
  while (sem_wait(semaphore)) continue;  // a signal came
  pthread_setcancelstate(cancelling, NULL);
}

// ---- On the helper's thread ----

static void wait_for_news(Helper *helper) {
  if (!stays_in(helper, HELPER_IDLE)) return;
  for (double end = omp_get_wtime() + helper->patience; omp_get_wtime() < end; sched_yield())
    if (!is_in(helper, HELPER_IDLE)) return;
  helper->is_asleep = true;
  // Whoever lowers the flag decides whether the alarm rings.
  if (helper->state == HELPER_IDLE || !atomic_exchange(&helper->is_asleep, false)) sleep_on(&helper->alarm);
}

// There it could only work in the caller's stead, and the system might move the caller to a busy core.
static void keep_off_callers_core(const Helper *helper) {
  int core = atomic_load_explicit(&helper->callers_core, memory_order_relaxed);
  cpu_set_t usual;
  if (core == sched_getcpu() && sched_getaffinity(0, sizeof usual, &usual) == 0) cores_leave_this(&usual);
}

static void do_job(Helper *helper) {
  helper->job.work(helper->job.data, helper->job.seat);
  if (atomic_exchange(&helper->state, HELPER_IDLE) != HELPER_AWAITED) return;
  sem_post(&helper->finished);
  if (helper->is_moved) cores_leave_this(&helper->usual_cores);
}

static void *serve(void *data) {
  Helper *helper = data;
  float_mode_enter();
  sem_post(&helper->finished);
  for (; !is_in(helper, HELPER_STOPPED); wait_for_news(helper)) {
    if (!is_in(helper, HELPER_OFFERED)) continue;
    __builtin_prefetch(atomic_load_explicit(&helper->likely_data, memory_order_relaxed));
    keep_off_callers_core(helper);
    if (change(helper, HELPER_OFFERED, HELPER_WORKING)) do_job(helper);
  }
  return NULL;
}

// ---- On the caller's ----

bool helper_start(Helper *helper) {
  const char *policy = getenv("OMP_WAIT_POLICY");
  *helper = (Helper){.patience = policy && strcasecmp(policy, "passive") == 0 ? 0 : waking_seconds};
  sem_init(&helper->alarm, 0, 0);
  sem_init(&helper->finished, 0, 0);
  if (pthread_create(&helper->thread, NULL, serve, helper)) return false;
  pthread_setname_np(helper->thread, "tgjit");
  cores_unbind(helper->thread);
  // A starting thread may hold a lock of the allocator, which would stay held if the caller forked.
  sleep_on(&helper->finished);
  return true;
}

static void wake(Helper *helper) {
  if (atomic_exchange(&helper->is_asleep, false)) sem_post(&helper->alarm);
}

// A signal handler that exits may find it at work.
void helper_stop(Helper *helper) {
  if (!helper_withdraw(helper)) helper_await(helper);
  while (!change(helper, HELPER_IDLE, HELPER_STOPPED)) sched_yield();
  wake(helper);
  pthread_join(helper->thread, NULL);
}

// With no fence, offers to many helpers overlap. One that falls asleep just then only misses this job.
void helper_offer(Helper *helper, Job job, int core) {
  bool is_asleep = atomic_load_explicit(&helper->is_asleep, memory_order_relaxed);
  helper->job = job;
  atomic_store_explicit(&helper->likely_data, job.data, memory_order_relaxed);
  atomic_store_explicit(&helper->callers_core, core, memory_order_relaxed);
  atomic_store_explicit(&helper->state, HELPER_OFFERED, memory_order_release);
  if (is_asleep) wake(helper);
}

bool helper_withdraw(Helper *helper) {
  return is_in(helper, HELPER_OFFERED) && change(helper, HELPER_OFFERED, HELPER_IDLE);
}

// The helper has lost its core in the middle of a job, and might wait milliseconds for its next turn.
static void lend_core(Helper *helper) {
  helper->is_moved = cores_bring_here(helper->thread, &helper->usual_cores);
  if (change(helper, HELPER_WORKING, HELPER_AWAITED)) {
    sleep_on(&helper->finished);
  } else if (helper->is_moved) {
    pthread_setaffinity_np(helper->thread, sizeof helper->usual_cores, &helper->usual_cores);
  }
}

// It does not yield, which would hand its core to any other process for a whole turn.
void helper_await(Helper *helper) {
  for (int64_t before = -1; stays_in(helper, HELPER_WORKING);) {
    int64_t now = cores_nanoseconds_used(helper->thread);
    if (now == before) lend_core(helper);
    before = now;
  }
}

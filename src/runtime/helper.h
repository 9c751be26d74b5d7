// A thread that takes jobs from one caller. It touches a job's data only from taking the job to finishing
// it, so one that comes late does no harm.
#pragma once

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/memory.h"

typedef struct {
  void (*work)(void *data, int seat);
  void *data;
  int seat;
} Job;

typedef enum {
  HELPER_IDLE,
  HELPER_OFFERED,  // either side may take the job
  HELPER_WORKING,
  HELPER_AWAITED,  // working, while the caller sleeps
  HELPER_STOPPED,
} HelperState;

typedef struct {
  // All that passes between the two for a job lies in one line.
  alignas(CACHE_LINE) _Atomic(HelperState) state;
  Job job;
  _Atomic(const void *) likely_data;  // may be read before the job is taken
  atomic_int callers_core;
  atomic_bool is_asleep;

  alignas(CACHE_LINE) pthread_t thread;
  sem_t alarm, finished;  // wake the helper, and the caller
  double patience;        // the seconds for which it looks out for a job before it sleeps
  bool is_moved;
  cpu_set_t usual_cores;  // while it is moved
} Helper;

// Returns once its thread runs. False if the system refuses.
bool helper_start(Helper *helper);
void helper_stop(Helper *helper);

// To an idle helper, from a caller that runs on this core.
void helper_offer(Helper *helper, Job job, int core);
// False if the helper has taken the job.
bool helper_withdraw(Helper *helper);
// Until it is idle, after helper_withdraw.
void helper_await(Helper *helper);

// The clock, and the statistics of repeated calls.
#include "timing.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "terminal.h"

enum { MOST_RUNS = 1000000 };

double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static int compare_doubles(const void *left, const void *right) {
  double a = *(const double *)left, b = *(const double *)right;
  return (a > b) - (a < b);
}

double quantile(double *samples, int count, double share) {
  qsort(samples, (size_t)count, sizeof *samples, compare_doubles);
  return samples[(int)ceil(share * count) - 1];
}

// Returns how many runs it took, or 0 if one failed.
static int sample_calls(tg_call *call, double seconds, int fewest, double *samples, tg_error *error) {
  int runs = 0;
  double now = seconds_now(), end = now + seconds;
  while (runs < fewest || (now < end && runs < MOST_RUNS)) {
    double start = now;
    if (tg_call_run(call, error)) return 0;
    now = seconds_now();
    samples[runs++] = now - start;
  }
  return runs;
}

tg_status time_calls(tg_call *call, double seconds, Timing *timing, tg_error *error) {
  double *samples = allocate(MOST_RUNS, sizeof *samples);
  int runs = sample_calls(call, seconds / 10, 2, samples, error);
  if (runs) runs = sample_calls(call, seconds, FEWEST_RUNS, samples, error);
  *timing = runs ? (Timing){quantile(samples, runs, 0.5), quantile(samples, runs, 0.99), runs} : (Timing){0};
  free(samples);
  return runs ? TG_OK : error->code;
}

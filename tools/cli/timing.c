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

static int sample_calls(const Workload *workload, double seconds, int fewest, double *samples) {
  int runs = 0;
  double now = seconds_now(), end = now + seconds;
  while (runs < fewest || (now < end && runs < MOST_RUNS)) {
    double start = now;
    workload_run(workload);
    now = seconds_now();
    samples[runs++] = now - start;
  }
  return runs;
}

Timing time_calls(const Workload *workload, double seconds) {
  double *samples = allocate(MOST_RUNS, sizeof *samples);
  sample_calls(workload, seconds / 10, 2, samples);
  int runs = sample_calls(workload, seconds, FEWEST_RUNS, samples);
  Timing timing = {quantile(samples, runs, 0.5), quantile(samples, runs, 0.99), runs};
  free(samples);
  return timing;
}

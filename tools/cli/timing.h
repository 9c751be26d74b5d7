// Timing whole calls.
#pragma once

#include "workload.h"

enum { FEWEST_RUNS = 5 };

typedef struct {
  double median, p99;  // in seconds
  int runs;
} Timing;

double seconds_now(void);

// Sorts the samples, and returns the least that this share of them does not exceed.
double quantile(double *samples, int count, double share);

// Warms up, then runs the bound call for about this long.
Timing time_calls(const Workload *workload, double seconds);

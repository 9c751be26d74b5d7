// Timing whole calls.
#pragma once

#include "tgjit/program.h"

enum { FEWEST_RUNS = 5 };

typedef struct {
  double median, p99;  // in seconds
  int runs;
} Timing;

double seconds_now(void);

// Sorts the samples, and returns the least that this share of them does not exceed.
double quantile(double *samples, int count, double share);

// Warms up, then runs the bound call for about this long.
tg_status time_calls(tg_call *call, double seconds, Timing *timing, tg_error *error);

// tgjit bench: the median and 99th percentile of a call's time, at each size.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "terminal.h"
#include "timing.h"
#include "workload.h"

static int label_width(const Dims *dims) {
  size_t widest = strlen("sizes");
  for (int i = 0; i < dims_case_count(dims); i++) {
    char *label = dims_label(dims, i);
    if (strlen(label) > widest) widest = strlen(label);
    free(label);
  }
  return (int)widest;
}

static Timing time_case(Workload *workload, int case_index) {
  workload_begin_timing(workload, case_index);
  Timing timing;
  tg_error error;
  check(time_calls(workload->call, workload->options->seconds, &timing, &error), &error);
  return timing;
}

static void bench_as_table(Workload *workload, const Dims *dims) {
  int width = label_width(dims);
  for (int i = 0; i < dims_case_count(dims); i++) {
    Timing timing = time_case(workload, i);
    if (i == 0) say("%-*s %12s %12s %9s", width, "sizes", "median ms", "p99 ms", "runs");
    char *label = dims_label(dims, i);
    say("%-*s %12.4f %12.4f %9d", width, label, timing.median * 1e3, timing.p99 * 1e3, timing.runs);
    free(label);
  }
  say("loaded in %.3f s; compilations: %" PRId64, workload->load_seconds,
      tg_program_statistic(workload->program, TG_STAT_COMPILATIONS));
}

static void bench_as_json(Workload *workload, const Dims *dims) {
  json_t *cases = json_array();
  for (int i = 0; i < dims_case_count(dims); i++) {
    Timing timing = time_case(workload, i);
    json_array_append_new(cases, json_pack("{so sf sf si}", "dims", dims_json(dims, i), "median_seconds",
                                           timing.median, "p99_seconds", timing.p99, "runs", timing.runs));
  }
  say_json(workload_report(workload, cases));
}

void command_bench(const Options *options) {
  Workload workload = workload_open(options);
  (options->json ? bench_as_json : bench_as_table)(&workload, &options->dims);
  workload_close(&workload);
}

// tgjit profile: the time, arithmetic rate and bandwidth of each kernel or step.
#include <stdio.h>
#include <stdlib.h>

#include "commands.h"
#include "terminal.h"
#include "timing.h"

enum { MOST_RUNS = 1000, LAYERS_SHOWN = 4 };

// One step, or all the steps of one kernel.
typedef struct {
  int kernel, steps;
  const char *schedule;
  json_t *layers;  // a set: an object with the names as its keys, in order
  double seconds, flops, bytes;
} Row;

typedef struct {
  Row *rows;
  int count, runs;
  double seconds;       // of all the rows
  double call_seconds;  // of a plain run, in which steps overlap
} Profile;

static int profile_once(const Workload *workload) {
  tg_error error;
  check(tg_call_profile(workload->call, &error), &error);
  int steps = 0;
  while (tg_call_step_profile(workload->call, steps)) steps++;
  return steps;
}

// Returns MOST_RUNS places a step, of which `runs` are filled.
static double *sample_steps(const Workload *workload, int steps, int *runs) {
  double *samples = allocate((size_t)steps * MOST_RUNS, sizeof *samples);
  double end = seconds_now() + workload->options->seconds;
  for (*runs = 0; *runs < FEWEST_RUNS || (*runs < MOST_RUNS && seconds_now() < end); ++*runs) {
    if (profile_once(workload) != steps) fail("the model took different steps on the same inputs");
    for (int i = 0; i < steps; i++)
      samples[(size_t)i * MOST_RUNS + *runs] = tg_step_seconds(tg_call_step_profile(workload->call, i));
  }
  return samples;
}

static Row *row_for(Profile *profile, const tg_step_profile *step, bool by_kernel) {
  for (int i = 0; by_kernel && i < profile->count; i++)
    if (profile->rows[i].kernel == tg_step_kernel(step)) return &profile->rows[i];
  Row *row = &profile->rows[profile->count++];
  *row = (Row){.kernel = tg_step_kernel(step), .schedule = tg_step_schedule(step), .layers = json_object()};
  return row;
}

static void add_step(Row *row, const tg_step_profile *step, double seconds) {
  row->steps++;
  row->seconds += seconds;
  row->flops += tg_step_flops(step);
  row->bytes += tg_step_bytes(step);
  for (int i = 0; tg_step_layer(step, i); i++)
    json_object_set_new_nocheck(row->layers, tg_step_layer(step, i), json_null());
}

static int slowest_first(const void *left, const void *right) {
  const Row *a = left, *b = right;
  return a->seconds != b->seconds ? (a->seconds < b->seconds ? 1 : -1) : a->kernel - b->kernel;
}

// Each step counts with its median time, which an interrupted run does not move.
static Profile measure(const Workload *workload) {
  bool by_kernel = !workload->options->steps;
  Profile profile = {.call_seconds = time_calls(workload, workload->options->seconds / 4).median};
  int steps = profile_once(workload);
  double *samples = sample_steps(workload, steps, &profile.runs);
  profile.rows = allocate((size_t)steps, sizeof(Row));
  for (int i = 0; i < steps; i++) {
    const tg_step_profile *step = tg_call_step_profile(workload->call, i);
    double seconds = quantile(samples + (size_t)i * MOST_RUNS, profile.runs, 0.5);
    add_step(row_for(&profile, step, by_kernel), step, seconds);
    profile.seconds += seconds;
  }
  free(samples);
  if (by_kernel) qsort(profile.rows, (size_t)profile.count, sizeof(Row), slowest_first);
  return profile;
}

static void profile_free(Profile *profile) {
  for (int i = 0; i < profile->count; i++) json_decref(profile->rows[i].layers);
  free(profile->rows);
}

static double ratio(double amount, double seconds) { return seconds > 0 ? amount / seconds : 0; }

static void say_row(const Row *row, double total_seconds) {
  char *layers = NULL, more[32] = "";
  size_t shown = 0, count = json_object_size(row->layers);
  for (void *at = json_object_iter(row->layers); at && shown < LAYERS_SHOWN; shown++) {
    text_append(&layers, ", ", json_object_iter_key(at));
    at = json_object_iter_next(row->layers, at);
  }
  if (count > shown) snprintf(more, sizeof more, " and %zu more", count - shown);
  say("%6d %-11s %5d %10.4f %5.1f%% %8.1f %7.1f  %s%s", row->kernel, row->schedule, row->steps,
      row->seconds * 1e3, 100 * ratio(row->seconds, total_seconds), ratio(row->flops, row->seconds) / 1e9,
      ratio(row->bytes, row->seconds) / 1e9, layers ? layers : "", more);
  free(layers);
}

static void say_profile(const Profile *profile, const Dims *dims, int case_index) {
  char *label = dims_label(dims, case_index);
  if (case_index > 0) putchar('\n');
  say("%s: %.4f ms a call; %.4f ms step by step (medians of %d runs)", label, profile->call_seconds * 1e3,
      profile->seconds * 1e3, profile->runs);
  free(label);
  say("%6s %-11s %5s %10s %6s %8s %7s  %s", "kernel", "schedule", "steps", "ms", "share", "GFLOP/s", "GB/s",
      "layers");
  for (int i = 0; i < profile->count; i++) say_row(&profile->rows[i], profile->seconds);
}

static json_t *row_json(const Row *row, double total_seconds) {
  json_t *layers = json_array();
  for (void *at = json_object_iter(row->layers); at; at = json_object_iter_next(row->layers, at))
    json_array_append_new(layers, json_name(json_object_iter_key(at)));
  return json_pack("{si ss si sf sf sf sf so}", "kernel", row->kernel, "schedule", row->schedule, "steps",
                   row->steps, "seconds", row->seconds, "share", ratio(row->seconds, total_seconds),
                   "gflop_per_second", ratio(row->flops, row->seconds) / 1e9, "gb_per_second",
                   ratio(row->bytes, row->seconds) / 1e9, "layers", layers);
}

static json_t *profile_json(const Profile *profile, const Options *options, int case_index) {
  json_t *rows = json_array();
  for (int i = 0; i < profile->count; i++)
    json_array_append_new(rows, row_json(&profile->rows[i], profile->seconds));
  return json_pack("{so sf sf si so}", "dims", dims_json(&options->dims, case_index), "call_seconds",
                   profile->call_seconds, "step_seconds", profile->seconds, "runs", profile->runs,
                   options->steps ? "steps" : "kernels", rows);
}

void command_profile(const Options *options) {
  Workload workload = workload_open(options);
  json_t *cases = options->json ? json_array() : NULL;
  for (int i = 0; i < dims_case_count(&options->dims); i++) {
    workload_bind(&workload, i);
    Profile profile = measure(&workload);
    if (options->json) {
      json_array_append_new(cases, profile_json(&profile, options, i));
    } else {
      say_profile(&profile, &options->dims, i);
    }
    profile_free(&profile);
  }
  if (options->json) say_json(workload_report(&workload, cases));
  workload_close(&workload);
}

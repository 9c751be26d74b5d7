// tgjit profile: the time, arithmetic rate and bandwidth of each kernel or step.
#include "profile.h"

#include <stdio.h>
#include <stdlib.h>

#include "commands.h"
#include "progress.h"
#include "terminal.h"
#include "timing.h"
#include "workload.h"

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

static int step_count(const tg_call *call) {
  int steps = 0;
  while (tg_call_step_profile(call, steps)) steps++;
  return steps;
}

// `samples` has MOST_RUNS places a step, of which it fills `runs`.
static tg_status sample_steps(tg_call *call, double seconds, double *samples, int *runs, tg_error *error) {
  int steps = step_count(call);
  double end = seconds_now() + seconds;
  for (*runs = 0; *runs < FEWEST_RUNS || (*runs < MOST_RUNS && seconds_now() < end); ++*runs) {
    if (tg_call_profile(call, error)) return error->code;
    if (step_count(call) != steps) {
      *error = (tg_error){TG_ERROR_UNSUPPORTED, "the model took different steps on the same inputs"};
      return error->code;
    }
    for (int i = 0; i < steps; i++)
      samples[(size_t)i * MOST_RUNS + *runs] = tg_step_seconds(tg_call_step_profile(call, i));
  }
  return TG_OK;
}

static Row *row_for(Profile *profile, const tg_step_profile *step, bool by_kernel) {
  for (int i = 0; by_kernel && i < profile->count; i++)
    if (profile->rows[i].kernel == tg_step_kernel(step)) return &profile->rows[i];
  Row *row = &profile->rows[profile->count++];
  *row = (Row){.kernel = tg_step_kernel(step), .layers = json_object()};
  return row;
}

static void add_step(Row *row, const tg_step_profile *step, double seconds) {
  row->schedule = tg_step_schedule(step);  // a kernel's last step is no prelude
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
static tg_status measure(tg_call *call, double seconds, bool by_kernel, Profile *profile, tg_error *error) {
  Timing whole;
  *profile = (Profile){0};
  if (time_calls(call, seconds / 4, &whole, error) || tg_call_profile(call, error)) return error->code;
  int steps = step_count(call);
  *profile = (Profile){allocate((size_t)steps, sizeof(Row)), .call_seconds = whole.median};
  double *samples = allocate((size_t)steps * MOST_RUNS, sizeof *samples);
  tg_status status = sample_steps(call, seconds, samples, &profile->runs, error);
  for (int i = 0; !status && i < steps; i++) {
    const tg_step_profile *step = tg_call_step_profile(call, i);
    double median = quantile(samples + (size_t)i * MOST_RUNS, profile->runs, 0.5);
    add_step(row_for(profile, step, by_kernel), step, median);
    profile->seconds += median;
  }
  free(samples);
  if (by_kernel) qsort(profile->rows, (size_t)profile->count, sizeof(Row), slowest_first);
  return status;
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

static void say_profile(const Profile *profile, const char *label) {
  say("%s: %.4f ms a call; %.4f ms step by step (medians of %d runs)", label, profile->call_seconds * 1e3,
      profile->seconds * 1e3, profile->runs);
  say("%6s %-11s %5s %10s %6s %8s %7s  %s", "kernel", "schedule", "steps", "ms", "share", "GFLOP/s", "GB/s",
      "layers");
  for (int i = 0; i < profile->count; i++) say_row(&profile->rows[i], profile->seconds);
}

tg_status say_kernel_profile(tg_call *call, double seconds, const char *label, tg_error *error) {
  Profile profile;
  tg_status status = measure(call, seconds, true, &profile, error);
  if (!status) say_profile(&profile, label);
  profile_free(&profile);
  return status;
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
    workload_begin_timing(&workload, i);
    Profile profile;
    tg_error error;
    check(measure(workload.call, options->seconds, !options->steps, &profile, &error), &error);
    progress_end();
    if (options->json) {
      json_array_append_new(cases, profile_json(&profile, options, i));
    } else {
      char *label = dims_label(&options->dims, i);
      if (i > 0) putchar('\n');
      say_profile(&profile, label);
      free(label);
    }
    profile_free(&profile);
  }
  if (options->json) say_json(workload_report(&workload, cases));
  workload_close(&workload);
}

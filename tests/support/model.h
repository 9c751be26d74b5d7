// One model a test, built and called through the public API. Suites use model_open and model_close.
#pragma once

#include <criterion/criterion.h>

#include "base/arena.h"
#include "tgjit/tgjit.h"

typedef struct {
  Arena arena;
  tg_context *context;
  LIST(tg_tensor *) inputs, outputs;
  tg_compile_options options;
  tg_program *program;
  tg_call *call;
  tg_array *arrays;  // the inputs that model_feed drew
  uint64_t random;
} Model;

extern Model model;

void model_open(void);
void model_close(void);

tg_tensor *model_input(const char *name, tg_dtype dtype, const char *shape);
// An f32 constant, scaled so that a sum of `depth` products with it stays near 1.
tg_tensor *model_weights(const int64_t *sizes, int rank, int64_t depth);
// Of all the inputs, with model.options.
void model_compile(tg_tensor *const *outputs, int count);

// Sets the symbols from text such as "n=3 m=4", and draws inputs: floats in [-1, 1), integers from 0 to 2.
void model_feed(const char *symbols);
void model_run(void);
// Runs on what model_feed drew. Each f32 output must be near the reference evaluator's, others equal.
void model_compare(double tolerance);
// Feeds and compares for each of the sets of symbols, which commas separate.
void model_check(const char *symbol_sets, double tolerance);

static inline int64_t model_statistic(tg_statistic which) {
  return tg_program_statistic(model.program, which);
}
// Profiles a run, and lists its steps' schedules: "map contraction".
const char *model_schedules(void);

#define expect_schedules(expected)                                  \
  do {                                                              \
    const char *schedules_ = model_schedules();                     \
    cr_expect_str_eq(schedules_, expected, "got '%s'", schedules_); \
  } while (0)

// Short ways to say what a call is given, and what should come of it.
#pragma once

#include <string.h>

#include "support/model.h"

// 0, 1, 2 and so on.
static inline tg_array counting(const int64_t *sizes, int rank) {
  tg_array array = tg_array_wrap(NULL, TG_F32, sizes, rank);
  float *data = array.data = NEW_ARRAY(&model.arena, float, tg_array_count(&array) + 1);
  for (int64_t i = tg_array_count(&array); i--;) data[i] = (float)i;
  return array;
}

static inline void give(const char *name, const int64_t *sizes, int rank) {
  cr_assert_eq(tg_call_set_input(model.call, name, counting(sizes, rank)), TG_OK);
}

static inline void expect_said(int line, const tg_error *error, tg_status code, const char *text) {
  cr_expect_eq(error->code, code, "line %d: error %d: %s", line, error->code, error->message);
  cr_expect(strstr(error->message, text), "line %d: '%s' does not say '%s'", line, error->message, text);
}

static inline void expect_run_refused(int line, tg_status code, const char *text) {
  tg_error error = {0};
  cr_expect_eq(tg_call_run(model.call, &error), code, "line %d", line);
  expect_said(line, &error, code, text);
  cr_expect_null(tg_call_output(model.call, 0), "line %d", line);
}

static inline void expect_run_gives(int line, const float *expected, int count) {
  model_run();
  const tg_array *output = tg_call_output(model.call, 0);
  cr_assert_eq(tg_array_count(output), count, "line %d", line);
  cr_expect_arr_eq(output->data, expected, sizeof(float) * (size_t)count, "line %d", line);
}

#define EXPECT_REFUSAL(code, text) expect_run_refused(__LINE__, code, text)
#define EXPECT_RESULT(...) expect_run_gives(__LINE__, TG_ITEMS(float, __VA_ARGS__))

// The program gives y, the gradient g of L = sum(w*y + y*y/2), and the gradient h of sum(g*u). A small step
// along the direction u must then change L by sum(g*u), and g by h.
#include "differences.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_XS = 9, NOISE_COUNT = 4096 };
static const double STEP = 1e-6, TOLERANCE = 2e-6;

typedef struct {
  const char *what;
  int count;
  int xs[MOST_XS];  // their places among the inputs
  int noise;        // that of w, after which come the directions
  tg_array *arrays;
} Check;

tg_tensor *marked_input(const char *shape) {
  if (strcmp(shape, "-") == 0) return NULL;
  int mark = *shape && strchr("+>#?", *shape) ? *shape++ : '.';
  tg_dtype dtype = mark == '#' ? TG_I64 : TG_F64;
  return model_input(arena_format(&model.arena, "%c%d", mark, model.inputs.count),
                     mark == '?' ? TG_BOOL : dtype, shape);
}

static tg_tensor *noise_like(tg_tensor *y) {
  tg_expr *count = tg_tensor_size(tg_flatten(y, 0, -1), 0);
  tg_tensor *noise = marked_input(arena_format(&model.arena, "%d", NOISE_COUNT));
  tg_expr *sizes[TG_MAX_RANK];
  for (int axis = 0; axis < tg_tensor_rank(y); axis++) sizes[axis] = tg_tensor_size(y, axis);
  return tg_reshape_sized(tg_slice(noise, 0, NULL, count, NULL), sizes, tg_tensor_rank(y));
}

static void compile_derivatives(Check *check, tg_tensor *y) {
  tg_tensor *xs[MOST_XS] = {0}, *outputs[1 + 2 * MOST_XS] = {y}, *slope = tg_scalar(model.context, 0);
  for (int i = 0; i < model.inputs.count; i++) {
    if (tg_tensor_dtype(model.inputs.items[i]) != TG_F64) continue;
    xs[check->count] = model.inputs.items[i];
    check->xs[check->count++] = i;
  }
  check->noise = model.inputs.count;
  tg_tensor *first = tg_vjp(y, tg_add(noise_like(y), y), xs, check->count);
  for (int i = 0; i < check->count; i++) {
    outputs[1 + i] = tg_result(first, i);
    tg_tensor *direction = marked_input(tg_tensor_shape_text(xs[i]));
    slope = tg_add(slope, tg_sum(tg_mul(outputs[1 + i], direction), TG_ALL_AXES, false));
  }
  tg_tensor *second = tg_grad(slope, xs, check->count);
  for (int i = 0; i < check->count; i++) outputs[1 + check->count + i] = tg_result(second, i);
  model_compile(outputs, 1 + 2 * check->count);
}

static double unit_noise(void) {
  model.random = model.random * 6364136223846793005U + 1442695040888963407U;
  return ldexp((double)(model.random >> 11), -53);
}

void fill_marked(const tg_array *array, char mark) {
  for (int64_t i = 0; i < tg_array_count(array); i++) {
    double unit = unit_noise(), lowest = mark == '+' ? 0.5 : 1.5;
    if (mark == '#') ((int64_t *)array->data)[i] = unit < 0.5;
    if (mark == '?') ((bool *)array->data)[i] = unit < 0.5;
    if (mark == '+' || mark == '>') ((double *)array->data)[i] = lowest + unit;
    if (mark == '.') ((double *)array->data)[i] = 1.8 * unit - 0.9;
  }
}

static void move(const Check *check, double distance) {
  for (int i = 0; i < check->count; i++) {
    const tg_array *x = &check->arrays[check->xs[i]];
    const double *direction = check->arrays[check->noise + 1 + i].data;
    for (int64_t j = 0; j < tg_array_count(x); j++) ((double *)x->data)[j] += distance * direction[j];
  }
}

// Copies of all outputs. Each run draws the same masks.
static double **run_after_moving(const Check *check, double distance) {
  move(check, distance);
  tg_context_seed(model.context, 1);
  tg_error error;
  cr_assert_eq(tg_call_run(model.call, &error), TG_OK, "%s: %s", check->what, error.message);
  double **outputs = NEW_ARRAY(&model.arena, double *, 1 + 2 * check->count);
  for (int i = 0; i <= 2 * check->count; i++) {
    const tg_array *output = tg_call_output(model.call, i);
    outputs[i] = COPY_ARRAY(&model.arena, double, output->data, tg_array_count(output));
  }
  return outputs;
}

static bool is_near(double derivative, double difference) {
  return fabs(derivative - difference / (2 * STEP)) <= TOLERANCE * (1 + fabs(derivative));
}

static void compare(const Check *check, const char *symbols) {
  double **here = run_after_moving(check, 0), **ahead = run_after_moving(check, STEP);
  double **behind = run_after_moving(check, -2 * STEP), slope = 0, rise = 0;
  const double *w = check->arrays[check->noise].data;
  for (int64_t j = 0; j < tg_array_count(tg_call_output(model.call, 0)); j++)
    rise += (ahead[0][j] - behind[0][j]) * (w[j] + (ahead[0][j] + behind[0][j]) / 2);
  int wrong = 0;
  for (int i = 0; i < check->count; i++) {
    const tg_array *direction = &check->arrays[check->noise + 1 + i];
    cr_assert_eq(tg_array_count(tg_call_output(model.call, 1 + i)), tg_array_count(direction), "%s",
                 check->what);
    for (int64_t j = 0; j < tg_array_count(direction); j++) {
      slope += here[1 + i][j] * ((const double *)direction->data)[j];
      wrong += !is_near(here[1 + check->count + i][j], ahead[1 + i][j] - behind[1 + i][j]);
    }
  }
  cr_expect(is_near(slope, rise), "%s at %s: the slope is %g, not %g", check->what, symbols,
            rise / (2 * STEP), slope);
  cr_expect_eq(wrong, 0, "%s at %s: %d second derivatives are wrong", check->what, symbols, wrong);
}

static void feed(Check *check, char *symbols) {
  tg_call_reset(model.call);
  for (char *binding = strsep(&symbols, " "); binding; binding = strsep(&symbols, " ")) {
    const char *name = strsep(&binding, "=");
    for (int i = 0; binding && i < tg_program_symbol_count(model.program); i++)
      if (strcmp(tg_program_symbol(model.program, i), name) == 0)
        tg_call_set_symbol_at(model.call, i, strtol(binding, NULL, 10));
  }
  check->arrays = NEW_ARRAY(&model.arena, tg_array, model.inputs.count);
  for (int i = 0; i < model.inputs.count; i++) {
    tg_array *array = &check->arrays[i];
    tg_error error;
    cr_assert_eq(tg_call_input_shape(model.call, i, array, &error), TG_OK, "%s: %s", check->what,
                 error.message);
    array->data = NEW_ARRAY(&model.arena, double, tg_array_count(array) + 1);
    fill_marked(array, *tg_tensor_name(model.inputs.items[i]));
    tg_call_set_input_at(model.call, i, *array);
  }
}

int64_t check_derivatives(const char *what, tg_tensor *y, const char *symbol_sets) {
  Check check = {.what = what};
  compile_derivatives(&check, y);
  char *sets = arena_format(&model.arena, "%s", symbol_sets);
  for (const char *symbols = strsep(&sets, ","); symbols; symbols = strsep(&sets, ",")) {
    feed(&check, arena_format(&model.arena, "%s", symbols));
    compare(&check, symbols);
  }
  return model_statistic(TG_STAT_COMPILATIONS);
}

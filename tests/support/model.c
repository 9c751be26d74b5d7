#include "support/model.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "context/context.h"
#include "support/random_graph_steps.h"

enum { MOST_SYMBOLS = 8 };

Model model;

static Expr fed_symbols[MOST_SYMBOLS];
static int64_t fed_values[MOST_SYMBOLS];
static int fed_count;
static const char *fed_text;

void model_open(void) {
  model = (Model){.context = tg_context_new(NULL), .options = {.size = sizeof model.options}};
}

void model_close(void) {
  tg_call_free(model.call);
  tg_program_free(model.program);
  tg_context_free(model.context);
  arena_free(&model.arena);
}

static tg_array draw_array(tg_array array, double scale) {
  int64_t count = tg_array_count(&array), bytes = dtype_bytes(array.dtype);
  array.data = NEW_ARRAY(&model.arena, char, (count + 1) * bytes);
  for (int64_t i = 0; i < count; i++) {
    uint64_t bits = draw_bits(&model.random);
    Scalar value = {.u = bits % 3};
    if (dtype_is_float(array.dtype)) value.f = ((double)bits * 0x1p-63 - 1) * scale;
    scalar_store(array.dtype, (char *)array.data + i * bytes, value);
  }
  return array;
}

tg_tensor *model_input(const char *name, tg_dtype dtype, const char *shape) {
  tg_tensor *input = tg_input(model.context, name, dtype, shape);
  PUSH(&model.arena, &model.inputs, input);
  return input;
}

tg_tensor *model_weights(const int64_t *sizes, int rank, int64_t depth) {
  return tg_constant(model.context,
                     draw_array(tg_array_wrap(NULL, TG_F32, sizes, rank), sqrt(3 / (double)depth)));
}

void model_compile(tg_tensor *const *outputs, int count) {
  tg_error error;
  tg_call_free(model.call);
  tg_program_free(model.program);
  model.outputs.count = 0;
  for (int i = 0; i < count; i++) PUSH(&model.arena, &model.outputs, outputs[i]);
  model.program = tg_compile(model.inputs.items, model.inputs.count, outputs, count, &model.options, &error);
  model.call = tg_call_new(model.program);
  cr_assert_not_null(model.program, "%s", error.message);
}

static void set_symbols(const char *text) {
  fed_text = text;
  for (fed_count = 0; *(text += strspn(text, " ")); fed_count++) {
    int length = (int)strcspn(text, "=");
    const char *name = arena_format(&model.arena, "%.*s", length, text);
    char *end = NULL;
    fed_symbols[fed_count] = expr_symbol(model.context->graph->pool, name);
    fed_values[fed_count] = strtoll(text + length + 1, &end, 10);
    tg_call_set_symbol(model.call, name, fed_values[fed_count]);
    text = end;
  }
}

void model_feed(const char *symbols) {
  tg_error error;
  set_symbols(symbols);
  model.arrays = NEW_ARRAY(&model.arena, tg_array, model.inputs.count);
  for (int i = 0; i < model.inputs.count; i++) {
    cr_assert_eq(tg_call_input_shape(model.call, i, &model.arrays[i], &error), TG_OK, "%s", error.message);
    model.arrays[i] = draw_array(model.arrays[i], 1);
    tg_call_set_input_at(model.call, i, model.arrays[i]);
  }
}

void model_run(void) {
  tg_error error;
  cr_assert_eq(tg_call_run(model.call, &error), TG_OK, "%s", error.message);
}

static void evaluate(Arena *arena, Dense *results) {
  NodeList inputs = {0}, outputs = {0};
  Dense *values = NEW_ARRAY(arena, Dense, model.inputs.count);
  for (int i = 0; i < model.inputs.count; i++) {
    PUSH(arena, &inputs, model.inputs.items[i]->node);
    values[i] = (Dense){model.arrays[i].dtype, model.arrays[i].rank, .data = model.arrays[i].data};
    memcpy(values[i].sizes, model.arrays[i].sizes, sizeof model.arrays[i].sizes);
  }
  FOR_EACH (output, &model.outputs) PUSH(arena, &outputs, (*output)->node);
  ReferenceCall call = {inputs.items, values, inputs.count,
                        .symbols = {fed_symbols, fed_values, fed_count, NULL}};
  reference_evaluate(arena, &call, outputs.items, outputs.count, results);
}

static void compare_output(const tg_array *got, const Dense *expected, double tolerance) {
  cr_assert_arr_eq(got->sizes, expected->sizes, sizeof(int64_t) * (size_t)got->rank, "at %s", fed_text);
  int64_t count = tg_array_count(got);
  if (got->dtype != TG_F32) {
    cr_assert_arr_eq(got->data, expected->data, (size_t)count * tg_dtype_size(got->dtype), "at %s", fed_text);
    return;
  }
  for (int64_t i = 0; i < count; i++) {
    double a = ((const float *)got->data)[i], b = ((const float *)expected->data)[i];
    if (!(a == b || fabs(a - b) <= tolerance * (1 + fabs(b))))
      cr_assert_fail("at %s, element %d is %.9g, not %.9g", fed_text, (int)i, a, b);
  }
}

void model_compare(double tolerance) {
  model_run();
  Arena *arena = arena_child(&model.arena);
  Dense *expected = NEW_ARRAY(arena, Dense, model.outputs.count);
  evaluate(arena, expected);
  for (int i = 0; i < model.outputs.count; i++)
    compare_output(tg_call_output(model.call, i), &expected[i], tolerance);
  arena_free(arena);
}

void model_check(const char *symbol_sets, double tolerance) {
  do {
    int length = (int)strcspn(symbol_sets, ",");
    model_feed(arena_format(&model.arena, "%.*s", length, symbol_sets));
    model_compare(tolerance);
    symbol_sets += length;
  } while (*symbol_sets++);
}

const char *model_schedules(void) {
  tg_error error;
  cr_assert_eq(tg_call_profile(model.call, &error), TG_OK, "%s", error.message);
  Text text = {.arena = &model.arena};
  for (int i = 0; tg_call_step_profile(model.call, i); i++)
    text_append(&text, "%s%s", i ? " " : "", tg_step_schedule(tg_call_step_profile(model.call, i)));
  return text_string(&text);
}

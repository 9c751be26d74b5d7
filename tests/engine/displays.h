// Short ways to show a graph, and to say what the text should hold.
#pragma once

#include <criterion/criterion.h>
#include <string.h>

#include "tgjit/display.h"
#include "tgjit/tgjit.h"

static tg_context *context;
static tg_display_options options;
static char *shown;

static inline void open_displays(void) {
  context = tg_context_new(NULL);
  options = (tg_display_options){.size = sizeof options};
}

static inline void close_displays(void) {
  tg_text_free(shown);
  tg_context_free(context);
}

static inline const char *show(tg_format format, tg_tensor *const *outputs, int count) {
  tg_error error;
  tg_text_free(shown);
  shown = tg_display(outputs, count, format, &options, &error);
  cr_assert_not_null(shown, "%s", error.message);
  return shown;
}

static inline void expect_parts(int line, const char *text, const char *const *parts, int count) {
  for (int i = 0; i < count; i++)
    cr_expect(strstr(text, parts[i]), "line %d: no '%s' in:\n%s", line, parts[i], text);
}

#define EXPECT_SAYS(text, ...) expect_parts(__LINE__, text, TG_ITEMS(const char *, __VA_ARGS__))

// Small multiples of 1/8, of both signs.
static inline tg_tensor *weight(const char *name, int64_t rows, int64_t columns) {
  tg_array array;
  cr_assert_eq(tg_array_new(&array, TG_F32, TG_SIZES(rows, columns), NULL), TG_OK);
  for (int i = 0; i < rows * columns; i++) ((float *)array.data)[i] = (float)(i * 7 % 11 - 5) / 8;
  tg_tensor *constant = tg_named(tg_constant(context, array), name);
  tg_array_release(&array);
  return constant;
}

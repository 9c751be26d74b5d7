// Lays an array's elements out in nested brackets, as NumPy's print does.
#include <string.h>

#include "base/array.h"
#include "base/number_text.h"

enum { LINE_WIDTH = 75, ABRIDGED_ABOVE = 1000, EDGE_ITEMS = 3 };

typedef struct {
  Text *text;
  const tg_array *array;
  bool abridged;
  LIST(Scalar) shown;
  int next;  // of `shown`
  NumberStyle style;
} Printer;

// The index that is shown after this one.
static int64_t following(const Printer *printer, int axis, int64_t index) {
  int64_t size = printer->array->sizes[axis];
  bool skips = printer->abridged && index + 1 == EDGE_ITEMS && size - EDGE_ITEMS > EDGE_ITEMS;
  return skips ? size - EDGE_ITEMS : index + 1;
}

static void collect(Printer *printer, int axis, const char *first) {
  const tg_array *array = printer->array;
  if (axis == array->rank) {
    PUSH(printer->text->arena, &printer->shown, scalar_load(array->dtype, first));
    return;
  }
  for (int64_t i = 0; i < array->sizes[axis]; i = following(printer, axis, i))
    collect(printer, axis + 1, first + i * array->strides[axis] * dtype_bytes(array->dtype));
}

// Writes what goes between two words of a row, and returns the column at which the second will end.
static int separate_words(Printer *printer, int column, int width) {
  Text *text = printer->text;
  int rank = printer->array->rank;
  if (column + 1 + width <= LINE_WIDTH - rank) {
    text_append(text, " ");
    return column + 1 + width;
  }
  while (text->characters[text->length - 1] == ' ') text->length--;
  text_append(text, "\n%*s", rank, "");
  return rank + width;
}

static void write_row(Printer *printer) {
  int axis = printer->array->rank - 1, column = printer->array->rank + printer->style.width;
  for (int64_t i = 0; i < printer->array->sizes[axis]; i = following(printer, axis, i)) {
    if (i > 0) column = separate_words(printer, column, printer->style.width);
    text_append_styled(printer->text, &printer->style, printer->shown.items[printer->next++]);
    if (following(printer, axis, i) == i + 1) continue;
    column = separate_words(printer, column, (int)strlen("..."));
    text_append(printer->text, "...");
  }
}

static void separate_blocks(Printer *printer, int axis) {
  for (int inner = axis + 1; inner < printer->array->rank; inner++) text_append(printer->text, "\n");
  text_append(printer->text, "%*s", axis + 1, "");
}

static void write_block(Printer *printer, int axis) {
  text_append(printer->text, "[");
  if (axis == printer->array->rank - 1) {
    write_row(printer);
  } else {
    for (int64_t i = 0; i < printer->array->sizes[axis]; i = following(printer, axis, i)) {
      if (i > 0) separate_blocks(printer, axis);
      write_block(printer, axis + 1);
      if (following(printer, axis, i) == i + 1) continue;
      separate_blocks(printer, axis);
      text_append(printer->text, "...");
    }
  }
  text_append(printer->text, "]");
}

void text_append_array(Text *text, const tg_array *array) {
  if (array->rank == 0) {
    text_append_number(text, array->dtype, scalar_load(array->dtype, array->data));
  } else if (tg_array_count(array) == 0) {
    text_append(text, "[]");
  } else {
    Printer printer = {text, array, .abridged = tg_array_count(array) > ABRIDGED_ABOVE};
    collect(&printer, 0, array->data);
    printer.style = number_style(array->dtype, printer.shown.items, printer.shown.count);
    write_block(&printer, 0);
  }
}

static void write_array(Text *text, const void *array) { text_append_array(text, array); }

char *tg_array_text(const tg_array *array, tg_error *error) {
  if (!array) set_error(error, TG_ERROR_ARGUMENT, "the array is NULL");
  if (!array || array_validate(array, error)) return NULL;
  return text_for_user(write_array, array, error);
}

// Makes up elements, and shows them.
#include "elements.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "terminal.h"

enum { PREVIEW_COUNT = 6 };

typedef union {
  int8_t i8;
  int16_t i16;
  int32_t i32;
  int64_t i64;
  uint8_t u8;
  uint16_t u16;
  uint32_t u32;
  uint64_t u64;
  _Float16 f16;
  float f32;
  double f64;
} Element;

static Element made_up(tg_dtype dtype, float value) {
  switch (dtype) {
    case TG_F16: return (Element){.f16 = (_Float16)value};
    case TG_BF16: return (Element){.u16 = (uint16_t)((Element){.f32 = value}.u32 >> 16)};
    case TG_F32: return (Element){.f32 = value};
    case TG_F64: return (Element){.f64 = value};
    default: return (Element){.u64 = 1};  // every target is little-endian
  }
}

static void set_element(const tg_array *array, int64_t position, Element element) {
  size_t size = tg_dtype_size(array->dtype);
  memcpy((char *)array->data + (size_t)position * size, &element, size);
}

void elements_generate(const tg_array *array, uint64_t seed) {
  for (int64_t i = 0, count = tg_array_count(array); i < count; i++) {
    seed = seed * 6364136223846793005U + 1442695040888963407U;  // Knuth's 64-bit generator
    set_element(array, i, made_up(array->dtype, (float)(seed >> 56) / 128 - 1));
  }
}

static Element element_at(const tg_array *array, int64_t position) {
  Element element = {.u64 = 0};
  size_t size = tg_dtype_size(array->dtype);
  memcpy(&element, (char *)array->data + (size_t)position * size, size);
  return element;
}

int64_t element_integer(const tg_array *array, int64_t position) {
  Element element = element_at(array, position);
  switch (array->dtype) {
    case TG_BOOL: return element.u8 != 0;
    case TG_I8: return element.i8;
    case TG_I16: return element.i16;
    case TG_I32: return element.i32;
    default: return element.i64;
  }
}

double element_number(const tg_array *array, int64_t position) {
  Element element = element_at(array, position);
  switch (array->dtype) {
    case TG_U64: return (double)element.u64;
    case TG_F16: return element.f16;
    case TG_BF16: return (Element){.u32 = element.u32 << 16}.f32;
    case TG_F32: return element.f32;
    case TG_F64: return element.f64;
    default: return (double)element_integer(array, position);
  }
}

void element_set_number(const tg_array *array, int64_t position, double value) {
  set_element(array, position,
              array->dtype == TG_F64 ? (Element){.f64 = value} : (Element){.f32 = (float)value});
}

void element_set_integer(const tg_array *array, int64_t position, int64_t value) {
  set_element(array, position, (Element){.i64 = value});
}

static char *element_text(const tg_array *array, int64_t index) {
  switch (array->dtype) {
    case TG_BOOL: return text_new("%s", element_integer(array, index) ? "true" : "false");
    case TG_U64: return text_new("%" PRIu64, element_at(array, index).u64);
    case TG_F16: return text_new("%.4g", element_number(array, index));
    case TG_BF16: return text_new("%.3g", element_number(array, index));
    case TG_F32:
    case TG_F64: return text_new("%g", element_number(array, index));
    default: return text_new("%" PRId64, element_integer(array, index));
  }
}

// Takes `item` over.
static void append(char **text, const char *separator, char *item) {
  text_append(text, separator, item);
  free(item);
}

char *elements_preview(const tg_array *array) {
  char *text = text_new("%s[", tg_dtype_name(array->dtype));
  for (int axis = 0; axis < array->rank; axis++)
    append(&text, axis ? ", " : "", text_new("%" PRId64, array->sizes[axis]));
  text_append(&text, "", "]");
  int64_t count = tg_array_count(array);
  for (int64_t i = 0; i < count && i < PREVIEW_COUNT; i++)
    append(&text, i ? " " : " = ", element_text(array, i));
  if (count > PREVIEW_COUNT) text_append(&text, " ", "...");
  return text;
}

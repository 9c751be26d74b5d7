// The library's side of tg_array.
#pragma once

#include "base/arena.h"

// Checks the dtype, the rank, that no size is negative, that the bytes fit in 63 bits, and that there is
// data unless the array is empty.
tg_status array_validate(const tg_array *array, tg_error *error);
// The same, without looking at the data.
tg_status array_validate_shape(const tg_array *array, tg_error *error);
size_t array_bytes(const tg_array *array);
bool array_is_row_major(const tg_array *array);
bool array_same_shape(const tg_array *a, const tg_array *b);
// Writes the elements in row-major order. Neither side need be aligned.
void array_copy_row_major(void *to, const tg_array *from);

// "f32[3, 784]", for messages.
typedef struct {
  char text[24 * TG_MAX_RANK];
} ArrayType;

ArrayType array_type_text(const tg_array *array);
// A valid array's elements, as tg_array_text writes them.
void text_append_array(Text *text, const tg_array *array);

// The header of a .npy file: a Python dictionary that describes the elements after it.
#pragma once

#include "tgjit/core.h"

#define NPY_MAGIC "\x93NUMPY"
enum { NPY_MAGIC_BYTES = sizeof NPY_MAGIC - 1 };

typedef struct {
  tg_dtype dtype;
  bool swapped;  // the byte order is not this machine's
  bool fortran_order;
  int rank;
  int64_t sizes[TG_MAX_RANK];
} NpyHeader;

// Reads the dictionary, which ends with a NUL. `error` may not be NULL.
tg_status npy_header_parse(const char *text, NpyHeader *header, tg_error *error);

// Room for twelve sizes of 19 digits.
enum { NPY_PREAMBLE_CAPACITY = 384 };

// Writes all that comes before a valid array's row-major elements, and returns its length.
size_t npy_preamble(const tg_array *array, char preamble[NPY_PREAMBLE_CAPACITY]);

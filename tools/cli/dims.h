// The sizes that --dim gives to symbols. A case is one combination of them.
#pragma once

#include <jansson.h>
#include <stdint.h>

typedef struct {
  char *name;
  int64_t *sizes;
  int count;
} Dim;

typedef struct {
  Dim *items;
  int count;
} Dims;

// Adds what one --dim says, such as "batch=1,8" or "batch=1,8,seq=128"; fails if it is malformed.
void dims_add(Dims *dims, const char *text);
void dims_free(Dims *dims);

// NULL when the symbol has no size.
const Dim *dims_find(const Dims *dims, const char *name);
int dims_case_count(const Dims *dims);
// The last symbol varies fastest.
int64_t dims_size(const Dims *dims, int case_index, int dim_index);

// "batch=8 seq=128", for the caller to free.
char *dims_label(const Dims *dims, int case_index);
json_t *dims_json(const Dims *dims, int case_index);

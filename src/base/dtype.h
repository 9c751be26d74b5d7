// What each element type is like, and single values of any of them.
#pragma once

#include "tgjit/core.h"

enum { DTYPE_COUNT = TG_F64 + 1 };

typedef enum { KIND_BOOL = 1, KIND_SIGNED = 2, KIND_UNSIGNED = 4, KIND_FLOAT = 8 } DtypeKind;

typedef struct {
  const char *name;
  int bytes;
  DtypeKind kind;
} DtypeTraits;

extern const DtypeTraits dtype_traits[DTYPE_COUNT];

static inline bool dtype_is_valid(tg_dtype dtype) { return (unsigned)dtype < DTYPE_COUNT; }
static inline const char *dtype_name(tg_dtype dtype) { return dtype_traits[dtype].name; }
static inline int dtype_bytes(tg_dtype dtype) { return dtype_traits[dtype].bytes; }
static inline bool dtype_is_float(tg_dtype dtype) { return dtype_traits[dtype].kind == KIND_FLOAT; }
static inline bool dtype_is_signed(tg_dtype dtype) { return dtype_traits[dtype].kind == KIND_SIGNED; }
static inline bool dtype_is_integer(tg_dtype dtype) {
  return dtype_traits[dtype].kind & (KIND_SIGNED | KIND_UNSIGNED);
}
// f16 and bf16, which are stored but never computed in: see ops/halves.h.
static inline bool dtype_is_half(tg_dtype dtype) { return dtype == TG_F16 || dtype == TG_BF16; }
// The table in docs/c-api.md. Raises for u64 with a signed integer, which no dtype holds.
tg_dtype promote_dtypes(tg_dtype a, tg_dtype b);

// One element, widened without loss: `f` for floats, `i` for signed integers, `u` for the rest.
typedef union {
  double f;
  int64_t i;
  uint64_t u;
} Scalar;

// `element` need not be aligned. Storing rounds floats to nearest even and wraps integers.
Scalar scalar_load(tg_dtype dtype, const void *element);
void scalar_store(tg_dtype dtype, void *element, Scalar value);
// What storing and loading would give.
Scalar scalar_narrow(tg_dtype dtype, Scalar value);
// Loads or stores `count` elements that lie `step` bytes apart.
void scalars_load(tg_dtype dtype, const char *elements, int64_t step, Scalar *values, int count);
void scalars_store(tg_dtype dtype, char *elements, int64_t step, const Scalar *values, int count);
// As OP_CAST does it: integers wrap; floats become integers by truncation, saturating, and NaN
// becomes 0; f16 and bf16 are reached through f32.
Scalar scalar_cast(Scalar value, tg_dtype from, tg_dtype to);
// The ends of the range; infinities for floats.
Scalar scalar_lowest(tg_dtype dtype);
Scalar scalar_highest(tg_dtype dtype);

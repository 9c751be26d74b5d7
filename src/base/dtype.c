#include "base/dtype.h"

#include <math.h>
#include <string.h>

#include "base/error.h"

const DtypeTraits dtype_traits[DTYPE_COUNT] = {
    [TG_BOOL] = {"bool", 1, KIND_BOOL},   [TG_I8] = {"i8", 1, KIND_SIGNED},
    [TG_I16] = {"i16", 2, KIND_SIGNED},   [TG_I32] = {"i32", 4, KIND_SIGNED},
    [TG_I64] = {"i64", 8, KIND_SIGNED},   [TG_U8] = {"u8", 1, KIND_UNSIGNED},
    [TG_U16] = {"u16", 2, KIND_UNSIGNED}, [TG_U32] = {"u32", 4, KIND_UNSIGNED},
    [TG_U64] = {"u64", 8, KIND_UNSIGNED}, [TG_F16] = {"f16", 2, KIND_FLOAT},
    [TG_BF16] = {"bf16", 2, KIND_FLOAT},  [TG_F32] = {"f32", 4, KIND_FLOAT},
    [TG_F64] = {"f64", 8, KIND_FLOAT},
};

const char *tg_dtype_name(tg_dtype dtype) { return dtype_is_valid(dtype) ? dtype_name(dtype) : NULL; }

size_t tg_dtype_size(tg_dtype dtype) { return dtype_is_valid(dtype) ? (size_t)dtype_bytes(dtype) : 0; }

// ---- Half floats ----

typedef union {
  float value;
  uint32_t bits;
} Single;

enum { F16_INFINITY = 0x7c00, F16_QUIET = 0x200, BF16_QUIET = 0x40 };
// An f32 has 13 more bits of fraction than an f16, and its exponent's bias is larger by 112.
enum { F16_SHIFT = 13, F16_REBIAS = 112 << 23, F32_INFINITY = 0x7f800000 };

static uint32_t shift_to_nearest_even(uint32_t bits, int shift) {
  return (bits + (1U << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

static float from_f16(uint32_t half) {
  uint32_t magnitude = half & 0x7fff;
  Single single = {.bits = (magnitude << F16_SHIFT) + F16_REBIAS};
  if (magnitude >= F16_INFINITY) single.bits |= F32_INFINITY;
  if (magnitude < 0x400) single.value = (float)magnitude * 0x1p-24F;
  single.bits |= (half & 0x8000) << 16;
  return single.value;
}

static uint32_t to_f16(float value) {
  uint32_t sign = (Single){value}.bits >> 16 & 0x8000;
  Single magnitude = {fabsf(value)};
  if (isnan(value)) return sign | F16_INFINITY | F16_QUIET | (magnitude.bits >> F16_SHIFT & 0x3ff);
  if (magnitude.value >= 0x1p16F) return sign | F16_INFINITY;
  if (magnitude.value < 0x1p-14F) return sign | (uint32_t)rintf(magnitude.value * 0x1p24F);
  return sign | shift_to_nearest_even(magnitude.bits - F16_REBIAS, F16_SHIFT);
}

static uint32_t to_bf16(float value) {
  uint32_t bits = (Single){value}.bits;
  return isnan(value) ? bits >> 16 | BF16_QUIET : shift_to_nearest_even(bits, 16);
}

// ---- Elements as bits ----

static inline Scalar decode(tg_dtype dtype, uint64_t bits) {
  switch (dtype) {
    case TG_BOOL: return (Scalar){.u = bits != 0};
    case TG_I8: return (Scalar){.i = (int8_t)bits};
    case TG_I16: return (Scalar){.i = (int16_t)bits};
    case TG_I32: return (Scalar){.i = (int32_t)bits};
    case TG_U8: return (Scalar){.u = (uint8_t)bits};
    case TG_U16: return (Scalar){.u = (uint16_t)bits};
    case TG_U32: return (Scalar){.u = (uint32_t)bits};
    case TG_F16: return (Scalar){.f = from_f16((uint32_t)bits)};
    case TG_BF16: return (Scalar){.f = (Single){.bits = (uint32_t)bits << 16}.value};
    case TG_F32: return (Scalar){.f = (Single){.bits = (uint32_t)bits}.value};
    case TG_I64:
    case TG_U64:
    case TG_F64: break;
  }
  return (Scalar){.u = bits};
}

static inline uint64_t encode(tg_dtype dtype, Scalar value) {
  switch (dtype) {
    case TG_BOOL: return value.u != 0;
    case TG_F16: return to_f16((float)value.f);
    case TG_BF16: return to_bf16((float)value.f);
    case TG_F32: return (Single){(float)value.f}.bits;
    case TG_I8 ... TG_U64:
    case TG_F64: break;
  }
  return value.u;
}

// Each copy has a constant length, so that it compiles to one move.
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "an element is the low bytes of a word");
static inline void copy_element(void *to, const void *from, int bytes) {
  switch (bytes) {
    case 1: memcpy(to, from, 1); break;
    case 2: memcpy(to, from, 2); break;
    case 4: memcpy(to, from, 4); break;
    default: memcpy(to, from, 8);
  }
}

static inline Scalar load(tg_dtype dtype, const void *element) {
  uint64_t bits = 0;
  copy_element(&bits, element, dtype_bytes(dtype));
  return decode(dtype, bits);
}

static inline void store(tg_dtype dtype, void *element, Scalar value) {
  uint64_t bits = encode(dtype, value);
  copy_element(element, &bits, dtype_bytes(dtype));
}

Scalar scalar_load(tg_dtype dtype, const void *element) { return load(dtype, element); }

void scalar_store(tg_dtype dtype, void *element, Scalar value) { store(dtype, element, value); }

Scalar scalar_narrow(tg_dtype dtype, Scalar value) { return decode(dtype, encode(dtype, value)); }

// Weights are mostly f32, which gets a loop with no test in it.
void scalars_load(tg_dtype dtype, const char *elements, int64_t step, Scalar *values, int count) {
  if (dtype == TG_F32) {
    for (int i = 0; i < count; i++) values[i] = load(TG_F32, elements + i * step);
  } else {
    for (int i = 0; i < count; i++) values[i] = load(dtype, elements + i * step);
  }
}

void scalars_store(tg_dtype dtype, char *elements, int64_t step, const Scalar *values, int count) {
  if (dtype == TG_F32) {
    for (int i = 0; i < count; i++) store(TG_F32, elements + i * step, values[i]);
  } else {
    for (int i = 0; i < count; i++) store(dtype, elements + i * step, values[i]);
  }
}

// ---- Ranges and casts ----

Scalar scalar_highest(tg_dtype dtype) {
  if (dtype_is_float(dtype)) return (Scalar){.f = INFINITY};
  if (dtype == TG_BOOL) return (Scalar){.u = 1};
  return (Scalar){.u = UINT64_MAX >> (64 - 8 * dtype_bytes(dtype) + dtype_is_signed(dtype))};
}

Scalar scalar_lowest(tg_dtype dtype) {
  if (dtype_is_float(dtype)) return (Scalar){.f = -INFINITY};
  return (Scalar){.i = dtype_is_signed(dtype) ? -scalar_highest(dtype).i - 1 : 0};
}

static Scalar saturate(double value, tg_dtype to) {
  Scalar lowest = scalar_lowest(to), highest = scalar_highest(to);
  if (isnan(value)) return (Scalar){.u = 0};
  if (value <= (double)lowest.i) return lowest;
  if (value >= (double)highest.u) return highest;
  return dtype_is_signed(to) ? (Scalar){.i = (int64_t)value} : (Scalar){.u = (uint64_t)value};
}

// Going through a double on the way to an f32 would round twice.
static double integer_to_float(Scalar value, tg_dtype from, tg_dtype to) {
  if (to == TG_F64) return dtype_is_signed(from) ? (double)value.i : (double)value.u;
  return dtype_is_signed(from) ? (float)value.i : (float)value.u;
}

Scalar scalar_cast(Scalar value, tg_dtype from, tg_dtype to) {
  if (dtype_is_float(from) == dtype_is_float(to)) return scalar_narrow(to, value);
  if (dtype_is_float(to)) return scalar_narrow(to, (Scalar){.f = integer_to_float(value, from, to)});
  return to == TG_BOOL ? (Scalar){.u = value.f != 0} : saturate(value.f, to);
}

// ---- Promotion ----

static tg_dtype wider(tg_dtype a, tg_dtype b) { return dtype_bytes(a) >= dtype_bytes(b) ? a : b; }

static tg_dtype promote_mixed_signs(tg_dtype with_sign, tg_dtype without_sign) {
  switch (without_sign) {
    case TG_U8: return wider(with_sign, TG_I16);
    case TG_U16: return wider(with_sign, TG_I32);
    case TG_U32: return TG_I64;
    default: raise_error(TG_ERROR_DTYPE, "no dtype holds both u64 and %s; cast one", dtype_name(with_sign));
  }
}

tg_dtype promote_dtypes(tg_dtype a, tg_dtype b) {
  if (a == b || b == TG_BOOL) return a;
  if (a == TG_BOOL) return b;
  if (dtype_is_float(a) != dtype_is_float(b)) return dtype_is_float(a) ? a : b;
  if (dtype_is_half(a) && dtype_is_half(b)) return TG_F32;
  if (dtype_is_signed(a) == dtype_is_signed(b)) return wider(a, b);
  return dtype_is_signed(a) ? promote_mixed_signs(a, b) : promote_mixed_signs(b, a);
}

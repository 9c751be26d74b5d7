// A cursor over protobuf's wire format. It copies nothing, checks every length, and raises
// TG_ERROR_FORMAT with the offset of the damage.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"

typedef struct {
  const uint8_t *at, *end;
  const uint8_t *file;  // what offsets in errors count from
} Wire;

typedef enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 } WireType;

typedef struct {
  uint64_t number;
  WireType type;
  Wire payload;
} Field;

static inline Wire wire_over(const void *bytes, size_t count) {
  return (Wire){bytes, count ? (const uint8_t *)bytes + count : bytes, bytes};
}
static inline size_t wire_bytes(Wire wire) { return (size_t)(wire.end - wire.at); }

// Steps over the next field of a message; false at its end.
bool wire_next_field(Wire *message, Field *field);
// Steps over the next number of a run; false at its end. Floats come as their bits.
bool wire_next_number(Wire *run, WireType type, uint64_t *number);

// Each of these raises when the field has another wire type.
Wire field_bytes(const Field *field);
int64_t field_integer(const Field *field);
float field_float(const Field *field);
// What one occurrence of a repeated field holds, packed or not.
Wire field_numbers(const Field *field, WireType type);
// A copy that ends in a zero byte. Raises when there is one inside.
const char *field_string(Arena *arena, const Field *field);

float float_of_bits(uint64_t bits);

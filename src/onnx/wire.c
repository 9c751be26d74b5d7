// Protobuf's wire format: tags, varints and length-delimited runs.
#include "onnx/wire.h"

#include <inttypes.h>
#include <string.h>

#define DAMAGED "the file is damaged or is not ONNX: "

static size_t offset_of(const Wire *wire) { return (size_t)(wire->at - wire->file); }

static Wire take(Wire *wire, uint64_t bytes) {
  if (bytes > wire_bytes(*wire))
    raise_error(TG_ERROR_FORMAT,
                "the file is truncated or is not ONNX: a field at byte %zu needs %" PRIu64
                " bytes, and %zu are left",
                offset_of(wire), bytes, wire_bytes(*wire));
  wire->at += bytes;
  return (Wire){wire->at - bytes, wire->at, wire->file};
}

static uint64_t read_varint(Wire *wire) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    uint8_t byte = *take(wire, 1).at;
    value |= (uint64_t)(byte & 0x7f) << shift;
    if (byte < 0x80) return value;
  }
  raise_error(TG_ERROR_FORMAT, DAMAGED "the number before byte %zu does not end", offset_of(wire));
}

static uint64_t read_number(Wire *wire, WireType type) {
  if (type == WIRE_VARINT) return read_varint(wire);
  Wire bytes = take(wire, type == WIRE_FIXED32 ? 4 : 8);
  uint64_t value = 0;
  memcpy(&value, bytes.at, wire_bytes(bytes));  // every target is little-endian, like the format
  return value;
}

bool wire_next_number(Wire *run, WireType type, uint64_t *number) {
  if (run->at == run->end) return false;
  *number = read_number(run, type);
  return true;
}

bool wire_next_field(Wire *message, Field *field) {
  uint64_t tag = 0;
  if (!wire_next_number(message, WIRE_VARINT, &tag)) return false;
  unsigned type = tag & 7;
  if (tag < 8 || (type > WIRE_BYTES && type != WIRE_FIXED32))
    raise_error(TG_ERROR_FORMAT, DAMAGED "the tag before byte %zu is not valid", offset_of(message));
  *field = (Field){.number = tag >> 3, .type = (WireType)type, .payload = *message};
  uint64_t value = read_number(message, type == WIRE_BYTES ? WIRE_VARINT : field->type);
  field->payload.end = message->at;
  if (type == WIRE_BYTES) field->payload = take(message, value);
  return true;
}

static Wire payload_of(const Field *field, WireType type) {
  if (field->type != type)
    raise_error(TG_ERROR_FORMAT, DAMAGED "field %" PRIu64 " at byte %zu has the wrong type", field->number,
                offset_of(&field->payload));
  return field->payload;
}

Wire field_bytes(const Field *field) { return payload_of(field, WIRE_BYTES); }

int64_t field_integer(const Field *field) {
  Wire payload = payload_of(field, WIRE_VARINT);
  return (int64_t)read_varint(&payload);
}

float float_of_bits(uint64_t bits) {
  float value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

float field_float(const Field *field) {
  Wire payload = payload_of(field, WIRE_FIXED32);
  return float_of_bits(read_number(&payload, WIRE_FIXED32));
}

Wire field_numbers(const Field *field, WireType type) {
  return field->type == WIRE_BYTES ? field->payload : payload_of(field, type);
}

const char *field_string(Arena *arena, const Field *field) {
  Wire bytes = field_bytes(field);
  if (memchr(bytes.at, 0, wire_bytes(bytes)))
    raise_error(TG_ERROR_FORMAT, DAMAGED "the text at byte %zu holds a zero byte", offset_of(&bytes));
  return memcpy(arena_allocate(arena, wire_bytes(bytes) + 1, 1), bytes.at, wire_bytes(bytes));
}

// The numbers here are onnx.proto's field numbers.
#include "onnx/encode.h"

#include <string.h>

#include "onnx/storage.h"

void *message_extend(Message *message, size_t count) {
  if (count > message->capacity - message->count) {
    size_t capacity = 2 * message->count + count + 16;
    uint8_t *room = arena_allocate(message->arena, capacity, 1);
    if (message->count) memcpy(room, message->bytes, message->count);
    message->bytes = room;
    message->capacity = capacity;
  }
  message->count += count;
  return message->bytes + message->count - count;
}

static void put_bytes(Message *message, const void *bytes, size_t count) {
  if (count) memcpy(message_extend(message, count), bytes, count);
}

static void put_varint(Message *message, uint64_t value) {
  uint8_t bytes[10];
  size_t count = 0;
  for (; value >= 0x80; value >>= 7) bytes[count++] = (uint8_t)(value | 0x80);
  bytes[count++] = (uint8_t)value;
  put_bytes(message, bytes, count);
}

void message_append(Message *message, Message fields) { put_bytes(message, fields.bytes, fields.count); }

void put_integer(Message *message, int field, int64_t value) {
  put_varint(message, (uint64_t)field << 3 | WIRE_VARINT);
  put_varint(message, (uint64_t)value);
}

void put_float(Message *message, int field, float value) {
  put_varint(message, (uint64_t)field << 3 | WIRE_FIXED32);
  put_bytes(message, &value, sizeof value);
}

void put_length(Message *message, int field, size_t count) {
  put_varint(message, (uint64_t)field << 3 | WIRE_BYTES);
  put_varint(message, count);
}

void put_string(Message *message, int field, const char *text) {
  put_length(message, field, strlen(text));
  put_bytes(message, text, strlen(text));
}

void put_message(Message *message, int field, Message inner) {
  put_length(message, field, inner.count);
  message_append(message, inner);
}

Message encode_field(int field, Message inner) {
  Message outer = {.arena = inner.arena};
  put_message(&outer, field, inner);
  return outer;
}

Message encode_attribute(const char *name, AttributeType type, Message value) {
  put_string(&value, 1, name);
  put_integer(&value, 20, type);
  return encode_field(5, value);
}

Message encode_int(Arena *arena, const char *name, int64_t value) {
  Message attribute = {.arena = arena};
  put_integer(&attribute, 3, value);
  return encode_attribute(name, ATTRIBUTE_INT, attribute);
}

Message encode_ints(Arena *arena, const char *name, const int64_t *values, int count) {
  Message attribute = {.arena = arena};
  for (int i = 0; i < count; i++) put_integer(&attribute, 8, values[i]);
  return encode_attribute(name, ATTRIBUTE_INTS, attribute);
}

Message encode_string(Arena *arena, const char *name, const char *value) {
  Message attribute = {.arena = arena};
  put_string(&attribute, 4, value);
  return encode_attribute(name, ATTRIBUTE_STRING, attribute);
}

Message encode_graph(Arena *arena, const char *name, Message graph) {
  Message attribute = {.arena = arena};
  put_message(&attribute, 6, graph);
  return encode_attribute(name, ATTRIBUTE_GRAPH, attribute);
}

static Message encode_shape(Arena *arena, const OnnxPort *port) {
  Message shape = {.arena = arena};
  FOR_EACH (given, &port->dimensions) {
    Message dimension = {.arena = arena};
    if (given->size >= 0) put_integer(&dimension, 1, given->size);
    if (given->size < 0 && *given->name) put_string(&dimension, 2, given->name);
    put_message(&shape, 1, dimension);
  }
  return shape;
}

Message encode_port(Arena *arena, const OnnxPort *port) {
  Message tensor = {.arena = arena};
  put_integer(&tensor, 1, port->element_type);
  if (port->has_shape) put_message(&tensor, 2, encode_shape(arena, port));
  Message info = encode_field(2, encode_field(1, tensor));
  put_string(&info, 1, port->name);
  return info;
}

Message encode_tensor_heading(Arena *arena, const char *name, tg_dtype dtype, const int64_t *sizes,
                              int rank) {
  Message tensor = {.arena = arena};
  for (int axis = 0; axis < rank; axis++) put_integer(&tensor, 1, sizes[axis]);
  put_integer(&tensor, 2, onnx_element_type(dtype));
  put_string(&tensor, 8, name);
  return tensor;
}

Message encode_model_heading(Arena *arena, int opset, size_t graph_bytes) {
  Message model = {.arena = arena}, imported = model;
  put_integer(&model, 1, opset <= 18 ? 8 : 13);  // the IR versions that came with opsets 18 and 26
  put_string(&model, 2, "tgjit");
  put_string(&model, 3, tg_version());
  put_integer(&imported, 2, opset);
  put_message(&model, 8, imported);
  put_length(&model, 7, graph_bytes);
  return model;
}

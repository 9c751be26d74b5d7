// Encodes the messages of onnx.proto. Protobuf's fields may come in any order, so a message is made by
// appending to it, and two runs of fields in a row are one message.
#pragma once

#include "onnx/proto.h"

// A growing message: Message message = {.arena = arena}.
typedef struct {
  Arena *arena;
  uint8_t *bytes;
  size_t count, capacity;
} Message;

// The numbers of the fields that more than one file writes.
enum { NODE_INPUT = 1, NODE_OUTPUT = 2, NODE_NAME = 3, NODE_OP = 4 };
enum { TENSOR_RAW_DATA = 9 };
enum { GRAPH_NODE = 1, GRAPH_NAME = 2, GRAPH_INITIALIZER = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT = 12 };

// Room for so many more bytes, at least one, which the caller fills.
void *message_extend(Message *message, size_t count);
void message_append(Message *message, Message fields);
void put_integer(Message *message, int field, int64_t value);
void put_float(Message *message, int field, float value);
void put_string(Message *message, int field, const char *text);
void put_message(Message *message, int field, Message inner);
// Begins a field whose `count` bytes the caller writes after the message.
void put_length(Message *message, int field, size_t count);

// A message of this one field.
Message encode_field(int field, Message inner);

// Each of these is an attribute field of a node.
Message encode_attribute(const char *name, AttributeType type, Message value);
Message encode_int(Arena *arena, const char *name, int64_t value);
Message encode_ints(Arena *arena, const char *name, const int64_t *values, int count);
Message encode_string(Arena *arena, const char *name, const char *value);
Message encode_graph(Arena *arena, const char *name, Message graph);

Message encode_port(Arena *arena, const OnnxPort *port);
// All of a tensor but its elements.
Message encode_tensor_heading(Arena *arena, const char *name, tg_dtype dtype, const int64_t *sizes, int rank);
// All of a model but the fields of its graph, which must follow.
Message encode_model_heading(Arena *arena, int opset, size_t graph_bytes);

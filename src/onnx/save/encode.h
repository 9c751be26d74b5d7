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
enum { MODEL_GRAPH = 7 };
enum { GRAPH_NODE = 1, GRAPH_NAME = 2, GRAPH_INITIALIZER = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT = 12 };

void message_append(Message *message, Message fields);
void put_integer(Message *message, int field, int64_t value);
void put_string(Message *message, int field, const char *text);
void put_message(Message *message, int field, Message inner);
// Begins a field whose `count` bytes the caller writes after the message.
void put_length(Message *message, int field, size_t count);

// Each of these is an attribute field of a node.
Message encode_int(Arena *arena, const char *name, int64_t value);
Message encode_ints(Arena *arena, const char *name, const int64_t *values, int count);
Message encode_string(Arena *arena, const char *name, const char *value);
Message encode_graph(Arena *arena, const char *name, Message graph);

Message encode_port(Arena *arena, const OnnxPort *port);

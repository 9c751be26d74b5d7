// Writes small ONNX models, and imports them. Everything lives in `arena` until free_models.
#pragma once

#include <criterion/criterion.h>
#include <string.h>

#include "onnx/import.h"

extern Arena arena;
void free_models(void);

// ---- Protobuf ----

typedef struct {
  const char *data;
  size_t count;
} Bytes;

Bytes join(const Bytes *parts, int count);
#define JOIN(...) join(TG_ITEMS(Bytes, __VA_ARGS__))
Bytes varint(int64_t value);
Bytes integer_field(int number, int64_t value);
Bytes bytes_field(int number, Bytes bytes);
Bytes string_field(int number, const char *text);
#define BYTES_OF(type, ...) arena_bytes((type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))
Bytes arena_bytes(const void *data, size_t count);

// ---- ONNX; lists of names and sizes stand between commas ----

enum { FLOAT = 1, INT8 = 3, INT64 = 7, STRING = 8, BOOL = 9, FLOAT16 = 10 };

// The fields of a graph.
Bytes input(const char *name, int type, const char *sizes);
Bytes output(const char *name);
Bytes initializer(const char *name, int type, const char *sizes, Bytes elements);
Bytes integers(const char *name, const char *values);
Bytes node_with(const char *op, const char *inputs, const char *outputs, Bytes fields);
Bytes node(const char *op, const char *inputs, const char *outputs);

// Fields of a node, and of a tensor.
Bytes int_attribute(const char *name, int64_t value);
Bytes string_attribute(const char *name, const char *value);
Bytes graph_attribute(const char *name, Bytes graph);
Bytes raw_data(Bytes bytes);
Bytes external_data(const char *location, const char *offset);

Bytes model_of(int opset, Bytes graph);
#define MODEL(...) model_of(21, JOIN(__VA_ARGS__))

// ---- Importing ----

typedef struct {
  OnnxImport model;
  tg_error error;  // its code is TG_OK after a success
} Outcome;

Outcome import_source(OnnxSource source);
Outcome import_bytes(Bytes bytes);
// The first output of a model that must import.
Node *imported(Bytes bytes);

#define EXPECT_ERROR(outcome, status, words)                                                       \
  do {                                                                                             \
    tg_error error_ = (outcome).error;                                                             \
    cr_expect(error_.code == (status) && strstr(error_.message, words), "got %d: %s", error_.code, \
              error_.message);                                                                     \
  } while (0)

// Writes small ONNX models, and imports them.
#include "writer.h"

#include "ops/marker.h"

#include <stdlib.h>

Arena arena;

void free_models(void) { arena_free(&arena); }

Bytes arena_bytes(const void *data, size_t count) {
  return (Bytes){arena_copy(&arena, data, count, 1), count};
}

Bytes join(const Bytes *parts, int count) {
  size_t total = 0;
  for (int i = 0; i < count; i++) total += parts[i].count;
  char *data = arena_allocate(&arena, total, 1), *to = data;
  for (int i = 0; i < count; i++)
    if (parts[i].count) to = mempcpy(to, parts[i].data, parts[i].count);
  return (Bytes){data, total};
}

Bytes varint(int64_t value) {
  uint8_t bytes[10];
  size_t count = 0;
  uint64_t rest = (uint64_t)value;
  for (; rest >= 0x80; rest >>= 7) bytes[count++] = (uint8_t)(rest | 0x80);
  bytes[count++] = (uint8_t)rest;
  return arena_bytes(bytes, count);
}

Bytes integer_field(int number, int64_t value) { return JOIN(varint(number << 3), varint(value)); }

Bytes bytes_field(int number, Bytes bytes) {
  return JOIN(varint(number << 3 | WIRE_BYTES), varint((int64_t)bytes.count), bytes);
}

Bytes string_field(int number, const char *text) { return bytes_field(number, (Bytes){text, strlen(text)}); }

static Bytes repeated(int number, const char *list, Bytes (*field)(int, const char *)) {
  Bytes all = {0};
  for (char *rest = *list ? arena_format(&arena, "%s", list) : NULL; rest;)
    all = JOIN(all, field(number, strsep(&rest, ",")));
  return all;
}

static Bytes number_field(int number, const char *text) {
  return integer_field(number, strtoll(text, NULL, 10));
}

// Digits are a size, and all else is a name; "_" is a dimension with neither.
static Bytes dimension(int number, const char *text) {
  if (strcmp(text, "_") == 0) return bytes_field(number, (Bytes){0});
  return bytes_field(number, *text >= '0' && *text <= '9' ? number_field(1, text) : string_field(2, text));
}

Bytes input(const char *name, int type, const char *sizes) {
  Bytes tensor_type = JOIN(integer_field(1, type), bytes_field(2, repeated(1, sizes, dimension)));
  return bytes_field(11, JOIN(string_field(1, name), bytes_field(2, bytes_field(1, tensor_type))));
}

Bytes output(const char *name) { return bytes_field(12, string_field(1, name)); }

Bytes initializer(const char *name, int type, const char *sizes, Bytes elements) {
  return bytes_field(
      5, JOIN(repeated(1, sizes, number_field), integer_field(2, type), string_field(8, name), elements));
}

Bytes integers(const char *name, const char *values) {
  int count = 1;
  for (const char *at = values; *at; at++) count += *at == ',';
  return initializer(name, INT64, arena_format(&arena, "%d", count), repeated(7, values, number_field));
}

Bytes node_with(const char *op, const char *inputs, const char *outputs, Bytes fields) {
  return bytes_field(1, JOIN(repeated(1, inputs, string_field), repeated(2, outputs, string_field),
                             string_field(4, op), fields));
}

Bytes node(const char *op, const char *inputs, const char *outputs) {
  return node_with(op, inputs, outputs, (Bytes){0});
}

static Bytes attribute(const char *name, AttributeType type, Bytes value) {
  return bytes_field(5, JOIN(string_field(1, name), value, integer_field(20, type)));
}

Bytes int_attribute(const char *name, int64_t value) {
  return attribute(name, ATTRIBUTE_INT, integer_field(3, value));
}

Bytes string_attribute(const char *name, const char *value) {
  return attribute(name, ATTRIBUTE_STRING, string_field(4, value));
}

Bytes graph_attribute(const char *name, Bytes graph) {
  return attribute(name, ATTRIBUTE_GRAPH, bytes_field(6, graph));
}

Bytes raw_data(Bytes bytes) { return bytes_field(9, bytes); }

static Bytes entry(const char *key, const char *value) {
  return bytes_field(13, JOIN(string_field(1, key), string_field(2, value)));
}

Bytes external_data(const char *location, const char *offset) {
  return JOIN(entry("location", location), entry("offset", offset), integer_field(14, 1));
}

Bytes model_of(int opset, Bytes graph) {
  return JOIN(integer_field(1, 10), bytes_field(7, graph), bytes_field(8, integer_field(2, opset)));
}

static void import_into(Outcome *outcome, OnnxSource source) {
  Trap trap;
  if (TRAPPED(&trap, &outcome->error)) return;
  outcome->model = onnx_import(&arena, graph_new(&arena), source);
  trap_leave(&trap);
}

Outcome import_source(OnnxSource source) {
  Outcome outcome = {0};
  import_into(&outcome, source);
  return outcome;
}

Outcome import_bytes(Bytes bytes) {
  Blob *blob = blob_allocate(&arena, bytes.count);
  if (bytes.count) memcpy(blob_data(blob), bytes.data, bytes.count);
  return import_source((OnnxSource){.bytes = blob});
}

Node *imported(Bytes bytes) {
  Outcome outcome = import_bytes(bytes);
  cr_assert_eq(outcome.error.code, TG_OK, "%s", outcome.error.message);
  return node_unmarked(outcome.model.outputs.items[0].node);
}

// Writes nodes and constants, each once, and moves values between dtypes.
#include "onnx/save/writer.h"

#include <inttypes.h>
#include <string.h>

#include "onnx/storage.h"

// ---- Nodes ----

const char *fresh_name(Writer *w, const char *wanted) {
  const char *name = wanted && *wanted ? wanted : NULL, *stem = name ? name : "t";
  while (!name || name_map_get(&w->names, name))
    name = arena_format(w->arena, "%s_%d", stem, w->value_count++);
  name_map_put(w->arena, &w->names, name, name);
  return name;
}

// All of a node but its names.
static Message encode_computation(Writer *w, const char *op, Message attributes, const SavedTensor *inputs,
                                  int count) {
  Message node = {.arena = w->arena};
  for (int i = 0; i < count; i++) put_string(&node, NODE_INPUT, inputs[i].name);
  put_string(&node, NODE_OP, op);
  message_append(&node, attributes);
  return node;
}

static void add_node(Writer *w, Message node, const SavedTensor *outputs, int count) {
  for (int i = 0; i < count; i++) put_string(&node, NODE_OUTPUT, outputs[i].name);
  put_string(&node, NODE_NAME, arena_format(w->arena, "%s/%d", w->layer, w->value_count++));
  put_message(&w->body->graph, GRAPH_NODE, node);
}

void write_node(Writer *w, const char *op, Message attributes, const SavedTensor *inputs, int input_count,
                const SavedTensor *outputs, int output_count) {
  add_node(w, encode_computation(w, op, attributes, inputs, input_count), outputs, output_count);
}

typedef struct {
  Message computation;
  SavedTensor output;
} Written;

static bool computes(const void *item, const void *key) {
  const Message *a = &((const Written *)item)->computation, *b = key;
  return a->count == b->count && memcmp(a->bytes, b->bytes, a->count) == 0;
}

SavedTensor emit(Writer *w, const char *op, tg_dtype dtype, Message attributes, const SavedTensor *inputs,
                 int count) {
  Message computation = encode_computation(w, op, attributes, inputs, count);
  uint64_t hash = hash_bytes(computation.bytes, computation.count);
  for (const Body *body = w->body; body; body = body->outer) {
    const Written *equal = table_find(&body->nodes, hash, computes, &computation);
    if (equal) return equal->output;
  }
  Written *written = NEW(w->arena, Written);
  *written = (Written){computation, {fresh_name(w, NULL), dtype}};
  add_node(w, computation, &written->output, 1);
  table_add(w->arena, &w->body->nodes, hash, written);
  return written->output;
}

// onnxruntime can lose a tensor that has other readers when it removes an Identity in front of an output.
SavedTensor write_copy(Writer *w, SavedTensor x, const char *name) {
  SavedTensor copy = {name, x.dtype}, shape = emit(w, "Shape", TG_I64, NO_ATTRIBUTES, &x, 1);
  write_node(w, "Reshape", encode_int(w->arena, "allowzero", 1), VALUES(x, shape), &copy, 1);
  return copy;
}

SavedTensor apply1(Writer *w, const char *op, SavedTensor a) {
  return emit(w, op, a.dtype, NO_ATTRIBUTES, &a, 1);
}
SavedTensor test1(Writer *w, const char *op, SavedTensor a) {
  return emit(w, op, TG_BOOL, NO_ATTRIBUTES, &a, 1);
}

SavedTensor apply2(Writer *w, const char *op, SavedTensor a, SavedTensor b) {
  return emit(w, op, a.dtype, NO_ATTRIBUTES, VALUES(a, b));
}

SavedTensor test2(Writer *w, const char *op, SavedTensor a, SavedTensor b) {
  return emit(w, op, TG_BOOL, NO_ATTRIBUTES, VALUES(a, b));
}

SavedTensor apply_along(Writer *w, const char *op, int axis, SavedTensor a, SavedTensor b) {
  return emit(w, op, a.dtype, encode_int(w->arena, "axis", axis), VALUES(a, b));
}

SavedTensor choose(Writer *w, SavedTensor condition, SavedTensor then, SavedTensor otherwise) {
  SavedTensor a = widened(w, then), b = widened(w, otherwise);
  return convert(w, emit(w, "Where", a.dtype, NO_ATTRIBUTES, VALUES(condition, a, b)), then.dtype);
}

// ---- Constants ----

static size_t bytes_of(tg_dtype dtype, IntegerList sizes) {
  size_t bytes = (size_t)dtype_bytes(dtype);
  FOR_EACH (size, &sizes) bytes *= (size_t)*size;
  return bytes;
}

// Here any byte but 0 is true, and in ONNX only 1.
static const void *strict_bools(Arena *arena, const void *data, size_t count) {
  uint8_t *bools = COPY_ARRAY(arena, uint8_t, data, count);
  for (size_t i = 0; i < count; i++) bools[i] = bools[i] != 0;
  return bools;
}

SavedTensor add_weights(Writer *w, const char *name, tg_dtype dtype, IntegerList sizes, const void *data) {
  Initializer added = {fresh_name(w, name), dtype, sizes, data, bytes_of(dtype, sizes)};
  added.sizes.items = COPY_ARRAY(w->arena, int64_t, sizes.items, sizes.count);
  if (dtype == TG_BOOL) added.data = strict_bools(w->arena, data, added.bytes);
  PUSH(w->arena, &w->initializers, added);
  return (SavedTensor){added.name, dtype};
}

SavedTensor literal(Writer *w, tg_dtype dtype, IntegerList sizes, const void *data) {
  size_t bytes = bytes_of(dtype, sizes);
  Text key = {.arena = w->arena};
  text_append(&key, "%s ", dtype_name(dtype));
  FOR_EACH (size, &sizes) text_append(&key, "%" PRId64 " ", *size);
  for (size_t i = 0; i < bytes; i++) text_append(&key, "%02x", ((const uint8_t *)data)[i]);
  const char *name = name_map_get(&w->literals, text_string(&key));
  if (name) return (SavedTensor){name, dtype};
  SavedTensor value = add_weights(w, NULL, dtype, sizes, arena_copy(w->arena, data, bytes, 1));
  name_map_put(w->arena, &w->literals, text_string(&key), value.name);
  return value;
}

SavedTensor literal_scalar(Writer *w, tg_dtype dtype, Scalar value) {
  uint64_t element = 0;
  scalar_store(dtype, &element, value);
  return literal(w, dtype, (IntegerList){0}, &element);
}

SavedTensor literal_number(Writer *w, tg_dtype dtype, double value) {
  return literal_scalar(w, dtype, scalar_cast((Scalar){.f = value}, TG_F64, dtype));
}

SavedTensor literal_integer(Writer *w, int64_t value) {
  return literal_scalar(w, TG_I64, (Scalar){.i = value});
}

SavedTensor literal_list(Writer *w, const int64_t *values, int count) {
  return literal(w, TG_I64, (IntegerList){.items = (int64_t[]){count}, .count = 1}, values);
}

// ---- Dtypes ----

SavedTensor convert(Writer *w, SavedTensor x, tg_dtype dtype) {
  if (x.dtype == dtype) return x;
  return emit(w, "Cast", dtype, encode_int(w->arena, "to", onnx_element_type(dtype)), &x, 1);
}

SavedTensor widened(Writer *w, SavedTensor x) {
  if (dtype_is_float(x.dtype)) return convert(w, x, x.dtype == TG_F64 ? TG_F64 : TG_F32);
  return convert(w, x, dtype_bytes(x.dtype) == 8 || x.dtype == TG_U32 ? TG_I64 : TG_I32);
}

static SavedTensor with_sign_flipped(Writer *w, SavedTensor x) {
  return apply2(w, "BitwiseXor", x, literal_integer(w, INT64_MIN));
}

SavedTensor ordered(Writer *w, SavedTensor x) {
  return x.dtype == TG_U64 ? with_sign_flipped(w, widened(w, x)) : widened(w, x);
}

SavedTensor from_ordered(Writer *w, SavedTensor x, tg_dtype dtype) {
  return convert(w, dtype == TG_U64 ? with_sign_flipped(w, x) : x, dtype);
}

#include "onnx/record.h"

#include <string.h>

static Attribute numbers_option(Arena *arena, const float *values, int count, bool is_list) {
  double *numbers = NEW_ARRAY(arena, double, count);
  for (int i = 0; i < count; i++) numbers[i] = values[i];
  return (Attribute){NULL, HOLDS_NUMBERS, is_list, count, .numbers = numbers};
}

static Attribute texts_option(Arena *arena, const Field *values, int count, bool is_list) {
  const char **texts = NEW_ARRAY(arena, const char *, count);
  for (int i = 0; i < count; i++) {
    int length = (int)wire_bytes(values[i].payload);
    texts[i] = length ? arena_format(arena, "%.*s", length, (const char *)values[i].payload.at) : "";
  }
  return (Attribute){NULL, HOLDS_TEXTS, is_list, count, .texts = texts};
}

static Attribute option_of(Storage *storage, const OnnxAttribute *attribute) {
  Arena *arena = storage->arena;
  const IntegerList *integers = &attribute->integers;
  switch (attribute->type) {
    case ATTRIBUTE_INT: return (Attribute){NULL, HOLDS_INTEGERS, false, 1, .integers = &attribute->integer};
    case ATTRIBUTE_INTS:
      return (Attribute){NULL, HOLDS_INTEGERS, true, integers->count, .integers = integers->items};
    case ATTRIBUTE_FLOAT: return numbers_option(arena, &attribute->real, 1, false);
    case ATTRIBUTE_FLOATS: return numbers_option(arena, attribute->reals.items, attribute->reals.count, true);
    case ATTRIBUTE_STRING: return texts_option(arena, &attribute->string, 1, false);
    case ATTRIBUTE_STRINGS:
      return texts_option(arena, attribute->strings.items, attribute->strings.count, true);
    default: break;
  }
  EncodedValue *encoded = NEW(arena, EncodedValue);
  Wire message = attribute->message;
  *encoded = (EncodedValue){
      attribute->graph ? "graph" : "tensor",
      blob_part(arena, storage->source.bytes, (size_t)(message.at - message.file), wire_bytes(message))};
  return (Attribute){NULL, HOLDS_ENCODED, false, 1, .encoded = encoded};
}

void onnx_record_node(Storage *storage, const OnnxNode *node, int64_t opset, int depth) {
  Layer *layer = storage->graph->layer;
  layer->origin = (LayerOrigin){.opset = (int)opset, .depth = depth, .operand_count = node->inputs.count};
  if (strcmp(node->op, "Constant") == 0) return;  // its result has the value
  FOR_EACH (attribute, &node->attributes) {
    Attribute option = option_of(storage, attribute);
    option.name = attribute->name;
    layer_add_attribute(storage->graph, layer, option);
  }
}

// ---- The way back ----

static OnnxAttribute plain_attribute(Arena *arena, const Attribute *option) {
  static const AttributeType types[][2] = {[HOLDS_INTEGERS] = {ATTRIBUTE_INT, ATTRIBUTE_INTS},
                                           [HOLDS_NUMBERS] = {ATTRIBUTE_FLOAT, ATTRIBUTE_FLOATS},
                                           [HOLDS_TEXTS] = {ATTRIBUTE_STRING, ATTRIBUTE_STRINGS}};
  if (option->kind == HOLDS_EXPRS)
    raise_error(TG_ERROR_FORMAT, "the attribute '%s' cannot be symbolic", option->name);
  OnnxAttribute attribute = {.name = option->name, .type = types[option->kind][option->is_list]};
  for (int i = 0; i < option->count; i++) {
    if (option->kind == HOLDS_INTEGERS) {
      PUSH(arena, &attribute.integers, attribute.integer = option->integers[i]);
    } else if (option->kind == HOLDS_NUMBERS) {
      PUSH(arena, &attribute.reals, attribute.real = (float)option->numbers[i]);
    } else {
      attribute.string = (Field){0, WIRE_BYTES, wire_over(option->texts[i], strlen(option->texts[i]))};
      PUSH(arena, &attribute.strings, attribute.string);
    }
  }
  return attribute;
}

Blob *onnx_restore_attributes(Arena *arena, OnnxNode *node, const Attribute *options, int count) {
  size_t size = 0;
  for (int i = 0; i < count; i++)
    size += options[i].kind == HOLDS_ENCODED ? blob_bytes(options[i].encoded->blob) : 0;
  Blob *blob = blob_allocate(arena, size + 1);
  Wire message = wire_over(blob_data(blob), 0);
  for (const Attribute *option = options; option < options + count; option++) {
    if (option->kind != HOLDS_ENCODED) {
      PUSH(arena, &node->attributes, plain_attribute(arena, option));
      continue;
    }
    message = (Wire){message.end, message.end + blob_bytes(option->encoded->blob), message.file};
    blob_read(option->encoded->blob, 0, wire_bytes(message), (void *)message.at);
    OnnxAttribute decoded = onnx_decode_attribute(arena, message);
    decoded.name = option->name;  // a function may have passed it on under another
    PUSH(arena, &node->attributes, decoded);
  }
  return blob;
}

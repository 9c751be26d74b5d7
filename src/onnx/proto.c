// Decodes a model in one pass, a function a message. The case labels are onnx.proto's field numbers.
#include "onnx/proto.h"

#include <string.h>

#include "onnx/functions.h"

static OnnxGraph *decode_graph(Arena *arena, Wire message, int depth);

bool onnx_is_default_domain(const char *domain) { return !*domain || strcmp(domain, "ai.onnx") == 0; }

bool is_named_in(const NameList *names, const char *name) {
  FOR_EACH (listed, names) {
    if (strcmp(*listed, name) == 0) return true;
  }
  return false;
}

static void append_integers(Arena *arena, const Field *field, IntegerList *list) {
  Wire run = field_numbers(field, WIRE_VARINT);
  for (uint64_t number = 0; wire_next_number(&run, WIRE_VARINT, &number);) PUSH(arena, list, (int64_t)number);
}

static void append_floats(Arena *arena, const Field *field, FloatList *list) {
  Wire run = field_numbers(field, WIRE_FIXED32);
  for (uint64_t bits = 0; wire_next_number(&run, WIRE_FIXED32, &bits);)
    PUSH(arena, list, float_of_bits(bits));
}

static void decode_external_entry(Arena *arena, Wire message, OnnxTensor *tensor) {
  const char *key = "", *value = "";
  for (Field field; wire_next_field(&message, &field);) {
    if (field.number == 1) key = field_string(arena, &field);
    if (field.number == 2) value = field_string(arena, &field);
  }
  if (strcmp(key, "location") == 0) tensor->location = value;
  if (strcmp(key, "offset") == 0) tensor->offset = value;
  if (strcmp(key, "length") == 0) tensor->length = value;
}

static OnnxTensor *decode_tensor(Arena *arena, Wire message) {
  OnnxTensor *tensor = NEW(arena, OnnxTensor);
  *tensor = (OnnxTensor){.name = "", .message = message, .location = "", .offset = "", .length = ""};
  for (Field field; wire_next_field(&message, &field);) {
    switch (field.number) {
      case 1: append_integers(arena, &field, &tensor->sizes); break;
      case 2: tensor->element_type = field_integer(&field); break;
      case 8: tensor->name = field_string(arena, &field); break;
      case 9: tensor->raw = field_bytes(&field); break;
      case 13: decode_external_entry(arena, field_bytes(&field), tensor); break;
      case 14: tensor->is_external = field_integer(&field) == 1; break;
      default: break;
    }
  }
  return tensor;
}

// Only its name matters, by which it is refused.
static OnnxTensor *decode_sparse_tensor(Arena *arena, Wire message) {
  Wire values = {0};
  for (Field field; wire_next_field(&message, &field);)
    if (field.number == 1) values = field_bytes(&field);
  OnnxTensor *tensor = decode_tensor(arena, values);
  tensor->is_sparse = true;
  return tensor;
}

static OnnxAttribute decode_attribute(Arena *arena, Wire message, int depth) {
  OnnxAttribute attribute = {.name = "", .message = message};
  for (Field field; wire_next_field(&message, &field);) {
    switch (field.number) {
      case 1: attribute.name = field_string(arena, &field); break;
      case 2: attribute.real = field_float(&field); break;
      case 3: attribute.integer = field_integer(&field); break;
      case 4: attribute.string = field; break;
      case 5: attribute.tensor = decode_tensor(arena, field_bytes(&field)); break;
      case 6: attribute.graph = decode_graph(arena, field_bytes(&field), depth + 1); break;
      case 7: append_floats(arena, &field, &attribute.reals); break;
      case 8: append_integers(arena, &field, &attribute.integers); break;
      case 9: PUSH(arena, &attribute.strings, field); break;
      case 20: attribute.type = field_integer(&field); break;
      case 21:
        attribute.reference = wire_bytes(field_bytes(&field)) ? field_string(arena, &field) : NULL;
        break;
      default: break;
    }
  }
  return attribute;
}

OnnxAttribute onnx_decode_attribute(Arena *arena, Wire message) {
  return decode_attribute(arena, message, 0);
}

static OnnxNode decode_node(Arena *arena, Wire message, int depth) {
  OnnxNode node = {.name = "", .op = "", .domain = ""};
  for (Field field; wire_next_field(&message, &field);) {
    switch (field.number) {
      case 1: PUSH(arena, &node.inputs, field_string(arena, &field)); break;
      case 2: PUSH(arena, &node.outputs, field_string(arena, &field)); break;
      case 3: node.name = field_string(arena, &field); break;
      case 4: node.op = field_string(arena, &field); break;
      case 5: PUSH(arena, &node.attributes, decode_attribute(arena, field_bytes(&field), depth)); break;
      case 7: node.domain = field_string(arena, &field); break;
      case 8: node.overload = field_string(arena, &field); break;
      default: break;
    }
  }
  return node;
}

static OnnxDimension decode_dimension(Arena *arena, Wire message) {
  OnnxDimension dimension = {.size = -1, .name = ""};
  for (Field field; wire_next_field(&message, &field);) {
    if (field.number == 1) dimension.size = field_integer(&field);
    if (field.number == 2) dimension.name = field_string(arena, &field);
  }
  return dimension;
}

static void decode_shape(Arena *arena, Wire message, OnnxPort *port) {
  port->has_shape = true;
  for (Field field; wire_next_field(&message, &field);)
    if (field.number == 1) PUSH(arena, &port->dimensions, decode_dimension(arena, field_bytes(&field)));
}

static void decode_tensor_type(Arena *arena, Wire message, OnnxPort *port) {
  port->is_tensor = true;
  for (Field field; wire_next_field(&message, &field);) {
    if (field.number == 1) port->element_type = field_integer(&field);
    if (field.number == 2) decode_shape(arena, field_bytes(&field), port);
  }
}

static void decode_type(Arena *arena, Wire message, OnnxPort *port) {
  for (Field field; wire_next_field(&message, &field);)
    if (field.number == 1) decode_tensor_type(arena, field_bytes(&field), port);
}

static OnnxPort decode_port(Arena *arena, Wire message) {
  OnnxPort port = {.name = ""};
  for (Field field; wire_next_field(&message, &field);) {
    if (field.number == 1) port.name = field_string(arena, &field);
    if (field.number == 2) decode_type(arena, field_bytes(&field), &port);
  }
  return port;
}

static OnnxGraph *decode_graph(Arena *arena, Wire message, int depth) {
  if (depth > MAX_GRAPH_DEPTH) raise_error(TG_ERROR_LIMIT, "graphs nest more than %d deep", MAX_GRAPH_DEPTH);
  OnnxGraph *graph = NEW(arena, OnnxGraph);
  for (Field field; wire_next_field(&message, &field);) {
    switch (field.number) {
      case 1: PUSH(arena, &graph->nodes, decode_node(arena, field_bytes(&field), depth)); break;
      case 5: PUSH(arena, &graph->initializers, decode_tensor(arena, field_bytes(&field))); break;
      case 11: PUSH(arena, &graph->inputs, decode_port(arena, field_bytes(&field))); break;
      case 12: PUSH(arena, &graph->outputs, decode_port(arena, field_bytes(&field))); break;
      case 15: PUSH(arena, &graph->initializers, decode_sparse_tensor(arena, field_bytes(&field))); break;
      default: break;
    }
  }
  return graph;
}

// Sets `opset` if the message imports the domain `wanted`.
static void decode_opset(Arena *arena, Wire message, const char *wanted, int64_t *opset) {
  const char *domain = "";
  int64_t version = 0;
  for (Field field; wire_next_field(&message, &field);) {
    if (field.number == 1) domain = field_string(arena, &field);
    if (field.number == 2) version = field_integer(&field);
  }
  if (strcmp(onnx_is_default_domain(domain) ? "" : domain, wanted) == 0) *opset = version;
}

static OnnxFunction decode_function(Arena *arena, Wire message) {
  OnnxFunction function = {.domain = "", .name = ""};
  for (Field field; wire_next_field(&message, &field);) {
    switch (field.number) {
      case 1: function.name = field_string(arena, &field); break;
      case 4: PUSH(arena, &function.inputs, field_string(arena, &field)); break;
      case 5: PUSH(arena, &function.outputs, field_string(arena, &field)); break;
      case 7: PUSH(arena, &function.body.nodes, decode_node(arena, field_bytes(&field), 0)); break;
      case 9: decode_opset(arena, field_bytes(&field), "", &function.opset); break;
      case 10: function.domain = field_string(arena, &field); break;
      case 11: PUSH(arena, &function.defaults, decode_attribute(arena, field_bytes(&field), 0)); break;
      case 13: function.overload = field_string(arena, &field); break;
      default: break;
    }
  }
  return function;
}

static void refuse_what_is_no_model(const void *bytes, size_t count) {
  static const char lfs_pointer[] = "version https://git-lfs";
  if (count == 0) raise_error(TG_ERROR_FORMAT, "the file is empty");
  if (count >= strlen(lfs_pointer) && memcmp(bytes, lfs_pointer, strlen(lfs_pointer)) == 0)
    raise_error(TG_ERROR_FORMAT,
                "this is a Git LFS pointer, not the model; `git lfs pull` fetches the model");
}

static bool uses_default_domain(OnnxGraph *graph) {
  FOR_EACH (node, &graph->nodes) {
    if (onnx_is_default_domain(node->domain)) return true;
  }
  return false;
}

OnnxModel onnx_decode(Arena *arena, const void *bytes, size_t count) {
  refuse_what_is_no_model(bytes, count);
  Wire message = wire_over(bytes, count);
  OnnxModel model = {0};
  OnnxFunctions functions = {0};
  bool has_opsets = false;
  for (Field field; wire_next_field(&message, &field);) {
    if (field.number == 1) model.ir_version = field_integer(&field);
    if (field.number == 7) model.graph = decode_graph(arena, field_bytes(&field), 0);
    if (field.number == 8) decode_opset(arena, field_bytes(&field), "", &model.opset);
    if (field.number == 8) decode_opset(arena, field_bytes(&field), MICROSOFT_DOMAIN, &model.microsoft_opset);
    if (field.number == 8) decode_opset(arena, field_bytes(&field), ML_DOMAIN, &model.ml_opset);
    if (field.number == 25) PUSH(arena, &functions, decode_function(arena, field_bytes(&field)));
    has_opsets |= field.number == 8;
  }
  if (!model.graph || !has_opsets)
    raise_error(TG_ERROR_FORMAT, "the file is truncated or is not ONNX: it has no %s",
                model.graph ? "opset" : "graph");
  model.graph = onnx_inline_functions(arena, model.graph, &functions);
  FOR_EACH (function, &functions) {
    if (!model.opset) model.opset = function->opset;
  }
  // Those operators mean the same in every opset of the default domain.
  if (!model.opset && (model.microsoft_opset || model.ml_opset) && !uses_default_domain(model.graph))
    model.opset = NEWEST_OPSET;
  return model;
}

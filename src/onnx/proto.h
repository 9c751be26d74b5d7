// The messages of onnx.proto, as far as import needs them. Absent strings are empty, and the elements
// of tensors stay in the file.
#pragma once

#include "onnx/wire.h"

// Only graphs nest without end, so this bounds the recursion in all that walks them.
enum { MAX_GRAPH_DEPTH = 32 };

typedef LIST(int64_t) IntegerList;
typedef LIST(float) FloatList;
typedef LIST(const char *) NameList;
typedef struct OnnxGraph OnnxGraph;

bool is_named_in(const NameList *names, const char *name);

typedef struct {
  const char *name;
  int64_t element_type;
  IntegerList sizes;
  Wire message;  // where the typed fields lie, such as float_data
  Wire raw;      // `at` is NULL when there is no raw_data
  bool is_external, is_sparse;
  const char *location, *offset, *length;  // of external data
} OnnxTensor;

typedef enum {
  ATTRIBUTE_FLOAT = 1,
  ATTRIBUTE_INT = 2,
  ATTRIBUTE_STRING = 3,
  ATTRIBUTE_TENSOR = 4,
  ATTRIBUTE_GRAPH = 5,
  ATTRIBUTE_FLOATS = 6,
  ATTRIBUTE_INTS = 7,
  ATTRIBUTE_STRINGS = 8,
} AttributeType;

typedef struct {
  const char *name;
  int64_t type;
  float real;
  int64_t integer;
  Field string;  // may be binary in operators that are not ours, so it is read on use
  OnnxTensor *tensor;
  OnnxGraph *graph;
  FloatList reals;
  IntegerList integers;
  LIST(Field) strings;
  Wire message;
  const char *reference;  // in a function: the attribute of the call that gives it its value; else NULL
} OnnxAttribute;

typedef LIST(OnnxAttribute) OnnxAttributes;

typedef struct {
  const char *name, *op, *domain;
  NameList inputs, outputs;  // an omitted one is empty
  OnnxAttributes attributes;
  const char *overload;  // or NULL
  int64_t opset;         // of the function that it came from, else 0

} OnnxNode;

typedef struct {
  int64_t size;  // negative when not given
  const char *name;
} OnnxDimension;

typedef struct {
  const char *name;
  bool is_tensor, has_shape;
  int64_t element_type;
  LIST(OnnxDimension) dimensions;
} OnnxPort;

struct OnnxGraph {
  LIST(OnnxNode) nodes;
  LIST(OnnxTensor *) initializers;
  LIST(OnnxPort) inputs, outputs;
};

enum { OLDEST_OPSET = 1, NEWEST_OPSET = 29 };  // of the default domain
#define MICROSOFT_DOMAIN "com.microsoft"
#define ML_DOMAIN "ai.onnx.ml"
enum { NEWEST_ML_OPSET = 5 };

typedef struct {
  int64_t ir_version;
  int64_t opset;  // of the default domain; 0 when it is not imported
  int64_t microsoft_opset, ml_opset;
  OnnxGraph *graph;
} OnnxModel;

// Raises TG_ERROR_FORMAT, or TG_ERROR_LIMIT for graphs nested too deeply. Calls of the model's
// functions come back written out.
OnnxModel onnx_decode(Arena *arena, const void *bytes, size_t count);
OnnxAttribute onnx_decode_attribute(Arena *arena, Wire message);
bool onnx_is_default_domain(const char *domain);

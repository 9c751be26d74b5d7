// Layers: operations as the user sees them. Errors, profiles and displays speak in layers.
#pragma once

#include "base/blob.h"
#include "shape/shape.h"
#include "tgjit/expr.h"

typedef struct Graph Graph;
typedef struct Layer Layer;
typedef struct Node Node;
typedef LIST(Layer *) LayerList;

typedef struct {
  const char *file;  // NULL when unknown
  int line;
} SourcePosition;

// One result of another layer.
typedef struct {
  Layer *layer;  // NULL for an operand that was left out
  int result;
} LayerInput;

typedef struct {
  Node *node;        // NULL for a result that nobody asked for
  const char *name;  // or NULL
  bool is_weak;      // a scalar, f64 or i64, that will take its partner's dtype
  const struct NarrowType
      *narrow;  // the ONNX type whose values the node holds, if no dtype; see onnx/narrow.h
} LayerResult;

typedef enum {
  HOLDS_INTEGERS,
  HOLDS_NUMBERS,
  HOLDS_EXPRS,
  HOLDS_TEXTS,
  HOLDS_ENCODED,
  // Only on the way to a layer:
  HOLDS_HANDLES,  // expressions that outlast a collection
  HOLDS_ARRAY,
} AttributeKind;

// A tensor or a subgraph of an ONNX node, as the AttributeProto that holds it.
typedef struct {
  const char *what;  // "tensor" or "graph"
  Blob *blob;        // may be deferred
} EncodedValue;

// An attribute of an operation, as a caller gives it, a builder reads it and a layer keeps it. In a layer,
// dtypes and choices are text.
typedef struct {
  const char *name;
  AttributeKind kind;
  bool is_list;  // else it has one value, or none if it was left out
  int count;
  union {
    const int64_t *integers;
    const double *numbers;
    const Expr *exprs;
    const char *const *texts;
    const EncodedValue *encoded;
    tg_expr *const *handles;
    const tg_array *array;
  };
} Attribute;

typedef struct {
  Node *variable, *value;
  bool advances_generator;  // so doing it once too often changes nothing that anyone could tell
} Assignment;

typedef LIST(Assignment) AssignmentList;

// What it takes, beside the inputs and attributes, to build a layer again.
typedef struct {
  int opset;                         // of an ONNX node; 0 for any other layer
  int depth;                         // how many subgraphs lie around the node
  int operand_count;                 // the node's own inputs, after which come those of its subgraphs
  const struct CustomOp *custom_op;  // of a registered operation; see custom_op_apply
  int placeholder_count;  // of a loop, a branch or a map: its first inputs, with which its body begins
  bool is_random;
  uint64_t seed, draw;  // the key of its first draw
} LayerOrigin;

// compact.c must follow every pointer in a layer.
// A program makes the assignments of every layer that its outputs descend from, and checks the conditions of
// those that are not in a body.
struct Layer {
  int id;
  const char *op;    // "softmax", "MatMul"
  const char *name;  // the user's, or NULL
  SourcePosition position;
  LayerOrigin origin;
  LIST(LayerInput) inputs;  // one an operand, in order
  bool borrows_sizes;       // measured ones, in its attributes, which no replay could name
  LIST(Attribute) attributes;
  LIST(LayerResult) results;
  AssignmentList assignments;
  Conditions conditions;
  int computations;  // by lazy reads, which stop counting early
  Blob **values;     // one a result, if a read has stored them; else NULL
};

// Starts a layer, to which the nodes and conditions that follow belong. Strings are copied.
Layer *graph_begin_layer(Graph *graph, const char *op, const char *name, SourcePosition position);
void layer_add_input(Graph *graph, Layer *layer, LayerInput input);
// With its name and its values, but for the elements of an array.
Attribute attribute_copy(Arena *arena, Attribute attribute);
// Adds a copy.
void layer_add_attribute(Graph *graph, Layer *layer, Attribute attribute);
// NULL when it has none of that name.
const Attribute *layer_attribute(const Layer *layer, const char *name);
// Copies the name, and returns the result's number.
int layer_add_result(Graph *graph, Layer *layer, LayerResult result);
// The graph shares the blobs, one a result.
void layer_remember(Graph *graph, Layer *layer, Blob *const *values);

// The user's name for it, else "softmax_7".
const char *layer_name(Arena *arena, const Layer *layer);
enum { DESCRIPTION_BYTES = 200 };
// For errors: "softmax 'probabilities' at model.c:12".
void layer_describe(const Layer *layer, char *text, size_t size);

void layers_sort(LayerList *layers);  // by id
// Every layer that the roots descend from, themselves included, by id.
LayerList graph_live_layers(Arena *arena, Layer *const *roots, int root_count);
// The same, less what only lies behind layers that have their values, which is no input and no variable.
LayerList graph_pending_layers(Arena *arena, Layer *const *roots, int root_count);
// Those of them whose id is at least `first_id`.
LayerList graph_layers_since(Arena *arena, Layer *const *roots, int root_count, int first_id);
// The id with which the body of a loop, a branch or a map begins; INT_MAX for any other layer.
int layer_body_start(const Layer *layer);
// graph_layers_since, less the bodies, for whose conditions the layers that end them answer.
LayerList graph_checked_layers(Arena *arena, Layer *const *roots, int root_count, int first_id);

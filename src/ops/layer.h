// Layers: operations as the user sees them. Errors, profiles and displays speak in layers.
#pragma once

#include "base/blob.h"
#include "shape/shape.h"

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
} LayerResult;

typedef enum { OPTION_INTEGER, OPTION_NUMBER, OPTION_EXPR, OPTION_TEXT, OPTION_ENCODED } OptionKind;

// A tensor or a subgraph of an ONNX node, as the AttributeProto that holds it.
typedef struct {
  const char *what;  // "tensor" or "graph"
  Blob *blob;        // may be deferred
} EncodedOption;

// An attribute of the operation. Dtypes and choices are text. All of it lives in the graph.
typedef struct {
  const char *name;
  OptionKind kind;
  bool is_list;  // else it has one value
  int count;
  union {
    const int64_t *integers;
    const double *numbers;
    const Expr *exprs;
    const char *const *texts;
    const EncodedOption *encoded;
  };
} LayerOption;

typedef struct {
  Node *variable, *value;
} Assignment;

typedef LIST(Assignment) AssignmentList;

// What it takes, beside the inputs and options, to build a layer again.
typedef struct {
  int opset;                         // of an ONNX node; 0 for any other layer
  int depth;                         // how many subgraphs lie around the node
  int operand_count;                 // the node's own inputs, after which come those of its subgraphs
  const struct CustomOp *custom_op;  // of a registered operation; see custom_op_apply
  bool is_random;
  uint64_t seed, draw;  // the key of its first draw
} LayerOrigin;

// compact.c must follow every pointer in a layer.
// A program checks the conditions, and makes the assignments, of every layer that its outputs descend from.
struct Layer {
  int id;
  const char *op;    // "softmax", "MatMul"
  const char *name;  // the user's, or NULL
  SourcePosition position;
  LayerOrigin origin;
  LIST(LayerInput) inputs;  // one an operand, in order
  LIST(LayerOption) options;
  LIST(LayerResult) results;
  AssignmentList assignments;
  Conditions conditions;
};

// Starts a layer, to which the nodes and conditions that follow belong. Strings are copied.
Layer *graph_begin_layer(Graph *graph, const char *op, const char *name, SourcePosition position);
void layer_add_input(Graph *graph, Layer *layer, LayerInput input);
// Copies the name and the values.
void layer_add_option(Graph *graph, Layer *layer, LayerOption option);
// NULL when it has none of that name.
const LayerOption *layer_option(const Layer *layer, const char *name);
// Copies the name, and returns the result's number.
int layer_add_result(Graph *graph, Layer *layer, LayerResult result);

// The user's name for it, else "softmax_7".
const char *layer_name(Arena *arena, const Layer *layer);
// For errors: "softmax 'probabilities' at model.c:12".
void layer_describe(const Layer *layer, char *text, size_t size);

void layers_sort(LayerList *layers);  // by id
// Every layer that the roots descend from, themselves included, by id.
LayerList graph_live_layers(Arena *arena, Layer *const *roots, int root_count);

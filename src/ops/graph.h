// The graph: immutable nodes, each one primitive, and the layers that made them.
#pragma once

#include "base/blob.h"
#include "ops/layer.h"
#include "ops/primitives.h"
#include "runtime/callback.h"
#include "runtime/variable.h"
#include "shape/view.h"

typedef LIST(Node *) NodeList;

enum { MAX_SPATIAL_RANK = 3, MAX_NODES = 1 << 22 };

typedef struct {
  int64_t groups;
  int64_t strides[MAX_SPATIAL_RANK], dilations[MAX_SPATIAL_RANK];
  Expr before[MAX_SPATIAL_RANK], after[MAX_SPATIAL_RANK];  // zeros around the image
} ConvOptions;

typedef struct RuleUse RuleUse;
typedef struct Point Point;
typedef Node *PointRule(Point at);

// How gradients pass an operation as a whole; see marker.h. It has one of the two functions.
typedef struct {
  void (*apply)(const RuleUse *use, Node **gradients);
  PointRule *at_point;
  Blob *owner;  // keeps `data` alive, or NULL
  void *data;
  AxisSet axes;
  double parameter;
  int batch_rank;  // leading axes that maps have added, of which `apply` knows nothing
} GradientRule;

// What a node needs beside its operands and shape; fields that its primitive does not use are zero.
typedef struct {
  int axis;      // SLICE, PAD, WINDOW, CONCAT, SCAN, ARGSORT, SORT, ARG_EXTREME, SUPPRESS
  AxisSet axes;  // REDUCE, GATHER, SCATTER
  Op combine;    // REDUCE, SCAN, SCATTER, ARG_EXTREME
  int number;    // LOOP_END: how many states. CALLBACK, RULE: how many operands. A result: which
  union {
    const char *name;  // INPUT
    Variable *variable;
    const Callback *callback;
    GradientRule rule;
    struct {
      Blob *blob;  // NULL when the graph's arena holds the elements
      // Row-major; need not be aligned. NULL when the elements are all of the blob, which may be deferred.
      // Only a constant of more than FEW_ELEMENTS is so.
      const void *data;
    } constant;
    Expr formula;  // over the indices of the node's shape
    Expr symbol;   // MEASURE, and the counter of a LOOP or WHILE
    uint8_t order[MAX_RANK];
    struct {
      Expr start, step;
    } slice;
    Expr pad_before;
    struct {
      Expr stride, dilation;
    } window;
    bool descending;  // ARGSORT, SORT
    ConvOptions conv;
    const void *form;  // PACKED_MATMUL
  };
} Attributes;

struct Node {
  Op op;
  int id;  // order of creation, so a node comes after all that it depends on
  Graph *graph;
  Layer *layer;  // the first that made it
  tg_dtype dtype;
  Shape shape;
  Attributes attributes;
  int operand_count;
  // After the operands come the sources (MEASURE and LOOP nodes) of the symbols that it uses.
  int dependency_count;
  Node **operands;
  Node *loop;      // the innermost LOOP that changes it or WHILE that holds it; a loop's is the one around it
  bool is_static;  // computed from constants alone, with no symbol anywhere
  bool is_template;  // depends on a placeholder, so only copies of it ever run
  int state_count;   // of a LOOP
  Node *end;         // of a LOOP or a WHILE, once that exists; nothing more may then join its body
};

struct Graph {
  Arena arena;
  ExprPool *pool;
  Layer *layer;      // the one being built
  Layer *checker;    // takes the conditions in its place, during a LayerVisit; else NULL
  Node *open_while;  // the WHILE whose body is being built, or NULL
  int node_count, layer_count;
  Table nodes;         // for common subexpressions
  Map part_starts;     // by concatenation, once it is sliced: the Expr at which each part starts
  Map carried_values;  // by WHILE or WHILE_END: the nodes that it was given, before halves were widened
  size_t blob_bytes;   // of its constants and variables
  size_t byte_limit;   // for graph_check_room
  bool keeps_layouts;  // views of constants stay views: the compiler has arranged them for its kernels
};

// Both raise. The graph is freed with `owner`, or before that by graph_free.
Graph *graph_new(Arena *owner);
void graph_free(Graph *graph);
static inline size_t graph_held_bytes(const Graph *graph) { return graph->arena.bytes + graph->blob_bytes; }
// Raises TG_ERROR_MEMORY unless the graph and `bytes` more stay within its limit.
void graph_check_room(const Graph *graph, size_t bytes);

// Those of the current layer. In the body of a WHILE, new guards hold only while it runs.
static inline Conditions *graph_conditions(Graph *graph) {
  Conditions *conditions = &(graph->checker ? graph->checker : graph->layer)->conditions;
  conditions->iteration = graph->open_while ? graph->open_while->attributes.symbol : NULL;
  return conditions;
}
// Has new nodes belong to an older layer for a while. Their conditions stay with the current one.
typedef struct {
  Layer *layer, *checker;
} LayerVisit;

static inline LayerVisit graph_visit_layer(Graph *graph, Layer *layer) {
  LayerVisit before = {graph->layer, graph->checker};
  if (!graph->checker) graph->checker = graph->layer;
  graph->layer = layer;
  return before;
}
static inline void graph_end_visit(Graph *graph, LayerVisit before) {
  graph->layer = before.layer;
  graph->checker = before.checker;
}

static inline Expr graph_integer(Graph *graph, int64_t value) { return expr_constant(graph->pool, value); }
static inline OpClass node_class(const Node *node) { return op_traits[node->op].op_class; }
static inline bool node_is_matmul(const Node *node) {
  return node->op == OP_MATMUL || node->op == OP_PACKED_MATMUL;
}
// Negative axes count from the end.
static inline Expr node_size(const Node *node, int axis) {
  return node->shape.sizes[axis < 0 ? axis + node->shape.rank : axis];
}
// Of a node whose sizes are constants.
static inline size_t node_bytes(const Node *node) {
  return (size_t)expr_times(shape_count(&node->shape), dtype_bytes(node->dtype))->value;
}
// The blob that supplies a constant's elements, if they have no address; else NULL.
static inline Blob *deferred_elements(const Node *constant) {
  return constant->attributes.constant.data ? NULL : constant->attributes.constant.blob;
}
// A constant's elements, which may be read into `arena`. Raises.
static inline const void *constant_elements(Arena *arena, const Node *constant) {
  const Blob *deferred = deferred_elements(constant);
  return deferred ? blob_view(arena, deferred) : constant->attributes.constant.data;
}
// "f32[batch, 784]", in the graph's arena.
const char *node_type_text(const Node *node);
// For what would need its value.
_Noreturn void refuse_placeholder(const Node *placeholder);

void nodes_sort(NodeList *nodes);  // by id
// Everything that the roots depend on, themselves included, by id. What is left out is dead code.
NodeList graph_live_nodes(Arena *arena, Node *const *roots, int root_count);
// Those of them whose id is at least `first_id`; older ones are not even visited.
NodeList graph_nodes_since(Arena *arena, Node *const *roots, int root_count, int first_id);

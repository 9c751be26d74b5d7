// Interning: equal drafts become one node, which knows what it depends on and which loop it is in.
#include "ops/draft.h"

#include <string.h>

#include "base/integer.h"

// Larger constants are kept in blobs, which copies of the graph share.
enum { ARENA_CONSTANT_BYTES = 1024 };

Node node_draft(Graph *graph, Op op, tg_dtype dtype, const Shape *shape, Node *const *operands, int count) {
  Node draft;
  memset(&draft, 0, sizeof draft);  // an initialiser need not clear the whole of a union
  draft.op = op;
  draft.id = graph->node_count;
  draft.graph = graph;
  draft.dtype = dtype;
  draft.shape = shape_of(graph->pool, shape->sizes, shape->rank);
  draft.operands = (Node **)operands;
  draft.operand_count = draft.dependency_count = count;
  return draft;
}

int64_t constant_count(const Shape *shape) {
  int64_t count = 1;
  bool overflows = false;
  for (int axis = 0; axis < shape->rank; axis++) {
    Expr size = shape->sizes[axis];
    if (!expr_is_constant(size) || size->value < 0) return -1;
    if (count && size->value > INT64_MAX / (int64_t)sizeof(Scalar) / count) {
      overflows = true;
    } else {
      count *= size->value;
    }
  }
  return overflows && count ? -1 : count;
}

Expr empty_condition(const Shape *shape) {
  Expr zero = expr_constant(shape->pool, 0), empty = zero;
  for (int axis = 0; axis < shape->rank; axis++) empty = expr_or(empty, expr_equal(shape->sizes[axis], zero));
  return empty;
}

int draft_expressions(Node *draft, Expr **fields) {
  Attributes *attributes = &draft->attributes;
  int count = 0;
  switch (draft->op) {
    case OP_FORMULA: fields[count++] = &attributes->formula; break;
    case OP_LOOP: fields[count++] = &attributes->symbol; break;
    case OP_PAD: fields[count++] = &attributes->pad_before; break;
    case OP_SLICE:
      fields[count++] = &attributes->slice.start;
      fields[count++] = &attributes->slice.step;
      break;
    case OP_WINDOW:
      fields[count++] = &attributes->window.stride;
      fields[count++] = &attributes->window.dilation;
      break;
    case OP_CONV:
      for (int axis = 0; axis < draft->shape.rank - 2; axis++) {
        fields[count++] = &attributes->conv.before[axis];
        fields[count++] = &attributes->conv.after[axis];
      }
      break;
    case OP_INPUT:
    case OP_CONSTANT:
    case OP_VARIABLE:
    case ANY_ELEMENTWISE:
    case OP_RESHAPE:
    case OP_PERMUTE:
    case OP_EXPAND:
    case OP_CONTIGUOUS:
    case OP_CONCAT:
    case OP_GATHER:
    case OP_SCATTER:
    case OP_REDUCE:
    case OP_SCAN:
    case OP_ARGSORT:
    case OP_SORT:
    case OP_ARG_EXTREME:
    case OP_SUPPRESS:
    case OP_FOURIER:
    case OP_MATMUL:
    case OP_PACKED_MATMUL:
    case OP_MARKER ... OP_CARRIED:
    case OP_LOOP_STATE ... OP_LOOP_RESULT: break;
  }
  return count;
}

// ---- Dependencies ----

typedef struct {
  int count;
  Expr items[MAX_RANK + MAX_ATTRIBUTE_EXPRESSIONS];
} Expressions;

static Expressions all_expressions(Node *draft) {
  Expressions all = {0};
  Expr *fields[MAX_ATTRIBUTE_EXPRESSIONS];
  for (int i = draft_expressions(draft, fields); i--;) all.items[all.count++] = *fields[i];
  for (int axis = 0; axis < draft->shape.rank; axis++) all.items[all.count++] = draft->shape.sizes[axis];
  return all;
}

bool draft_is_static(Node *draft) {
  if (draft->op == OP_INPUT || draft->op == OP_VARIABLE || node_class(draft) == CLASS_CONTROL) return false;
  for (int i = 0; i < draft->operand_count; i++)
    if (!draft->operands[i]->is_static) return false;
  Expressions all = all_expressions(draft);
  for (int i = 0; i < all.count; i++)
    if (all.items[i]->has_symbols) return false;
  return true;
}

// Appends the sources of the draft's symbols to its operands.
static void add_sources(Node *draft) {
  Arena *arena = &draft->graph->arena;
  Expressions all = all_expressions(draft);
  ExprList symbols = {0};
  for (int i = 0; i < all.count; i++)
    if (all.items[i]->has_sources) expr_collect_symbols(arena, all.items[i], &symbols);
  if (!symbols.count) return;
  for (int axis = 0; axis < draft->shape.rank; axis++)
    if (draft->shape.sizes[axis]->has_counters)
      raise_error(TG_ERROR_UNSUPPORTED, "the shape of %s changes from one iteration of a loop to the next",
                  node_type_text(draft));
  Node **dependencies = NEW_ARRAY(arena, Node *, draft->operand_count + symbols.count);
  for (int i = 0; i < draft->operand_count; i++) dependencies[i] = draft->operands[i];
  FOR_EACH (symbol, &symbols)
    if ((*symbol)->symbol->source) dependencies[draft->dependency_count++] = (*symbol)->symbol->source;
  draft->operands = dependencies;
}

// What is built in the body of a WHILE stays there, since it may not be safe to compute anywhere else.
static void pin_to_open_while(Node *draft) {
  Graph *graph = draft->graph;
  if (!graph->open_while || draft->op == OP_INPUT || draft->op == OP_VARIABLE || draft_is_static(draft))
    return;
  Node **dependencies = NEW_ARRAY(&graph->arena, Node *, draft->dependency_count + 1);
  for (int i = 0; i < draft->dependency_count; i++) dependencies[i] = draft->operands[i];
  dependencies[draft->dependency_count++] = graph->open_while;
  draft->operands = dependencies;
}

bool loop_encloses(const Node *outer, const Node *inner) {
  while (inner && inner != outer) inner = inner->loop;
  return inner == outer;
}

static Node *innermost_loop(const Node *draft) {
  Node *innermost = draft->op == OP_LOOP ? draft->loop : NULL;
  for (int i = 0; i < draft->dependency_count; i++) {
    Node *dependency = draft->operands[i];
    Node *loop = dependency->op == OP_LOOP || dependency->op == OP_WHILE ? dependency : dependency->loop;
    if (loop && loop->end)
      raise_error(TG_ERROR_ARGUMENT, "a value from the body of a loop is used after the loop has ended");
    if (loop_encloses(innermost, loop)) {
      innermost = loop;
    } else if (!loop_encloses(loop, innermost)) {
      raise_error(TG_ERROR_ARGUMENT, "values from two loops meet, and neither loop is inside the other");
    }
  }
  return innermost;
}

static Node *enclosing_loop(const Node *draft) {
  Node *loop = innermost_loop(draft);
  if (draft->op == OP_LOOP && loop != draft->loop)
    raise_error(TG_ERROR_ARGUMENT, "the count of a loop changes in a loop that is not around it");
  if (draft->op != OP_LOOP_END && draft->op != OP_WHILE_END) return loop;
  if (loop != draft->operands[0])
    raise_error(TG_ERROR_ARGUMENT, "a loop ends with a value from an inner loop that has not ended");
  return loop->loop;
}

// ---- Equality ----

// All that tells nodes apart, but for their operands and the elements of constants.
typedef struct {
  int count;
  uint64_t words[7 + 2 * MAX_RANK + 4 * MAX_SPATIAL_RANK];
} Signature;

static void sign(Signature *signature, uint64_t word) { signature->words[signature->count++] = word; }

static Signature signature_of(Node *node) {
  const Attributes *attributes = &node->attributes;
  Signature signature = {6,
                         {node->op, node->dtype, (uint64_t)attributes->axis, attributes->axes,
                          attributes->combine, (uint64_t)attributes->number}};
  Expressions all = all_expressions(node);
  for (int i = 0; i < all.count; i++) sign(&signature, (uintptr_t)all.items[i]);
  sign(&signature, (uintptr_t)node->loop);
  if (node->op == OP_VARIABLE) sign(&signature, (uintptr_t)attributes->variable);
  if (node->op == OP_CONSTANT && !has_at_most(&node->shape, FEW_ELEMENTS))
    sign(&signature, (uintptr_t)attributes->constant.blob);
  if (node->op == OP_PACKED_MATMUL) sign(&signature, (uintptr_t)attributes->form);
  if (node->op == OP_ARGSORT || node->op == OP_SORT) sign(&signature, attributes->descending);
  if (node->op == OP_CONV) sign(&signature, (uint64_t)attributes->conv.groups);
  for (int axis = 0; node->op == OP_CONV && axis < node->shape.rank - 2; axis++) {
    sign(&signature, (uint64_t)attributes->conv.strides[axis]);
    sign(&signature, (uint64_t)attributes->conv.dilations[axis]);
  }
  for (int axis = 0; node->op == OP_PERMUTE && axis < node->shape.rank; axis++)
    sign(&signature, attributes->order[axis]);
  return signature;
}

static size_t constant_bytes(const Node *constant) {
  return (size_t)constant_count(&constant->shape) * (size_t)dtype_bytes(constant->dtype);
}

typedef struct {
  const void *start;
  size_t count;
} Bytes;

// The operands of a node, the elements of a small constant, or the address of a large one.
static Bytes content_of(const Node *node) {
  if (node->op != OP_CONSTANT)
    return (Bytes){(const void *)node->operands, (size_t)node->operand_count * sizeof(Node *)};
  if (has_at_most(&node->shape, FEW_ELEMENTS))
    return (Bytes){node->attributes.constant.data, constant_bytes(node)};
  return (Bytes){(const void *)&node->attributes.constant.data, sizeof(void *)};
}

static bool same_bytes(Bytes a, Bytes b) {
  return a.count == b.count && (!a.count || !memcmp(a.start, b.start, a.count));
}

static Bytes signature_bytes(const Signature *signature) {
  return (Bytes){signature->words, (size_t)signature->count * sizeof(uint64_t)};
}

static uint64_t hash_node(Node *node) {
  Signature signature = signature_of(node);
  Bytes head = signature_bytes(&signature), content = content_of(node);
  return hash_mix(hash_bytes(head.start, head.count), hash_bytes(content.start, content.count));
}

static bool same_node(const void *a, const void *b) {
  Signature first = signature_of((Node *)a), second = signature_of((Node *)b);
  return same_bytes(signature_bytes(&first), signature_bytes(&second)) &&
         same_bytes(content_of(a), content_of(b));
}

// ---- Adding ----

// Makes the elements, which the draft only borrows, last as long as the graph.
static void keep_elements(Node *constant) {
  Arena *arena = &constant->graph->arena;
  Attributes *attributes = &constant->attributes;
  size_t bytes = constant_bytes(constant);
  if (bytes <= ARENA_CONSTANT_BYTES) {
    attributes->constant.blob = NULL;
    attributes->constant.data = arena_copy(arena, attributes->constant.data, bytes, 1);
  } else if (attributes->constant.blob) {
    blob_share(arena, attributes->constant.blob);
  } else {
    attributes->constant.blob = blob_allocate(arena, bytes);
    attributes->constant.data =
        memcpy(blob_data(attributes->constant.blob), attributes->constant.data, bytes);
  }
}

static size_t bytes_in_blobs(const Node *node) {
  if (node->op == OP_VARIABLE) return variable_bytes(node->attributes.variable);
  return node->op == OP_CONSTANT && constant_bytes(node) > ARENA_CONSTANT_BYTES ? constant_bytes(node) : 0;
}

bool draft_is_template(const Node *draft) {
  for (int i = 0; i < draft->operand_count; i++)
    if (draft->operands[i]->is_template) return true;
  return draft->op == OP_PLACEHOLDER;
}

static Node *add_node(Node *draft) {
  Graph *graph = draft->graph;
  if (graph->node_count == MAX_NODES)
    raise_error(TG_ERROR_LIMIT, "the graph has more than %d primitives", MAX_NODES);
  graph_check_room(graph, bytes_in_blobs(draft));
  Node *node = COPY_ARRAY(&graph->arena, Node, draft, 1);
  node->operands = COPY_ARRAY(&graph->arena, Node *, draft->operands, draft->dependency_count);
  if (node->op == OP_CONSTANT) keep_elements(node);
  if (node->op == OP_VARIABLE) variable_share(&graph->arena, node->attributes.variable);
  if (node->op == OP_CALLBACK) blob_share(&graph->arena, node->attributes.callback->self);
  if (node->op == OP_RULE && node->attributes.rule.owner)
    blob_share(&graph->arena, node->attributes.rule.owner);
  node->is_static = draft_is_static(draft);
  node->is_template = draft_is_template(draft);
  node->end = NULL;
  if (node->op == OP_LOOP_END || node->op == OP_WHILE_END) node->operands[0]->end = node;
  node->layer = graph->layer;
  graph->blob_bytes += bytes_in_blobs(node);
  node->id = graph->node_count++;
  return node;
}

static bool is_distinct(Op op) {
  return op == OP_INPUT || (op_traits[op].op_class == CLASS_CONTROL && op != OP_MEASURE &&
                            op != OP_LOOP_RESULT && op != OP_RULED);
}

Node *node_adopt(Node *draft) {
  Node *node = add_node(draft);
  if (!is_distinct(node->op)) table_add(&node->graph->arena, &node->graph->nodes, hash_node(node), node);
  return node;
}

Node *node_intern(Node *draft) {
  Graph *graph = draft->graph;
  add_sources(draft);
  pin_to_open_while(draft);
  draft->loop = enclosing_loop(draft);
  Node *node = is_distinct(draft->op) ? NULL : table_find(&graph->nodes, hash_node(draft), same_node, draft);
  return node ? node : node_adopt(draft);
}

// The first rewrite and the last: what a program is told of its sizes, and what it assumes of them.
#include "base/integer.h"
#include "composite/composite.h"
#include "control/loop.h"
#include "jit/rewrite/rewrite.h"
#include "ops/halves.h"
#include "ops/marker.h"

enum { FEW_RESULTS = 8, REDUCTION_CHUNK = 16384 };

// ---- Products ----

static Node *with_unit_axis(Node *x, int axis) {
  Shape shape = {.pool = x->shape.pool};
  for (int i = 0; i <= x->shape.rank; i++)
    shape_append(&shape, i == axis ? graph_integer(x->graph, 1) : x->shape.sizes[i - (i > axis)]);
  return op_reshape(x, &shape);
}

Node *multiply_and_sum(Node *left, Node *right) {
  int rank = left->shape.rank;
  Shape result = left->shape, terms = left->shape;
  result.sizes[rank - 1] = node_size(right, -1);
  shape_append(&terms, node_size(right, -1));
  Node *products = op_binary(OP_MUL, op_expand(with_unit_axis(left, rank), &terms),
                             op_expand(with_unit_axis(right, rank - 2), &terms));
  return op_reshape(op_reduce(OP_ADD, products, one_axis(-2, rank + 1)), &result);
}

bool is_thin_product(const Node *right) {
  return expr_is(node_size(right, -1), 1) || expr_is(node_size(right, -2), 1);
}

// ---- Reductions ----

static Node *reduce_in_chunks(Op combine, Node *x, int axis) {
  Graph *graph = x->graph;
  Expr length = node_size(x, axis), chunks = expr_ceil_div(length, REDUCTION_CHUNK);
  Expr chunk = expr_min(length, graph_integer(graph, REDUCTION_CHUNK));
  Expr missing = expr_sub(expr_mul(chunks, chunk), length);
  Shape shape = with_unit_axis(x, axis)->shape;
  shape.sizes[axis] = chunks;
  shape.sizes[axis + 1] = chunk;
  Node *padded = op_pad(x, axis, graph_integer(graph, 0), missing, nd_identity(graph, combine, x->dtype));
  Node *partial = op_reduce(combine, op_reshape(padded, &shape), (AxisSet)bit(axis + 1));
  shape = x->shape;
  shape.sizes[axis] = chunks;
  return op_reshape(partial, &shape);
}

// Two reductions, so that threads can share one with few results; NULL where there is no need.
static Node *rewrite_long_reduction(Op combine, Node *x, AxisSet axes) {
  Expr results = graph_integer(x->graph, 1), length = results;
  AxisSet long_axes = 0;
  for (int axis = 0; axis < x->shape.rank; axis++) {
    Expr *factor = axes & bit(axis) ? &length : &results;
    *factor = expr_mul(*factor, node_size(x, axis));
    if (factor == &length && !expr_is(node_size(x, axis), 1)) long_axes |= bit(axis);
  }
  if (results->bounds.high >= FEW_RESULTS || length->bounds.high < 4 * (int64_t)REDUCTION_CHUNK ||
      x->shape.rank == MAX_RANK)
    return NULL;
  AxisSet inner_axes = long_axes & (long_axes - 1);
  Node *partial =
      inner_axes ? op_reduce(combine, x, inner_axes) : reduce_in_chunks(combine, x, __builtin_ctz(long_axes));
  return op_reduce(combine, partial, axes);
}

// ---- Sorts ----

// The ARGSORT that gives a gather its one index, where all other axes keep their places; or NULL.
static const Node *order_of(const Node *gather) {
  const Node *order = NULL;
  for (int axis = 0; axis < gather->operands[0]->shape.rank; axis++) {
    const Node *index = gather->operands[1 + axis];
    if (!order && index->op == OP_ARGSORT && index->attributes.axis == axis) {
      order = index;
    } else if (index->op != OP_FORMULA || axis >= gather->shape.rank ||
               index->attributes.formula != shape_index(&gather->shape, axis)) {
      return NULL;
    }
  }
  return order;
}

// gather(x, argsort(x)) becomes sort(x), unless the positions are wanted too.
static Node *rewrite_sorting_gather(Copier *copier, const Node *gather, const int *readers) {
  const Node *order = order_of(gather);
  if (!order || readers[order->id] > 1) return NULL;
  Node *x = copier_get(copier, gather->operands[0]), *keys = copier_get(copier, order->operands[0]);
  bool widens = keys->op == OP_CAST && keys->dtype == TG_F32 && dtype_is_half(x->dtype);
  if ((widens ? keys->operands[0] : keys) != x) return NULL;
  int axis = order->attributes.axis;
  Expr count = expr_rewrite(&copier->sizes, node_size(order, axis));
  return op_rounded(op_sort_first(keys, axis, order->attributes.descending, count), x->dtype);
}

// ---- Loops ----

typedef struct {
  int *readers;
  Map read_values;  // by the end of a loop: a bool for each of its values
} Uses;

static Uses uses_in(Arena *arena, const Computation *computation) {
  Uses uses = {.readers = computation_readers(arena, computation)};
  NodeList nodes = computation_live_nodes(arena, computation);
  FOR_EACH (item, &nodes) {
    const Node *node = *item;
    if (node->op == OP_LOOP_END || node->op == OP_WHILE_END)
      map_put(arena, &uses.read_values, node, NEW_ARRAY(arena, bool, loop_value_count(node)));
    bool *is_read = node->op == OP_LOOP_RESULT || node->op == OP_CARRIED
                        ? map_get(&uses.read_values, node->operands[0])
                        : NULL;
    if (is_read) is_read[node->attributes.number] = true;
  }
  return uses;
}

// A stack that nobody reads becomes one of empty rows, so that the other values keep their numbers.
static Node *without_unread_stacks(Copier *copier, const Node *end, const bool *is_read) {
  Node emptied = *end;
  emptied.operands = COPY_ARRAY(copier->arena, Node *, end->operands, end->dependency_count);
  for (int i = loop_state_count(end); i < loop_value_count(end); i++) {
    if (is_read[i]) continue;
    Node *stand_in = NEW(copier->arena, Node);
    Shape nothing = {copier->to->pool, 1, {graph_integer(copier->to, 0)}};
    copier_set(copier, stand_in, nd_full(copier->to, TG_F32, &nothing, 0));
    emptied.operands[loop_value_place(end, i)] = stand_in;
  }
  return copier_copy(copier, &emptied);
}

// ---- The rule ----

Node *sized_like(Copier *copier, const Node *original, Node *replacement) {
  for (int axis = 0; replacement && axis < original->shape.rank; axis++) {
    Range whole = {graph_integer(copier->to, 0), expr_rewrite(&copier->sizes, node_size(original, axis)),
                   graph_integer(copier->to, 1)};
    replacement = op_slice(replacement, axis, whole);
  }
  return replacement;
}

static Node *simplified(Copier *copier, const Node *node, void *data) {
  const Uses *uses = data;
  const int *readers = uses->readers;
  const bool *is_read = map_get(&uses->read_values, node);
  if (is_read) return without_unread_stacks(copier, node, is_read);
  if (node->op == OP_GATHER) return sized_like(copier, node, rewrite_sorting_gather(copier, node, readers));
  if (node->op != OP_MATMUL && node->op != OP_REDUCE) return NULL;
  Node *x = copier_get(copier, node->operands[0]);
  if (node->op == OP_REDUCE)
    return sized_like(copier, node,
                      rewrite_long_reduction(node->attributes.combine, x, node->attributes.axes));
  Node *right = copier_get(copier, node->operands[1]);
  return sized_like(copier, node, is_thin_product(right) ? multiply_and_sum(x, right) : op_matmul(x, right));
}

// ---- The passes ----

Copier copier_for_compiling(Arena *owner, Arena *scratch) {
  Graph *graph = graph_new(owner);
  graph->keeps_layouts = true;
  Copier copier = copier_new(scratch, graph);
  copier.drops_markers = true;
  return copier;
}

// What markers have kept from folding into constants must do so before layouts are kept.
static Computation with_constants_folded(Arena *arena, const Computation *source) {
  NodeList nodes = computation_live_nodes(arena, source);
  bool hides_constants = false;
  FOR_EACH (node, &nodes) hides_constants |= node_is_marker(*node) && (*node)->operands[0]->is_static;
  if (!hides_constants) return *source;
  Copier copier = copier_new(arena, graph_new(arena));
  copier.drops_markers = true;
  return computation_copy(source, &copier, NULL, NULL);
}

// `source`, with checks of its own that can be added to.
static Computation with_own_checks(Arena *arena, Computation source) {
  source.checks.items = COPY_ARRAY(arena, Requirement, source.checks.items, source.checks.count);
  source.checks.capacity = source.checks.count;
  return source;
}

Computation simplify(Arena *arena, const Computation *source, const ExprList *facts) {
  Copier copier = copier_for_compiling(arena, arena);
  Computation declared = with_own_checks(arena, with_constants_folded(arena, source));
  FOR_EACH (fact, facts) {
    if (!rewriter_assume(&copier.sizes, *fact))
      raise_error(TG_ERROR_ARGUMENT, "the fact %s cannot hold", expr_text(arena, *fact));
    PUSH(arena, &declared.checks, (Requirement){*fact, .text = "a fact that the program was compiled with"});
  }
  Uses uses = uses_in(arena, &declared);
  return computation_copy(&declared, &copier, simplified, &uses);
}

Computation specialize(Arena *arena, const Computation *source, bool is_general) {
  Computation variant = with_own_checks(arena, *source);
  variant.assumptions = (ExprList){0};
  if (is_general || !source->assumptions.count) return variant;
  Copier copier = copier_for_compiling(arena, arena);
  FOR_EACH (assumption, &source->assumptions) {
    Expr condition = expr_rewrite(&copier.sizes, *assumption);
    if (!expr_is(condition, 1) && rewriter_assume(&copier.sizes, *assumption))
      PUSH(arena, &variant.checks,
           (Requirement){condition, "an assumption of the compiled form", .is_assumption = true});
  }
  return computation_copy(&variant, &copier, NULL, NULL);
}

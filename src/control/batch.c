// Each node that varies becomes the same primitive with one more axis, its first.
#include "control/batch.h"

#include <string.h>

#include "composite/composite.h"
#include "control/flow.h"
#include "control/loop.h"
#include "control/variation.h"
#include "ops/draft.h"
#include "ops/fold/fold.h"

typedef struct {
  Arena *arena;
  Graph *graph;
  Variation variation;
  Copier copier;
  Expr count;
  Map running;  // from a WHILE whose condition varies to bool[count]: the rows that are still in it
} Batcher;

static Shape batched_shape(Batcher *b, const Node *node) {
  Shape shape = copier_shape(&b->copier, &node->shape);
  return stacked_rows(b->count, &shape);
}

static Node *copy_of(const Batcher *b, Node *node) { return copy_or_itself(&b->copier, node); }

// The node's copy with the new axis, whether it varies or not.
static Node *batched(const Batcher *b, Node *node) {
  Node *copy = copy_of(b, node);
  if (varies(&b->variation, node)) return copy;
  Shape shape = stacked_rows(b->count, &copy->shape);
  return op_expand(nd_insert_axis(copy, 0), &shape);
}

// `x` in the rows where `flags` holds.
static Node *by_row(Node *flags, Node *x, Node *otherwise) {
  return nd_where(nd_along_axis(flags, 0, x->shape.rank), x, otherwise);
}

// NULL where all rows run.
static Node *running_rows(const Batcher *b, const Node *node) {
  for (const Node *loop = node->loop; loop; loop = loop->loop)
    if (map_get(&b->running, loop)) return map_get(&b->running, loop);
  return NULL;
}

// ---- Plain primitives ----

// The node with its new shape, and room for one more operand. The operands are still the originals.
static Node draft_of(Batcher *b, const Node *node) {
  Node **operands = NEW_ARRAY(b->arena, Node *, node->operand_count + 1);
  memcpy((void *)operands, (const void *)node->operands, (size_t)node->operand_count * sizeof(Node *));
  Shape shape = batched_shape(b, node);
  Node draft = node_draft(b->graph, node->op, node->dtype, &shape, operands, node->operand_count);
  draft.attributes = node->attributes;
  Expr *fields[MAX_ATTRIBUTE_EXPRESSIONS];
  int count = node->op == OP_CONV ? 0 : draft_expressions(&draft, fields);
  for (int i = 0; i < count; i++) *fields[i] = expr_rewrite(&b->copier.sizes, *fields[i]);
  return draft;
}

static Node batched_draft(Batcher *b, const Node *node) {
  Node draft = draft_of(b, node);
  for (int i = 0; i < node->operand_count; i++) draft.operands[i] = batched(b, node->operands[i]);
  return draft;
}

static Node *batch_permute(Batcher *b, const Node *node) {
  int order[MAX_RANK + 1] = {0};
  for (int axis = 0; axis < node->shape.rank; axis++) order[axis + 1] = node->attributes.order[axis] + 1;
  return op_permute(batched(b, node->operands[0]), order);
}

static Node *padded(Batcher *b, const Node *pad, Node *x, Node *fill) {
  Node draft = draft_of(b, pad);
  draft.dtype = x->dtype;
  draft.operands[0] = x;
  draft.operands[1] = fill;
  draft.attributes.axis++;
  return node_finish(&draft);
}

static Node *batch_pad(Batcher *b, const Node *pad) {
  Node *x = batched(b, pad->operands[0]), *fill = copy_of(b, pad->operands[1]);
  if (!varies(&b->variation, pad->operands[1])) return padded(b, pad, x, fill);
  Node *is_inside = padded(b, pad, nd_full(b->graph, TG_BOOL, &x->shape, 1), nd_scalar(b->graph, TG_BOOL, 0));
  return nd_where(is_inside, padded(b, pad, x, nd_scalar(b->graph, x->dtype, 0)),
                  nd_along_axis(fill, 0, x->shape.rank));
}

// A row that has left its loop may hold any index.
static Node *batch_index(Batcher *b, const Node *node, int axis, const Shape *shape) {
  Node *index = node->operands[1 + axis], *running = running_rows(b, node);
  if (has_axis(node->attributes.axes, axis))
    return running ? by_row(running, batched(b, index), nd_number(index, 0)) : batched(b, index);
  Expr moved[MAX_RANK];
  for (int slot = 0; slot < index->shape.rank; slot++) moved[slot] = shape_index(shape, slot + 1);
  Expr formula = expr_rewrite(&b->copier.sizes, index->attributes.formula);
  return known_index(b->graph, shape, expr_substitute_indices(formula, moved, index->shape.rank));
}

static Node *batch_indexing(Batcher *b, const Node *node) {
  Node draft = draft_of(b, node), *x = node->operands[0], **next = draft.operands;
  Shape shape = batched_shape(b, node->op == OP_SCATTER ? node->operands[node->operand_count - 1] : node);
  bool has_rows = node->op == OP_SCATTER || varies(&b->variation, x);
  *next++ = has_rows ? batched(b, x) : copy_of(b, x);
  if (has_rows) *next++ = known_index(b->graph, &shape, shape_index(&shape, 0));
  for (int axis = 0; axis < x->shape.rank; axis++) *next++ = batch_index(b, node, axis, &shape);
  if (node->op == OP_SCATTER) *next++ = batched(b, node->operands[node->operand_count - 1]);
  draft.operand_count = draft.dependency_count = (int)(next - draft.operands);
  draft.attributes.axes <<= has_rows;
  settle_indices(&draft);
  require_something_to_index(&draft);
  return node_finish(&draft);
}

// [count, m, k] by [k, n], as one product.
static Node *product_of_rows(const Batcher *b, Node *rows, Node *matrix) {
  return nd_unflatten(op_matmul(nd_flatten(rows, 0, 1), matrix), 0, b->count, node_size(rows, 1));
}

static Node *batch_matmul(Batcher *b, const Node *node) {
  Node *left = node->operands[0], *right = node->operands[1];
  if (node->shape.rank == 2 && !varies(&b->variation, right))
    return product_of_rows(b, batched(b, left), copy_of(b, right));
  if (node->shape.rank > 2 || varies(&b->variation, left))
    return op_matmul(batched(b, left), batched(b, right));
  Node *rows = nd_swap_axes(batched(b, right), 1, 2);
  return nd_swap_axes(product_of_rows(b, rows, nd_swap_axes(copy_of(b, left), 0, 1)), 1, 2);
}

static Node *batch_conv(Batcher *b, const Node *node) {
  Node *images = batched(b, node->operands[0]);
  ConvOptions options = node->attributes.conv;
  for (int i = 0; i < node->shape.rank - 2; i++) {
    options.before[i] = expr_rewrite(&b->copier.sizes, options.before[i]);
    options.after[i] = expr_rewrite(&b->copier.sizes, options.after[i]);
  }
  Node *all = op_conv(nd_flatten(images, 0, 1), copy_of(b, node->operands[1]), &options);
  return nd_unflatten(all, 0, b->count, node_size(images, 1));
}

static Node *batch_key(Batcher *b, const Node *node) {
  Node *keys = batched(b, node->operands[0]);
  return nd_vary_key(keys, nd_iota(b->graph, TG_I64, &keys->shape, 0));
}

// A rule has the results among its operands, and no shape of its own.
static Node *batch_rule(Batcher *b, const Node *node) {
  Node draft = batched_draft(b, node);
  draft.shape.rank = 0;
  draft.attributes.rule.batch_rank++;
  return node_finish(&draft);
}

// ---- Loops ----

static Node *value_for(const Batcher *b, const Node *end, int number, Node *value) {
  return loop_value_varies(&b->variation, end, number) ? batched(b, value) : copy_of(b, value);
}

// With a condition that varies, the loop runs while any row does, and a last state says which.
static void note_running(const Batcher *b, NodeList *values, Node *running) {
  Node *rows = running ? op_binary(OP_AND, values->items[0], running) : values->items[0];
  values->items[0] = nd_reduce(OP_MAX, rows, 1, false);
  PUSH(b->arena, values, rows);
}

static Node *begin_while(Batcher *b, const Node *loop) {
  NodeList initials = {0};
  Node *runs = value_for(b, loop->end, 0, loop->operands[0]);
  PUSH(b->arena, &initials, runs);
  for (int i = 1; i < loop->operand_count; i++)
    PUSH(b->arena, &initials, value_for(b, loop->end, i, loop->operands[i]));
  if (varies(&b->variation, loop)) note_running(b, &initials, running_rows(b, loop));
  Node *copy = op_while(initials.items, initials.count);
  rewriter_replace(&b->copier.sizes, loop->attributes.symbol, copy->attributes.symbol);
  if (varies(&b->variation, loop))
    map_put(b->arena, &b->running, loop, op_carried(copy, initials.count - 1, &runs->shape));
  return copy;
}

static Node *end_while(Batcher *b, const Node *end) {
  Node *loop = b->graph->open_while = copy_of(b, end->operands[0]);
  Node *running = map_get(&b->running, end->operands[0]);
  NodeList values = {0};
  PUSH(b->arena, &values, value_for(b, end, 0, loop_value(end, 0)));
  for (int i = 1; i < loop_value_count(end); i++) {
    Node *next = value_for(b, end, i, loop_value(end, i));
    PUSH(b->arena, &values, running ? by_row(running, next, op_carried(loop, i, &next->shape)) : next);
  }
  if (running) note_running(b, &values, running);
  return op_while_end(loop, values.items, values.count);
}

static Node *end_loop(Batcher *b, const Node *end) {
  Node draft = draft_of(b, end);
  draft.shape.rank = 0;
  for (int i = 0; i < end->operand_count; i++) draft.operands[i] = copy_of(b, end->operands[i]);
  for (int i = 0; i < loop_value_count(end); i++)
    draft.operands[loop_value_place(end, i)] = value_for(b, end, i, loop_value(end, i));
  return node_finish(&draft);
}

// Of a state or a result. What a loop keeps has the iterations first.
static Node *batch_loop_value(Batcher *b, const Node *node) {
  Node draft = draft_of(b, node), *source = node->operands[0];
  draft.operands[0] = copy_of(b, source);
  bool is_kept = source->op != OP_WHILE && node->attributes.number >= loop_state_count(source);
  if (node->op == OP_CARRIED && !node->attributes.number)
    draft.attributes.number = (source->op == OP_WHILE ? source : source->operands[0])->operand_count;
  if (!is_kept) return node_finish(&draft);
  draft.shape.sizes[0] = draft.shape.sizes[1];
  draft.shape.sizes[1] = b->count;
  return nd_swap_axes(node_finish(&draft), 0, 1);
}

// ---- The whole ----

static Node *batch_node(Batcher *b, const Node *node) {
  Node draft;
  switch (node->op) {
    case OP_PERMUTE: return batch_permute(b, node);
    case OP_PAD: return batch_pad(b, node);
    case OP_GATHER:
    case OP_SCATTER: return batch_indexing(b, node);
    case OP_MATMUL: return batch_matmul(b, node);
    case OP_CONV: return batch_conv(b, node);
    case OP_KEY: return batch_key(b, node);
    case OP_RULE: return batch_rule(b, node);
    case OP_WHILE: return begin_while(b, node);
    case OP_WHILE_END: return end_while(b, node);
    case OP_LOOP_END: return end_loop(b, node);
    case OP_LOOP_STATE: return op_loop_state(copy_of(b, node->operands[0]), batched(b, node->operands[1]));
    case OP_CARRIED:
    case OP_LOOP_RESULT: return batch_loop_value(b, node);
    case OP_SLICE:
    case OP_WINDOW:
    case OP_CONCAT:
    case OP_SCAN ... OP_SUPPRESS:
      draft = batched_draft(b, node);
      draft.attributes.axis++;
      return node_finish(&draft);
    case ANY_ELEMENTWISE:
    case OP_RESHAPE:
    case OP_EXPAND:
    case OP_CONTIGUOUS:
    case OP_REDUCE:
    case OP_FOURIER:
    case OP_MARKER:
    case OP_STOP_GRADIENT:
    case OP_RULED:
      draft = batched_draft(b, node);
      draft.attributes.axes <<= 1;
      return node_finish(&draft);
    case OP_PLACEHOLDER: refuse_placeholder(node);
    case ANY_SOURCE:
    case OP_PACKED_MATMUL:
    case OP_DRAW ... OP_RETURNED:
    case OP_LOOP: break;
  }
  raise_misplaced(node->op);
}

// As copier_copy_in_place does for the rest.
static void batch_in_place(Batcher *b, const Node *node) {
  Graph *graph = b->graph;
  Node *open_while = graph->open_while;
  LayerVisit visit = graph_visit_layer(graph, node->layer);
  copier_enter_while(&b->copier, node);
  copier_set(&b->copier, node, batch_node(b, node));
  graph_end_visit(graph, visit);
  graph->open_while = open_while;
}

static bool is_rebuilt(const Batcher *b, const Node *node) {
  return varies(&b->variation, node) || node->op == OP_WHILE || is_loop_end(node);
}

NodeList nd_map(const Body *body) {
  Batcher b = {body->arena, body->placeholders.items[0]->graph, .variation = variation_of(body)};
  if (!can_batch(&b.variation)) return nd_scan_body(body, false);
  b.count = common_row_count(body);
  NodeList rows = {0}, results = {0};
  FOR_EACH (placeholder, &body->placeholders) PUSH(b.arena, &rows, rows_of(*placeholder, b.count));
  b.copier = body_copier(body, &rows, NULL);
  FOR_EACH (node, &body->nodes) {
    if (is_rebuilt(&b, *node)) {
      batch_in_place(&b, *node);
    } else {
      copier_copy_in_place(&b.copier, *node);
    }
  }
  body_pass_conditions(body, &b.copier);
  FOR_EACH (result, &body->results) PUSH(b.arena, &results, batched(&b, *result));
  return results;
}

// ---- Gradient rules ----

static Node **rows_for_rule(Body *body, Node *const *nodes, int count) {
  Node **rows = NEW_ARRAY(body->arena, Node *, count);
  for (int i = 0; i < count; i++) {
    if (!nodes[i]) continue;
    rows[i] = op_placeholder(PLACEHOLDER_ROW, nodes[i]);
    PUSH(body->arena, &body->placeholders, node_unrounded(rows[i]));
  }
  return rows;
}

void apply_batched_rule(const RuleUse *use, Node **gradients) {
  Graph *graph = use->results[0]->graph;
  Layer *layer = graph->layer;
  Body body = {.arena = arena_child(&graph->arena)};
  GradientRule rule = *use->rule;
  rule.batch_rank--;
  RuleUse row = *use;
  row.rule = &rule;
  row.operands = rows_for_rule(&body, use->operands, use->operand_count);
  row.results = rows_for_rule(&body, use->results, use->result_count);
  row.result_gradients = rows_for_rule(&body, use->result_gradients, use->result_count);
  (rule.batch_rank ? apply_batched_rule : rule.apply)(&row, gradients);
  graph->layer = layer;
  for (int i = 0; i < use->operand_count; i++)
    if (gradients[i]) PUSH(body.arena, &body.results, gradients[i]);
  body_find(&body);
  Node *const *stacked = nd_map(&body).items;
  for (int i = 0; i < use->operand_count; i++)
    if (gradients[i]) gradients[i] = *stacked++;
  arena_free(body.arena);
}

#include "control/loop.h"

#include "composite/creation.h"
#include "ops/draft.h"

// ---- What changes ----

bool size_changes_in(Arena *arena, const Node *loop, Expr size) {
  ExprList symbols = {0};
  if (loop && size->has_sources) expr_collect_symbols(arena, size, &symbols);
  FOR_EACH (symbol, &symbols) {
    const Node *source = (*symbol)->symbol->source;
    if (source && (source == loop || loop_encloses(loop, source->loop))) return true;
  }
  return false;
}

bool shape_changes_in(Arena *arena, const Node *loop, const Shape *shape) {
  for (int axis = 0; axis < shape->rank; axis++)
    if (size_changes_in(arena, loop, shape->sizes[axis])) return true;
  return false;
}

bool changes_in_open_while(Arena *arena, Graph *graph, Expr size) {
  return size_changes_in(arena, graph->open_while, size);
}

bool shape_changes_in_open_while(Arena *arena, const Node *x) {
  return shape_changes_in(arena, x->graph->open_while, &x->shape);
}

Node *inner_loop(Node *a, Node *b) { return loop_encloses(a, b) ? b : a; }

bool has_stages(const NodeList *nodes) {
  FOR_EACH (node, nodes) {
    if ((*node)->op == OP_WHILE || (*node)->op == OP_MEASURE) return true;
  }
  return false;
}

int loop_state_number(const Node *end, const Node *node) {
  bool is_state = node->op == (ends_while(end) ? OP_CARRIED : OP_LOOP_STATE);
  if (!is_state || node->operands[0] != end->operands[0]) return -1;
  if (ends_while(end)) return node->attributes.number;
  for (int i = 0; i < loop_state_count(end); i++)
    if (end->operands[1 + 2 * i] == node) return i;
  return -1;
}

// ---- Building ----

Shape stacked_rows(Expr count, const Shape *row) {
  Shape shape = shape_of(row->pool, &count, 1);
  for (int axis = 0; axis < row->rank; axis++) shape_append(&shape, row->sizes[axis]);
  return shape;
}

OpenLoop open_conditional(Arena *arena, Node *condition, const NodeList *initials) {
  NodeList values = {0};
  PUSH(arena, &values, condition);
  FOR_EACH (initial, initials) PUSH(arena, &values, *initial);
  OpenLoop open = {arena, .loop = op_while(values.items, values.count)};
  open.counter = while_counter(open.loop);
  for (int i = 1; i < values.count; i++)
    PUSH(arena, &open.states, op_carried(open.loop, i, &values.items[i]->shape));
  return open;
}

OpenLoop open_counted(Arena *arena, Graph *graph, Expr count, const NodeList *initials, bool has_stages,
                      Node *outer) {
  if (has_stages) {
    Node *runs = nd_size_value(graph, TG_BOOL, expr_less(graph_integer(graph, 0), count));
    OpenLoop open = open_conditional(arena, runs, initials);
    open.count = count;
    open.goes_on = nd_size_value(graph, TG_BOOL, expr_less(expr_plus(open.counter, 1), count));
    return open;
  }
  OpenLoop open = {arena, op_loop(graph, count, outer), .count = count};
  open.counter = open.loop->attributes.symbol;
  FOR_EACH (initial, initials) PUSH(arena, &open.states, op_loop_state(open.loop, *initial));
  return open;
}

static Node *piled(const OpenLoop *open, Node *end, int number, const Node *kept) {
  if (shape_changes_in(open->arena, open->loop, &kept->shape))
    raise_error(TG_ERROR_SHAPE, "rows cannot be stacked, since their shape, %s, depends on their values",
                node_type_text(kept));
  Shape shape = stacked_rows(open->count, &kept->shape);
  return op_carried(end, number, &shape);
}

static NodeList close_while(OpenLoop *open, const NodeList *nexts, const NodeList *kept) {
  NodeList values = {0}, results = {0};
  PUSH(open->arena, &values, open->goes_on ? open->goes_on : nd_scalar(open->loop->graph, TG_BOOL, 0));
  FOR_EACH (next, nexts) PUSH(open->arena, &values, *next);
  FOR_EACH (row, kept) PUSH(open->arena, &values, *row);
  Node *end = op_while_end(open->loop, values.items, values.count);
  Node *last = NULL;
  for (int i = 0; i < open->states.count; i++)
    PUSH(open->arena, &results, last = op_carried(end, 1 + i, &open->states.items[i]->shape));
  if (kept->count && !open->count) open->count = op_measure_size(last);
  for (int i = 0; i < kept->count; i++)
    PUSH(open->arena, &results, piled(open, end, 1 + nexts->count + i, kept->items[i]));
  return results;
}

NodeList close_loop(OpenLoop *open, const NodeList *nexts, const NodeList *kept) {
  static const NodeList nothing = {0};
  if (!kept) kept = &nothing;
  if (open->loop->op == OP_WHILE) return close_while(open, nexts, kept);
  int count = nexts->count + kept->count;
  NodeList results = {NEW_ARRAY(open->arena, Node *, count), count, count};
  op_loop_end(open->loop, open->states.items, nexts->items, nexts->count, kept->items, kept->count,
              results.items);
  return results;
}
